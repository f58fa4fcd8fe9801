# Compiled by mypyc.
"""Calls to one server, whether they block or not, over connections that are made as needed.

A thread that blocks takes a connection for itself and does its own I/O, so that it wakes nobody.
Calls that do not block share one connection on each event loop.
"""

import os
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from time import monotonic
from typing import Final, TypeAlias, final

from ostraca.rpc.addresses import connect, host_of, socket_path
from ostraca.rpc.client import CallFailed, ClientCall, ClientConnection
from ostraca.rpc.headers import encode
from ostraca.rpc.http2 import NEVER
from ostraca.rpc.loop import EventLoop, Loop
from ostraca.rpc.status import Code, Status
from ostraca.rpc.tls import ClientTls, TlsSession
from ostraca.rpc.transport import LoopDriver, Transport

# Is given the answer or the failure, on the loop's thread. It must neither wait nor raise.
Done: TypeAlias = Callable[[bytes | CallFailed], None]

CLOSED: Final = "the channel is closed"
_CONNECT_SECONDS: Final = 5.0


class ConnectFailed(CallFailed):
    def __init__(self, reason: str) -> None:
        super().__init__(Status(Code.UNAVAILABLE, reason), False)


@cache
def background_loop() -> Loop:
    """For the calls of a program that has no loop of its own."""
    return Loop("rpc-client")


@final
class Channel:
    """Thread-safe. It sends each call at most once. A forked child makes its own connections."""

    def __init__(
        self, address: str, tls: ClientTls | None = None, headers: Sequence[tuple[str, str]] = ()
    ) -> None:
        """`headers` go with every call."""
        self.address = address
        self.closed = False
        self._host = host_of(address)
        self._tls = tls
        self._headers = headers
        self._heads: dict[str, bytes] = {}
        self._idle: list[Transport] = []
        self._taken: set[Transport] = set()
        self._shared: dict[EventLoop, _SharedConnection] = {}
        self._forks = _forks[0]

    def call(self, path: str, request: bytes, timeout: float | None = None) -> bytes:
        """Raises `CallFailed`."""
        deadline = NEVER if timeout is None else monotonic() + timeout
        transport = self._take(deadline)
        connection = _side(transport)
        call = ClientCall(connection, self._head(path), request, deadline)
        self._taken.add(transport)
        try:
            if self.closed:
                raise ConnectFailed(CLOSED)
            now = monotonic()
            connection.start(call, now)
            while not call.closed:
                transport.wait(connection.alarm - now)
                now = monotonic()
                if now >= connection.alarm:
                    connection.tick(now)
        finally:
            self._taken.discard(transport)
            self._give_back(transport, call.closed and (call.remote_ended or call.id == 0))
        if call.failure is not None:
            raise call.failure
        assert call.answer is not None
        return call.answer

    def start(
        self, loop: EventLoop, path: str, request: bytes, timeout: float | None, done: Done
    ) -> None:
        """Only on the thread of `loop`, which may be asyncio's. `done` is called once."""
        self._notice_fork()
        shared = self._shared.get(loop)
        if shared is None:
            for old in [old for old in list(self._shared) if old.is_closed()]:
                self._shared.pop(old, None)
            shared = self._shared[loop] = _SharedConnection(self, loop)
        deadline = NEVER if timeout is None else monotonic() + timeout
        shared.start(self._head(path), request, deadline, done)

    def close(self) -> None:
        """Calls that are under way fail."""
        self._notice_fork()
        self.closed = True
        self._close_idle()
        for transport in self._taken.copy():
            with suppress(OSError):
                transport.socket.shutdown(socket.SHUT_RDWR)
        for loop, shared in self._shared.copy().items():
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(shared.close)

    def dial(self, deadline: float) -> Transport:
        """Waits until the server has spoken HTTP/2. Raises `ConnectFailed`."""
        if self.closed:
            raise ConnectFailed(CLOSED)
        deadline = min(deadline, monotonic() + _CONNECT_SECONDS)
        tls = None if self._tls is None else TlsSession(self._tls.context(), self._host)
        try:
            sock = connect(self.address, max(deadline - monotonic(), 1e-3))
        except (OSError, UnicodeError) as error:
            raise ConnectFailed(str(error)) from None
        connection = ClientConnection(monotonic())
        transport = Transport(sock, connection, tls)
        while not (connection.established or connection.failure) and monotonic() < deadline:
            transport.wait(deadline - monotonic())
        if connection.failure or not connection.established:
            sock.close()
            raise ConnectFailed(connection.failure or "timed out")
        return transport

    def _take(self, deadline: float) -> Transport:
        self._notice_fork()
        while (transport := self._pop_idle()) is not None:
            transport.catch_up()  # A request to a server that has left would be in doubt.
            if _side(transport).takes_calls(monotonic()):
                return transport
            transport.socket.close()
        return self.dial(deadline)

    def _give_back(self, transport: Transport, reusable: bool) -> None:
        if reusable and not transport.http2.draining:
            self._idle.append(transport)
        else:
            transport.socket.close()
        if self.closed:
            self._close_idle()

    def _pop_idle(self) -> Transport | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _close_idle(self) -> None:
        while (transport := self._pop_idle()) is not None:
            transport.socket.close()

    def _notice_fork(self) -> None:
        if self._forks != _forks[0]:
            self._forks, self._taken, self._shared = _forks[0], set(), {}
            self._close_idle()

    def _head(self, path: str) -> bytes:
        head = self._heads.get(path)
        if head is None:
            fields = [
                (":method", "POST"),
                (":scheme", "http" if self._tls is None else "https"),
                (":path", path),
                (":authority", self._host if socket_path(self.address) else self.address),
                ("content-type", "application/grpc"),
                ("te", "trailers"),
            ]
            head = self._heads[path] = encode([*fields, *self._headers])
        return head


