"""Blocking calls for coroutines, on threads."""

import asyncio
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")


@cache
def pool() -> ThreadPoolExecutor:
    """Writers that wait at the same time share one sync, so many may wait."""
    return ThreadPoolExecutor(128, "ostraca-aio")


os.register_at_fork(after_in_child=pool.cache_clear)  # A child has none of the threads.


def run(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> asyncio.Future[T]:
    return asyncio.get_running_loop().run_in_executor(pool(), partial(function, *args, **kwargs))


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
