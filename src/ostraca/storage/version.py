# Compiled by mypyc.
"""A tablet's sources at one moment."""

from typing import final

from mypy_extensions import i64

from ostraca.model.ranges import KeyRange, contains, intersect
from ostraca.storage.memtable.memtable import Memtable, MemtableIterator
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row.sources import ALL_GROUPS, RowIterator, RowParts
from ostraca.storage.sstable.bloom import hash_key
from ostraca.storage.sstable.reader import SSTable, SSTableIterator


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
        """Add the row's parts to those in `row`."""
        for memtable in self.memtables:
            recent = memtable.rows.get(key)
            if recent is not None:
                row.add(recent, ALL_GROUPS)
        digest: i64 = -1
        for sstable in self.sstables:
            if _wanted(sstable, groups) and contains((sstable.start, sstable.end), key):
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
        for sstable in self.sstables:
            if _wanted(sstable, groups):
                part = intersect(bounds, (sstable.start, sstable.end))
                if part is not None:
                    sources.append(SSTableIterator(sstable, part, reverse, options))
        return sources


def _wanted(sstable: SSTable, groups: list[bool]) -> bool:
    return sstable.group < len(groups) and groups[sstable.group]
