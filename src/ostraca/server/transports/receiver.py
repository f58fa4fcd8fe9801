# Compiled by mypyc.
"""Turns the front's events into calls, and their replies into the front's responses."""

from collections.abc import Callable
from functools import partial
from threading import get_ident
from time import monotonic
from typing import Any, Final, TypeAlias, final

from pygrpc_native import EVENT_CALL, STREAM_CLOSED, STREAM_FULL

from ostraca.model.errors import Error
from ostraca.runtime.gil import hurry
from ostraca.server.calls import Call, Metadata, Method
from ostraca.server.dispatcher import Dispatcher
from ostraca.server.door import badges
from ostraca.server.transports.senders import Senders
from ostraca.wire.status import to_status, trailer_key

_CALL: Final[int] = EVENT_CALL
_BATCH: Final = 64
_GATHER_SECONDS: Final = 0.0005

# Its kind and the call's number; for a new call, also the method's, the request, a key that we do
# not use, and the metadata, peer and seconds left.
_Event: TypeAlias = tuple[int, int, int, Any, object, tuple[Metadata, str, float | None] | None]


@final
class Receiver:
    def __init__(self, front: Any, dispatcher: Dispatcher, senders: Senders, door_key: str) -> None:
        self.front = front
        # Looked up once, since each call needs some of them.
        self.respond, self.try_send = front.respond, front.stream_try_send
        self.end_stream = front.stream_end
        self.senders = senders
        self.calls: dict[int, _FrontCall] = {}
        self._dispatcher = dispatcher
        self._door_key = door_key
        # The thread that is beginning a batch of calls, or 0, and the answers that it has ready.
        # Handed over together, they wake the front's thread once and leave in one write.
        self.gatherer = 0
        self.gathered: list[_FrontCall] = []

    def run(self) -> None:
        """Until the front is closed."""
        methods = list(self._dispatcher.methods)
        while (events := self.front.recv_batch_details(_BATCH)) is not None:
            self._begin_all(events, methods)
            del events  # An idle server must not keep a large request alive.

    def _begin_all(self, events: list[_Event], methods: list[Method]) -> None:
        self.gatherer = get_ident() if len(events) > 1 else 0
        arrived = handed = monotonic()
        any_quick = False
        for kind, number, method, request, _, details in events:
            if kind == _CALL:
                assert details is not None
                metadata, peer, time_left = details
                call = _FrontCall(self, number, methods[method], request, metadata, peer)
                if time_left is not None:
                    call.deadline = arrived + time_left
                if self._door_key:
                    call.peer, call.names = badges.verify(
                        self._door_key, call.header(badges.HEADER)
                    )
                self.calls[number] = call
                self._dispatcher.begin(call)
                any_quick |= call.finished
            elif (left := self.calls.get(number)) is not None:
                left.cancelled = True
            if self.gathered and (now := monotonic()) > handed + _GATHER_SECONDS:
                self._hand_over()
                handed = now
        self.gatherer = 0
        self._hand_over()
        if any_quick:
            hurry()

    def _hand_over(self) -> None:
        for call in self.gathered:
            call.answer()
        self.gathered.clear()


@final
class _FrontCall(Call):
    def __init__(
        self,
        receiver: Receiver,
        number: int,
        method: Method,
        request: bytes,
        metadata: Metadata,
        peer: str,
    ) -> None:
        super().__init__(method, request, metadata, peer)
        self._receiver = receiver
        self._number = number
        self._last_message = b""
        self.finished = False
        self.names: tuple[str, ...] = ()

    def certificate_names(self) -> list[str]:
        return list(self.names)

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        if not self._send(message, then, False):
            self._receiver.senders.add(partial(self._send, message, then))

    def finish(self, message: bytes) -> None:
        receiver = self._receiver
        self._last_message, self.finished = message, True
        if receiver.gatherer and receiver.gatherer == get_ident():
            receiver.gathered.append(self)
        else:
            self.answer()

    def answer(self) -> None:
        receiver, message = self._receiver, self._last_message
        if not self.method.streaming:
            receiver.respond(self._number, message)
        else:
            if message:  # There is always room for the first.
                receiver.try_send(self._number, message)
            receiver.end_stream(self._number)
        receiver.calls.pop(self._number, None)

    def fail(self, error: Error) -> None:
        status = to_status(error)
        trailers = [(trailer_key(error), status.SerializeToString())]
        self._receiver.front.fail(self._number, status.code, status.message, trailers)
        self._receiver.calls.pop(self._number, None)

    def _send(self, message: bytes, then: Callable[[], None], wait: bool) -> bool:
        front = self._receiver.front
        if wait:
            gone = not front.stream_send(self._number, message)
        elif (outcome := front.stream_try_send(self._number, message)) == STREAM_FULL:
            return False
        else:
            gone = outcome == STREAM_CLOSED
        if gone:
            self.cancelled = True
        then()
        return True
