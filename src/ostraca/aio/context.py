# Compiled by mypyc.
"""The context of a coroutine, which waits for nothing on its own thread."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import TypeVar, final

from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

T = TypeVar("T")


@final
class CoroutineContext(Context):
    def __init__(self, threads: Executor) -> None:
        super().__init__()
        self.may_wait = False
        self._threads = threads

    def defer(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        future: Future[T] = Future()
        self._threads.submit(future.set_from, work)
        return future
