"""Servers for tests: in this process or in one of their own, plain or behind TLS."""

import re
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import trustme

import ostraca
from ostraca.local.folder import open_folder
from ostraca.server.server import Server
from ostraca.server.transports.tls import Tls
from ostraca.tabletserver.options import Options
from ostraca.wire.credentials import Credentials

TRANSPORTS = ["plain", "tls"]


class Authority:
    """A certificate authority, whose PEM files are in `folder`."""

    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._ca = trustme.CA()
        self.ca = folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.ca)

    def issue(self, *names: str) -> tuple[Path, Path]:
        """A certificate and its key."""
        issued = self._ca.issue_cert(*names)
        cert, key = self._folder / f"{names[0]}.pem", self._folder / f"{names[0]}.key"
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
        return cert, key

    def server_tls(self, mutual: bool = False) -> Tls:
        return Tls(*self.issue("127.0.0.1", "localhost"), self.ca if mutual else None)


@dataclass
class Running:
    address: str
    authority: Authority | None = None
    host: object = None  # Of a server in this process.
    server: Server | None = None
    process: subprocess.Popen | None = None
    greeting: str = ""  # The first line that it printed.

    def connect(self, **options) -> ostraca.Database:
        return ostraca.connect(self.address, **self._trust() | options)

    def channel(self, options=(), **credentials):
        """A gRPC channel, to be closed by the caller."""
        return Credentials.load(**self._trust() | credentials).channel(self.address, options)

    def _trust(self):
        return {"tls_ca": self.authority.ca} if self.authority else {}


@contextmanager
def serve_folder(folder: Path, transport="plain", options=None, methods=(), interceptors=()):
    """A server in this process, with its data under `folder`.

    `transport` is "plain", "tls" or "mutual".
    """
    authority = None if transport == "plain" else Authority(folder / "pem")
    tls = authority and authority.server_tls(mutual=transport == "mutual")
    host = open_folder(folder / "data", options or Options())
    with closing(host), Server(tls=tls) as server:
        server.start(host, methods, interceptors)
        yield Running(server.address, authority, host, server)


@contextmanager
def serve_process(*arguments, authority: Authority | None = None, port=0, stderr=None):
    """`ostraca serve` with `arguments`, once it is ready. It is killed if it is still running."""
    command = [sys.executable, "-m", "ostraca", "serve", "--port", port, *arguments]
    if authority:
        tls = authority.server_tls()
        command += ["--tls-cert", tls.cert, "--tls-key", tls.key]
    with subprocess.Popen(map(str, command), stdout=subprocess.PIPE, stderr=stderr) as process:
        try:
            line = process.stdout.readline().decode()
            ready = re.search(r" on (\S+:\d+)", line)
            assert ready, f"the server did not start: {line!r}"
            yield Running(ready[1], authority, process=process, greeting=line)
        finally:
            process.kill()
