# Compiled by mypyc.
"""Which tables and tablets a node serves."""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import Final, final

from mypy_extensions import i64

from ostraca.catalog.records import TableEntry
from ostraca.model.errors import Error
from ostraca.model.filters import Filter
from ostraca.model.layout import Expiries, Layout
from ostraca.model.ranges import before_end
from ostraca.node.chores import Stopped
from ostraca.node.tablet import Tablet
from ostraca.storage.cache import Share
from ostraca.storage.filtering.checking import check_filter, too_deep
from ostraca.storage.filtering.plan import Plan

_REMEMBERED_TERMS: Final = 1024


@final
class TabletMap:
    """Some of one table's tablets, in order. Immutable."""

    def __init__(self, tablets: list[Tablet]) -> None:
        self.tablets = sorted(tablets, key=_start)
        self._starts = [tablet.start for tablet in self.tablets]
        self._whole = tablets[0] if len(tablets) == 1 and _is_whole(tablets[0]) else None

    def at(self, key: bytes) -> Tablet | None:
        if self._whole is not None:
            return self._whole
        index: i64 = bisect_right(self._starts, key)
        if index > 0 and before_end(key, self.tablets[index - 1].end):
            return self.tablets[index - 1]
        return None

    def below(self, end: bytes) -> Tablet | None:
        """The one with the keys just below `end`. An empty `end` is no end."""
        index: i64 = bisect_left(self._starts, end) if end else len(self._starts)
        if index == 0:
            return None
        tablet = self.tablets[index - 1]
        return tablet if not tablet.end or (end and end <= tablet.end) else None


def _start(tablet: Tablet) -> bytes:
    return tablet.start


def _is_whole(tablet: Tablet) -> bool:
    return not tablet.start and not tablet.end


@final
class Rules:
    """One version of a table's schema, with the filters lately planned for it."""

    def __init__(self, entry: TableEntry, collect: bool, expiries: Expiries) -> None:
        self.entry = entry
        self.layout = Layout(entry.schema, collect, expiries)
        self._plans: dict[Filter, Plan] = {}
        self._terms: i64 = 0

    def plan(self, filter: Filter) -> Plan:
        try:
            plan = self._plans.get(filter)
        except RecursionError:
            raise too_deep() from None
        except TypeError:  # It cannot be hashed, so something in it is not a filter.
            check_filter(filter)
            raise
        if plan is None:
            plan = Plan(filter, self.layout)
            if self._terms > _REMEMBERED_TERMS:
                self._plans, self._terms = {}, 0
            self._plans[filter] = plan
            self._terms += plan.terms
        return plan


@final
class ServedTable:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.map = TabletMap([])
        self.reserved = Share(0)  # Of the cache, by the table's reservation.
        self.in_memory = Share(0, True)  # And for its in-memory locality groups.


@final
class Roster:
    """Reads take no lock. `missing` makes the error for a row that is not served here."""

    def __init__(self, missing: Callable[[TableEntry], Error]) -> None:
        # Held through each group commit. So whoever holds it sees the memtables level with the
        # log, and may change which tablets, memtables and rules the next writes get.
        self.lock = threading.RLock()
        self.tables: dict[int, ServedTable] = {}
        self.leaving: list[Tablet] = []  # No longer served, and not yet flushed.
        self.unflushed: i64 = 0  # Bytes in all memtables.
        self.disowned = False  # Set before `tables` is emptied without a flush.
        self.missing = missing

    def served(self, table: TableEntry) -> ServedTable:
        served = self.tables.get(table.id)
        if served is None:
            raise self.missing(table)
        return served

    def at_work(self, table: int) -> ServedTable:
        """For work that has a tablet of it in hand, so that only `disowned` can have removed it."""
        served = self.tables.get(table)
        if served is None:
            raise Stopped("the database is closing")
        return served

    def tablets(self) -> list[Tablet]:
        return [tablet for served in list(self.tables.values()) for tablet in served.map.tablets]

    def swap(self, table: int, old: list[Tablet], new: list[Tablet]) -> None:
        with self.lock:
            served = self.at_work(table)
            for tablet in new:
                tablet.serving = True
                self.unflushed += tablet.unflushed
            leaving = set(old)
            served.map = TabletMap([t for t in served.map.tablets if t not in leaving] + new)
            for tablet in old:
                tablet.serving = False
                self.unflushed -= tablet.unflushed
