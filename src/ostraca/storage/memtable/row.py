# Compiled by mypyc.
"""A row in a memtable, and applying a change to it. No row is ever altered in place."""

from typing import Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.model.packed_row import (
    RANGE_TOMBSTONE,
    TOMBSTONE,
    PackedRowReader,
    PackedRowWriter,
    Position,
)
from ostraca.storage.row.merge import LongRow, PackedRow, overlay

# A write copies each piece that it touches, so pieces are small.
_PIECE_BYTES: Final = 8192
_PIECE_ENTRIES: Final = 64
_PIECE_OVERHEAD: Final = 200
_RECENT_ENTRIES: Final = 32


@final
class LongMemtableRow(LongRow):
    def __init__(
        self, lasts: list[Position], pieces: list[bytes], size: i64, recent: bytes = b""
    ) -> None:
        super().__init__(lasts, recent)
        self.pieces = pieces
        self.size = size  # Of the pieces.

    def piece(self, index: i64) -> bytes:
        return self.pieces[index]


MemtableRow: TypeAlias = bytes | LongMemtableRow


@final
class _PieceWriter(PackedRowWriter):
    def __init__(self) -> None:
        super().__init__(_PIECE_BYTES, _PIECE_ENTRIES)
        self.lasts: list[Position] = []
        self.pieces: list[bytes] = []

    def overflow(self) -> None:
        self.lasts.append(self.last())
        self.pieces.append(self.take())


def size_of(packed: MemtableRow) -> i64:
    return i64(len(packed)) if isinstance(packed, bytes) else packed.size + len(packed.recent)


def apply_change(change: bytes, older: MemtableRow | None) -> MemtableRow:
    """One packed row in place of the two."""
    if older is None and (len(change) <= _PIECE_BYTES or _is_one_entry(change)):
        return change
    if isinstance(older, LongMemtableRow):
        recent = PackedRowWriter()
        overlay([change, older.recent], recent)
        # Splicing copies the list of pieces, so changes gather until that is worth it.
        few = recent.entries <= _RECENT_ENTRIES
        packed = recent.take()
        if few and len(packed) <= _PIECE_BYTES:
            return LongMemtableRow(older.lasts, older.pieces, older.size, packed)
        return _splice(packed, older)
    out = _PieceWriter()
    overlay([change] if older is None else [change, older], out)
    if not out.pieces:
        return out.take()
    out.overflow()
    return LongMemtableRow(out.lasts, out.pieces, _size_of_pieces(out.pieces))


def flatten(packed: MemtableRow) -> bytes:
    if isinstance(packed, bytes):
        return packed
    out = PackedRowWriter()
    overlay([packed], out)
    return out.take()


def _is_one_entry(packed: bytes) -> bool:
    entry = PackedRowReader(packed, True)
    return entry.next() and not entry.next()


def _size_of_pieces(pieces: list[bytes]) -> i64:
    size: i64 = 0
    for piece in pieces:
        size += len(piece) + _PIECE_OVERHEAD
    return size


def _splice(change: bytes, older: LongMemtableRow) -> LongMemtableRow:
    """Rewrite only the stretches of pieces that `change`, in place of `recent`, touches."""
    stretches: list[tuple[int, int, bytes]] = []
    part = PackedRowWriter()
    entry = PackedRowReader(change)
    first: i64 = 0
    last: i64 = 0
    while entry.next():
        index = older.find(entry.family, entry.qualifier, entry.timestamp, last)
        index = min(index, len(older.pieces) - 1)
        if index > last and not entry.flags & RANGE_TOMBSTONE:
            if part.entries:
                stretches.append((first, last + 1, part.take()))
            first = index
        last = index
        tombstone = entry.flags & (TOMBSTONE | RANGE_TOMBSTONE)
        part.add(entry.family, entry.qualifier, entry.timestamp, entry.value(), tombstone)
    stretches.append((first, last + 1, part.take()))

    result = LongMemtableRow(older.lasts.copy(), older.pieces.copy(), older.size)
    for start, end, top in reversed(stretches):
        below = LongMemtableRow(older.lasts[start:end], older.pieces[start:end], 0)
        parts: list[PackedRow] = [top, below]
        out = _PieceWriter()
        overlay(parts, out)
        out.overflow()
        result.lasts[start:end] = out.lasts
        result.pieces[start:end] = out.pieces
        result.size += _size_of_pieces(out.pieces) - _size_of_pieces(below.pieces)
    return result
