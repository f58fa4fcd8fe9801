"""What the row browser shows: a screenful of rows or cells, however large they are.

Cells are first listed without their values, which are then read one at a time.
"""

from dataclasses import dataclass
from hashlib import sha256

from ostraca.api.cell import Cell
from ostraca.api.micros import Micros
from ostraca.api.row import Row
from ostraca.api.scan import Scan
from ostraca.api.table import Table
from ostraca.model.escapes import escape, with_visible_ends
from ostraca.model.filters import ColumnRange, FirstCells, SkipCells, StripValue, chain
from ostraca.model.limits import MIB
from ostraca.model.mutations import unpack_int
from ostraca.model.ranges import KeyRange, with_prefix
from ostraca.model.value_formats import ColumnFormats, ValueFormat

ROWS_PER_PAGE = 25
CELLS_PER_ROW = 8
CELLS_PER_PAGE = 100

_SEARCH_SECONDS = 2.0
_VALUE_BYTES = 64 * MIB  # That one page reads. Further values are only offered for download.
_LINKED_QUALIFIER = 200  # A link names a longer one by its start and its digest.


@dataclass(frozen=True)
class ShownCell:
    family: str
    qualifier: bytes
    timestamp: int
    format: ValueFormat
    size: int | None = None  # None if the value was not read.
    text: str = ""
    cut: bool = True

    @property
    def column(self) -> bytes:
        return self.family.encode() + b":" + self.qualifier[:_LINKED_QUALIFIER]

    @property
    def digest(self) -> str:
        return _digest(self.qualifier) if len(self.qualifier) > _LINKED_QUALIFIER else ""


@dataclass(frozen=True)
class ShownRow:
    key: bytes
    cells: list[ShownCell]
    more: bool


@dataclass(frozen=True)
class Listing:
    rows: list[ShownRow]
    resume: bytes | None  # The stored key from which, or in reverse below which, there is more.


class Browser:
    """For one page."""

    def __init__(self, table: Table, formats: ColumnFormats) -> None:
        self._table = table
        self._formats = formats
        self._budget = _VALUE_BYTES

    def rows(self, scan: Scan, bounds: KeyRange, reverse: bool) -> Listing:
        """In the table's order. A search that finds little gives up, and says where to go on."""
        names = scan.where(chain(StripValue(), FirstCells(CELLS_PER_ROW + 1)))
        found, resume = names.page(ROWS_PER_PAGE, *bounds, seconds=_SEARCH_SECONDS)
        rows = [self._shown(row, CELLS_PER_ROW, 200) for row in found]
        return Listing(rows[::-1] if reverse else rows, resume)

    def cells(self, key: bytes, skip: int, **selection: object) -> ShownRow | None:
        window = chain(StripValue(), SkipCells(skip), FirstCells(CELLS_PER_PAGE + 1))
        row = self._table.row(key, filter=window, **selection)  # type: ignore[arg-type]
        return None if row is None else self._shown(row, CELLS_PER_PAGE, 2000)

    def _shown(self, row: Row, most: int, longest: int) -> ShownRow:
        cells = [self._shown_cell(row.key, cell, longest) for cell in row.cells[:most]]
        return ShownRow(row.key, cells, len(row.cells) > most)

    def _shown_cell(self, key: bytes, cell: Cell, longest: int) -> ShownCell:
        format = self._formats.of(cell.family, cell.qualifier)
        name = cell.family, cell.qualifier, cell.timestamp
        value = None
        if self._budget > 0:
            value = read_value(self._table, key, cell.column, cell.timestamp)
        if value is None:
            return ShownCell(*name, format)
        self._budget -= len(value)
        if format == "integer" and len(value) == 8:
            return ShownCell(*name, format, 8, str(unpack_int(value)), False)
        if format == "hex":
            end = longest // 3
            return ShownCell(*name, format, len(value), value[:end].hex(" "), len(value) > end)
        end = longest
        while longest - 3 < end < len(value) and value[end] & 0xC0 == 0x80:
            end -= 1  # Not within a character.
        text = with_visible_ends(escape(value[:end], lines=True))
        return ShownCell(*name, format, len(value), text, len(value) > end)


def read_value(
    table: Table, key: bytes, column: bytes, timestamp: int, digest: str = ""
) -> bytes | None:
    """With a `digest` of the qualifier, `column` need only start as the cell's does."""
    at = Micros(timestamp)
    if digest:
        family, _, stem = column.partition(b":")
        start, end = with_prefix(stem)
        names = chain(
            ColumnRange(family.decode(errors="replace"), start, end or None), StripValue()
        )
        cells = table.cells(key, since=at, at=at, filter=names)
        column = next((c.column for c in cells if _digest(c.qualifier) == digest), b"")
    cells = table.cells(key, column, since=at, at=at) if column else []
    return cells[0].value if cells else None


def _digest(qualifier: bytes) -> str:
    return sha256(qualifier).hexdigest()
