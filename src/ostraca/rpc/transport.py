# Compiled by mypyc.
"""Moves the bytes of one connection between its socket, TLS and its state machine."""

import logging
import select
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Final, final

from ostraca.rpc.frames import INTERNAL_ERROR
from ostraca.rpc.http2 import NEVER, Http2
from ostraca.rpc.loop import EventLoop, Interest, Loop
from ostraca.rpc.streams import BURST_BYTES
from ostraca.rpc.tls import TlsSession

HUNG_UP: Final = "it hung up"

_SMALL_READ: Final = 32 * 1024  # Allocating more would cost more than a small call does.
_LARGE_READ: Final = 512 * 1024
_LINGER_SECONDS: Final = 1.0
_EARLY_SECONDS: Final = 0.002  # Some loops round their timers down.

_log: Final = logging.getLogger(__name__)


@final
class Transport:
    """Never waits, except in `wait`. If the socket fails, the connection is aborted."""

    def __init__(self, sock: socket.socket, http2: Http2, tls: TlsSession | None) -> None:
        sock.setblocking(False)
        self.socket = sock
        self.http2 = http2
        self.tls = tls
        self.broken = False  # Whether the socket is of no more use.
        self._recv, self._send = sock.recv, sock.send
        self._read_size = _SMALL_READ
        self._backlog: bytes | memoryview = b""  # What the socket has had no room for.
        self._poller: select.poll | None = None
        self._polled = 0

    def read(self) -> None:
        if self.http2.behind:
            self.http2.receive(b"", monotonic())
            return
        try:
            data = self._recv(self._read_size)
            if not data:
                self._break(HUNG_UP)
                return
            self._read_size = _LARGE_READ if len(data) >= _SMALL_READ else _SMALL_READ
            if self.tls is not None and not self.http2.failure:
                data = self.tls.decrypt(data)
        except BlockingIOError:
            return
        except ssl.SSLError as error:
            self.http2.abort(str(error))  # The alert is still to be sent.
        except OSError as error:
            self._break(_describe(error))
        else:
            self.http2.receive(data, monotonic())

    def write(self) -> bool:
        """Send one burst. Returns whether there is more."""
        try:
            data = self._backlog or self._next_burst()
            if data:
                self._backlog = data
                sent = self._send(data)
                self._backlog = b"" if sent == len(data) else memoryview(data)[sent:]
        except BlockingIOError:
            return True
        except OSError as error:
            self.read()  # The peer may have said why, or which calls it never began.
            self._break(_describe(error))
            return False
        if self._backlog or (self.tls is not None and not self.tls.ready):
            return bool(self._backlog)
        return len(self.http2.streams.out) > 0 or self.http2.streams.can_send()

    def wait(self, seconds: float) -> None:
        """For a thread that has the connection to itself: send, then read what comes in time."""
        self._poll(select.POLLIN | (select.POLLOUT if self.write() else 0), seconds)

    def catch_up(self) -> None:
        """Read all that has come while nobody was looking."""
        while not self.http2.failure and self._poll(select.POLLIN, 0.0):
            pass

    def _poll(self, wanted: int, seconds: float) -> bool:
        if self._poller is None:
            self._poller = select.poll()
        if wanted != self._polled:
            self._polled = wanted
            self._poller.register(self.socket, wanted)
        events = self._poller.poll(min(max(seconds, 0.0), 1.0) * 1000)
        if events and events[0][1] != select.POLLOUT:
            self.read()
        return bool(events)

    def _next_burst(self) -> bytes:
        if self.tls is None:
            return self.http2.streams.take_output()
        return self.tls.encrypt(self.http2.streams.take_output() if self.tls.ready else b"")

    def _break(self, reason: str) -> None:
        self.broken = True
        self.http2.abort(reason)


@final
class LoopDriver:
    """Runs a transport on a loop's thread, from the first `flush` until it closes."""

    def __init__(
        self, transport: Transport, loop: EventLoop, closed: Callable[["LoopDriver"], None]
    ) -> None:
        self.transport = transport
        self._http2 = transport.http2
        self._loop = loop
        self._on_closed: Callable[[LoopDriver], None] | None = closed
        self._lingering = False
        self._catching_up = False
        self._timer = NEVER  # The earliest that is set.
        self._interest = Interest(loop, transport.socket.fileno(), self._on_readable, self.flush)
        self._http2.streams.notify = self._flush_soon
        if isinstance(loop, Loop):
            loop.at_close[self] = self.close

    def flush(self) -> None:
        if self._on_closed is None:
            return
        http2, transport = self._http2, self.transport
        http2.streams.noticed = True
        more = not self._lingering and transport.write()
        http2.streams.noticed = False
        if transport.broken:
            self.close()
            return
        if not self._lingering and (http2.failure or (http2.finished() and not more)):
            self._linger()
        # A peer that does not read is not read from, so that its answers cannot pile up.
        self._interest.set(len(http2.streams.out) <= 2 * BURST_BYTES, more and not self._lingering)
        if http2.behind and self._interest.reading and not self._catching_up:
            self._catching_up = True
            self._loop.call_later(0.0, self._catch_up)  # After every other socket's turn.
        if http2.alarm < self._timer:
            self._timer = http2.alarm
            self._loop.call_later(http2.alarm - monotonic(), self._on_timer)

    def close(self, reason: str = "the connection was closed") -> None:
        on_closed, self._on_closed = self._on_closed, None
        if on_closed is not None:
            self._http2.streams.notify = None
            self._interest.close()
            if isinstance(self._loop, Loop):
                del self._loop.at_close[self]
            self.transport.socket.close()
            self._http2.abort(reason)
            on_closed(self)

    def _on_readable(self) -> None:
        self._http2.streams.noticed = True  # All the answers to one read leave together.
        try:
            self.transport.read()
        except Exception:
            _log.exception("a connection failed")
            self._http2.abort("internal error", INTERNAL_ERROR)
        self.flush()

    def _catch_up(self) -> None:
        self._catching_up = False
        if self._http2.behind:
            self._on_readable()

    def _flush_soon(self) -> None:
        self._loop.call_soon(self.flush)

    def _on_timer(self) -> None:
        now = monotonic()
        if now + _EARLY_SECONDS < self._timer:  # An earlier timer took this one's place.
            return
        self._timer = NEVER
        if now + _EARLY_SECONDS >= self._http2.alarm:
            self._http2.tick(now)
        self.flush()

    def _linger(self) -> None:
        """If a socket closes while data arrives, the kernel drops what it has yet to deliver."""
        self._lingering = True
        self._http2.abort("the connection was closed")
        with suppress(OSError):
            self.transport.socket.shutdown(socket.SHUT_WR)
        self._loop.call_later(_LINGER_SECONDS, self.close)


def _describe(error: OSError) -> str:
    return HUNG_UP if isinstance(error, ConnectionError) else error.strerror or str(error)
