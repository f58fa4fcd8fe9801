# Compiled by mypyc.
"""Putting a change on top of a run that is held in memory. Runs are never altered in place."""

from typing import Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.model.packed_row import (
    RANGE_TOMBSTONE,
    TOMBSTONE,
    PackedRowReader,
    PackedRowWriter,
    Position,
)
from ostraca.storage.row.merge import overlay
from ostraca.storage.row.pieces import LongRun, Run

# A write copies each piece that it touches, so pieces are small.
_PIECE_BYTES: Final = 8192
_PIECE_ENTRIES: Final = 64
_PIECE_OVERHEAD: Final = 200
_RECENT_ENTRIES: Final = 32


@final
class HeldPieces(LongRun):
    def __init__(
        self, lasts: list[Position], pieces: list[bytes], size: i64, recent: bytes = b""
    ) -> None:
        super().__init__(lasts, recent)
        self.pieces = pieces
        self.size = size  # Of the pieces.

    def piece(self, index: i64) -> bytes:
        return self.pieces[index]


Held: TypeAlias = bytes | HeldPieces


@final
class _Cutter(PackedRowWriter):
    def __init__(self) -> None:
        super().__init__(_PIECE_BYTES, _PIECE_ENTRIES)
        self.lasts: list[Position] = []
        self.pieces: list[bytes] = []

    def overflow(self) -> None:
        self.lasts.append(self.last())
        self.pieces.append(self.take())


def size_of(run: Held) -> i64:
    return i64(len(run)) if isinstance(run, bytes) else run.size + len(run.recent)


def stack(change: bytes, older: Held | None) -> Held:
    """One run in place of the two."""
    if older is None and (len(change) <= _PIECE_BYTES or _is_one_entry(change)):
        return change
    if isinstance(older, HeldPieces):
        recent = PackedRowWriter()
        overlay([change, older.recent], recent)
        # Splicing copies the list of pieces, so changes gather until that is worth it.
        few = recent.entries <= _RECENT_ENTRIES
        run = recent.take()
        if few and len(run) <= _PIECE_BYTES:
            return HeldPieces(older.lasts, older.pieces, older.size, run)
        return _splice(run, older)
    out = _Cutter()
    overlay([change] if older is None else [change, older], out)
    if not out.pieces:
        return out.take()
    out.overflow()
    return HeldPieces(out.lasts, out.pieces, _weigh(out.pieces))


def flatten(run: Held) -> bytes:
    if isinstance(run, bytes):
        return run
    out = PackedRowWriter()
    overlay([run], out)
    return out.take()


def _is_one_entry(run: bytes) -> bool:
    entry = PackedRowReader(run, True)
    return entry.next() and not entry.next()


def _weigh(pieces: list[bytes]) -> i64:
    size: i64 = 0
    for piece in pieces:
        size += len(piece) + _PIECE_OVERHEAD
    return size


def _splice(change: bytes, older: HeldPieces) -> HeldPieces:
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
        marks = entry.flags & (TOMBSTONE | RANGE_TOMBSTONE)
        part.add(entry.family, entry.qualifier, entry.timestamp, entry.value(), marks)
    stretches.append((first, last + 1, part.take()))

    result = HeldPieces(older.lasts.copy(), older.pieces.copy(), older.size)
    for start, end, top in reversed(stretches):
        below = HeldPieces(older.lasts[start:end], older.pieces[start:end], 0)
        runs: list[Run] = [top, below]
        out = _Cutter()
        overlay(runs, out)
        out.overflow()
        result.lasts[start:end] = out.lasts
        result.pieces[start:end] = out.pieces
        result.size += _weigh(out.pieces) - _weigh(below.pieces)
    return result
