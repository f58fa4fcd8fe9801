# Compiled by mypyc.
"""The one way to say "not yet". The standard future would cost as much as a small write."""

import logging
from collections.abc import Callable
from functools import partial
from threading import Lock
from typing import Any, Final, Generic, TypeVar, cast, final

T = TypeVar("T")
U = TypeVar("U")

_logger: Final = logging.getLogger(__name__)


@final
class Future(Generic[T]):
    """A result or an error, which is set once. Callbacks run on the thread that sets it.

    It needs no lock. Whoever adds a callback looks afterwards whether it is done, whoever
    completes it looks afterwards for callbacks, and `pop` gives each callback to one of them.
    """

    def __init__(self) -> None:
        self._done = False
        self._value: Any = None
        self._error: BaseException | None = None
        self._callbacks: list[Callable[[Future[T]], object]] = []

    def set_result(self, result: T) -> None:
        self._value = result
        self._done = True
        self._call_back()

    def set_exception(self, error: BaseException) -> None:
        self._error = error
        self._done = True
        self._call_back()

    def set_from(self, compute: Callable[[], "T | Future[T]"]) -> None:
        """Take on what `compute` returns or raises or, if it returns a future, that one's fate."""
        try:
            result = compute()
        except Exception as error:
            self.set_exception(error)
        else:
            if isinstance(result, Future):
                result.add_done_callback(self._follow)
            else:
                self.set_result(result)

    def done(self) -> bool:
        return self._done

    def result(self, timeout: float | None = None) -> T:
        """Waits, if it is not done."""
        if not self._done:
            self._wait(timeout)
        if self._error is not None:
            raise self._error
        return cast(T, self._value)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        if not self._done:
            self._wait(timeout)
        return self._error

    def add_done_callback(self, callback: Callable[["Future[T]"], object]) -> None:
        self._callbacks.append(callback)
        if self._done:
            self._call_back()

    def then(self, step: Callable[[T], "U | Future[U]"]) -> "Future[U]":
        """The future of `step`, applied to this one's result. An error skips it."""
        return self.handle(partial(_on_result, step))

    def handle(self, step: Callable[["Future[T]"], "U | Future[U]"]) -> "Future[U]":
        """The future of `step`, which is given this one once it is done, well or not."""
        following: Future[U] = Future()
        self.add_done_callback(partial(_chain, step, following))
        return following

    def _follow(self, other: "Future[T]") -> None:
        if other._error is None:
            self.set_result(other._value)
        else:
            self.set_exception(other._error)

    def _wait(self, timeout: float | None) -> None:
        asleep = Lock()
        asleep.acquire()
        self.add_done_callback(partial(_wake, asleep))
        if not asleep.acquire(timeout=-1 if timeout is None else max(0, timeout)):
            raise TimeoutError

    def _call_back(self) -> None:
        while self._callbacks:
            try:
                callback = self._callbacks.pop(0)
            except IndexError:
                return
            try:
                callback(self)
            except Exception:
                _logger.exception("a future's callback failed")


def completed(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future


def failed(error: BaseException) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_exception(error)
    return future


def after(future: Future[T], step: Callable[[T], U | Future[U]]) -> U | Future[U]:
    """As `then`, but if the future is done, it costs no more than calling `step`."""
    return step(future.result()) if future.done() else future.then(step)


def all_done(futures: list[Future[T]]) -> Future[list[Future[T]]]:
    """Has `futures` as its result once each of them is done, well or not."""
    joined: Future[list[Future[T]]] = Future()
    _join(futures, futures.copy(), joined)
    return joined


def _join(
    futures: list[Future[T]],
    left: list[Future[T]],
    joined: Future[list[Future[T]]],
    _: object = None,
) -> None:
    while left:
        if not (last := left.pop()).done():
            last.add_done_callback(partial(_join, futures, left, joined))
            return
    joined.set_result(futures)


def _on_result(step: Callable[[T], U], done: Future[T]) -> U:
    return step(done.result())


def _chain(step: Callable[[Future[T]], Any], following: Future[Any], done: Future[T]) -> None:
    following.set_from(partial(step, done))


def _wake(asleep: Any, _: object) -> None:
    asleep.release()
