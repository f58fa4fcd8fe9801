# Compiled by mypyc.
"""What handlers see of any protocol: methods and calls, with bytes in and out."""

import contextlib
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import get_ident
from typing import Any, Final, Literal, TypeAlias, TypeVar, final

from mypy_extensions import i64, mypyc_attr

from ostraca.backend.interface import Backend
from ostraca.model.errors import Error
from ostraca.model.limits import KIB
from ostraca.model.mutations import DELETE_ROW, RowWrite
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.service.memory_budget import Account, MemoryBudget

T = TypeVar("T")

# One message; or, from a streaming method, a stream of them; or a future of either.
Reply: TypeAlias = bytes | Iterator["StreamStep"] | Future[Any]
# A stream is advanced only as fast as the caller reads, and may be dropped at any point. Each step
# takes about a millisecond, and yields a message, None if it has nothing to send yet, or a future
# of either. A stream sends no empty message.
StreamStep: TypeAlias = bytes | Future[Any] | None

# What a caller must be allowed to do: nothing, read rows and schemas, write rows, or anything;
# or else it must be a node of this cluster.
Access: TypeAlias = Literal["open", "read", "write", "admin", "node"]

# A request of up to this size may be handled on the thread that receives every call.
SMALL_REQUEST: Final = 32 * KIB

_CALL_BYTES: Final = 4 * KIB  # What any open call holds, with a small answer.
# A write is held as it came, parsed, packed and as a log record. A read's keys become ranges.
_WRITE_COPIES: Final = 4
_READ_COPIES: Final = 16


@final
class Method:
    """`path` is such as "/google.bigtable.v2.Bigtable/ReadRows". `handler` refuses by raising.

    An `inline` handler may run on the thread that receives every call, so it must be quick, and
    leave all else to `Call.defer` and `Call.compute`. Any other handler may wait. A data
    method has `locate`, which finds the table's full name and the app profile's id in a request.
    """

    def __init__(
        self,
        path: str,
        handler: Callable[["Call"], Reply],
        streaming: bool = False,
        inline: bool = False,
        access: Access = "admin",
        locate: Callable[[bytes], tuple[str, str]] | None = None,
    ) -> None:
        self.path = path
        self.handler = handler
        self.streaming = streaming
        self.inline = inline
        self.access = access
        self.locate = locate
        self.only_reads = access == "read" or access == "open"


class Lane:
    """Decides when a call's steps run, and on which thread. Steps never raise."""

    def lets_through(self) -> bool:
        """Whether a quick first step may run at once, on the thread that received the call."""
        return True

    def compute(self, step: Callable[[], None]) -> None:
        """A longer step, for another thread that does not wait."""
        self.wait(step)

    def wait(self, step: Callable[[], None]) -> None:
        """A step that may wait for a disk or the network."""
        raise NotImplementedError


@final
class Workers(Lane):
    """Threads that take steps as they come."""

    def __init__(self, count: int = 64) -> None:
        self._pool = ThreadPoolExecutor(count, "worker")

    def wait(self, step: Callable[[], None]) -> None:
        with contextlib.suppress(RuntimeError):  # Closed.
            self._pool.submit(step)

    def close(self) -> None:
        """Steps that have not begun may be dropped."""
        self._pool.shutdown(wait=False, cancel_futures=True)


