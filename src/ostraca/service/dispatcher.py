# Compiled by mypyc.
"""Takes each call from its arrival to its end, step by step."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Final, final

from mypy_extensions import i64

from ostraca.client.status import inviting_retry
from ostraca.host.host import Host
from ostraca.model.errors import Error, OutcomeUnknown, Unavailable
from ostraca.runtime.future import Follower, Future
from ostraca.runtime.tasks import PeriodicTask
from ostraca.service.access.authorized_backend import authorized
from ostraca.service.access.caller import NODE, Caller
from ostraca.service.calls import SMALL_REQUEST, Call, Interceptor, Reply, StreamStep, Workers
from ostraca.service.memory_budget import REVIEW_SECONDS, MemoryBudget

_UNCOUNTED_CALLS: Final = 128  # So many small calls may be open before their memory is counted.
_STOPPING: Final = "the server is shutting down"
_END: Final[Any] = object()  # Of a stream.

_log: Final = logging.getLogger(__name__)


@final
class Dispatcher:
    """One of the interceptors must set each call's `caller`. The first `observers` of them refuse
    no stranger, and hear of those too."""

    def __init__(
        self, host: Host, budget: MemoryBudget, interceptors: Sequence[Interceptor], observers: int
    ) -> None:
        self.workers = Workers()
        self._host = host
        self._budget = budget
        self._observers = observers
        self._interceptors = list(interceptors)
        self._open: dict[Call, None] = {}  # Calls that have not ended.
        self._stopping = False
        self._review = PeriodicTask("memory", budget.review, REVIEW_SECONDS, host.world)
        self._review.start()

    def equip(self, call: Call) -> None:
        """Lets a call defer work and charge memory before it begins."""
        call.backend, call.lane, call.budget = self._host, self.workers, self._budget

    def begin(self, call: Call) -> None:
        """For the receiving thread. Never raises."""
        self.equip(call)
        call.retain()
        self._open[call] = None
        try:
            if self._stopping:
                raise Unavailable(_STOPPING)
            if call.method.locate is not None:
                call.table, call.app_profile = call.method.locate(call.request)
            self._intercept(0, True, call)
        except Exception as error:
            self._fail(call, error)

    def refuse(self, call: Call, error: Exception) -> None:
        """In place of `begin`, for a call whose request is never read."""
        call.retain()
        self._open[call], call.accepted = None, self._observers
        for observer in self._interceptors[: self._observers]:
            observer.begin(call)
        self._fail(call, error)

    def drain(self, grace: float) -> None:
        """Refuse new calls, cut reads short, and give the others `grace` seconds to end."""
        self._stopping = True
        deadline = time.monotonic() + grace
        while time.monotonic() < deadline and not all(map(_only_reads, self._open.copy())):
            time.sleep(0.01)
        for call in self._open.copy():
            self._fail(call, (Unavailable if _only_reads(call) else OutcomeUnknown)(_STOPPING))
        self._review.stop()
        self._budget.stop()
        self.workers.close()

    def _intercept(self, accepted: i64, on_arrival: bool, call: Call, _: None = None) -> None:
        """Goes on after `accepted` interceptors."""
        if not on_arrival and call not in self._open:
            return
        call.accepted = accepted
        while accepted < len(self._interceptors):
            verdict = self._interceptors[accepted].begin(call)
            accepted += 1
            if verdict is not None:
                self._when_done(call, verdict, partial(self._intercept, accepted, False))
                return
            call.accepted = accepted
        caller: Caller = call.caller
        if not caller.is_root:
            call.backend = authorized(call.backend, caller)
        small = len(call.request) <= SMALL_REQUEST
        # Only data calls queue, so that nodes can still talk, and an operator act.
        if call.table and call.account is None and (not small or self._is_busy()):
            granted = call.charge_request(len(call.request), call.caller is not NODE)
            if granted is not None:
                self._when_done(call, granted, self._handle)
                return
        if on_arrival and small and call.method.inline and call.lane.lets_through():
            call.check()
            self._deliver(call, call.method.handler(call))
        else:
            self._handle(call)

    def _is_busy(self) -> bool:
        return len(self._open) > _UNCOUNTED_CALLS or self._budget.is_tight()

    def _handle(self, call: Call, _: None = None) -> None:
        self._when_done(call, self._step(call, partial(call.method.handler, call)), self._deliver)

    def _step(self, call: Call, work: Callable[[], Any]) -> Future[Any]:
        """For steps before which nothing has been written, so that they may be refused."""
        step = partial(self._unless_stopping, work)
        return call.compute(step) if call.method.inline else call.defer(step)

    def _unless_stopping(self, work: Callable[[], Any]) -> Any:
        if self._stopping:
            raise Unavailable(_STOPPING)
        return work()

    def _when_done(
        self, call: Call, future: Future[Any], then: Callable[[Call, Any], None]
    ) -> None:
        future.add_follower(_Continuation(self, call, then))

    def _deliver(self, call: Call, reply: Reply) -> None:
        if isinstance(reply, bytes):
            self._finish(call, reply)
        elif isinstance(reply, Future):
            reply.add_follower(_Continuation(self, call, None))
        else:
            self._advance(call, reply)

    def _advance(self, call: Call, messages: Iterator[StreamStep]) -> None:
        take = partial(next, messages, _END)
        if call.method.only_reads:
            message = self._step(call, take)
        else:  # The answer to a write is ready, and must not become a refusal.
            message = Future()
            message.set_from(take)
        self._when_done(call, message, partial(self._send, messages))

    def _send(self, messages: Iterator[StreamStep], call: Call, message: Any) -> None:
        if message is _END:
            self._finish(call, b"")
        elif message:
            call.send(message, partial(self._advance, call, messages))
        else:
            self._advance(call, messages)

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
            kind = Error if call.method.only_reads else OutcomeUnknown
            error = kind(f"internal error ({type(cause).__name__}): the server's log has details")
        if call.repeatable and error is cause:
            error = inviting_retry(error)
        call.fail(error)
        self._close(call, error)

    def _close(self, call: Call, error: Error | None) -> None:
        try:
            del self._open[call]
        except KeyError:  # Another thread has closed it.
            return
        accepted = call.accepted
        while accepted:
            accepted -= 1
            try:
                self._interceptors[accepted].end(call, error)
            except Exception:
                _log.exception("an interceptor failed at the end of %s", call.method.path)
        call.release()


@final
class _Continuation(Follower):
    """Gives a future's result to `then`, or else delivers it as the call's reply."""

    def __init__(
        self, dispatcher: Dispatcher, call: Call, then: Callable[[Call, Any], None] | None
    ) -> None:
        self._dispatcher = dispatcher
        self._call = call
        self._then = then

    def follow(self, done: Future[Any]) -> None:
        try:
            if self._then is None:
                self._dispatcher._deliver(self._call, done.result())
            else:
                self._then(self._call, done.result())
        except Exception as error:
            self._dispatcher._fail(self._call, error)


def _only_reads(call: Call) -> bool:
    return call.method.only_reads
