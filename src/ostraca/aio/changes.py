"""Change streams for `async for`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Generator
from datetime import datetime
from typing import Any, Self

import ostraca
from ostraca.aio.threads import run
from ostraca.model.errors import FailedPrecondition


class Changes:
    """An `ostraca.Changes`. It begins when it is awaited or looped over, and `"now"` is then.

    Cancelling the task that waits for a change loses none: the next loop goes on from there.
    """

    def __init__(self, make: Callable[[], ostraca.Changes]) -> None:
        self._make = make
        self._sync: ostraca.Changes | None = None
        self._fetching: asyncio.Future[None] | None = None

    def __await__(self) -> Generator[Any, None, Self]:
        return self._started().__await__()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> ostraca.Change:
        while (changes := await self._ready()) is not None:
            if changes._ahead:
                return next(changes)
        raise StopAsyncIteration

    async def batches(self) -> AsyncIterator[list[ostraca.Change]]:
        """As `ostraca.Changes.batches`."""
        while (changes := await self._ready()) is not None:
            yield changes._take()

    @property
    def token(self) -> str:
        return self._begun().token

    @property
    def watermark(self) -> datetime:
        return self._begun().watermark

    async def _started(self) -> Self:
        self._sync = self._sync or await run(self._make)
        return self

    async def _ready(self) -> ostraca.Changes | None:
        """With a page in hand, which may be empty. None at the end."""
        changes = (await self._started())._begun()
        if self._fetching is None and not changes._ahead:
            if changes._pager.done():
                return None
            self._fetching = run(changes._fetch)
        if (fetching := self._fetching) is not None:
            await asyncio.wait([fetching])  # Which leaves it running if this is cancelled.
            self._fetching = None
            fetching.result()
        return changes

    def _begun(self) -> ostraca.Changes:
        if self._sync is None:
            raise FailedPrecondition("the changes have not begun: await them, or loop over them")
        return self._sync
