"""Work for coroutines: blocking calls on threads, and the back ends' futures on their loop."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial, wraps
from threading import get_ident
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from ostraca.aio.context import CoroutineContext
from ostraca.rpc.loop import set_current_loop
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


@cache
def _pool() -> ThreadPoolExecutor:
    """Writers that wait at the same time share one sync, so many may wait."""
    return ThreadPoolExecutor(128, "ostraca-aio")


os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of the threads.


def run(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(_pool(), partial(function, *args, **kwargs))


def start(begin: Callable[[S, Context], Future[T]], request: S) -> asyncio.Future[T]:
    """Make a request of a back end from this thread, and any call to a server on this loop."""
    loop = asyncio.get_running_loop()
    awaitable: asyncio.Future[T] = loop.create_future()
    set_current_loop(loop)
    try:
        future = begin(request, CoroutineContext(_pool()))
    finally:
        set_current_loop(None)
    if future.done():  # Other tasks get their turn all the same.
        loop.call_soon(_settle, awaitable, future)
    else:
        future.add_done_callback(partial(_hand_back, get_ident(), awaitable))
    return awaitable


def _hand_back(thread: int, awaitable: asyncio.Future[T], future: Future[T]) -> None:
    if get_ident() == thread:
        _settle(awaitable, future)
    else:
        with suppress(RuntimeError):  # The loop has closed.
            awaitable.get_loop().call_soon_threadsafe(_settle, awaitable, future)


def _settle(awaitable: asyncio.Future[T], future: Future[T]) -> None:
    if awaitable.cancelled():
        return
    if (error := future.exception()) is None:
        awaitable.set_result(future.result())
    else:
        awaitable.set_exception(error)


class Wrapper(Generic[S]):
    """The async face of `sync`, an object of the blocking API."""

    def __init__(self, sync: S) -> None:
        self.sync = sync

    def __repr__(self) -> str:
        return repr(self.sync).replace("ostraca.", "ostraca.aio.", 1)


def awaited(
    method: Callable[Concatenate[S, P], T],
) -> Callable[Concatenate[Wrapper[S], P], Coroutine[Any, Any, T]]:
    """`method` as a coroutine method of a wrapper, with its signature and documentation."""

    @wraps(method)
    async def call(self: Wrapper[S], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await run(method, self.sync, *args, **kwargs)

    return call
