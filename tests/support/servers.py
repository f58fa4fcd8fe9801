"""Servers for tests: in this process or in one of their own, plain or behind TLS."""

import re
import subprocess
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import grpc
import trustme

import ostraca
from ostraca.local.folder import open_folder
from ostraca.rpc.tls import ServerTls
from ostraca.server.server import Server
from ostraca.tabletserver.options import Options

TRANSPORTS = ["plain", "tls"]


def grpc_channel(address, options=(), tls_ca=None, tls_cert=None, tls_key=None, **_):
    """One of grpcio's, to be closed by the caller."""
    if tls_ca is None:
        return grpc.insecure_channel(address, options)
    pems = (file and Path(file).read_bytes() for file in (tls_ca, tls_key, tls_cert))
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*pems), options)


class Authority:
    """A certificate authority, whose PEM files are in `folder`."""

    def __init__(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._ca = trustme.CA()
        self.ca = folder / "ca.pem"
        self._ca.cert_pem.write_to_path(self.ca)

    def issue(self, *names: str, not_after=None) -> tuple[Path, Path]:
        """A certificate and its key."""
        issued = self._ca.issue_cert(*names, not_after=not_after)
        cert, key = self._folder / f"{names[0]}.pem", self._folder / f"{names[0]}.key"
        issued.cert_chain_pems[0].write_to_path(cert)
        issued.private_key_pem.write_to_path(key)
        return cert, key

    def server_tls(self, mutual: bool = False) -> ServerTls:
        return ServerTls(*self.issue("127.0.0.1", "localhost"), self.ca if mutual else None)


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

    def channel(self, options=(), **files):
        return grpc_channel(self.address, options, **self._trust() | files)

    def _trust(self):
        return {"tls_ca": self.authority.ca} if self.authority else {}


@contextmanager
def serve_folder(
    folder: Path, transport="plain", options=None, methods=(), interceptors=(), world=None, **more
):
    """A server in this process, with its data under `folder`.

    `transport` is "plain", "tls" or "mutual".
    """
    authority = None if transport == "plain" else Authority(folder / "pem")
    tls = authority and authority.server_tls(mutual=transport == "mutual")
    host = open_folder(folder / "data", options or Options(), world=world)
    with closing(host), Server(tls=tls) as server:
        server.start(host, methods, interceptors, **more)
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
            ready = re.search(r" on (unix:\S+|\S+:\d+)", line)
            assert ready, f"the server did not start: {line!r}"
            yield Running(ready[1], authority, process=process, greeting=line)
        finally:
            process.kill()
