# Compiled by mypyc.
"""A node's read path."""

from collections.abc import Callable
from time import thread_time_ns
from typing import Final, final

from mypy_extensions import i64

from ostraca.catalog.records import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange
from ostraca.node.clock import Clock
from ostraca.node.roster import Roster
from ostraca.storage.reading import Reader

_LARGE: Final = 1 << 61
# Asking for CPU time costs a fifth of a cached row read, so small reads ask only now and then.
_TIMED_EVERY: Final = 7


@final
class Reads:
    def __init__(self, roster: Roster, clock: Clock, check: Callable[[], None] | None) -> None:
        self._roster = roster
        self._clock = clock
        self._check = check
        self._untimed: i64 = 0
        self._small_nanos: i64 = 0

    def read(
        self,
        table: TableEntry,
        ranges: list[KeyRange],
        filter: Filter,
        reverse: bool,
        limit: int,
        budget: int,
    ) -> Page:
        """As `Backend.read`."""
        small = limit == 1 and budget == 1
        self._untimed += 1
        timed = not small or self._untimed >= _TIMED_EVERY
        began: i64 = thread_time_ns() if timed else 0
        while True:
            served = self._roster.served(table)
            plan = served.rules.plan(filter)
            if not ranges:
                return Page(plan.layout.names)
            start, end = ranges[0]
            tablet = served.map.below(end) if reverse else served.map.at(start)
            if tablet is None:
                raise self._roster.missing(table)
            now = self._clock.now() if plan.selection.needs_clock else 0
            reader = Reader(plan, now, min(limit, _LARGE), min(budget, _LARGE))
            writes = tablet.vacancies.writes
            bounds = (tablet.start, tablet.end)
            page = reader.read(tablet.view, bounds, tablet.vacancies, writes, ranges, reverse)
            if tablet.serving:
                break
        if plan.selection.needs_clock:
            self._clock.cover()
        if self._check is not None:
            self._check()
        nanos: i64 = thread_time_ns() - began if timed else self._small_nanos
        if small and timed:
            self._untimed, self._small_nanos = 0, nanos
        key = page.keys[0] if page.keys else max(start, tablet.start)
        tablet.load.record(key, page.bytes_seen, nanos, False)
        return page
