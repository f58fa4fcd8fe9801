# Compiled by mypyc.
"""The client's side of a connection, and of each call on it: one request, and one answer."""

from collections import deque
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from ostraca.rpc import frames
from ostraca.rpc.headers import Field, encode, find
from ostraca.rpc.http2 import NEVER, Http2
from ostraca.rpc.messages import MessageStream
from ostraca.rpc.status import Code, Status

_WINDOW: Final = 16 << 20
# A call may take any time, but a server that is silent and then ignores a ping is given up.
_PING_AFTER_SECONDS: Final = 10.0
_PONG_WITHIN_SECONDS: Final = 20.0
_IDLE_SECONDS: Final = 60.0  # Load balancers forget a connection after a few minutes of silence.
_TIMEOUT_NAME: Final = encode([("grpc-timeout", "")])[:-1]
_MAX_TIMEOUT_COUNT: Final = 99_999_999
_LATE: Final = Status(Code.DEADLINE_EXCEEDED, "the time for the call ran out")


class CallFailed(Exception):
    """Unless `delivered`, the server has not acted on the request and never will."""

    def __init__(self, status: Status, delivered: bool) -> None:
        super().__init__(status.message)
        self.status = status
        self.delivered = delivered


@final
class ClientCall(MessageStream):
    """When it has closed, it has an `answer` or else a `failure`."""

    def __init__(
        self, connection: "ClientConnection", head: bytes, request: bytes, deadline: float
    ) -> None:
        """`head` is an encoded block of headers."""
        super().__init__(connection.streams)
        self.answer: bytes | None = None
        self.failure: CallFailed | None = None
        self.done: Callable[[bytes | CallFailed], None] | None = None
        self._connection = connection
        self._head = head
        self._request = request
        self._deadline = deadline
        self._status: Status | None = None
        self._answering = False
        self._succeeded = False

    def begin(self, now: float) -> None:
        head, deadline = self._head, self._deadline
        self.send_headers(head if deadline == NEVER else head + _timeout_field(deadline - now))
        self.send_message(self._request, True)
        self._request = b""
        self.end()

    def on_headers(self, fields: list[Field]) -> None:
        if self.remote_ended and find(fields, "grpc-status") == "0":
            self.on_data(b"", 0, 0)
        elif self.remote_ended or self._answering or find(fields, ":status") != "200":
            self.on_bad_message(Status.from_trailers(fields))
        else:
            self._answering = True

    def on_data(self, data: bytes, start: i64, stop: i64) -> None:
        if self.remote_ended and data:
            self.refuse(Code.INTERNAL, "it gave no status")
        else:
            super().on_data(data, start, stop)

    def on_message(self, message: bytes) -> None:
        if self.answer is not None:
            self.refuse(Code.INTERNAL, "it gave more than one answer")
        else:
            self.answer = message

    def on_messages_end(self) -> None:
        if self.answer is None:
            self.refuse(Code.INTERNAL, "it gave no answer")
        else:
            self._succeeded = True
            self._leave()

    def on_bad_message(self, status: Status) -> None:
        self._status = status
        self._leave()

    def on_tick(self, now: float) -> float:
        if now >= self._deadline:
            self.on_bad_message(_LATE)
        return self._deadline

    def on_close(self, code: i64) -> None:
        self.stop_reading()
        if not self._succeeded:
            connection = self._connection
            refused = code == frames.REFUSED_STREAM
            reason = "it takes no more calls" if refused else f"it reset the call with code {code}"
            status = self._status or Status(Code.UNAVAILABLE, connection.failure or reason)
            self.answer = None
            self.failure = CallFailed(status, self.local_ended and not refused)
        done, self.done = self.done, None
        if done is not None:
            done(self.failure or self.answer or b"")
        self._connection.begin_waiting()

    def _leave(self) -> None:
        if self.id == 0 or (self.local_ended and self.remote_ended):
            self.close(frames.NO_ERROR)
        else:
            self.reset(frames.CANCEL)


@final
class ClientConnection(Http2):
    def __init__(self, now: float) -> None:
        super().__init__(True, _WINDOW, {frames.ENABLE_PUSH: 0}, now)
        self._waiting: deque[ClientCall] = deque()  # For the server to allow another stream.
        self._pinged = 0.0
        self._beginning = False

    def takes_calls(self, now: float) -> bool:
        return not self.draining and (
            len(self.streams.open) > 0 or now < self.heard + _IDLE_SECONDS
        )

    def start(self, call: ClientCall, now: float) -> None:
        if len(self.streams.open) == 0:
            self.heard = now  # The server has had no reason to speak.
        self.now = now
        self.set_alarm(min(call.on_tick(now), now + 1.0))
        self._waiting.append(call)
        self.begin_waiting()
        self.streams.wake()  # Even if it must wait, the alarm has to be set.

    def begin_waiting(self) -> None:
        if self._beginning:  # A call that is refused here would come back here.
            return
        self._beginning = True
        while self._waiting and (self.draining or len(self.streams.open) < self.max_streams):
            call: ClientCall = self._waiting.popleft()
            if self.draining:
                call.close(frames.REFUSED_STREAM)
            elif not call.closed:
                self.last_stream = (self.last_stream + 1) | 1
                self.draining = self.last_stream == frames.MAX_31_BITS
                self.add(call, self.last_stream)
                call.begin(self.now)
        self._beginning = False

    def abort(self, reason: str, code: i64 = frames.CANCEL) -> None:
        super().abort(reason, code)
        self.begin_waiting()

    def on_settings(self) -> None:
        self.begin_waiting()

    def on_goaway(self, last_stream: i64) -> None:
        self.draining = True
        for stream in list(self.streams.open.values()):
            if stream.id > last_stream:
                stream.close(frames.REFUSED_STREAM)
        self.begin_waiting()

    def on_tick(self, now: float) -> float:
        if not (self.streams.open or self._waiting):
            return NEVER
        if self._pinged > self.heard:
            if now > self._pinged + _PONG_WITHIN_SECONDS:
                self.abort("it has stopped answering")
        elif now > self.heard + _PING_AFTER_SECONDS:
            self._pinged = now
            self.ping()
        due = now + 1.0
        for call in self._waiting.copy():
            if not call.closed:
                due = min(due, call.on_tick(now))
        return due


def _timeout_field(seconds: float) -> bytes:
    count, unit = int(max(seconds, 0.0) * 1000) + 1, "m"
    if count > _MAX_TIMEOUT_COUNT:
        count, unit = min(count // 1000 + 1, _MAX_TIMEOUT_COUNT), "S"
    value = f"{count}{unit}".encode()
    return _TIMEOUT_NAME + len(value).to_bytes() + value
