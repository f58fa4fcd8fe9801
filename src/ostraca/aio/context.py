# Compiled by mypyc.
"""Requests that a coroutine makes of a back end, waiting for nothing on its own thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from threading import get_ident
from typing import Any, TypeVar, final

from ostraca.rpc.loop import set_current_loop
from ostraca.runtime.context import Context
from ostraca.runtime.future import Follower, Future

S = TypeVar("S")
T = TypeVar("T")


def start(
    begin: Callable[[S, Context], Future[T]], request: S, threads: Executor
) -> asyncio.Future[T]:
    """Make the request from this thread, and any call to a server on this loop."""
    loop = asyncio.get_running_loop()
    awaitable: asyncio.Future[T] = asyncio.Future()
    set_current_loop(loop)
    try:
        future = begin(request, _CoroutineContext(threads))
    finally:
        set_current_loop(None)
    if future.done():  # Other tasks get their turn all the same.
        loop.call_soon(_settle, awaitable, future)
    else:
        future.add_follower(_HandBack(awaitable))
    return awaitable


@final
class _CoroutineContext(Context):
    def __init__(self, threads: Executor) -> None:
        super().__init__()
        self.may_wait = False
        self._threads = threads

    def defer(self, work: Callable[[], T | Future[T]]) -> Future[T]:
        future: Future[T] = Future()
        self._threads.submit(future.set_from, work)
        return future


@final
class _HandBack(Follower):
    def __init__(self, awaitable: asyncio.Future[Any]) -> None:
        self._awaitable = awaitable
        self._thread = get_ident()

    def follow(self, done: Future[Any]) -> None:
        if get_ident() == self._thread:
            _settle(self._awaitable, done)
        else:
            with suppress(RuntimeError):  # The loop has closed.
                self._awaitable.get_loop().call_soon_threadsafe(_settle, self._awaitable, done)


def _settle(awaitable: asyncio.Future[T], future: Future[T]) -> None:
    if awaitable.cancelled():
        return
    if (error := future.exception()) is None:
        awaitable.set_result(future.result())
    else:
        awaitable.set_exception(error)
