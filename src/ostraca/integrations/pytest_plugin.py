"""Fixtures for test suites that need a Bigtable."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pytest

import ostraca


class OstracaServer:
    """A server in a process of its own, which frozen clocks and mocks in a test cannot reach."""

    def __init__(self, gc: bool = False) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "ostraca.integrations.disposable", *["--gc"] * gc],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.address = self._answer()

    def connect(self, **options: Any) -> ostraca.Database:
        """Takes the options of `ostraca.connect`."""
        return ostraca.connect(self.address, **options)

    def empty(self) -> None:
        """Remove every table, backup, instance and token. Clients stay connected."""
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        self._answer()

    def close(self) -> None:
        self._process.communicate(b"stop\n")

    def _answer(self) -> str:
        assert self._process.stdout is not None
        line: bytes = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"Ostraca's test server ended with status {self._process.wait()}")
        return line.decode().strip()


@pytest.fixture(scope="session")
def ostraca_session_server() -> Iterator[OstracaServer]:
    """The server behind `ostraca_server`, for fixtures that outlive a test."""
    server = OstracaServer()
    yield server
    server.close()


@pytest.fixture(scope="session")
def ostraca_session_gc_server() -> Iterator[OstracaServer]:
    """Likewise, for `ostraca_gc_server`."""
    server = OstracaServer(gc=True)
    yield server
    server.close()


@pytest.fixture
def ostraca_server(
    ostraca_session_server: OstracaServer, monkeypatch: pytest.MonkeyPatch
) -> OstracaServer:
    """An empty Bigtable. Google's clients and the `ostraca` command find it by the environment."""
    return _for_one_test(ostraca_session_server, monkeypatch)


@pytest.fixture
def ostraca_gc_server(
    ostraca_session_gc_server: OstracaServer, monkeypatch: pytest.MonkeyPatch
) -> OstracaServer:
    """An `ostraca_server` that hides cells as soon as their GC rule excludes them."""
    return _for_one_test(ostraca_session_gc_server, monkeypatch)


def _for_one_test(server: OstracaServer, monkeypatch: pytest.MonkeyPatch) -> OstracaServer:
    server.empty()
    monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", server.address)
    monkeypatch.setenv("OSTRACA_SERVER", server.address)
    monkeypatch.delenv("OSTRACA_DATA", raising=False)
    return server
