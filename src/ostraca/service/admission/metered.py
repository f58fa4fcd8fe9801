"""Reads and writes that are made on behalf of an app profile."""

import time
from collections.abc import Callable

from msgspec.structs import replace

from ostraca.backend.data import Data, ReadRequest, WriteRequest
from ostraca.backend.streams import ChangesRequest, Streams
from ostraca.model.changes import ChangePage
from ostraca.model.limits import KIB
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.runtime.world import World
from ostraca.service.admission.chunked_write import ChunkedWrite, chunk_end
from ostraca.service.admission.profile import Profile, Slice
from ostraca.service.admission.scheduler import Scheduler

_SHORT_PAGE = 32 * KIB
_CHUNK = 64 * KIB
_SHORT_CHUNK = 16 * KIB  # Reserved writes wait for the chunks before them, and reads do not.
_PAGES_PER_SECOND = 10  # At least, under a limit on bytes, so that a scan flows evenly.


class MeteredData:
    """Keeps pages and commits short while others go first, and counts what reads return."""

    def __init__(
        self, inner: Data, scheduler: Scheduler, profile: Profile, limited: bool, world: World
    ) -> None:
        self._world = world
        self._scheduler = scheduler
        self._inner = inner
        self._profile = profile
        self._limited = limited

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        page = self._inner.read(request.with_budget(self.budget(request.budget)), context)
        return page.then(self._count) if self._counts() else page

    def budget(self, wanted: int) -> int:
        """For the next page."""
        if self._profile.outranked:
            wanted = min(wanted, _SHORT_PAGE)
        if self._counts():
            wanted = min(wanted, self._profile.bytes.limit // _PAGES_PER_SECOND + 1)
        return wanted

    def count(self, keys: list[bytes], values: list[bytes]) -> None:
        if self._counts():
            self._profile.bytes.take(sum(map(len, keys)) + sum(map(len, values)))

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        def write(rows: list[RowWrite]) -> Future[Written]:
            return self._inner.write(WriteRequest(request.table, rows), context)

        queue, rows = self._scheduler.queue, request.rows
        self._profile.last_write = time.monotonic()
        size = _SHORT_CHUNK if queue.kept_for_writes else _CHUNK
        if self._profile.outranked and queue.kept and chunk_end(rows, 0, size) < len(rows):
            return ChunkedWrite(write, rows, self._later, size, self._world.monotonic).answer
        return self._inner.write(request, context)

    def _counts(self) -> bool:
        return self._limited and self._profile.bytes.limit > 0

    def _count(self, page: Page) -> Page:
        self.count(page.keys, page.rows)
        return page

    def _later(self, step: Callable[[], None]) -> None:
        self._scheduler.compute(self._profile, Slice(step, time.monotonic(), False))


class MeteredStreams:
    """Pages of changes count as pages of rows do."""

    def __init__(self, inner: Streams, meter: MeteredData) -> None:
        self.wait = inner.wait
        self._inner = inner
        self._meter = meter

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        request = replace(request, budget=self._meter.budget(request.budget))
        return self._inner.read(request, context).then(self._count)

    def _count(self, page: ChangePage) -> ChangePage:
        self._meter.count(page.positions, page.changes)
        return page
