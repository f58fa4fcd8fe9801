import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import ostraca
from ostraca.wire.addresses import split_address
from tests.support.servers import serve_process


def refusal(*arguments):
    command = [sys.executable, "-m", "ostraca", "serve", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_server_cleanly(tmp_path, number):
    with serve_process("--data", tmp_path, stderr=subprocess.PIPE) as running:
        with running.connect() as db:
            db.create_table("t", ["f"]).put("k", {"f:": "v"})
            running.process.send_signal(number)
            assert running.process.wait() == 0
        assert (
            f"BIGTABLE_EMULATOR_HOST={running.address}\n".encode() in running.process.stdout.read()
        )
        assert b"Traceback" not in running.process.stderr.read()
    with ostraca.open(tmp_path) as db:
        assert db.table("t").get("k", "f:") == b"v"


def test_a_signal_that_reaches_another_thread_stops_the_server():
    with serve_process("--temporary") as running:
        threads = psutil.Process(running.process.pid).threads()
        # On Linux, a signal for a thread's id goes to that thread if it can take it.
        os.kill(max(t.id for t in threads if t.id != running.process.pid), signal.SIGTERM)
        assert running.process.wait(60) == 0


def test_a_temporary_server_without_gc_shows_old_versions_and_leaves_nothing():
    with serve_process("--temporary", "--no-gc", "--advertise", "localhost") as running:
        folder = Path(re.search(r"serving (\S+)", running.greeting)[1])
        with running.connect() as db:
            table = db.create_table("t", {"f": "maxversions=1"})
            for value in "ab":
                table.put("k", {"f:": value})
            assert len(table.cells("k", "f:", versions="all")) == 2
        assert folder.exists()
        running.process.terminate()
        port = split_address(running.address)[1]
        assert f"BIGTABLE_EMULATOR_HOST=localhost:{port}".encode() in running.process.stdout.read()
        assert running.process.wait() == 0
    assert not folder.exists()


def test_a_port_or_folder_in_use_is_named(tmp_path):
    with serve_process("--data", tmp_path / "first") as running:
        port = split_address(running.address)[1]
        assert f"{port} is in use" in refusal("--data", tmp_path / "second", "--port", port)
        assert not (tmp_path / "second").exists()
        assert running.address in refusal("--data", tmp_path / "first", "--port", 0)


def test_options_that_make_no_sense_are_refused(tmp_path, monkeypatch):
    monkeypatch.delenv("OSTRACA_DATA", raising=False)
    assert "--data DIR" in refusal()
    assert "--tls-key" in refusal("--temporary", "--tls-cert", tmp_path)
    assert "--tls-ca is for a cluster" in refusal("--temporary", "--tls-ca", tmp_path)
