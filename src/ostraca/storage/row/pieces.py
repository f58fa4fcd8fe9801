# Compiled by mypyc.
"""Long runs, cut into pieces so that reaching one cell of a huge row costs one piece."""

from typing import Final, TypeAlias, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.packed_row import PackedRowReader, Position, precedes
from ostraca.model.ranges import compare

# The family of a cursor that has passed its last entry. It sorts after every real one.
EXHAUSTED: Final = 1 << 40


class LongRun:
    """Each piece is a run of its own; an erasing mark may reach back into the piece before."""

    def __init__(self, lasts: list[Position], recent: bytes = b"") -> None:
        self.lasts = lasts  # The position of each piece's last entry.
        self.recent = recent  # A short, newer run that has not been worked into the pieces yet.

    def piece(self, index: i64) -> bytes:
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


Run: TypeAlias = bytes | LongRun


@final
@mypyc_attr(acyclic=True)
class Cursor(PackedRowReader):
    """Moves forward through a short run, or a long one's pieces, from before the first entry."""

    def __init__(self) -> None:
        super().__init__(b"")
        self._long: LongRun | None = None
        self._piece: i64 = -1

    def open(self, run: Run) -> None:
        self.restart(run if isinstance(run, bytes) else b"")
        self._long = None if isinstance(run, bytes) else run
        self._piece = self.family = -1

    def before(self, other: "Cursor") -> bool:
        return self._before(other.family, other.qualifier, other.timestamp)

    def level_with(self, other: "Cursor") -> bool:
        return (
            self.timestamp == other.timestamp
            and self.family == other.family
            and self.qualifier == other.qualifier
        )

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
        self.qualifier = self.run[self.qualifier_start : self.qualifier_end]

    def _before(self, family: i64, qualifier: bytes, timestamp: i64) -> bool:
        if self.family != family or family == EXHAUSTED:
            return self.family < family
        order = compare(self.run, self.qualifier_start, self.qualifier_end, qualifier)
        return order < 0 or (order == 0 and self.timestamp > timestamp)

    def _enter(self, index: i64) -> None:
        self._piece = index
        more = self._long is not None and index < len(self._long.lasts)
        self.restart(self._long.piece(index) if more and self._long is not None else b"")
        if not self.next():
            self.family = EXHAUSTED
            self.flags = 0
