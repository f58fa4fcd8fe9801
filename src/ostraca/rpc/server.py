# Compiled by mypyc.
"""The server's side of a connection, and of each call on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Final, TypeAlias, final

from mypy_extensions import i64, mypyc_attr

from ostraca.rpc import frames, headers
from ostraca.rpc.headers import Field, encode, find
from ostraca.rpc.http2 import NEVER, Http2
from ostraca.rpc.loop import Loop
from ostraca.rpc.messages import MessageStream
from ostraca.rpc.status import Code, Status
from ostraca.rpc.streams import BURST_BYTES
from ostraca.rpc.tls import TlsSession

MAX_HEADER_BYTES: Final = 16 * 1024
MAX_CALLS: Final = 1024  # On one connection.

_CALL_BYTES: Final = 1024  # What an open call holds besides its headers.
_SLOWEST_RATE: Final = 16 * 1024  # Bytes a second, for a request.
_PONG_SECONDS: Final = 0.02  # Between answers to pings, while no call is open.
_REQUIRED: Final = headers.METHOD | headers.SCHEME | headers.PATH
_GRPC: Final = "application/grpc"
_ACCEPTED: Final = encode([(":status", "200"), ("content-type", _GRPC)])
_OK: Final = Status(Code.OK).trailers()
_NOT_GRPC: Final = encode([(":status", "415"), ("content-type", "text/plain")])
_TIMEOUT_UNITS: Final = {"H": 3600.0, "M": 60.0, "S": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}


@mypyc_attr(allow_interpreted_subclasses=True)
class Handler:
    """Serves one call. Its methods run on the loop's thread, and must neither wait nor raise."""

    def reserve(self, size: int) -> bool:
        """Whether `size` bytes of a request may be buffered. A compressed one asks twice.

        After a no, the caller is held back until the call's `resume`, or its `fail`.
        """
        return True

    def receive(self, message: bytes) -> None:
        """The request, or the next of a stream of them."""

    def receive_end(self) -> None:
        """A stream of requests has ended."""

    def close(self) -> None:
        """Once: the whole answer has left, or the caller has, or its deadline has passed."""


# Is given each call as soon as its headers are in. It returns None if it has failed the call.
Service: TypeAlias = Callable[["ServerCall"], Handler | None]


@dataclass(frozen=True)
class Limits:
    request_bytes: int = 4 << 20
    # For all that no handler has reserved: open calls' headers, and what paused calls have sent.
    unreserved_bytes: int = 32 << 20
    # Seconds that a handshake may take, and that a request may fall behind the slowest rate.
    patience: float = 20.0


@final
class Endpoint:
    """What the connections to one port share."""

    def __init__(self, service: Service, loop: Loop, limits: Limits) -> None:
        self.service = service
        self.loop = loop
        self.request_bytes: i64 = limits.request_bytes
        self.unreserved_bytes: i64 = limits.unreserved_bytes
        self.patience = limits.patience
        self.held: i64 = 0
        self.holders: i64 = 0  # Connections that hold any of it.


@final
class ServerConnection(Http2):
    def __init__(self, endpoint: Endpoint, peer: str, tls: TlsSession | None, now: float) -> None:
        settings = {
            frames.MAX_CONCURRENT_STREAMS: MAX_CALLS,
            frames.MAX_HEADER_LIST_SIZE: MAX_HEADER_BYTES,
        }
        super().__init__(False, frames.DEFAULT_WINDOW, settings, now)
        self.endpoint = endpoint
        self.peer = peer
        self._tls = tls
        self._names: list[str] | None = None
        self._held: i64 = 0
        self._warned = False  # That the server is going away.
        self._opened = now
        self._ping = b""  # One that has yet to be answered.
        self._next_pong = now
        self.set_alarm(now + min(endpoint.patience, 1.0))

    def certificate_names(self) -> list[str]:
        if self._names is None:
            self._names = [] if self._tls is None else self._tls.peer_names()
        return self._names

    def warn(self) -> None:
        """Ask for no more calls. Those already on their way are served, until `drain`."""
        self._warned = True
        self.send_goaway(frames.MAX_31_BITS, frames.NO_ERROR)
        self.ping()

    def drain(self) -> None:
        """Refuse further calls, and close after those that are open."""
        if not self.draining:
            self.draining = True
            self.send_goaway(self.last_stream, frames.NO_ERROR)

    def hold(self, change: i64) -> bool:
        """Count unreserved bytes. Once there are too many, only a fair share is in order."""
        endpoint = self.endpoint
        if self._held == 0:
            endpoint.holders += 1
        self._held += change
        endpoint.held += change
        if self._held == 0:
            endpoint.holders -= 1
        limit = endpoint.unreserved_bytes
        return endpoint.held <= limit or (
            self._held * endpoint.holders <= limit and endpoint.held <= 2 * limit
        )

    def on_request(self, id: i64, fields: list[Field], ended: bool) -> None:
        if self.draining or len(self.streams.open) >= MAX_CALLS:
            self.spend_credit()
            self.streams.write_reset(id, frames.REFUSED_STREAM)
            return
        call = ServerCall(self, fields)
        self.add(call, id)
        call.remote_ended = ended
        call.begin()
        if call.closed and not call.local_ended:
            self.spend_credit()

    def on_ping(self, payload: bytes) -> None:
        """Go's client measures bandwidth with a ping after each answer, unless one is under way.

        Answered at once, those double the system calls of a lone caller's small requests.
        """
        self._answer_ping()
        self._ping = payload
        if self.now >= self._next_pong or len(self.streams.open) > 0:
            self._answer_ping()
        else:
            self.set_alarm(self._next_pong)

    def _answer_ping(self) -> None:
        if self._ping:
            self.pong(self._ping)
            self._ping, self._next_pong = b"", self.now + _PONG_SECONDS

    def on_pong(self) -> None:
        if self._warned:
            self.drain()

    def on_tick(self, now: float) -> float:
        self._answer_ping()
        if self.established or self.failure:
            return NEVER
        if now >= self._opened + self.endpoint.patience:
            self.abort("the handshake took too long")
        return now + 1.0


