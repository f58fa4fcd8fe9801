# Compiled by mypyc.
"""Walking the rows of memtables and SSTables, and of several side by side."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.ranges import is_below
from ostraca.storage.row.merge import PackedRow, RowMerger

ALL_GROUPS: Final = -1  # The locality group of a memtable's rows.


@final
@mypyc_attr(acyclic=True)
class RowParts:
    """What the sources hold of one row: parts, newest first, and the locality group of each."""

    def __init__(self) -> None:
        self.key = b""
        self.count: i64 = 0
        self.size: i64 = 0  # Of the parts that are not long.
        # Most rows have one part, which needs no list.
        self.newest: PackedRow = b""
        self._newest_group: i64 = 0
        self._older: list[tuple[PackedRow, i64]] | None = None
        self._merge: RowMerger | None = None

    def reset(self, key: bytes) -> None:
        self.key = key
        self.count = self.size = 0
        self._older = None

    def add(self, packed: PackedRow, group: i64) -> None:
        if self.count == 0:
            self.newest, self._newest_group = packed, group
        elif self._older is None:
            self._older = [(packed, group)]
        else:
            self._older.append((packed, group))
        self.count += 1
        if isinstance(packed, bytes):
            self.size += len(packed)

    def only_part(self, longest: i64) -> bytes | None:
        """The row's one part, if that is all it has, and is no longer."""
        packed = self.newest
        return (
            packed
            if self.count == 1 and isinstance(packed, bytes) and len(packed) <= longest
            else None
        )

    def merged(self) -> RowMerger:
        """Of all the parts. It is good until the next call, which uses it again."""
        if self._merge is None:
            self._merge = RowMerger([])
        merge = self._merge
        merge.clear()
        merge.add(self.newest)
        if self._older is not None:
            for packed, _ in self._older:
                merge.add(packed)
        return merge

    def parts(self, group: i64 = ALL_GROUPS) -> list[PackedRow]:
        parts: list[PackedRow] = []
        if self.count and _overlap(group, self._newest_group):
            parts.append(self.newest)
        if self._older is not None:
            for packed, own in self._older:
                if _overlap(group, own):
                    parts.append(packed)
        return parts


def _overlap(group: i64, other: i64) -> bool:
    return group == other or group == ALL_GROUPS or other == ALL_GROUPS


class RowIterator:
    """One source's rows within some bounds, in either direction."""

    def __init__(self, group: i64) -> None:
        self.group = group
        self.key = b""  # Empty before the first row and after the last.
        self.due = True  # Whether to advance before `key` is looked at again.

    def advance(self) -> None:
        raise NotImplementedError

    def packed(self) -> PackedRow:
        raise NotImplementedError


def next_row(sources: list[RowIterator], reverse: bool, row: RowParts) -> bool:
    """Fill `row` with the next row of `sources`, which are newest first."""
    key = b""
    for source in sources:
        if source.due:
            source.advance()
            source.due = False
        own = source.key
        if len(own) > 0 and (len(key) == 0 or is_below(own, key) != reverse):
            key = own
    if not key:
        return False
    row.reset(key)
    for source in sources:
        if source.key is key or source.key == key:
            row.add(source.packed(), source.group)
            source.due = True
    return True
