# Compiled by mypyc.
"""Drives a scan from page to page."""

from typing import Final, final

from ostraca.backend.data import NO_LIMIT, Data, ReadRequest
from ostraca.catalog.tables import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.limits import KIB, MIB
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, before_end, union
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.future import Future

_RANGES_PER_PAGE: Final = 1024
FIRST_BUDGET: Final = 128 * KIB


@final
class Pager:
    """Holds only its place: no lock, file or tablet. So it may be abandoned at any time, and
    goes on across splits and moves. After an error, `next` may be called again."""

    def __init__(
        self,
        data: Data,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool = False,
        limit: int = NO_LIMIT,
        max_budget: int = MIB,
        wider: Filter | None = None,
    ) -> None:
        self._data = data
        self._table = table
        self._filter = filter
        self._wider = wider
        self._reverse = reverse
        self._limit = min(limit, NO_LIMIT)
        self._budget = min(FIRST_BUDGET, max_budget)
        self._max_budget = max_budget
        self._charged = 0
        ranges = union(ranges)
        self._left = ranges.copy() if reverse else ranges[::-1]  # The next range is the last.

    def done(self) -> bool:
        return self._limit <= 0 or not self._left

    def next(self) -> Page:
        """The next page, which may be empty. Call it only while not `done`."""
        return self.fetch(BLOCKING).result()

    def fetch(self, context: Context) -> Future[Page]:
        """Like `next`. The last one must be done, and its page no longer needed."""
        if self._charged:
            context.charge(-self._charged)
            self._charged = 0
        ranges = self._left[-_RANGES_PER_PAGE:]
        ranges.reverse()
        request = ReadRequest(
            self._table, ranges, self._filter, self._reverse, self._limit, self._budget, self._wider
        )
        future = self._data.read(request, context)
        if not future.done():
            return future.then(self._passed)
        self._passed(future.result())
        return future

    def _passed(self, page: Page) -> Page:
        self._limit -= len(page.keys)
        self._charged = page.charged
        self._budget = min(2 * self._budget, self._max_budget)
        if page.reached is None:
            del self._left[-_RANGES_PER_PAGE:]
        else:
            self._advance(page.reached)
        return page

    def _advance(self, reached: bytes) -> None:
        while self._left:
            start, end = self._left.pop()
            if self._reverse and start < reached:
                self._left.append((start, reached if before_end(reached, end) else end))
                return
            if not self._reverse and before_end(reached, end):
                self._left.append((max(start, reached), end))
                return
