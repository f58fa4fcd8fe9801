import subprocess
from pathlib import Path

import pytest

from tests.support.echo import serve_echo


@pytest.mark.timeout(900)  # The first run compiles it.
def test_the_server_conforms_to_http2_and_hpack(tls):
    with serve_echo(tls) as (listener, _):
        command = ["go", "tool", "h2spec", "--strict", "--timeout=20", f"--port={listener.port}"]
        command += ["--host=127.0.0.1", *(["--tls", "--insecure"] if tls else [])]
        here = Path(__file__).parent / "h2spec"
        report = subprocess.run(command, cwd=here, capture_output=True, text=True).stdout
    assert " passed, 0 skipped, 0 failed" in report, report[report.rfind("Failures") :]
