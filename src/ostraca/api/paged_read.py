"""What a scan reads, apart from the shape in which its caller gets the rows."""

from collections.abc import Iterator
from typing import Self

from ostraca.backend.interface import Backend
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.model.filters import PASS_ALL, Filter, chain
from ostraca.model.page import Page
from ostraca.model.ranges import EVERYTHING, KeyRange, intersect


class PagedRead:
    """The half of `Scan` that frames, Dask and the console build on."""

    def __init__(
        self,
        backend: Backend,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        columns: list[tuple[str, bytes | None]],
    ) -> None:
        self._backend = backend
        self._table = table
        self._ranges = ranges
        self._filter = filter
        self._reverse = reverse
        self._limit = limit
        self._columns = columns  # As the caller named them; `filter` already selects them.

    def _narrowed(self, bounds: KeyRange = EVERYTHING, then: Filter = PASS_ALL) -> Self:
        """A new scan of the rows within `bounds`, in stored keys, with one more filter."""
        ranges = [part for whole in self._ranges if (part := intersect(whole, bounds))]
        filter = chain(self._filter, then)
        return type(self)(
            self._backend, self._table, ranges, filter, self._reverse, self._limit, self._columns
        )

    def _pager(self) -> Pager:
        return Pager(
            self._backend.data, self._table, self._ranges, self._filter, self._reverse, self._limit
        )

    def _pages(self) -> Iterator[Page]:
        pager = self._pager()
        while not pager.done():
            yield pager.next()
