# Compiled by mypyc.
"""Sorted runs: sets of SSTables that do not overlap, in each of which a read needs one file.

Runs are not stored. They follow from the files' ages and bounds, so a file that overlaps nothing
belongs to the oldest run as soon as it is flushed, and is never rewritten to get there.
"""

from bisect import bisect_left, bisect_right
from typing import final

from mypy_extensions import i64

from ostraca.model.ranges import KeyRange, intersect, is_below
from ostraca.storage.memtable.memtable import first_at_least
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row.merge import PackedRow
from ostraca.storage.row.sources import RowIterator
from ostraca.storage.sstable.reader import SSTable, SSTableIterator


def into_runs(files: list[KeyRange]) -> list[list[int]]:
    """Takes one locality group's bounds, newest first. Gives runs of indexes, newest first too.

    A file's run is just above the highest that has an older file which it overlaps.
    """
    runs: list[list[int]] = []
    starts: list[list[bytes]] = []
    for index in range(len(files) - 1, -1, -1):
        start, end = files[index]
        level = len(runs)
        while level > 0:
            below = first_at_least(starts[level - 1], end)
            if below > 0 and is_below(start, files[runs[level - 1][below - 1]][1]):
                break
            level -= 1
        if level == len(runs):
            runs.append([])
            starts.append([])
        at = first_at_least(starts[level], start)
        runs[level].insert(at, index)
        starts[level].insert(at, start)
    return runs[::-1]


@final
class SortedRun:
    def __init__(self, sstables: list[SSTable]) -> None:
        self.sstables = sstables  # In key order.
        self.group = sstables[0].group
        self._starts = [sstable.start for sstable in sstables]
        self._ends = [sstable.end for sstable in sstables]

    def at(self, key: bytes) -> SSTable | None:
        """The one whose bounds hold `key`."""
        low: i64 = 0
        high: i64 = len(self.sstables)
        while low < high:
            middle = (low + high) >> 1
            sstable = self.sstables[middle]
            if not is_below(key, sstable.end):
                low = middle + 1
            elif is_below(key, sstable.start):
                high = middle
            else:
                return sstable
        return None

    def within(self, bounds: KeyRange) -> list[SSTable]:
        """Those that may have rows in `bounds`."""
        within = self.sstables
        if len(within) > 1:
            end = bisect_left(self._starts, bounds[1]) if bounds[1] else len(within)
            within = within[bisect_right(self._ends, bounds[0]) : end]
        return within

    def rows(self, bounds: KeyRange, reverse: bool, options: ReadOptions) -> RowIterator | None:
        """None if no file lies within `bounds`."""
        within = self.within(bounds)
        if len(within) > 1:
            return _RunIterator(within, bounds, reverse, options)
        return _open(within[0], bounds, reverse, options) if within else None


def _open(
    sstable: SSTable, bounds: KeyRange, reverse: bool, options: ReadOptions
) -> SSTableIterator | None:
    part = intersect(bounds, (sstable.start, sstable.end))
    return None if part is None else SSTableIterator(sstable, part, reverse, options)


@final
class _RunIterator(RowIterator):
    """Opens each file only when it comes to it."""

    def __init__(
        self, sstables: list[SSTable], bounds: KeyRange, reverse: bool, options: ReadOptions
    ) -> None:
        super().__init__(sstables[0].group)
        self._ahead = sstables if reverse else sstables[::-1]  # The next is the last.
        self._bounds = bounds
        self._reverse = reverse
        self._options = options
        self._rows: SSTableIterator | None = None

    def advance(self) -> None:
        while True:
            rows = self._rows
            if rows is not None:
                rows.advance()
                self.key = rows.key
            if len(self.key) > 0 or len(self._ahead) == 0:
                return
            self._rows = _open(self._ahead.pop(), self._bounds, self._reverse, self._options)

    def packed(self) -> PackedRow:
        assert self._rows is not None
        return self._rows.packed()
