# Compiled by mypyc.
"""A tablet's sources at one moment."""

from typing import final

from mypy_extensions import i64

from ostraca.model.ranges import KeyRange
from ostraca.storage.memtable.memtable import Memtable, MemtableIterator
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row.sources import ALL_GROUPS, RowIterator, RowParts
from ostraca.storage.sorted_run import SortedRun, into_runs
from ostraca.storage.sstable.bloom import hash_key
from ostraca.storage.sstable.reader import SSTable


@final
class Version:
    """Memtables and SSTables, each newest first. Only the first memtable ever changes.

    Age matters only among SSTables that overlap.

    Flushes and compactions make a new version. A reader keeps the one that it began with, and
    with it the files. Reads take `groups`, the indexes of the locality groups that they need.
    """

    def __init__(self, memtables: list[Memtable], sstables: list[SSTable]) -> None:
        self.memtables = memtables
        self.sstables = sstables
        self.runs: list[SortedRun] = []  # Those of each locality group are newest first.
        for group in sorted({sstable.group for sstable in sstables}):
            own = [sstable for sstable in sstables if sstable.group == group]
            for run in into_runs([(sstable.start, sstable.end) for sstable in own]):
                self.runs.append(SortedRun([own[index] for index in run]))

    def look_up(self, key: bytes, groups: list[bool], row: RowParts, options: ReadOptions) -> None:
        """Add the row's parts to those in `row`."""
        for memtable in self.memtables:
            recent = memtable.rows.get(key)
            if recent is not None:
                row.add(recent, ALL_GROUPS)
        digest: i64 = -1
        for run in self.runs:
            sstable = run.at(key) if _wanted(run, groups) else None
            if sstable is not None:
                if digest < 0:
                    digest = hash_key(key)
                packed = sstable.get(key, digest, options)
                if packed is not None:
                    row.add(packed, sstable.group)

    def sources(
        self, bounds: KeyRange, groups: list[bool], reverse: bool, options: ReadOptions
    ) -> list[RowIterator]:
        sources: list[RowIterator] = []
        for memtable in self.memtables:
            if memtable.rows:
                sources.append(MemtableIterator(memtable, bounds, reverse))
        for run in self.runs:
            rows = run.rows(bounds, reverse, options) if _wanted(run, groups) else None
            if rows is not None:
                sources.append(rows)
        return sources


def _wanted(run: SortedRun, groups: list[bool]) -> bool:
    return run.group < len(groups) and groups[run.group]
