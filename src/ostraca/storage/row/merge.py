# Compiled by mypyc.
"""Merging the parts that several sources hold of one row.

A long part is cut into pieces, so that reaching one cell of a huge row costs one piece.
"""

from typing import Final, TypeAlias, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.errors import DataDamaged
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.packed_row import (
    BLOB,
    RANGE_TOMBSTONE,
    TOMBSTONE,
    PackedRowReader,
    PackedRowWriter,
    Position,
    precedes,
)
from ostraca.model.ranges import compare

# The family of a cursor that has passed its last entry. It sorts after every real one.
EXHAUSTED: Final = 1 << 40


class LongRow:
    """Each piece is a packed row; a range tombstone may reach back into the piece before."""

    def __init__(self, lasts: list[Position], recent: bytes = b"") -> None:
        self.lasts = lasts  # The position of each piece's last entry.
        self.recent = recent  # A short, newer part that is not in the pieces yet.

    def piece(self, index: i64) -> bytes:
        raise NotImplementedError

    def large_value(self, pointer: bytes) -> bytes:
        raise NotImplementedError

    def find(self, family: i64, qualifier: bytes, timestamp: i64, low: i64) -> i64:
        """The first piece from `low` on that ends at or after a position."""
        high: i64 = len(self.lasts)
        middle = low  # Most seeks stay within their piece.
        while low < high:
            last_family, last_qualifier, negated = self.lasts[middle]
            if precedes(last_family, last_qualifier, -negated, family, qualifier, timestamp):
                low = middle + 1
            else:
                high = middle
            middle = (low + high) >> 1
        return low


PackedRow: TypeAlias = bytes | LongRow


@final
@mypyc_attr(acyclic=True)
class CellCursor(PackedRowReader):
    """Moves forward through a short part, or a long one's pieces, from before the first entry."""

    def __init__(self) -> None:
        super().__init__(b"")
        self._long: LongRow | None = None
        self._piece: i64 = -1

    def open(self, packed: PackedRow) -> None:
        self.restart(packed if isinstance(packed, bytes) else b"")
        self._long = None if isinstance(packed, bytes) else packed
        self._piece = self.family = -1

    def before(self, other: "CellCursor") -> bool:
        return self._before(other.family, other.qualifier, other.timestamp)

    def level_with(self, other: "CellCursor") -> bool:
        return (
            self.timestamp == other.timestamp
            and self.family == other.family
            and self.qualifier == other.qualifier
        )

    def large_value(self) -> bytes:
        """What an entry with the flag `BLOB` points to."""
        if self._long is None:
            raise DataDamaged("a cell points to a blob file, and its SSTable has none")
        return self._long.large_value(self.value())

    def advance(self) -> None:
        if not self.next():
            self._enter(self._piece + 1)

    def seek(self, family: i64, qualifier: bytes, timestamp: i64) -> None:
        """Go to the first entry at or after a position, unless that lies behind."""
        if not self._before(family, qualifier, timestamp):
            return
        if self._long is not None:
            index = self._long.find(family, qualifier, timestamp, max(self._piece, 0))
            if index != self._piece:
                self._enter(index)
        self.skim = True
        while self._before(family, qualifier, timestamp):
            self.advance()
        self.skim = False
        self.qualifier = self.packed[self.qualifier_start : self.qualifier_end]

    def _before(self, family: i64, qualifier: bytes, timestamp: i64) -> bool:
        if self.family != family or family == EXHAUSTED:
            return self.family < family
        order = compare(self.packed, self.qualifier_start, self.qualifier_end, qualifier)
        return order < 0 or (order == 0 and self.timestamp > timestamp)

    def _enter(self, index: i64) -> None:
        self._piece = index
        more = self._long is not None and index < len(self._long.lasts)
        self.restart(self._long.piece(index) if more and self._long is not None else b"")
        if not self.next():
            self.family = EXHAUSTED
            self.flags = 0


