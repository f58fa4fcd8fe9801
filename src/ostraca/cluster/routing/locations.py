# Compiled by mypyc.
"""A cache of where tablets are served. It may be wrong: only the owner knows that it is one."""

import threading
from bisect import bisect_left
from typing import Final, Protocol, final

from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import Unavailable
from ostraca.model.ranges import before_end, locate

_MAX_TABLES: Final = 10_000
_LOOKUP_SECONDS: Final = 5.0


@final
class Location:
    def __init__(self, start: bytes, end: bytes, node: str) -> None:
        self.start = start
        self.end = end
        self.node = node  # Its id. Empty, or that of a dead node, if the tablet has no owner.
        self.stale = False  # Set by whoever finds it so.


class Lookup(Protocol):
    def lookup(self, table: TableEntry, key: bytes, below: bool) -> list[Location]:
        """Consecutive tablets, among them the one that `Locations.find` is asked for."""


@final
class _Known:
    def __init__(self, locations: list[Location]) -> None:
        self.locations = locations
        self.starts = [location.start for location in locations]
        self.ends = [location.end for location in locations]


@final
class _TableMap:
    def __init__(self) -> None:
        self.looking = threading.Lock()
        self.known = _Known([])  # Replaced whole, so that readers need no lock.

    def find(self, key: bytes, below: bool) -> Location | None:
        known = self.known
        index = locate(known.starts, known.ends, key, below)
        return None if index < 0 or known.locations[index].stale else known.locations[index]

    def learn(self, found: list[Location]) -> None:
        known = self.known
        start, end = found[0].start, found[-1].end
        first = bisect_left(known.starts, start)
        if first > 0 and before_end(start, known.ends[first - 1]):
            first -= 1
        last = bisect_left(known.starts, end) if end else len(known.starts)
        self.known = _Known(known.locations[:first] + found + known.locations[last:])


@final
class Locations:
    """Thread-safe. It holds only the neighbourhoods of keys that were asked for."""

    def __init__(self, source: Lookup) -> None:
        self._source = source
        self._tables: dict[int, _TableMap] = {}

    def cached(self, table: TableEntry, key: bytes, below: bool) -> Location | None:
        """The tablet that holds `key` or, if `below`, the keys just below the range end `key`."""
        known = self._tables.get(table.id)
        return None if known is None else known.find(key, below)

    def find(self, table: TableEntry, key: bytes, below: bool) -> Location:
        """Likewise, but it may wait."""
        return self.cached(table, key, below) or self._look_up(table, key, below)

    def _look_up(self, table: TableEntry, key: bytes, below: bool) -> Location:
        if table.id not in self._tables and len(self._tables) >= _MAX_TABLES:
            self._tables.clear()
        known = self._tables.setdefault(table.id, _TableMap())
        # One at a time, so that many requests which wait for a tablet cost one lookup.
        if not known.looking.acquire(timeout=_LOOKUP_SECONDS):
            raise Unavailable(f"looking up a tablet of {table.short_name!r} takes too long")
        try:
            found = known.find(key, below)
            if found is None and (locations := self._source.lookup(table, key, below)):
                known.learn(locations)
                found = known.find(key, below)
        finally:
            known.looking.release()
        if found is None:
            raise Unavailable(f"the tablets of {table.short_name!r} are changing")
        return found
