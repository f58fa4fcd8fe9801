# Compiled by mypyc.
"""Fits cells to a table that keeps whole milliseconds, as HBase and most of Bigtable's do."""

from typing import Literal, TypeAlias, final

from ostraca.api.cell import Cell
from ostraca.model.errors import FailedPrecondition
from ostraca.model.escapes import escape

# What becomes of versions of one column that fall in the same millisecond.
SameMillisecond: TypeAlias = Literal["stop", "shift", "newest"]


@final
class Milliseconds:
    """Rounds timestamps down, and counts the cells that it changes."""

    def __init__(self, same: SameMillisecond) -> None:
        self._same = same
        self.rounded = 0
        self.shifted = 0  # To an earlier millisecond, to make room for a newer version.
        self.dropped = 0

    def fit(self, key: bytes, cells: list[Cell]) -> list[Cell]:
        """The versions of a column are together, newest first."""
        for cell in cells:
            if cell.timestamp % 1000:
                return self._rounded(key, cells)
        return cells

    def _rounded(self, key: bytes, cells: list[Cell]) -> list[Cell]:
        kept: list[Cell] = []
        for cell in cells:
            time = cell.timestamp - cell.timestamp % 1000
            newer = kept[-1] if kept else cell
            same_column = newer.qualifier == cell.qualifier and newer.family == cell.family
            if not (kept and same_column and newer.timestamp <= time):
                self.rounded += time != cell.timestamp
            elif self._same == "newest":
                self.dropped += 1
                continue
            elif self._same == "shift" and newer.timestamp > 0:
                self.shifted += 1
                time = newer.timestamp - 1000
            else:
                raise FailedPrecondition(
                    f"in row '{escape(key)}', the column {escape(cell.column)} has two versions "
                    f"in the millisecond {time // 1000}, and the destination keeps one. Add "
                    "--same-millisecond shift to move older ones to earlier milliseconds, or "
                    "--same-millisecond newest to leave them out"
                )
            kept.append(Cell(cell.family, cell.qualifier, time, cell.value))
        return kept
