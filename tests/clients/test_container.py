"""The commands of the Dockerfile and of compose.yaml, run without a container engine."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)", (ROOT / "Dockerfile").read_text(), re.M)[1])


@pytest.fixture
def environment(tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | {"OSTRACA_DATA": str(tmp_path), "PATH": path}


def test_the_compose_example_becomes_healthy_and_keeps_its_data_across_restarts(environment):
    # The last of a repeated option wins, which keeps the test on loopback and on free ports.
    command = [*ENTRYPOINT, *SERVICES["bigtable"]["command"], "--host", "127.0.0.1"]
    command += ["--port", "0", "--http-port", "0"]
    for run in (1, 2):
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                address, console = _addresses(server.stdout)
                _, *check = SERVICES["bigtable"]["healthcheck"]["test"]
                check = [word.replace("127.0.0.1:8087", console) for word in check]
                subprocess.check_call(check, env=environment)
                aimed = environment | {"BIGTABLE_EMULATOR_HOST": address}
                printed = subprocess.check_output(
                    SERVICES["app"]["entrypoint"], env=aimed, text=True
                )
                assert printed == f"run {run}\n"
            finally:
                server.terminate()
        assert server.returncode == 0


def _addresses(output):
    text = ""
    while not ("BIGTABLE_EMULATOR_HOST=" in text and "http://" in text):
        text += next(output)
    return re.search(r"HOST=(\S+)", text)[1], re.search(r"http://([\d.:]+)", text)[1]
