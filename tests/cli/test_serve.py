import os
import re
import signal
import ssl
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest

import ostraca
from ostraca.rpc.addresses import split_address
from tests.support.servers import Authority, serve_process
from tests.support.waiting import eventually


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
    assert "Unix socket" in refusal("--address", tmp_path / "socket", "--etcd", "127.0.0.1:1")


def test_a_unix_socket_serves_googles_client_and_ours_and_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(long := tmp_path / ("long" * 50)))
    long.mkdir()
    assert "is too long" in refusal("--temporary", "--address", long / "socket")
    with TemporaryDirectory(dir="/tmp") as short:
        path = Path(short, "socket")
        with serve_process("--temporary", "--address", path) as running, running.connect() as db:
            assert running.address == f"unix://{path}"
            db.create_table("t", ["f"])
            with running.channel() as channel:
                assert channel.unary_unary("/google.bigtable.v2.Bigtable/PingAndWarm")(b"") == b""
            assert f"{path} is in use" in refusal("--temporary", "--address", path)
            running.process.terminate()
            assert running.process.wait() == 0
        assert not path.exists()


def test_sighup_renews_the_certificate_of_both_ports_and_drops_no_connection(tmp_path):
    with serve_process("--temporary", authority=Authority(tmp_path)) as running:
        console = re.search(r"https://(\S+)/", running.process.stdout.readline().decode())[1]
        with running.connect(patience=0) as db:
            renewed = Authority(tmp_path / "new")
            cert, key = renewed.issue("127.0.0.1")
            for file in (cert, key):
                file.replace(tmp_path / file.name)
            running.process.send_signal(signal.SIGHUP)
            for address in (running.address, console):
                eventually(partial(shows, address, (tmp_path / cert.name).read_text()))
            assert db.tables() == []


def shows(address, certificate):
    return ssl.get_server_certificate(split_address(address)) == certificate