class Call(Context):
    """One request. A front end's subclass carries the reply."""

    # Set by the dispatcher. An interceptor may put a narrower backend, or a slower lane, instead.
    backend: Backend
    lane: Lane
    budget: MemoryBudget

    def __init__(
        self, method: Method, request: bytes, peer: str = "", deadline: float = math.inf
    ) -> None:
        super().__init__(deadline)
        self.may_wait = False
        self.method = method
        self.request = request
        self.peer = peer
        self.table = self.app_profile = ""  # Of a data call. Nobody has checked that they exist.
        self.repeatable = False  # Set by the handler of a write that may be applied twice.
        self.reserved = False  # Whether its app profile has a reserved share.
        self.began = 0.0  # For metrics.
        # Of a write, for metrics and the audit log.
        self.rows: i64 = 0
        self.deleted_rows: i64 = 0
        self.failures: dict[int, Error] | None = None  # Rows that a successful answer refuses.
        self.accepted: i64 = 0  # By so many interceptors.
        self.account: Account | None = None  # Most small calls need none.
        self._charged: i64 = 0
        self._users: i64 = 0
        self._worker = 0  # The thread of its latest step that may wait.
        self.check_caller: Callable[[], object] | None = None  # Raises once its rights have ended.

    def check(self) -> None:
        super().check()
        if self.check_caller is not None:
            self.check_caller()

    def note_rows(self, rows: list[RowWrite]) -> None:
        self.rows = len(rows)
        self.deleted_rows = 0
        for row in rows:
            if len(row.mutations) == 1 and row.mutations[0].kind == DELETE_ROW:
                self.deleted_rows += 1

    def failure(self) -> Error | None:
        """Why the first of `failures` was not written."""
        return next(iter(self.failures.values())) if self.failures else None

    def defer(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        future: Future[T] = Future()
        self._schedule(True, work, future)
        return future

    def compute(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        """Like `defer`, for work that does not wait, but is too long for the receiving thread."""
        future: Future[T] = Future()
        self._schedule(False, work, future)
        return future

    def _schedule(
        self, waits: bool, work: Callable[[], Any], future: Future[Any], _: object = None
    ) -> None:
        step = partial(self._run, waits, work, future)
        if waits:
            self.lane.wait(step)
        else:
            self.lane.compute(step)

    def _run(self, waits: bool, work: Callable[[], Any], future: Future[Any]) -> None:
        """A read's step may build a page without asking, so it begins only if there is room."""
        try:
            self.check()
            if self.method.only_reads and (self.account is not None or self.budget.is_tight()):
                self.charge_answer(self.in_transit())
                room = self.budget.take(self._account(), 0)
                if not room.done():
                    room.add_done_callback(partial(self._run_with_room, waits, work, future))
                    return
                room.result()
        except Error as error:
            future.set_exception(error)
        else:
            if waits:
                self._worker = get_ident()
            future.set_from(work)

    def _run_with_room(
        self, waits: bool, work: Callable[[], Any], future: Future[Any], room: Future[None]
    ) -> None:
        if (error := room.exception()) is not None:
            future.set_exception(error)
        else:
            self._schedule(waits, work, future)

    # Memory. All that is charged is given back when the last user has released the call.

    def charge(self, size: i64) -> None:
        """A step that may not wait gets its bytes at once, and the next one waits instead."""
        if size > 0 and (self._worker == get_ident() or not self.method.only_reads):
            self.budget.take(self._account(), size, True).result()
        else:
            self.budget.adjust(self._account(), size)
        self._charged += size

    def refund(self) -> None:
        """Give back all that `charge` has taken. A call that lasts long does so between pages."""
        if self._charged:
            self.charge(-self._charged)

    def charge_request(self, size: i64, may_queue: bool = True) -> Future[None] | None:
        """For all that a request of `size` bytes becomes. Gives a future unless it is granted."""
        size = _CALL_BYTES + size * (_READ_COPIES if self.method.only_reads else _WRITE_COPIES)
        if not may_queue:
            self.budget.adjust(self._account(), size)
            return None
        granted = self.budget.take(self._account(), size)
        return None if granted.done() and granted.exception() is None else granted

    def charge_answer(self, size: i64) -> None:
        """`size` bytes now wait to be sent, in place of those before."""
        if size > _CALL_BYTES or self.account is not None:
            self.budget.set_unsent(self._account(), size)

    def retain(self) -> None:
        self._users += 1

    def release(self) -> None:
        self._users -= 1
        if self._users == 0 and self.account is not None:
            self.request = b""
            self.budget.close(self.account)

    def _account(self) -> Account:
        if self.account is None:
            holder = f"{self.peer} {self.profile}" if self.reserved else self.peer
            self.account = Account(holder, self.reserved, self.in_transit, self.evict)
            if self._users == 0:
                self.budget.close(self.account)
        return self.account

    # What a front end fills in. None of these waits, and any thread may call them.

    def header(self, name: str) -> str:
        """The value of a text header, or nothing."""
        return ""

    def certificate_names(self) -> list[str]:
        """The names in the caller's certificate, if TLS has verified one."""
        return []

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        """Send a message of a stream. Call `then` once there is room for more, or never will be."""
        raise NotImplementedError

    def finish(self, message: bytes) -> None:
        """End the call well, with its only message or, if it has sent others, with nothing."""
        raise NotImplementedError

    def fail(self, error: Error) -> None:
        raise NotImplementedError

    def in_transit(self) -> int:
        """The bytes that the client has yet to send, or to take."""
        return 0

    def evict(self) -> None:
        """Drop those bytes and end the call, as its client has stalled and others need memory."""


@mypyc_attr(allow_interpreted_subclasses=True)
class Interceptor:
    """Wraps every call, for access control, admission or metrics."""

    def begin(self, call: Call) -> Future[None] | None:
        """Before the handler. Raises an `Error` to refuse the call. It must not wait, and returns
        a future if it cannot decide yet."""
        return None

    def end(self, call: Call, error: Error | None) -> None:
        """Once for each call that `begin` accepted, however it ends."""
