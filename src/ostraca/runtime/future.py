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


class Follower:
    """Waits for a future. In compiled code, a subclass costs far less than a callback does."""

    def follow(self, done: "Future[Any]") -> None:
        raise NotImplementedError


@final
class Future(Generic[T]):
    """A result or an error, which is set once. Callbacks run on the thread that sets it.

    It needs no lock. Whoever adds a follower looks afterwards whether it is done, whoever
    completes it looks afterwards for followers, and `pop` gives each follower to one of them.
    """

    def __init__(self) -> None:
        self._done = False
        self._value: Any = None
        self._error: BaseException | None = None
        self._followers: list[Follower] = []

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
            self._adopt(result)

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
        self.add_follower(_Callback(callback))

    def add_follower(self, follower: Follower) -> None:
        self._followers.append(follower)
        if self._done:
            self._call_back()

    def then(self, step: Callable[[T], "U | Future[U]"]) -> "Future[U]":
        """The future of `step`, applied to this one's result. An error skips it."""
        following: Future[U] = Future()
        self.add_follower(_Step(following, step, True))
        return following

    def handle(self, step: Callable[["Future[T]"], "U | Future[U]"]) -> "Future[U]":
        """The future of `step`, which is given this one once it is done, well or not."""
        following: Future[U] = Future()
        self.add_follower(_Step(following, step, False))
        return following

    def _adopt(self, result: Any) -> None:
        if isinstance(result, Future):
            result.add_follower(_Step(self, None, False))
        else:
            self.set_result(result)

    def _wait(self, timeout: float | None) -> None:
        asleep = Lock()
        asleep.acquire()
        self.add_done_callback(partial(_wake, asleep))
        if not asleep.acquire(timeout=-1 if timeout is None else max(0, timeout)):
            raise TimeoutError

    def _call_back(self) -> None:
        while self._followers:
            try:
                follower = self._followers.pop(0)
            except IndexError:
                return
            try:
                follower.follow(self)
            except Exception:
                _logger.exception("a future's callback failed")


@final
class _Callback(Follower):
    def __init__(self, callback: Callable[[Any], object]) -> None:
        self._callback = callback

    def follow(self, done: Future[Any]) -> None:
        self._callback(done)


@final
class _Step(Follower):
    """Completes `following` with what `step` makes of a future or its result, or just as it is."""

    def __init__(
        self, following: Future[Any], step: Callable[[Any], Any] | None, takes_result: bool
    ) -> None:
        self._following = following
        self._step = step
        self._takes_result = takes_result

    def follow(self, done: Future[Any]) -> None:
        following, step, error = self._following, self._step, done._error
        if error is not None and (step is None or self._takes_result):
            following.set_exception(error)
        elif step is None:
            following.set_result(done._value)
        else:
            try:
                result = step(done._value if self._takes_result else done)
            except Exception as failure:
                following.set_exception(failure)
            else:
                following._adopt(result)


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


def _wake(asleep: Any, _: object) -> None:
    asleep.release()
