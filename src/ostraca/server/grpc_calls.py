# Compiled by mypyc.
"""Joins the transport to the dispatcher: a call is authenticated before its request is read."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, final

from ostraca.client.status import to_status, trailer_key
from ostraca.model.errors import Error, Overloaded
from ostraca.model.limits import KIB, MIB
from ostraca.rpc.server import Handler, ServerCall, Service
from ostraca.rpc.status import Code, Status
from ostraca.runtime.future import Future
from ostraca.runtime.gil import hurry
from ostraca.server.access.caller import Caller
from ostraca.server.access.gate import Gate
from ostraca.server.calls import Call, Method
from ostraca.server.dispatcher import Dispatcher

_OPEN_REQUEST_BYTES: Final = 2 * KIB  # For methods that anyone may call.
_ARRIVING_BYTES: Final = 400 * MIB  # For all requests that have yet to come whole.
_FULL: Final = "the server is receiving too many large requests at once"


@final
class GrpcCalls:
    """For the loop's thread. `others` serve some paths without the dispatcher, to anyone."""

    def __init__(self, dispatcher: Dispatcher, gate: Gate, others: Mapping[str, Service]) -> None:
        self.dispatcher = dispatcher
        self.gate = gate
        self.room = _ARRIVING_BYTES
        self.waiting: dict[_Arrival, int] = {}  # For room, with how much.
        self._methods = {method.path: method for method in dispatcher.methods}
        self._others = others

    def accept(self, stream: ServerCall) -> Handler | None:
        method = self._methods.get(stream.path)
        if method is not None:
            return _Arrival(self, stream, method)
        if (other := self._others.get(stream.path)) is not None:
            return other(stream)
        stream.fail(Status(Code.UNIMPLEMENTED, f"there is no method {stream.path[:200]}"))
        return None

    def give_back(self, size: int) -> None:
        self.room += size
        if self.waiting:
            for arrival, wanted in list(self.waiting.items()):
                if arrival.take_room(wanted):
                    del self.waiting[arrival]
                    arrival.stream.resume()


@final
class _Arrival(Handler):
    """Takes in one request."""

    def __init__(self, calls: GrpcCalls, stream: ServerCall, method: Method) -> None:
        self.stream = stream
        self._calls = calls
        self._call = _GrpcCall(stream, method)
        self._call.lane = calls.dispatcher.threads
        self._opened = stream.connection.now
        self._reserved = 0
        if method.access == "open":
            stream.limit = _OPEN_REQUEST_BYTES

    def reserve(self, size: int) -> bool:
        if self._call.caller is None and not self._authenticate(size):
            return False
        if self.take_room(size):
            return True
        if self._reserved:  # If all waited while they held some, none might ever go on.
            self._call.fail(Overloaded(_FULL))
        else:
            self._calls.waiting[self] = size
        return False

    def receive(self, message: bytes) -> None:
        self._release()
        call = self._call
        call.request = message
        if self.stream.connection.now != self._opened:
            call.caller = None  # Its token may have been revoked since.
        self._calls.dispatcher.begin(call)

    def close(self) -> None:
        self._call.cancelled = True
        if self._calls.waiting:
            self._calls.waiting.pop(self, None)
        self._release()

    def take_room(self, size: int) -> bool:
        if size > self._calls.room:
            return False
        self._calls.room -= size
        self._reserved += size
        return True

    def _authenticate(self, size: int) -> bool:
        try:
            caller = self._calls.gate.identify(self._call)
        except Exception as error:
            self._calls.dispatcher.refuse(self._call, error)
            return False
        if isinstance(caller, Future):
            caller.add_done_callback(partial(self._back_to_loop, size))
            return False
        self._call.caller = caller
        return True

    def _back_to_loop(self, size: int, caller: Future[Caller]) -> None:
        loop = self.stream.connection.endpoint.loop
        loop.call_soon_threadsafe(partial(self._identified, size, caller))

    def _identified(self, size: int, caller: Future[Caller]) -> None:
        try:
            self._call.caller = caller.result()
        except Exception as error:
            self._calls.dispatcher.refuse(self._call, error)
            return
        if not self.stream.closed and self.reserve(size):
            self.stream.resume()

    def _release(self) -> None:
        if self._reserved:
            size, self._reserved = self._reserved, 0
            self._calls.give_back(size)


@final
class _GrpcCall(Call):
    def __init__(self, stream: ServerCall, method: Method) -> None:
        super().__init__(method, b"", stream.connection.peer, stream.deadline)
        self._stream = stream

    def header(self, name: str) -> str:
        return self._stream.header(name)

    def certificate_names(self) -> list[str]:
        return self._stream.connection.certificate_names()

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        self._stream.send(message, then)

    def finish(self, message: bytes) -> None:
        self._stream.finish(message if message or not self.method.streaming else None)
        if self._stream.closed:  # So it was answered at once, on the loop's thread.
            hurry()

    def fail(self, error: Error) -> None:
        status = to_status(error)
        details = {trailer_key(error): status.SerializeToString()}
        self._stream.fail(Status(status.code, status.message, details))
