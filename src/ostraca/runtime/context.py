# Compiled by mypyc.
"""What goes with a request wherever it is passed."""

import math
from collections.abc import Callable
from time import monotonic
from typing import Any, Final, TypeVar, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import Cancelled, DeadlineExceeded
from ostraca.runtime.future import Future

T = TypeVar("T")


@mypyc_attr(allow_interpreted_subclasses=True)
class Context:
    """For whom work is done, for how long they wait, and where its slow parts run.

    As it stands, this is the context of a caller who lends its own thread, as the library's do.
    A server's subclass keeps slow work off the thread that receives calls.
    """

    def __init__(self, deadline: float = math.inf, profile: str = "") -> None:
        self.deadline = deadline  # On the clock of `time.monotonic`.
        self.caller: Any = None  # Whom a server has authenticated, if anyone.
        self.profile = profile  # The id of the app profile to name to other nodes, if any.
        self.cancelled = False  # Set by anyone, when the caller has left.
        self.may_wait = True  # Whether `defer` uses the caller's thread.

    def check(self) -> None:
        """Raise if nobody wants the result any more. Long work calls this now and then."""
        if self.cancelled:
            raise Cancelled("the caller has left")
        if self.deadline != math.inf and monotonic() > self.deadline:
            raise DeadlineExceeded("the deadline has passed")

    def defer(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        """Do `work` on a thread that may wait for a disk or the network, or compute for long."""
        future: Future[T] = Future()
        future.set_from(work)
        return future

    def charge(self, size: i64) -> None:
        """Deferred work is about to allocate `size` more bytes. May wait, or refuse them.

        They count until the request ends, or until a negative size gives them back.
        """

    def waiting(self) -> "Context":
        """This context, for calls that deferred work makes and waits for."""
        return self if self.may_wait else _Waiting(self)


@final
class _Waiting(Context):
    def __init__(self, parent: Context) -> None:
        super().__init__(parent.deadline, parent.profile)
        self.caller = parent.caller
        self._parent = parent

    def check(self) -> None:
        self._parent.check()

    def charge(self, size: i64) -> None:
        self._parent.charge(size)


# Of a caller who waits for as long as it takes.
BLOCKING: Final = Context()
