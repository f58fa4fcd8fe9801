"""A backend whose reads and writes are made on behalf of an app profile."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from ostraca.catalog.records import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.limits import KIB
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.node.backend import Backend
from ostraca.server.admission.piecemeal import Piecemeal, piece_end
from ostraca.server.admission.profile import Profile, Slice
from ostraca.server.admission.scheduler import Scheduler
from ostraca.wire.credentials import acting_profile

_SHORT_PAGE = 32 * KIB
_PIECE = 64 * KIB
_SHORT_PIECE = 16 * KIB  # Reserved writes wait for the pieces before them, and reads do not.
_PAGES_PER_SECOND = 10  # At least, under a limit on bytes, so that a scan flows evenly.


class Metered:
    """Keeps pages and commits short while others go first, and counts what reads return."""

    def __init__(
        self, inner: Backend, scheduler: Scheduler, profile: Profile, id: str, limited: bool
    ) -> None:
        self._scheduler = scheduler
        self._inner = inner
        self._profile = profile
        self._id = id
        self._limited = limited

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def table(self, name: str) -> TableEntry:
        return self._inner.table(name)

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        profile = self._profile
        counts = self._limited and profile.bytes.limit
        if profile.outranked:
            budget = min(budget, _SHORT_PAGE)
        if counts:
            budget = min(budget, profile.bytes.limit // _PAGES_PER_SECOND + 1)
        before = acting_profile.set(self._id)
        try:
            page = self._inner.read(table, ranges, filter, reverse, limit, budget)
        finally:
            acting_profile.reset(before)
        if counts:
            profile.bytes.take(sum(map(len, page.keys)) + sum(map(len, page.runs)))
        return page

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        queue = self._scheduler.queue
        self._profile.last_write = time.monotonic()
        size = _SHORT_PIECE if queue.kept_for_writes else _PIECE
        if self._profile.outranked and queue.kept and piece_end(rows, 0, size) < len(rows):
            return Piecemeal(partial(self._write, table), rows, self._later, size).answer
        return self._write(table, rows)

    def _later(self, step: Callable[[], None]) -> None:
        self._scheduler.compute(self._profile, Slice(step, (), time.monotonic(), False))

    def _write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        before = acting_profile.set(self._id)
        try:
            return self._inner.write(table, rows)
        finally:
            acting_profile.reset(before)
