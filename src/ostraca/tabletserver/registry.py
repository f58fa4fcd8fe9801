# Compiled by mypyc.
"""Which tables and tablets a tablet server has, and under which schemas."""

import threading
from collections.abc import Callable
from typing import final

from mypy_extensions import i64

from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import Error, FailedPrecondition
from ostraca.model.filters import Filter
from ostraca.model.layout import NOTES, TOKENS, Expiries, Layout
from ostraca.model.mutations import RowWrite
from ostraca.runtime.sized_cache import SizedCache
from ostraca.runtime.tasks import Stopped
from ostraca.storage.filter.checking import check_filter, too_deep
from ostraca.storage.filter.plan import Plan
from ostraca.storage.filter.planning import Planning
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row.notes import origin_column
from ostraca.storage.sstable.block_cache import Share
from ostraca.tabletserver.journal.journal import Journal
from ostraca.tabletserver.latches import RowLatches
from ostraca.tabletserver.tablet import Tablet, TabletMap


class TableGone(Stopped):
    """A table was deleted, or the server closed, in the middle of work on one of its tablets."""


@final
class TableRules:
    """One version of a table's schema. All tables share `plans`, which also has their regexes."""

    def __init__(
        self, entry: TableEntry, collect: bool, expiries: Expiries, plans: SizedCache
    ) -> None:
        self.entry = entry
        self.token: bytes = entry.writer.to_bytes(8) if entry.writer else b""  # Of every write.
        self.layout = Layout(entry.schema, collect, expiries)
        # What compactions go by. With a stream, GC rules are applied by writes, which it records.
        self.compacted = Layout(entry.schema, False) if entry.stream else self.layout
        self._plans = plans
        self.origin = b""  # If the table is replicated: that of this site's changes, in notes.
        self._refuses_writes: Error | None = None
        self._refuses_transactions: Error | None = None
        if entry.replication is not None:
            self._refuses_writes = entry.replication.refusal_of_writes()
            self._refuses_transactions = entry.replication.refusal_of("conditions or increments")
            self.origin = origin_column(entry.replication.origin)
            self.layout.hidden = self.compacted.hidden = [TOKENS, NOTES]

    def check_role(self, rows: list[RowWrite]) -> None:
        """Raise unless this site of a replicated table may take these writes."""
        replication = self.entry.replication
        if len(rows) > 0 and rows[0].is_arrival():
            if replication is None or replication.needs_seed:
                raise FailedPrecondition("the table takes no changes from other sites now")
        elif replication is not None and len(rows) > 0 and not rows[0].collects:
            refusal = self._refuses_writes
            if refusal is None and self._refuses_transactions is not None:
                transactional = any(row.is_transactional() for row in rows)
                refusal = self._refuses_transactions if transactional else None
            if refusal is not None:
                raise type(refusal)(*refusal.args)

    def plan(self, filter: Filter, options: ReadOptions, predicate: bool = False) -> Plan:
        key: object = (self.layout, filter, predicate)
        try:
            plan: Plan | None = self._plans.get(key)
        except RecursionError:
            raise too_deep() from None
        except TypeError:  # It cannot be hashed, so something in it is not a filter.
            check_filter(filter)
            raise
        if plan is None:
            replication = self.entry.replication
            if replication is not None and (refusal := replication.refusal_of_reads()):
                raise refusal  # So it never has a plan, and other reads pay nothing for this.
            planning = Planning(self.layout, self._plans, options)
            plan = Plan(filter, planning, predicate)
            self._plans.put(key, plan, planning.size)
        return plan


@final
class ServedTable:
    def __init__(self, rules: TableRules) -> None:
        self.rules = rules
        self.map = TabletMap([])
        self.latches = RowLatches()
        self.journal: Journal | None = None
        # If it is replicated: as the catalog last had it, and no lower than any file relies on.
        self.settled: i64 = 0
        self.reserved = Share(0)  # Of the cache, by the table's reservation.
        self.in_memory = Share(0, True)  # And for its in-memory locality groups.


@final
class TabletRegistry:
    """Reads take no lock. `missing` makes the error for a table, or a key, that is not here."""

    def __init__(self, missing: Callable[[TableEntry, bytes | None], Error], position: i64) -> None:
        # Guards what follows, each table's rules and map, and each tablet's entry and version.
        # It is never held across I/O.
        self.lock = threading.RLock()
        self.tables: dict[int, ServedTable] = {}
        self.leaving: list[Tablet] = []  # No longer served, and not yet flushed.
        self.position = position  # The memtables have every log record before this, and no other.
        self.unflushed: i64 = 0  # Bytes in the memtables of served tablets.
        self.disowned = False  # Set before `tables` is emptied without a flush.
        self.missing = missing

    def served(self, table: TableEntry) -> ServedTable:
        served = self.tables.get(table.id)
        if served is None:
            raise self.missing(table, None)
        return served

    def tablet(self, table: TableEntry, key: bytes, below: bool = False) -> Tablet:
        tablet = self.served(table).map.at(key, below)
        if tablet is None:
            raise self.missing(table, key)
        return tablet

    def table_of(self, tablet: Tablet) -> ServedTable:
        """For work that is under way on a tablet."""
        served = self.tables.get(tablet.table)
        if served is None:
            raise TableGone("the table has been deleted, or the database is closing")
        return served

    def tablets(self) -> list[Tablet]:
        return [tablet for served in list(self.tables.values()) for tablet in served.map.tablets]

    def swap(self, old: list[Tablet], new: list[Tablet]) -> None:
        """Serve `new` in place of `old`, which are all of one table."""
        with self.lock:
            served = self.table_of((old + new)[0])
            for tablet in new:
                tablet.serving = True
                self.unflushed += tablet.unflushed
            leaving = set(old)
            served.map = TabletMap([t for t in served.map.tablets if t not in leaving] + new)
            for tablet in old:
                tablet.serving = False
                self.unflushed -= tablet.unflushed

    def first_needed(self) -> int:
        """The log position before which no tablet needs any record."""
        with self.lock:
            needs = [tablet.first_unflushed() for tablet in self.tablets() + self.leaving]
            return min([need for need in needs if need is not None], default=self.position)
