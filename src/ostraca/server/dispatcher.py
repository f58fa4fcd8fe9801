# Compiled by mypyc.
"""Takes each call from its arrival to its end, step by step."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, Final, final

from ostraca.model.errors import Error, InvalidArgument, OutcomeUnknown, Overloaded, Unavailable
from ostraca.node.backend import Backend
from ostraca.server.calls import Aside, Call, Interceptor, Later, Method, Reply
from ostraca.server.threads import Threads
from ostraca.storage.files import Deferred, WouldWait
from ostraca.wire.rpc import MAX_REQUEST_BYTES
from ostraca.wire.status import Cancelled, DeadlineExceeded, inviting_retry

_INLINE_BYTES: Final = 32 * 1024
_STOPPING: Final = "the server is shutting down"

_log: Final = logging.getLogger(__name__)


@final
class Dispatcher:
    def __init__(
        self,
        backend: Backend,
        methods: Sequence[Method],
        interceptors: Sequence[Interceptor],
    ) -> None:
        self.methods = methods
        self._backend = backend
        self._beginnings = [interceptor.begin for interceptor in interceptors]
        self._ends = [interceptor.end for interceptor in interceptors]
        self._threads = Threads()
        # Each call that has not ended, with the number of interceptors that accepted it.
        self._open: dict[Call, int] = {}
        self._stopping = False

    def begin(self, call: Call) -> None:
        """For the receiving thread, which has called `forbid_waiting`. Never raises."""
        call.backend = self._backend
        call.lane = self._threads
        self._admit(call, 0)

    def drain(self, grace: float) -> None:
        """Refuse new calls, cut reads short, and give the others `grace` seconds to end."""
        self._stopping = True
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline and not all(map(_only_reads, self._open.copy())):
            time.sleep(0.01)
        for call in self._open.copy():
            self._fail(call, (Unavailable if _only_reads(call) else OutcomeUnknown)(_STOPPING))
        self._threads.close()

    def _admit(self, call: Call, accepted: int, waited: bool = False) -> None:
        method = call.method
        size = len(call.request)
        try:
            self._open[call] = accepted
            if self._stopping:
                raise Unavailable(_STOPPING)
            if size > MAX_REQUEST_BYTES:
                raise InvalidArgument(f"a request has at most {MAX_REQUEST_BYTES} bytes")
            if method.locate is not None:
                call.table, call.profile = method.locate(call.request)
            while accepted < len(self._beginnings):
                self._beginnings[accepted](call)
                accepted += 1
                self._open[call] = accepted
        except WouldWait:
            self._threads.wait(self._admit, call, accepted, True)
        except Exception as error:
            self._fail(call, error)
        else:
            if method.inline and size <= _INLINE_BYTES and not waited and call.lane.lets_through():
                self._run(call, method.handler, call)
            else:
                self._hand(call, method.handler, call)

    def _hand(self, call: Call, step: Callable[[Any], Reply | None], argument: Any) -> None:
        if not call.method.inline:
            call.lane.wait(self._run, call, step, argument)
            return
        try:
            call.lane.compute(self._run, call, step, argument)
        except Overloaded as error:
            self._fail(call, error)

    def _run(self, call: Call, step: Callable[[Any], Reply | None], argument: Any) -> None:
        """For steps before which nothing has been written, so that they may be refused."""
        try:
            if call.cancelled:
                raise Cancelled("the caller has left")
            if call.deadline is not None and time.monotonic() > call.deadline:
                raise DeadlineExceeded("the deadline has passed")
            if self._stopping:
                raise Unavailable(_STOPPING)
            reply = step(argument)
        except Deferred as deferred:
            deferred.start(partial(self._run, call, step, argument))
        except WouldWait:
            call.lane.wait(self._run, call, step, argument)
        except Exception as error:
            self._fail(call, error)
        else:
            if reply is not None:
                self._deliver(call, reply)

    def _deliver(self, call: Call, reply: Reply) -> None:
        if isinstance(reply, bytes):
            self._finish(call, reply)
        elif isinstance(reply, Later):
            reply.future.add_done_callback(partial(self._resolve, call, reply.encode))
        elif isinstance(reply, Aside):
            self._hand(call, _compute, reply)
        else:
            self._continue(call, reply)

    def _resolve(self, call: Call, encode: Callable[[Any], Reply], future: Future[Any]) -> None:
        try:
            reply = encode(future.result())
        except Exception as error:
            self._fail(call, error)
        else:
            self._deliver(call, reply)

    def _continue(self, call: Call, messages: Iterator[bytes | None]) -> None:
        if _only_reads(call):
            self._hand(call, partial(self._advance, call), messages)
        elif call in self._open:
            self._threads.wait(self._report, call, messages)

    def _report(self, call: Call, messages: Iterator[bytes | None]) -> None:
        """The answer to a write must not become a refusal, so it skips the checks of `_run`."""
        try:
            self._advance(call, messages)
        except Exception as error:
            self._fail(call, error)

    def _advance(self, call: Call, messages: Iterator[bytes | None]) -> None:
        try:
            message = next(messages)
        except StopIteration:
            self._finish(call, b"")
            return
        if message:
            call.send(message, partial(self._continue, call, messages))
        else:
            self._continue(call, messages)

    def _finish(self, call: Call, message: bytes) -> None:
        # The answer comes before the call is closed, so that `drain` waits for it.
        if call in self._open:
            call.finish(message)
            self._close(call, None)

    def _fail(self, call: Call, cause: Exception) -> None:
        if call not in self._open:
            return
        if isinstance(cause, Error):
            error = cause
        else:
            _log.error("%s failed", call.method.path, exc_info=cause)
            kind = Error if _only_reads(call) else OutcomeUnknown
            error = kind(f"internal error ({type(cause).__name__}): the server's log has details")
        if call.repeatable and error is cause:
            error = inviting_retry(error)
        call.fail(error)
        self._close(call, error)

    def _close(self, call: Call, error: Error | None) -> None:
        accepted = self._open.pop(call, 0)
        while accepted:
            accepted -= 1
            try:
                self._ends[accepted](call, error)
            except Exception:
                _log.exception("an interceptor failed at the end of %s", call.method.path)


def _compute(aside: Aside) -> Reply:
    return aside.compute()


def _only_reads(call: Call) -> bool:
    access = call.method.access
    return access == "read" or access == "open"