@final
@mypyc_attr(acyclic=True)
class RowMerger:
    """The entries of a row's parts, newest part first, without those that a newer part hides.

    There must be at least one part, and the first move must be a `seek`.
    """

    def __init__(self, parts: list[PackedRow]) -> None:
        self.covered = False  # Whether a range tombstone covers the gap before `top`'s entry.
        self._cursors: list[CellCursor] = []
        self._count: i64 = 0  # The cursors after these are spare.
        for packed in parts:
            self.add(packed)

    def clear(self) -> None:
        self._count = 0

    def add(self, packed: PackedRow) -> None:
        """A part that is older than those before."""
        if not isinstance(packed, bytes) and len(packed.recent) > 0:
            self.add(packed.recent)
        if self._count == len(self._cursors):
            self._cursors.append(CellCursor())
        self._cursors[self._count].open(packed)
        self._count += 1

    def top(self) -> CellCursor:
        """The cursor at the next entry. Its family is `EXHAUSTED` if there is none."""
        best = self._cursors[0]
        covering = best if best.flags & RANGE_TOMBSTONE else None
        for index in range(1, self._count):
            cursor = self._cursors[index]
            if covering is not None:
                cursor.seek(covering.family, covering.qualifier, covering.timestamp)
            if cursor.flags & RANGE_TOMBSTONE:
                covering = cursor
            if cursor.before(best):
                best = cursor
        self.covered = covering is not None
        return best

    def flags_of(self, top: CellCursor) -> i64:
        """Those that the entry from `top` has in the merged row."""
        if self.covered:
            return top.flags & (TOMBSTONE | BLOB) | RANGE_TOMBSTONE
        return top.flags & (TOMBSTONE | BLOB)

    def step(self, top: CellCursor) -> None:
        """Pass the entry from `top`, and those that it overwrote."""
        for index in range(self._count):
            cursor = self._cursors[index]
            if cursor is not top and cursor.level_with(top):
                cursor.advance()
        top.advance()

    def seek(self, family: i64, qualifier: bytes, timestamp: i64) -> None:
        for index in range(self._count):
            self._cursors[index].seek(family, qualifier, timestamp)


def overlay(parts: list[PackedRow], out: PackedRowWriter) -> None:
    """Write one packed row that shows what `parts` show, and hides what they hide of older ones."""
    merge = RowMerger(parts)
    merge.seek(0, b"", MAX_TIMESTAMP)
    # A range tombstone is held back, since it is not needed if the next entry ends one too.
    deferred = False
    family: i64 = 0
    qualifier = b""
    timestamp: i64 = 0
    while True:
        top = merge.top()
        if deferred and not merge.covered:
            out.add(family, qualifier, timestamp, b"", TOMBSTONE | RANGE_TOMBSTONE)
        if top.family == EXHAUSTED:
            return
        flags = merge.flags_of(top)
        deferred = flags == TOMBSTONE | RANGE_TOMBSTONE
        family, qualifier, timestamp = top.family, top.qualifier, top.timestamp
        if not deferred:
            out.add(family, qualifier, timestamp, top.value(), flags)
        merge.step(top)


def project(parts: list[PackedRow], families: list[int], out: PackedRowWriter) -> None:
    """Write what `parts` show and hide of some families, whose ids ascend."""
    merge = RowMerger(parts)
    fence: i64 = 0  # The last position written between two families.
    for number in families:
        family: i64 = number
        merge.seek(family, b"", MAX_TIMESTAMP)
        top = merge.top()
        if merge.covered and fence != family - 1:
            out.add(family - 1, b"", 0, b"", TOMBSTONE)
        while top.family == family:
            out.add(family, top.qualifier, top.timestamp, top.value(), merge.flags_of(top))
            merge.step(top)
            top = merge.top()
        if merge.covered:
            fence = family + 1
            out.add(fence, b"", 0, b"", TOMBSTONE | RANGE_TOMBSTONE)
