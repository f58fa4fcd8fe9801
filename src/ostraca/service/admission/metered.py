"""Reads and writes that are made on behalf of an app profile."""

import time
from collections.abc import Callable

from ostraca.backend.data import Data, ReadRequest, WriteRequest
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
        profile, budget = self._profile, request.budget
        counts = self._limited and profile.bytes.limit
        if profile.outranked:
            budget = min(budget, _SHORT_PAGE)
        if counts:
            budget = min(budget, profile.bytes.limit // _PAGES_PER_SECOND + 1)
        page = self._inner.read(request.with_budget(budget), context)
        return page.then(self._count) if counts else page

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        def write(rows: list[RowWrite]) -> Future[Written]:
            return self._inner.write(WriteRequest(request.table, rows), context)

        queue, rows = self._scheduler.queue, request.rows
        self._profile.last_write = time.monotonic()
        size = _SHORT_CHUNK if queue.kept_for_writes else _CHUNK
        if self._profile.outranked and queue.kept and chunk_end(rows, 0, size) < len(rows):
            return ChunkedWrite(write, rows, self._later, size, self._world.monotonic).answer
        return self._inner.write(request, context)

    def _count(self, page: Page) -> Page:
        self._profile.bytes.take(sum(map(len, page.keys)) + sum(map(len, page.rows)))
        return page

    def _later(self, step: Callable[[], None]) -> None:
        self._scheduler.compute(self._profile, Slice(step, time.monotonic(), False))
