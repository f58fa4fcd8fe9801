import os
import re
import subprocess
import sys
from pathlib import Path

import ostraca
from tests.support.servers import serve_folder
from tests.support.tokens import issue

MANUAL = Path(__file__).parents[3] / "docs" / "security.md"


def test_the_manual_s_example_connects_google_s_client_with_tls_and_a_token(tmp_path):
    (example,) = re.findall(r"```python\n([^`]*BigtableDataClient[^`]*)```", MANUAL.read_text())
    with serve_folder(tmp_path, "tls") as running:
        web = ostraca.Database(running.host).create_table("webtable", ["contents", "anchor"])
        web.put("com.example/", {"contents:": "<html>", "anchor:news.example": "Example"})
        issue(running, "root")
        (tmp_path / "reader.token").write_text(issue(running, "read webtable:anchor") + "\n")
        (tmp_path / "ca.pem").write_bytes(running.authority.ca.read_bytes())
        # gRPC reads its trusted roots once, so the client needs a process of its own.
        printed = subprocess.check_output(
            [sys.executable, "-c", example.replace("localhost:8086", running.address)],
            cwd=tmp_path,
            env={k: v for k, v in os.environ.items() if k != "BIGTABLE_EMULATOR_HOST"},
            text=True,
        )
    assert printed == "anchor b'Example'\n"