@final
class _SharedConnection:
    """A channel's calls on one loop. Looking up a name may wait, so a thread connects."""

    def __init__(self, channel: Channel, loop: EventLoop) -> None:
        self._channel = channel
        self._loop = loop
        self._latest: tuple[ClientConnection, LoopDriver] | None = None
        self._drivers: set[LoopDriver] = set()  # Older ones may still be finishing their calls.
        self._waiting: list[tuple[bytes, bytes, float, Done]] = []  # For the next connection.

    def start(self, head: bytes, request: bytes, deadline: float, done: Done) -> None:
        if self._latest is not None and not self._latest[0].takes_calls(monotonic()):
            self._latest[0].draining = True
            self._latest[0].streams.wake()
            self._latest = None
        if self._latest is None or self._channel.closed:
            self._waiting.append((head, request, deadline, done))
            if len(self._waiting) == 1:
                threading.Thread(None, self._dial, "rpc-connect", [deadline], daemon=True).start()
            return
        connection, driver = self._latest
        # A lone call leaves at once. Among others, it waits for any more that this turn brings.
        alone = not connection.streams.noticed and len(connection.streams.open) == 0
        connection.streams.noticed |= alone
        _start(connection, head, request, deadline, done)
        if alone:
            driver.flush()

    def close(self) -> None:
        for driver in self._drivers.copy():
            driver.close(CLOSED)

    def _dial(self, deadline: float) -> None:
        try:
            then = partial(self._attach, self._channel.dial(deadline))
        except ConnectFailed as failure:
            then = partial(self._give_up, str(failure))
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(then)

    def _attach(self, transport: Transport) -> None:
        connection = _side(transport)
        driver = LoopDriver(transport, self._loop, self._drivers.discard)
        self._latest = (connection, driver)
        self._drivers.add(driver)
        if self._channel.closed:
            self.close()
        waiting, self._waiting = self._waiting, []
        for head, request, deadline, done in waiting:
            _start(connection, head, request, deadline, done)
        driver.flush()

    def _give_up(self, reason: str) -> None:
        waiting, self._waiting = self._waiting, []
        for _, _, _, done in waiting:
            done(ConnectFailed(reason))


def _side(transport: Transport) -> ClientConnection:
    assert isinstance(transport.http2, ClientConnection)
    return transport.http2


def _start(
    connection: ClientConnection, head: bytes, request: bytes, deadline: float, done: Done
) -> None:
    call = ClientCall(connection, head, request, deadline)
    call.done = done
    connection.start(call, monotonic())


_forks: Final = [0]  # How many have led to this process.


def _after_fork() -> None:
    _forks[0] += 1
    background_loop.cache_clear()


os.register_at_fork(after_in_child=_after_fork)
