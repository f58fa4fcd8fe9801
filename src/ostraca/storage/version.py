# Compiled by mypyc.
"""A tablet's sources at one moment."""

from typing import final

from mypy_extensions import i64

from ostraca.model.ranges import KeyRange, contains, intersect
from ostraca.storage.memtable.memtable import Memtable, MemtableRows
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row.sources import ALL_GROUPS, RowParts, Rows
from ostraca.storage.sstable.bloom import hash_key
from ostraca.storage.sstable.reader import SSTable, SSTableRows


@final
class Version:
    """Memtables and SSTables, each newest first. Only the first memtable ever changes.

    Flushes and compactions make a new version. A reader keeps the one that it began with, and
    with it the files. Reads take `groups`, the indexes of the locality groups that they need.
    """

    def __init__(self, memtables: list[Memtable], sstables: list[SSTable]) -> None:
        self.memtables = memtables
        self.sstables = sstables

    def look_up(self, key: bytes, groups: list[bool], row: RowParts, options: ReadOptions) -> None:
        """Add the row's runs to those in `row`."""
        for memtable in self.memtables:
            held = memtable.rows.get(key)
            if held is not None:
                row.add(held, ALL_GROUPS)
        digest: i64 = -1
        for sstable in self.sstables:
            if _wanted(sstable, groups) and contains((sstable.start, sstable.end), key):
                if digest < 0:
                    digest = hash_key(key)
                run = sstable.get(key, digest, options)
                if run is not None:
                    row.add(run, sstable.group)

    def sources(
        self, bounds: KeyRange, groups: list[bool], reverse: bool, options: ReadOptions
    ) -> list[Rows]:
        sources: list[Rows] = []
        for memtable in self.memtables:
            if memtable.rows:
                sources.append(MemtableRows(memtable, bounds, reverse))
        for sstable in self.sstables:
            if _wanted(sstable, groups):
                part = intersect(bounds, (sstable.start, sstable.end))
                if part is not None:
                    sources.append(SSTableRows(sstable, part, reverse, options))
        return sources


def _wanted(sstable: SSTable, groups: list[bool]) -> bool:
    return sstable.group < len(groups) and groups[sstable.group]