@final
class ServerCall(MessageStream):
    """`send`, `finish`, `fail` and `resume` are for any thread, and never wait.

    They do nothing once the call has ended. A service may set `limit` and `streams_requests`.
    """

    def __init__(self, connection: ServerConnection, fields: list[Field]) -> None:
        super().__init__(connection.streams)
        self.connection = connection
        self.limit = connection.endpoint.request_bytes
        self.path = ""
        self.deadline = NEVER  # On the clock of `time.monotonic`.
        self.streams_requests = False
        self._fields = fields
        self._handler: Handler | None = None
        self._request: bytes | None = None  # The only one, until the caller says that it is.
        self._is_grpc = False
        self._length_left: i64 = -1  # By the content-length header.
        self._held: i64 = 0
        self._held_unread: i64 = 0
        self._due = connection.now + connection.endpoint.patience  # For more of the request.
        self._answering = False
        self._answered = False
        self._queued = False  # Whether any action has gone by the loop, as later ones then must.
        self._then: Callable[[], None] | None = None

    def header(self, name: str) -> str:
        """Its value, or nothing."""
        return find(self._fields, name)

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        """`then` is called once there is room for another message, or never will be."""
        if self._is_direct():
            self._send(message, then)
        else:
            self._post(partial(self._send, message, then))

    def finish(self, message: bytes | None = None) -> None:
        """End the call well, after a last message if there is one."""
        if self._is_direct():
            self._end(message, _OK)
        else:
            self._post(partial(self._end, message, _OK))

    def fail(self, status: Status) -> None:
        if self._is_direct():
            self._end(None, status.trailers())
        else:
            self._post(partial(self._end, None, status.trailers()))

    def resume(self) -> None:
        """Grant what the handler's `reserve` last declined."""
        self._post(self._resume)

    def _is_direct(self) -> bool:
        return not self._queued and self.connection.endpoint.loop.is_current()

    def _post(self, action: Callable[[], None]) -> None:
        self._queued = True
        self.connection.endpoint.loop.call_soon_threadsafe(action)

    def _send(self, message: bytes, then: Callable[[], None]) -> None:
        if not self._answered:
            self._send_message(message)
        if self.unsent > BURST_BYTES:
            self._then = then
        else:
            self._post(then)

    def _send_message(self, message: bytes) -> None:
        if not self._answering:
            self._answering = True
            self.send_headers(_ACCEPTED)
        self.send_message(message)

    def _end(self, message: bytes | None, trailers: bytes) -> None:
        if not self._answered:
            self._answered = True
            self.stop_reading()
            if message is not None:
                self._send_message(message)
            self.end(trailers if self._answering else _ACCEPTED + trailers)

    def _resume(self) -> None:
        if self.reading and self.paused:
            self._due = monotonic() + self.connection.endpoint.patience
            self.read_on()

    def begin(self) -> None:
        connection = self.connection
        size = self._read_fields()
        if size < 0:
            self.reset(frames.PROTOCOL_ERROR)
            return
        self._held = size + _CALL_BYTES
        connection.set_alarm(min(self.deadline, connection.now + 1.0))
        if size > MAX_HEADER_BYTES:
            connection.hold(self._held)
            self.refuse(Code.RESOURCE_EXHAUSTED, f"headers have at most {MAX_HEADER_BYTES} bytes")
        elif not connection.hold(self._held):
            self.reset(frames.REFUSED_STREAM)
        elif self._is_grpc:
            self._adopt(connection.endpoint.service(self))
        else:
            self.stop_reading()
        if self.remote_ended and not self.closed:
            self.on_data(b"", 0, 0)

    def _adopt(self, handler: Handler | None) -> None:
        if not self.closed:
            self._handler = handler
        elif handler is not None:
            handler.close()

    def _read_fields(self) -> i64:
        """Their size, or -1 if they break HTTP's rules."""
        size: i64 = 0
        seen: i64 = 0
        for field in self._fields:
            role = field.role
            size += field.size
            if role < headers.ORDINARY:
                if seen & (role | headers.ORDINARY) or role == headers.STATUS:
                    return -1
                seen |= role
                if role == headers.PATH:
                    self.path = field.value
                continue
            seen |= headers.ORDINARY
            if role == headers.CONTENT_TYPE:
                self._is_grpc = field.value.startswith(_GRPC)
            elif role == headers.TIMEOUT:
                self.deadline = self.connection.now + _seconds(field.value)
            elif role == headers.CONTENT_LENGTH:
                self._length_left = _number(field.value, len(field.value))
                if self._length_left < 0:
                    return -1
            elif role == headers.MALFORMED:
                return -1
        return size if seen & _REQUIRED == _REQUIRED and self.path else -1

    def on_headers(self, fields: list[Field]) -> None:
        if self.remote_ended and all(field.role >= headers.ORDINARY for field in fields):
            self.on_data(b"", 0, 0)
        else:
            self.reset(frames.PROTOCOL_ERROR)

    def on_data(self, data: bytes, start: i64, stop: i64) -> None:
        if self._length_left >= 0:
            self._length_left -= stop - start
            if self._length_left < 0 or (self._length_left and self.remote_ended):
                self.reset(frames.PROTOCOL_ERROR)
        if self.reading:
            self._due += float(stop - start) / _SLOWEST_RATE
            super().on_data(data, start, stop)
            if len(self.unread) != self._held_unread and not self.closed:
                self._hold_unread()
        elif self.remote_ended and not self._is_grpc and not self._answered:
            self._answered = True
            self.send_headers(_NOT_GRPC)
            self.send_data(b"This port serves gRPC.\n")
            self.end()

    def _hold_unread(self) -> None:
        change = len(self.unread) - self._held_unread
        self._held_unread += change
        if not self.connection.hold(change) and change > 0:
            # REFUSED_STREAM promises that the handler has seen no request.
            self.reset(frames.CANCEL if self.streams_requests else frames.REFUSED_STREAM)

    def encoding(self) -> str:
        return self.header("grpc-encoding")

    def reserve(self, size: i64) -> bool:
        if self._request is not None:
            self.refuse(Code.INTERNAL, "this method takes one request")
        return self._handler is not None and self.reading and self._handler.reserve(size)

    def read_on_soon(self) -> None:
        self.resume()

    def on_message(self, message: bytes) -> None:
        if not self.streams_requests:
            self._request = message
        elif self._handler is not None:
            self._handler.receive(message)

    def on_messages_end(self) -> None:
        handler, request, self._request = self._handler, self._request, None
        if handler is None:
            return
        if self.streams_requests:
            handler.receive_end()
        elif request is None:
            self.refuse(Code.INTERNAL, "this method takes one request")
        else:
            handler.receive(request)

    def on_bad_message(self, status: Status) -> None:
        self._end(None, status.trailers())

    def on_sent(self) -> None:
        if self._then is not None and self.unsent <= BURST_BYTES:
            self._post(self._then)
            self._then = None

    def on_tick(self, now: float) -> float:
        patience = self.connection.endpoint.patience
        idle = self.streams_requests and not self.within_message()
        if self.remote_ended or self.paused or idle or self._due > now + patience:
            self._due = now + patience
        if now >= self.deadline:
            self._give_up(Code.DEADLINE_EXCEEDED, "the deadline has passed")
        elif now >= self._due:
            self._give_up(Code.UNAVAILABLE, "the request arrives too slowly")
        return min(self.deadline, now + 1.0)

    def _give_up(self, code: Code, reason: str) -> None:
        self.refuse(code, reason)
        self.reset(frames.CANCEL)  # If the status is stuck behind data that is not being read.

    def on_close(self, code: i64) -> None:
        self._answered, self._request = True, None
        self.stop_reading()
        self.connection.hold(-self._held - self._held_unread)
        handler, self._handler = self._handler, None
        if handler is not None:
            handler.close()
        self.on_sent()


def _seconds(timeout: str) -> float:
    """A malformed timeout counts as none."""
    count = _number(timeout, len(timeout) - 1)
    unit = _TIMEOUT_UNITS.get(timeout[-1]) if count >= 0 else None
    return NEVER if unit is None else float(count) * unit


def _number(text: str, digits: i64) -> i64:
    """That of the first `digits` characters, or -1."""
    if not 0 < digits <= 18:
        return -1
    number: i64 = 0
    for index in range(digits):
        digit: i64 = ord(text[index]) - ord("0")
        if not 0 <= digit <= 9:
            return -1
        number = 10 * number + digit
    return number
