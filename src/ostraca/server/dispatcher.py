# Compiled by mypyc.
"""Takes each call from its arrival to its end, step by step."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Final, final

from ostraca.backend.interface import Backend
from ostraca.client.status import inviting_retry
from ostraca.model.errors import Error, OutcomeUnknown, Overloaded, Unavailable
from ostraca.runtime.future import Future
from ostraca.server.calls import Call, Interceptor, Method, Reply, Step
from ostraca.server.threads import Threads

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
        observers: int,
    ) -> None:
        """The first `observers` of the interceptors refuse no stranger, and hear of them too."""
        self._observers = observers
        self.methods = methods
        self._backend = backend
        self._beginnings = [interceptor.begin for interceptor in interceptors]
        self._ends = [interceptor.end for interceptor in interceptors]
        self.threads = Threads()
        # Each call that has not ended, with the number of interceptors that accepted it.
        self._open: dict[Call, int] = {}
        self._stopping = False

    def begin(self, call: Call) -> None:
        """For the receiving thread. Never raises."""
        call.backend = self._backend
        call.lane = self.threads
        self._admit(call)

    def refuse(self, call: Call, error: Exception) -> None:
        """In place of `begin`, for a call whose caller is not believed."""
        self._open[call] = self._observers
        for begin in self._beginnings[: self._observers]:
            begin(call)
        self._fail(call, error)

    def drain(self, grace: float) -> None:
        """Refuse new calls, cut reads short, and give the others `grace` seconds to end."""
        self._stopping = True
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline and not all(map(_only_reads, self._open.copy())):
            time.sleep(0.01)
        for call in self._open.copy():
            self._fail(call, (Unavailable if _only_reads(call) else OutcomeUnknown)(_STOPPING))
        self.threads.close()

    def _admit(self, call: Call) -> None:
        try:
            self._open[call] = 0
            if self._stopping:
                raise Unavailable(_STOPPING)
            if call.method.locate is not None:
                call.table, call.app_profile = call.method.locate(call.request)
        except Exception as error:
            self._fail(call, error)
        else:
            self._intercept(call, 0)

    def _intercept(self, call: Call, accepted: int, verdict: Future[None] | None = None) -> None:
        """Goes on after `accepted` interceptors, the last of which may have given a `verdict`."""
        try:
            if verdict is not None:
                verdict.result()
                self._open[call] = accepted
            while accepted < len(self._beginnings):
                pending = self._beginnings[accepted](call)
                accepted += 1
                if pending is not None:
                    pending.add_done_callback(partial(self._intercept, call, accepted))
                    return
                self._open[call] = accepted
        except Exception as error:
            self._fail(call, error)
            return
        method, small = call.method, len(call.request) <= _INLINE_BYTES
        if method.inline and small and verdict is None and call.lane.lets_through():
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
            call.check()
            if self._stopping:
                raise Unavailable(_STOPPING)
            reply = step(argument)
        except Exception as error:
            self._fail(call, error)
        else:
            if reply is not None:
                self._deliver(call, reply)

    def _deliver(self, call: Call, reply: Reply) -> None:
        if isinstance(reply, bytes):
            self._finish(call, reply)
        elif isinstance(reply, Future):
            reply.add_done_callback(partial(self._resolve, call))
        else:
            self._continue(call, reply)

    def _resolve(self, call: Call, future: Future[Any]) -> None:
        try:
            reply = future.result()
        except Exception as error:
            self._fail(call, error)
        else:
            self._deliver(call, reply)

    def _continue(self, call: Call, messages: Iterator[Step]) -> None:
        if _only_reads(call):
            self._hand(call, partial(self._advance, call), messages)
        elif call in self._open:
            self.threads.wait(self._report, call, messages)

    def _report(self, call: Call, messages: Iterator[Step]) -> None:
        """The answer to a write must not become a refusal, so it skips the checks of `_run`."""
        try:
            self._advance(call, messages)
        except Exception as error:
            self._fail(call, error)

    def _advance(self, call: Call, messages: Iterator[Step]) -> None:
        try:
            message = next(messages)
        except StopIteration:
            self._finish(call, b"")
            return
        if isinstance(message, Future):
            message.add_done_callback(partial(self._send_when_done, call, messages))
        else:
            self._send(call, messages, message)

    def _send_when_done(self, call: Call, messages: Iterator[Step], future: Future[Any]) -> None:
        try:
            self._send(call, messages, future.result())
        except Exception as error:
            self._fail(call, error)

    def _send(self, call: Call, messages: Iterator[Step], message: bytes | None) -> None:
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


def _only_reads(call: Call) -> bool:
    access = call.method.access
    return access == "read" or access == "open"
