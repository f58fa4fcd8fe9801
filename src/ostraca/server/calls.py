# Compiled by mypyc.
"""What handlers see of gRPC: methods and calls, with bytes in and out."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, final

from google.protobuf.message import DecodeError, Message

from ostraca.backend.interface import Backend
from ostraca.model.errors import Error, InvalidArgument
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

T = TypeVar("T")
M = TypeVar("M", bound=Message)


# One message; or, from a streaming method, a stream of them; or a future of either.
Reply: TypeAlias = bytes | Iterator["Step"] | Future[Any]
# A stream is advanced only as fast as the caller reads, and may be dropped at any point. Each step
# takes about a millisecond, and yields a message, None if it has nothing to send yet, or a future
# of either. A stream sends no empty message.
Step: TypeAlias = bytes | Future[Any] | None

# What a caller must be allowed to do: nothing, read rows and schemas, write rows, or anything;
# or else it must be a node of this cluster.
Access: TypeAlias = Literal["open", "read", "write", "admin", "node"]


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


class Call(Context):
    """One request. The transport's subclass carries the reply."""

    # An interceptor may put a narrower backend, or a slower lane, in the place of these.
    backend: Backend
    lane: "Lane"

    def __init__(
        self,
        method: Method,
        request: bytes,
        peer: str = "",
        deadline: float = math.inf,
    ) -> None:
        super().__init__(deadline)
        self.may_wait = False
        self.method = method
        self.request = request
        self.peer = peer
        self.table = self.app_profile = ""  # Of a data call. Nobody has checked that they exist.
        self.repeatable = False  # Set by the handler of a write that may be applied twice.
        self.caller: Any = None  # For access control.
        self.began = 0.0  # For metrics.

    def defer(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        future: Future[T] = Future()
        self.lane.wait(self._complete, future, work)
        return future

    def compute(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        """Like `defer`, for work that does not wait, but is too long for the receiving thread."""
        future: Future[T] = Future()
        self.lane.compute(self._complete, future, work)
        return future

    def _complete(self, future: Future[T], work: Callable[[], T | Future[T]]) -> None:
        try:
            self.check()
        except Error as error:
            future.set_exception(error)
        else:
            future.set_from(work)

    def header(self, name: str) -> str:
        """The value of a text header, or nothing."""
        return ""

    def certificate_names(self) -> list[str]:
        """The names in the caller's certificate, if TLS has verified one."""
        return []

    def parse(self, kind: type[M]) -> M:
        """The request as a message of a raw protobuf class."""
        try:
            return kind.FromString(self.request)
        except DecodeError as error:
            raise InvalidArgument(f"the request is not a valid {kind.__name__}") from error

    # For the dispatcher. None of these waits, and any thread may call them.

    def send(self, message: bytes, then: Callable[[], None]) -> None:
        """Send a message of a stream. Call `then` once there is room for more, or never will be."""
        raise NotImplementedError

    def finish(self, message: bytes) -> None:
        """End the call well, with its only message or, if it has sent others, with nothing."""
        raise NotImplementedError

    def fail(self, error: Error) -> None:
        raise NotImplementedError


class Interceptor(Protocol):
    """Wraps every call, for access control, admission or metrics."""

    def begin(self, call: Call) -> Future[None] | None:
        """Before the handler. Raises an `Error` to refuse the call. It must not wait, and returns
        a future if it cannot decide yet."""

    def end(self, call: Call, error: Error | None) -> None:
        """Once for each call that `begin` accepted, however it ends."""


class Lane:
    """Decides when a call's steps run, and on which thread. Steps never raise."""

    def lets_through(self) -> bool:
        """Whether a quick first step may run at once, on the thread that received the call."""
        return True

    def compute(self, step: Callable[..., None], *arguments: Any) -> None:
        """A longer step, for another thread that does not wait. May refuse with `Overloaded`."""
        raise NotImplementedError

    def wait(self, step: Callable[..., None], *arguments: Any) -> None:
        """A step that may wait for a disk or the network."""
        raise NotImplementedError
