# Compiled by mypyc.
"""Reading and writing rows."""

from typing import Final, Protocol, final

from mypy_extensions import i64, mypyc_attr

from ostraca.catalog.tables import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

NO_LIMIT: Final = 1 << 61


@final
@mypyc_attr(acyclic=True)
class ReadRequest:
    """Asks for the first rows of `ranges`, which are disjoint and in reading order.

    The page ends at `limit` rows, after about `budget` bytes have been looked at, or at the end
    of a tablet, and may end sooner. The defaults ask for one row.

    `wider` only chooses versions, as `filter` does. A short row of which it would drop nothing may
    come whole, since picking its cells costs more than the caller's passing over them.
    """

    def __init__(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool = False,
        limit: i64 = 1,
        budget: i64 = 1,
        wider: Filter | None = None,
    ) -> None:
        self.table = table
        self.ranges = ranges
        self.filter = filter
        self.reverse = reverse
        self.limit = limit
        self.budget = budget
        self.wider = wider

    def first_key(self) -> bytes:
        """Where reading begins: at this key or, in reverse, just below it."""
        return self.ranges[0][1] if self.reverse else self.ranges[0][0]

    def with_table(self, table: TableEntry) -> "ReadRequest":
        return ReadRequest(
            table, self.ranges, self.filter, self.reverse, self.limit, self.budget, self.wider
        )

    def with_filter(self, filter: Filter) -> "ReadRequest":
        """Without `wider`, since the new filter may be there to hide cells."""
        return ReadRequest(self.table, self.ranges, filter, self.reverse, self.limit, self.budget)

    def with_budget(self, budget: i64) -> "ReadRequest":
        return ReadRequest(
            self.table, self.ranges, self.filter, self.reverse, self.limit, budget, self.wider
        )


@final
@mypyc_attr(acyclic=True)
class WriteRequest:
    """Each row is written atomically, and writes to one row take effect in list order."""

    def __init__(self, table: TableEntry, rows: list[RowWrite]) -> None:
        self.table = table
        self.rows = rows
        self.awaited = False  # Whether its caller does nothing else until it is answered.


class Data(Protocol):
    """The rows of a folder, a server or a cluster, by their stored keys. Thread-safe.

    On the caller's thread, each method does work in proportion to its request, from memory. All
    else is left to `context.defer`, or to other threads. An error may be raised at once, or come
    through the future.
    """

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        """It keeps no state, so it may be repeated. `Pager` drives it through a whole scan."""

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        """The future fails only if no row can be reported on."""
