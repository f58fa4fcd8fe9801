"""The guides run as they are written."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.servers import serve_process
from tests.support.shell import Shell

GUIDES = Path(__file__).parents[2] / "docs/guides"


def code_of(guide):
    return "\n".join(re.findall(r"```python\n(.*?)```", (GUIDES / guide).read_text(), re.DOTALL))


@pytest.mark.parametrize("guide", ["first-project.md", "keys.md", "moving.md"])
def test_a_guides_code_and_commands_do_what_it_says(tmp_path, monkeypatch, capsys, guide):
    monkeypatch.chdir(tmp_path)
    exec(code_of(guide), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^# (.*)", code_of(guide), re.M)
    Shell().follow(GUIDES / guide, monkeypatch)


def test_the_web_services_workers_lose_no_visit(tmp_path):
    def ask(method, path, body=None):
        with closing(http.client.HTTPConnection(*listener.getsockname(), timeout=120)) as web:
            web.request(method, path, body)
            answer = web.getresponse()
            return answer.status, answer.read().decode()

    (tmp_path / "links.py").write_text(code_of("web-service.md"))
    with serve_process("--temporary") as server, socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "links:app", "--workers", "2"]
        with subprocess.Popen(
            [*command, "--fd", str(listener.fileno())],
            cwd=tmp_path,
            env=os.environ | {"OSTRACA_SERVER": server.address},
            pass_fds=[listener.fileno()],
        ) as workers:
            try:
                _, code = ask("POST", "/", "https://example.com/")
                with ThreadPoolExecutor(8) as pool:
                    visits = list(pool.map(lambda _: ask("GET", f"/{code}"), range(40)))
                assert visits == [(307, "")] * 40
                stats = {"key": code, "link:url": "https://example.com/", "stats:visits": 40}
                assert json.loads(ask("GET", f"/{code}/stats")[1]) == stats
                assert ask("GET", "/missing")[0] == 404
            finally:
                workers.terminate()
