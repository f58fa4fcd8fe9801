# Compiled by mypyc.
"""The client of `ostraca.v1`: calls to any of some servers, tried again while that is safe."""

import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Final, TypeVar, final

from mypy_extensions import mypyc_attr

from ostraca.client.credentials import Credentials
from ostraca.client.link import Link, Unreachable
from ostraca.client.methods import MAX_REQUEST_BYTES, Rpc, encode
from ostraca.model.errors import (
    Error,
    FailedPrecondition,
    InvalidArgument,
    NotPrimary,
    Overloaded,
    StorageFailed,
    TableNotFound,
    Unavailable,
)
from ostraca.rpc.channel import background_loop
from ostraca.rpc.client import CallFailed
from ostraca.rpc.loop import EventLoop, current_loop
from ostraca.runtime.future import Future, failed

Q = TypeVar("Q")
A = TypeVar("A")
T = TypeVar("T")

_SHORTEST_PAUSE: Final = 0.01
_LONGEST_PAUSE: Final = 0.5


@mypyc_attr(allow_interpreted_subclasses=True)
class Connection:
    """Thread-safe. Calls go to one address until it fails, and then to the next.

    A call that fails with `Unavailable` has changed nothing. It is tried at every address, and
    then again for `patience` seconds. `timeout` limits each attempt.
    """

    def __init__(
        self,
        addresses: Sequence[str],
        credentials: Credentials | None = None,
        *,
        headers: Sequence[tuple[str, str]] = (),
        patience: float = 0.0,
        timeout: float | None = None,
    ) -> None:
        if not addresses:
            raise InvalidArgument("no server's address is given: write HOST:PORT")
        self.addresses = list(addresses)
        self.credentials = credentials or Credentials()
        self.patience = patience
        self.timeout = timeout
        self._headers = headers
        self._links = [self._link(address) for address in addresses]
        self._current = self._links[0]
        self.closed = False
        self.spans_sites = False  # Then what one site refuses for its role is tried at the others.

    def call(self, rpc: Rpc[Q, A], request: Q, replicated: bool = False) -> A:
        """A call about a `replicated` table passes over sites that lack it, as a new one does."""
        message = _encode(request)
        attempts = _Attempts(replicated)
        while True:
            link = self._current
            try:
                return rpc.answer(link.channel.call(rpc.path, message, self.timeout))
            except CallFailed as failure:
                error = self._explain(link, rpc, failure)
            time.sleep(self._pause_after(error, link, attempts))

    def submit(
        self, rpc: Rpc[Q, A], request: Q, convert: Callable[[A], T], replicated: bool = False
    ) -> Future[T]:
        """Like `call`, without waiting. `convert` and the future's callbacks run on a loop.

        That is the caller's own if it has one, and then no other thread is woken.
        """
        try:
            message = _encode(request)
        except InvalidArgument as error:
            return failed(error)
        loop = current_loop()
        call = _Submitted(self, rpc, message, convert, loop or background_loop(), replicated)
        if loop is None:
            background_loop().call_soon_threadsafe(call.attempt)
        else:
            call.attempt()
        return call.result

    @property
    def address(self) -> str:
        """The one that calls go to now."""
        return self._current.address

    def switch_to(self, address: str) -> None:
        for link in self._links:
            if link.address == address:
                self._current = link

    def set_spares(self, addresses: Sequence[str]) -> None:
        """Further addresses of the same cluster, in place of those given here before."""
        known = {link.address: link for link in self._links}
        wanted = dict.fromkeys([*self.addresses, *addresses])
        self._links = [known.get(address) or self._link(address) for address in wanted]

    def close(self) -> None:
        self.closed = True
        for link in {*self._links, self._current}:
            link.channel.close()

    def _link(self, address: str) -> Link:
        return Link(address, self.credentials, self._headers)

    def _explain(self, link: Link, rpc: Rpc[Any, Any], failure: CallFailed) -> Error:
        error = link.explain(rpc, failure)
        if self.closed and isinstance(error, Unreachable):
            return FailedPrecondition("the database is closed")
        return error

    def _pause_after(self, error: Error, link: Link, attempts: "_Attempts") -> float:
        """How long to wait before the next attempt. Raises `error` if there is to be none."""
        elsewhere = self.spans_sites and attempts.is_for_another_site(error, link)
        if not (isinstance(error, Unavailable) or elsewhere) or isinstance(error, StorageFailed):
            raise error
        attempts.failed += 1
        waited = time.monotonic() - attempts.started
        pause = min(max(_SHORTEST_PAUSE, waited / 4), _LONGEST_PAUSE)
        if isinstance(error, Overloaded):
            pause = max(pause, error.retry_after)
        else:
            links = self._links
            self._current = links[(links.index(link) + 1) % len(links) if link in links else 0]
            if attempts.failed % len(links):
                return 0.0
        if waited + pause > self.patience:
            if attempts.refusal and isinstance(error, Unreachable):
                raise Unreachable(f"{attempts.refusal}. But {error}")
            raise error
        return pause * random.uniform(1, 1.5)


class _Attempts:
    def __init__(self, replicated: bool) -> None:
        self.started = time.monotonic()
        self.failed = 0
        self.refusal = ""  # By a site that is not the primary.
        self._replicated = replicated
        self._lacking: Link | None = None  # The first that lacked the table.

    def is_for_another_site(self, error: Error, link: Link) -> bool:
        if isinstance(error, NotPrimary):
            self.refusal = str(error)
            return True
        if self._replicated and isinstance(error, TableNotFound) and link is not self._lacking:
            self._lacking = self._lacking or link
            return True
        return False


@final
class _Submitted(_Attempts):
    """A call that nobody waits for. It lives on its loop."""

    def __init__(
        self,
        connection: Connection,
        rpc: Rpc[Any, Any],
        message: bytes,
        convert: Callable[[Any], Any],
        loop: EventLoop,
        replicated: bool,
    ) -> None:
        super().__init__(replicated)
        self._connection = connection
        self._rpc = rpc
        self._message = message
        self._convert = convert
        self.result: Future[Any] = Future()
        self._loop = loop

    def attempt(self) -> None:
        link, timeout = self._connection._current, self._connection.timeout
        settle = partial(self._settle, link)
        link.channel.start(self._loop, self._rpc.path, self._message, timeout, settle)

    def _settle(self, link: Link, outcome: bytes | CallFailed) -> None:
        connection = self._connection
        try:
            if isinstance(outcome, bytes):
                self.result.set_result(self._convert(self._rpc.answer(outcome)))
            else:
                error = connection._explain(link, self._rpc, outcome)
                self._loop.call_later(connection._pause_after(error, link, self), self.attempt)
        except Exception as error:
            self.result.set_exception(error)


def _encode(request: object) -> bytes:
    message = encode(request)
    if len(message) > MAX_REQUEST_BYTES:
        raise InvalidArgument(f"a request has at most {MAX_REQUEST_BYTES} bytes")
    return message
