# Compiled by mypyc.
"""Packed rows: the entries of one row, in row order, packed into bytes.

Row order is by family id, then qualifier, then newest timestamp first. The same encoding is
used in the log, in memtables, in SSTables and in the results of reads, so a row that needs no
merging or filtering travels from disk to caller without being taken apart.

Stored rows also say what was deleted, with two flags that hide cells of *older* sources only.
A tombstone hides the cell at its own position. An entry that ends a range tombstone hides all
that lies between it and the entry before it. Results of reads have no tombstones.
"""

from typing import Final, TypeAlias, final

from librt.strings import (
    BytesWriter,
    read_i64_le,
    read_u16_le,
    read_u32_le,
    write_i64_le,
    write_u16_le,
    write_u32_le,
)
from mypy_extensions import i64, mypyc_attr, u8, u16, u32

from ostraca.model.errors import DataDamaged
from ostraca.model.ranges import compare

# An entry is a byte of these flags, the fields that the first four announce, and a value.
NEW_FAMILY: Final = 1
NEW_COLUMN: Final = 2
NEW_TIMESTAMP: Final = 4
LABELLED: Final = 8
TOMBSTONE: Final = 16
RANGE_TOMBSTONE: Final = 32
BLOB: Final = 64  # Only in SSTables: the value is a pointer into a blob file.

# The family position after all of a row's cells. A row's range tombstone ends here.
ROW_END: Final = 0x7FFF_FFFD
# A hidden family, which outlives such a delete, remembers the row's idempotency tokens.
TOKEN_FAMILY: Final = 0x7FFF_FFFE
NOTE_FAMILY: Final = 0x7FFF_FFFF  # And in a replicated table, another has its recent changes.

_LARGE_VALUE: Final = 16 * 1024

# Family id, qualifier and negated timestamp: tuples of this form sort in row order.
Position: TypeAlias = tuple[int, bytes, int]


def precedes(
    family: i64,
    qualifier: bytes,
    timestamp: i64,
    other_family: i64,
    other_qualifier: bytes,
    other_timestamp: i64,
) -> bool:
    if family != other_family:
        return family < other_family
    order = compare(qualifier, 0, len(qualifier), other_qualifier)
    return order < 0 or (order == 0 and timestamp > other_timestamp)


@final
@mypyc_attr(acyclic=True)
class StoredCell:
    def __init__(
        self, family: i64, qualifier: bytes, timestamp: i64, value: bytes, label: str = ""
    ) -> None:
        self.family = family
        self.qualifier = qualifier
        self.timestamp = timestamp
        self.value = value
        self.label = label

    def precedes(self, other: "StoredCell") -> bool:
        return precedes(
            self.family,
            self.qualifier,
            self.timestamp,
            other.family,
            other.qualifier,
            other.timestamp,
        )

    def __lt__(self, other: "StoredCell") -> bool:
        return self.precedes(other)


@mypyc_attr(acyclic=True)
class PackedRowReader:
    """Steps through a packed row. The fields describe the entry that `next` last reached.

    A reader that skims leaves `qualifier` empty, and so allocates nothing.
    """

    def __init__(self, packed: bytes, skim: bool = False) -> None:
        self.packed = packed
        self.skim = skim
        self.flags: i64 = 0
        self.family: i64 = 0
        self.qualifier = b""
        self.qualifier_start: i64 = 0
        self.qualifier_end: i64 = 0
        self.timestamp: i64 = 0
        self.label = ""
        self.value_start: i64 = 0
        self.value_end: i64 = 0

    def restart(self, packed: bytes) -> None:
        self.packed = packed
        self.value_end = 0

    def next(self) -> bool:
        if self.value_end >= len(self.packed):
            return False
        try:
            self._parse(self.packed, self.value_end)
        except IndexError:
            raise DataDamaged("a cell is cut short") from None
        return True

    def _parse(self, packed: bytes, at: i64) -> None:
        flags: i64 = packed[at]
        at += 1
        if flags & NEW_FAMILY:
            self.family = i64(read_u32_le(packed, at))
            at += 4
        if flags & NEW_COLUMN:
            end = at + 2 + i64(read_u16_le(packed, at))
            self.qualifier_start = at + 2
            self.qualifier_end = end
            if not self.skim:
                self.qualifier = packed[at + 2 : end]
            at = end
        if flags & NEW_TIMESTAMP:
            self.timestamp = read_i64_le(packed, at)
            at += 8
        if flags & LABELLED:
            end = at + 1 + packed[at]
            self.label = packed[at + 1 : end].decode("latin-1")
            at = end
        elif self.flags & LABELLED:
            self.label = ""
        self.flags = flags
        self.value_start = at + 4
        self.value_end = at + 4 + i64(read_u32_le(packed, at))
        if self.value_end > len(packed):
            raise DataDamaged("a cell's value is cut short")

    def value(self) -> bytes:
        return self.packed[self.value_start : self.value_end]

    def find_value(self, family: i64, qualifier: bytes) -> bytes | None:
        """The newest value in a column of a read's result. Ask for columns in row order.

        It passes over entries without describing them, so it does not mix with `next`.
        """
        packed, start, own = self.packed, self.value_end, self.family
        found: bytes | None = None
        while start < len(packed):
            flags: i64 = packed[start]
            at = start + 1
            order: i64 = -1
            if flags & NEW_FAMILY:
                own = i64(read_u32_le(packed, at))
                at += 4
            if flags & NEW_COLUMN:
                end = at + 2 + i64(read_u16_le(packed, at))
                order = compare(packed, at + 2, end, qualifier) if own == family else own - family
                at = end
            if flags & NEW_TIMESTAMP:
                at += 8
            if flags & LABELLED:
                at += 1 + i64(packed[at])
            end = at + 4 + i64(read_u32_le(packed, at))
            if order >= 0:
                found = packed[at + 4 : end] if order == 0 else None
                break
            start = end
        self.value_end, self.family = start, own
        return found


