"""Range drops and garbage collection in a table that has a change stream.

Elsewhere both only rewrite files or references to them. Here nothing may leave a row but through
the journal, so both are carried out as writes.
"""

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass

from ostraca.backend.data import NO_LIMIT, WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.model.filters import KEYS_ONLY, FamilyRegex, Filter, StripValue, chain
from ostraca.model.layout import Layout
from ostraca.model.limits import KIB
from ostraca.model.mutations import DELETE_CELLS, DELETE_ROW, Mutation, RowWrite, Written
from ostraca.model.packed_row import PackedRowReader
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, before_end, intersect
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.future import Future
from ostraca.runtime.sized_cache import SizedCache
from ostraca.storage.empty_range_cache import EmptyRangeCache
from ostraca.storage.filter.plan import Plan
from ostraca.storage.filter.planning import Planning
from ostraca.storage.page_reader import PageReader
from ostraca.storage.read_options import uncached
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.journal.store import JournalStore
from ostraca.tabletserver.registry import TableRules, TabletRegistry
from ostraca.tabletserver.tablet import Tablet

_PAGE = 256 * KIB


@dataclass(frozen=True)
class Collection:
    """Cells that `rules` hid at `time` have been deleted from a tablet."""

    rules: TableRules
    time: int
    # While the tablet's count of writes is this, no such cell is left. None if some may be anyway.
    writes: int | None


class RecordedDeletions:
    """Writes may have to wait for flushes and compactions, so callers hold no tablet's lock."""

    def __init__(
        self,
        registry: TabletRegistry,
        journals: JournalStore,
        write: Callable[[WriteRequest, Context], Future[Written]],
        clock: Clock,
    ) -> None:
        self._registry = registry
        self._journals = journals
        self._write = write
        self._clock = clock

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> Iterator[Tablet]:
        """Steps for `run_steps`. Rows that GC rules hide go too, or a new rule could show them."""
        for tablet, page in self._pages(table, bounds, KEYS_ONLY, BLOCKING):
            if page.keys:
                self._commit(table, [RowWrite(key, [Mutation(DELETE_ROW)]) for key in page.keys])
                yield tablet

    def collect(
        self, tablet: Tablet, groups: Container[int], bounds: KeyRange, context: Context
    ) -> Collection:
        """Delete the cells of some locality groups that GC rules hide."""
        served, now = self._registry.table_of(tablet), self._clock.trusted_now()
        rules, writes, deletes = served.rules, tablet.writes, 0
        table, layout = rules.entry, rules.layout
        agreed = self._journals.read_checkpoint(served)
        names = [f.name for f in layout.families if f.gc and f.group in groups]
        if agreed and names and (rows := intersect(bounds, tablet.entry.bounds)):
            cells = chain(FamilyRegex("|".join(names).replace(".", r"\.")), StripValue())
            for _, page in self._pages(table, rows, cells, context):
                found = map(RowWrite, page.keys, (_dead(row, layout, now) for row in page.rows))
                dead = [_collecting(row) for row in found if row.mutations]
                self._commit(table, dead)
                deletes += len(dead)
        # A replicated table's deletes spare the cells that other sites may not hide yet.
        spared = not agreed or (table.replication is not None and deletes > 0)
        return Collection(rules, now, None if spared else writes + deletes)

    def _pages(
        self, table: TableEntry, bounds: KeyRange, filter: Filter, context: Context
    ) -> Iterator[tuple[Tablet, Page]]:
        """Of the rows as they are stored, with the cells that GC rules hide."""
        options = uncached(context)
        layout = self._registry.served(table).rules.compacted
        plan = Plan(filter, Planning(layout, SizedCache(_PAGE), options))
        key = bounds[0]
        while True:
            tablet = self._registry.tablet(table, key)
            reader = PageReader(plan, 0, options, NO_LIMIT, _PAGE)
            rows = [(key, bounds[1])]
            page = reader.read(
                tablet.version, tablet.entry.bounds, EmptyRangeCache(), 0, rows, False
            )
            yield tablet, page
            if not page.reached or not before_end(page.reached, bounds[1]):
                return
            key = page.reached

    def _commit(self, table: TableEntry, rows: list[RowWrite]) -> None:
        if rows:
            self._write(WriteRequest(table, rows), BLOCKING).result().raise_first()


def _dead(row: bytes, layout: Layout, now: int) -> list[Mutation]:
    """For each column, the deletion of its cells from the first that the GC rule hides."""
    deletions = []
    entry = PackedRowReader(row)
    column, newer, dead = (0, b""), 0, False
    while entry.next():
        if column != (entry.family, entry.qualifier):
            column, newer, dead = (entry.family, entry.qualifier), 0, False
            family = layout.family(layout.names[entry.family])
        if not dead and (dead := family.excludes(newer, entry.timestamp, now)):
            end = entry.timestamp + layout.tick
            deletions.append(Mutation(DELETE_CELLS, family.name, entry.qualifier, end=end))
        newer += 1
    return deletions


def _collecting(row: RowWrite) -> RowWrite:
    row.collects = row.shape_checked = True
    return row
