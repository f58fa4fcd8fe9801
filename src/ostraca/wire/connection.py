"""The client of `ostraca.v1`: calls to any of some servers, tried again while that is safe."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import grpc

from ostraca.model.errors import (
    Error,
    FailedPrecondition,
    InvalidArgument,
    Overloaded,
    StorageFailed,
    Unavailable,
)
from ostraca.runtime.future import Future
from ostraca.wire.credentials import Credentials
from ostraca.wire.link import Link
from ostraca.wire.rpc import MAX_REQUEST_BYTES, Rpc, encode

Q = TypeVar("Q")
A = TypeVar("A")
T = TypeVar("T")

_SHORTEST_PAUSE = 0.01
_LONGEST_PAUSE = 0.5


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
        self._headers = (*self.credentials.metadata, *headers) or None
        self._links = [Link(address, self.credentials) for address in addresses]
        self._current = self._links[0]
        self.closed = False

    def call(self, rpc: Rpc[Q, A], request: Q) -> A:
        message = _encode(request)
        attempts = _Attempts()
        while True:
            link = self._current
            try:
                return rpc.answer(link.stub(rpc)(message, self.timeout, self._headers))
            except grpc.RpcError as failure:
                error = link.explain(rpc, failure)
            except ValueError as failure:
                raise self._misuse(link, failure) from None
            time.sleep(self._pause_after(error, link, attempts))

    def submit(self, rpc: Rpc[Q, A], request: Q, convert: Callable[[A], T]) -> Future[T]:
        """Like `call`, without waiting. `convert` runs on gRPC's thread."""
        result: Future[T] = Future()
        attempts = _Attempts()

        def attempt(message: bytes) -> None:
            link = self._current
            try:
                sent = link.stub(rpc).future(message, self.timeout, self._headers)
            except ValueError as failure:
                result.set_exception(self._misuse(link, failure))
            else:
                sent.add_done_callback(lambda done: settle(message, link, done))

        def settle(message: bytes, link: Link, done: Any) -> None:
            try:
                if done.code() == grpc.StatusCode.OK:
                    result.set_result(convert(rpc.answer(done.result())))
                else:
                    pause = self._pause_after(link.explain(rpc, done), link, attempts)
                    threading.Timer(pause, attempt, [message]).start()
            except Exception as error:
                result.set_exception(error)

        try:
            attempt(_encode(request))
        except InvalidArgument as error:
            result.set_exception(error)
        return result

    @property
    def address(self) -> str:
        """The one that calls go to now."""
        return self._current.address

    def switch_to(self, address: str) -> None:
        self._current = next(
            (link for link in self._links if link.address == address), self._current
        )

    def set_spares(self, addresses: Sequence[str]) -> None:
        """Further addresses of the same cluster, in place of those given here before."""
        known = {link.address: link for link in self._links}
        wanted = dict.fromkeys([*self.addresses, *addresses])
        self._links = [known.get(address) or Link(address, self.credentials) for address in wanted]

    def close(self) -> None:
        self.closed = True
        for link in {*self._links, self._current}:
            link.close()

    def _pause_after(self, error: Error, link: Link, attempts: "_Attempts") -> float:
        """How long to wait before the next attempt. Raises `error` if there is to be none."""
        if not isinstance(error, Unavailable) or isinstance(error, StorageFailed):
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
            raise error
        return pause * random.uniform(1, 1.5)

    def _misuse(self, link: Link, failure: ValueError) -> Error:
        if self.closed:
            return FailedPrecondition("the database is closed")
        return Error(f"cannot talk to {link.address}: {failure}")


class _Attempts:
    __slots__ = ("failed", "started")

    def __init__(self) -> None:
        self.started = time.monotonic()
        self.failed = 0


def _encode(request: object) -> bytes:
    message = encode(request)
    if len(message) > MAX_REQUEST_BYTES:
        raise InvalidArgument(f"a request has at most {MAX_REQUEST_BYTES} bytes")
    return message
