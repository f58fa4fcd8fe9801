"""A port: accepts connections, serves their calls on a loop, and stops without losing any."""

import resource
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import Any

from ostraca.rpc.acceptor import Acceptor
from ostraca.rpc.addresses import join_address, tune
from ostraca.rpc.loop import Loop
from ostraca.rpc.server import Endpoint, Limits, ServerConnection, Service
from ostraca.rpc.tls import ServerTls, TlsSession
from ostraca.rpc.transport import LoopDriver, Transport

_ACCEPTS_PER_TURN = 16
_WARNING_SECONDS = 0.1  # For a client that does not confirm that it has stopped calling.
_MAX_CONNECTIONS = 20_000


class Listener:
    """Owns a listening socket, at which callers queue until `start`.

    Connections may take three quarters of the process's files. Past that, the oldest one that
    has no call is closed to make room, or else the new one.
    """

    def __init__(self, sock: socket.socket, tls: ServerTls | None = None) -> None:
        sock.setblocking(False)
        name = sock.getsockname()
        self._path = Path(name).absolute() if sock.family == socket.AF_UNIX else None
        self.address = f"unix://{self._path}" if self._path else join_address(*name[:2])
        self.port: int = 0 if self._path else name[1]
        self.loop = Loop("receive")
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.max_connections = min(files * 3 // 4, _MAX_CONNECTIONS)
        self.connections: dict[LoopDriver, ServerConnection] = {}  # Oldest first.
        self._tls = tls
        self._acceptor = Acceptor(sock, self.loop, self._admit, _ACCEPTS_PER_TURN)
        self._drained = threading.Event()  # No connection takes new calls.
        self._emptied = threading.Event()  # No connection is left.

    def start(self, service: Service, limits: Limits | None = None) -> None:
        self._endpoint = Endpoint(service, self.loop, limits or Limits())
        self.loop.call_soon_threadsafe(self._acceptor.watch)

    def drain(self) -> None:
        """Close the port, and send clients away. On return, every call has reached the service."""
        self.loop.call_soon_threadsafe(self._warn)
        self._drained.wait()

    def wait(self, seconds: float) -> None:
        """After `drain`: until all calls have ended and their answers have left, or time is up."""
        self._emptied.wait(seconds)

    def close(self, grace: float = 0.0) -> None:
        if not self.loop.is_closed():
            self.drain()
            self.wait(grace)
            self.loop.close()

    def _admit(self, sock: socket.socket, address: Any) -> None:
        if len(self.connections) < self.max_connections or self._evict():
            self._serve(sock, f"unix:{sock.fileno()}" if self._path else join_address(*address[:2]))
        else:
            sock.close()

    def _serve(self, sock: socket.socket, peer: str) -> None:
        tls = None if self._tls is None else TlsSession(self._tls.context())
        connection = ServerConnection(self._endpoint, peer, tls, monotonic())
        transport = Transport(sock if self._path else tune(sock), connection, tls)
        driver = LoopDriver(transport, self.loop, self._forget)
        self.connections[driver] = connection
        driver.flush()

    def _evict(self) -> bool:
        for driver, connection in self.connections.items():
            if not connection.streams.open:
                _dismiss(driver, connection)
                return True
        return False

    def _forget(self, driver: LoopDriver) -> None:
        del self.connections[driver]
        self._note_progress()

    def _note_progress(self) -> None:
        if self._acceptor.closed and not self.connections:
            self._drained.set()
            self._emptied.set()

    def _warn(self) -> None:
        if not self._acceptor.closed:
            self._acceptor.close()
            if self._path:
                self._path.unlink(missing_ok=True)
            self._each(lambda _, connection: connection.warn())
            warned = monotonic()
            self.loop.call_later(_WARNING_SECONDS, lambda: self._refuse_calls(warned))
            self._note_progress()

    def _refuse_calls(self, warned: float) -> None:
        def drain(driver: LoopDriver, connection: ServerConnection) -> None:
            if connection.heard < warned and not connection.streams.open:
                _dismiss(driver, connection)  # Nobody is listening, so nobody would hang up.
            else:
                connection.drain()

        self._each(drain)
        self._drained.set()

    def _each(self, act: Callable[[LoopDriver, ServerConnection], None]) -> None:
        for driver, connection in list(self.connections.items()):
            act(driver, connection)


def _dismiss(driver: LoopDriver, connection: ServerConnection) -> None:
    connection.drain()
    driver.flush()
    driver.close()