class PackedRowWriter:
    """Builds a packed row from entries that are added in row order.

    With limits, `overflow` is called before an entry is added that would pass one.
    """

    def __init__(self, max_bytes: i64 = 1 << 62, max_entries: i64 = 1 << 62) -> None:
        self._out = BytesWriter()
        # What comes before `_out`. Large values wait here, so that they are copied only once.
        self._parts: list[bytes] | None = None
        self._parts_size: i64 = 0
        self._max_bytes = max_bytes
        self._max_entries = max_entries
        self._family: i64 = 0
        self._qualifier = b""
        self._timestamp: i64 = 0
        self.entries: i64 = 0

    def add(
        self,
        family: i64,
        qualifier: bytes,
        timestamp: i64,
        value: bytes,
        flags: i64 = 0,
        label: str = "",
    ) -> None:
        out = self._out
        if self.entries and (
            self._parts_size + len(out) + len(value) > self._max_bytes
            or self.entries >= self._max_entries
        ):
            self.overflow()
        if self.entries == 0 or family != self._family:
            flags |= NEW_FAMILY | NEW_COLUMN
        elif qualifier != self._qualifier:
            flags |= NEW_COLUMN
        if self.entries == 0 or timestamp != self._timestamp:
            flags |= NEW_TIMESTAMP
        if label:
            flags |= LABELLED
        out.append(u8(flags))
        if flags & NEW_FAMILY:
            write_u32_le(out, u32(family))
            self._family = family
        if flags & NEW_COLUMN:
            write_u16_le(out, u16(len(qualifier)))
            out.write(qualifier)
            self._qualifier = qualifier
        if flags & NEW_TIMESTAMP:
            write_i64_le(out, timestamp)
            self._timestamp = timestamp
        if label:
            out.append(u8(len(label)))
            out.write(label.encode("latin-1"))
        write_u32_le(out, u32(len(value)))
        if len(value) < _LARGE_VALUE:
            out.write(value)
        else:
            self._set_aside(value)
        self.entries += 1

    def size(self) -> i64:
        return self._parts_size + len(self._out)

    def overflow(self) -> None:
        raise NotImplementedError

    def last(self) -> Position:
        return (self._family, self._qualifier, -self._timestamp)

    def take(self) -> bytes:
        """The packed row so far. The writer then starts a new one."""
        self.entries = 0
        return self._drain()

    def clear(self) -> None:
        self._out.truncate(0)
        self._parts = None
        self.entries = self._parts_size = 0

    def _drain(self) -> bytes:
        """The bytes so far. The row goes on after them."""
        packed, parts = self._out.getvalue(), self._parts
        self._out.truncate(0)
        if parts is None:
            return packed
        self._parts, self._parts_size = None, 0
        return b"".join([*parts, packed])

    def _set_aside(self, value: bytes) -> None:
        if self._parts is None:
            self._parts = []
        self._parts += [self._out.getvalue(), value]
        self._parts_size += len(self._out) + len(value)
        self._out.truncate(0)


def unpack(packed: bytes) -> list[StoredCell]:
    cells: list[StoredCell] = []
    entry = PackedRowReader(packed)
    while entry.next():
        cells.append(
            StoredCell(entry.family, entry.qualifier, entry.timestamp, entry.value(), entry.label)
        )
    return cells


def pack(cells: list[StoredCell]) -> bytes:
    out = PackedRowWriter()
    for cell in cells:
        out.add(cell.family, cell.qualifier, cell.timestamp, cell.value, 0, cell.label)
    return out.take()
