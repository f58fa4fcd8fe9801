# Compiled by mypyc.
"""Joins gRPC to the dispatcher. A request is read only once it is authenticated and charged."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Final, final

from ostraca.client.status import to_status, trailer_key
from ostraca.model.errors import Error, Overloaded
from ostraca.model.limits import KIB
from ostraca.rpc import frames
from ostraca.rpc.server import Handler, ServerCall, Service
from ostraca.rpc.status import Code, Status
from ostraca.runtime.future import Future
from ostraca.runtime.gil import hurry
from ostraca.service.access.authenticator import Authenticator
from ostraca.service.access.caller import NODE
from ostraca.service.calls import SMALL_REQUEST, Call, Method
from ostraca.service.dispatcher import Dispatcher

_OPEN_REQUEST_BYTES: Final = 2 * KIB  # For methods that anyone may call.
_HURRY_EVERY: Final = 0.002  # Seconds. It lasts for longer, and costs a fiftieth of a call.
_UNCOUNTED: Final = 128  # So many small requests may be arriving before they are charged.


@final
class GrpcCalls:
    """For the loop's thread. `others` serve some paths without the dispatcher, to anyone.

    Of `methods` with the same path, the last counts.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        authenticator: Authenticator,
        methods: Sequence[Method],
        others: Mapping[str, Service],
    ) -> None:
        self.dispatcher = dispatcher
        self.authenticator = authenticator
        self.methods = {method.path: method for method in methods}
        self.arriving = 0  # Calls whose requests have yet to come whole.
        self._others = others
        self._hurried = 0.0

    def note_quick_answer(self, now: float) -> None:
        if now > self._hurried + _HURRY_EVERY:
            self._hurried = now
            hurry()

    def accept(self, stream: ServerCall) -> Handler | None:
        method = self.methods.get(stream.path)
        if method is not None:
            return _Arrival(self, stream, method)
        if (other := self._others.get(stream.path)) is not None:
            return other(stream)
        stream.fail(Status(Code.UNIMPLEMENTED, f"there is no method {stream.path[:200]}"))
        return None


@final
class _Arrival(Handler):
    """Takes in one request."""

    def __init__(self, calls: GrpcCalls, stream: ServerCall, method: Method) -> None:
        self._stream = stream
        self._calls = calls
        self._call = call = _GrpcCall(calls, stream, method)
        self._opened = stream.connection.now
        self._paid = 0
        calls.dispatcher.equip(call)
        calls.arriving += 1
        call.retain()
        if method.access == "open":
            stream.limit = _OPEN_REQUEST_BYTES

    def reserve(self, size: int) -> bool:
        call = self._call
        if call.caller is None:
            try:
                caller = self._calls.authenticator.identify(call)
            except Exception as error:
                self._calls.dispatcher.refuse(call, error)
                return False
            if isinstance(caller, Future):
                caller.add_done_callback(partial(self._on_loop, partial(self._identified, size)))
                return False
            call.caller = caller
        free = SMALL_REQUEST if self._calls.arriving <= _UNCOUNTED else _OPEN_REQUEST_BYTES
        if size <= self._paid or size <= free:
            return True
        # A node has been charged for what it passes on. Two that waited for each other would stall.
        granted = call.charge_request(size - self._paid, call.caller is not NODE)
        self._paid = size
        if granted is not None:
            granted.add_done_callback(partial(self._on_loop, self._granted))
        return granted is None

    def receive(self, message: bytes) -> None:
        call = self._call
        call.request, call.received = message, True
        self._calls.arriving -= 1
        if self._stream.connection.now != self._opened:
            call.caller = None  # Its token may have been revoked since.
        self._calls.dispatcher.begin(call)

    def close(self) -> None:
        self._calls.arriving -= not self._call.received
        self._call.cancelled = True
        self._call.release()

    def _on_loop(self, then: Callable[[Any], None], done: Future[Any]) -> None:
        self._stream.connection.endpoint.loop.call_soon_threadsafe(partial(self._go_on, then, done))

    def _go_on(self, then: Callable[[Any], None], done: Future[Any]) -> None:
        try:
            then(done.result())
        except Exception as error:
            self._calls.dispatcher.refuse(self._call, error)

    def _identified(self, size: int, caller: object) -> None:
        self._call.caller = caller
        if not self._stream.closed and self.reserve(size):
            self._stream.resume()

    def _granted(self, _: None) -> None:
        self._stream.resume()


@final
class _GrpcCall(Call):
    def __init__(self, calls: GrpcCalls, stream: ServerCall, method: Method) -> None:
        super().__init__(method, b"", stream.connection.peer, stream.deadline)
        self.received = False
        self._calls = calls
        self._stream = stream

    def header(self, name: str) -> str:
        return self._stream.header(name)

    def certificate_names(self) -> list[str]:
        return self._stream.connection.certificate_names()

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        self.charge_answer(self._stream.unsent + len(message))
        self._stream.send(message, then)

    def finish(self, message: bytes) -> None:
        self._stream.finish(message if message or not self.method.streaming else None)
        if self._stream.closed:  # So it was answered at once, on the loop's thread.
            self._calls.note_quick_answer(self._stream.connection.now)
        else:
            self.charge_answer(max(self._stream.unsent, len(message)))

    def fail(self, error: Error) -> None:
        status = to_status(error)
        details = {trailer_key(error): status.SerializeToString()}
        self._stream.fail(Status(status.code, status.message, details))

    def in_transit(self) -> int:
        return self._stream.unsent + self._stream.awaited()

    def evict(self) -> None:
        self._stream.connection.endpoint.loop.call_soon_threadsafe(self._evict)

    def _evict(self) -> None:
        """A status would be stuck behind the unsent data. Clients retry a refused stream."""
        if not self.received:
            self.fail(Overloaded("the request arrives too slowly, and the server needs its memory"))
        elif self._stream.unsent:
            self._stream.reset(frames.REFUSED_STREAM if self.method.only_reads else frames.CANCEL)
