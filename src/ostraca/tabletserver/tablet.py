# Compiled by mypyc.
"""A tablet that is being served, and finding the one for a key."""

import threading
from typing import final

from mypy_extensions import i64

from ostraca.catalog.records import TabletEntry
from ostraca.model.ranges import locate
from ostraca.storage.empty_range_cache import EmptyRangeCache
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.version import Version
from ostraca.tabletserver.load.meter import LoadMeter


@final
class Tablet:
    """Its bounds never change: a split or merge makes new tablets.

    Reads and writes take neither of its locks. Whoever takes both takes `compacting` first, and
    whoever locks two tablets does so in key order.
    """

    def __init__(self, entry: TabletEntry, version: Version, load: LoadMeter) -> None:
        self.table = entry.table
        self.start = entry.start
        self.end = entry.end
        self.entry = entry  # As the catalog has it.
        self.version = version  # Its SSTables are those of `entry`.
        self.clock: i64 = entry.clock  # No cell has been stamped here with a later time.
        self.load = load
        self.empty_ranges = EmptyRangeCache()
        self.serving = False
        self.last_change: i64 = 0  # The latest commit time in its journal, if one was made here.
        self.lock = threading.RLock()  # Held to change `entry`, and through a flush.
        self.compacting = threading.RLock()  # Held through a compaction.

    def put(self, key: bytes, change: bytes, position: i64, time: i64) -> i64:
        """Apply a change that is durable. Returns by how much the memtable grew."""
        self.clock = max(self.clock, time)
        empty_ranges = self.empty_ranges
        with empty_ranges.lock:
            empty_ranges.forget(key)
            growth = self.version.memtables[0].put(key, change, position)
            empty_ranges.writes += 1
        return growth

    def record(self, stream: i64, time: i64, key: bytes, change: bytes) -> i64:
        """Journal what was just `put`, and likewise."""
        self.last_change = max(self.last_change, time)
        return self.version.memtables[0].record(stream, time, key, change)

    @property
    def writes(self) -> int:
        return self.empty_ranges.writes

    @property
    def unflushed(self) -> int:
        """Bytes in memtables."""
        return sum([int(memtable.size) for memtable in self.version.memtables])

    @property
    def size(self) -> int:
        return self.entry.size + self.unflushed

    def first_unflushed(self) -> int | None:
        """The log position from which its records are needed."""
        positions = [int(memtable.position) for memtable in self.version.memtables if memtable.rows]
        return min(positions) if positions else None

    def sstables(self, group: int) -> list[SSTable]:
        """Those of one locality group, run by run."""
        return [each for run in self.version.runs if run.group == group for each in run.sstables]


@final
class TabletMap:
    """Some of one table's tablets, in order. Immutable."""

    def __init__(self, tablets: list[Tablet]) -> None:
        self.tablets = sorted(tablets, key=_start)
        self._starts = [tablet.start for tablet in self.tablets]
        self._ends = [tablet.end for tablet in self.tablets]
        self._whole = tablets[0] if self._starts == self._ends == [b""] else None

    def at(self, key: bytes, below: bool = False) -> Tablet | None:
        """The one with `key` or, if `below`, with the keys just below that end of a range."""
        if self._whole is not None:
            return self._whole
        index = locate(self._starts, self._ends, key, below)
        return self.tablets[index] if index >= 0 else None


def _start(tablet: Tablet) -> bytes:
    return tablet.start
