"""What the row browser shows: a screenful of rows or cells, however large the table is."""

import time
from dataclasses import dataclass, field

from ostraca.api.row import Cell, Row
from ostraca.api.scan import Scan
from ostraca.model.escapes import escape
from ostraca.model.filters import FirstCells, SkipCells, chain
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import unpack_int

ROWS_PER_PAGE = 25
CELLS_PER_ROW = 8
CELLS_PER_PAGE = 100

_SEARCH_SECONDS = 2.0


@dataclass(frozen=True)
class ShownCell:
    family: str
    qualifier: bytes
    timestamp: int
    text: str
    size: int
    cut: bool
    number: int | None  # If the value looks like a counter.


@dataclass(frozen=True)
class ShownRow:
    key: bytes
    cells: list[ShownCell]
    more: bool


@dataclass
class Listing:
    rows: list[ShownRow] = field(default_factory=list)
    resume: bytes | None = None  # The stored key at which the next page starts.


def list_rows(scan: Scan, start: bytes) -> Listing:
    """A search that finds little gives up after a while, and says where to go on."""
    order = KEY_ORDERS[scan._table.schema.key_order]
    deadline = time.monotonic() + _SEARCH_SECONDS
    listing = Listing()
    for page in scan._narrowed((start, b""), FirstCells(CELLS_PER_ROW + 1))._pages():
        for key, packed in zip(page.keys, page.rows, strict=True):
            if len(listing.rows) == ROWS_PER_PAGE:
                listing.resume = key
                return listing
            row = Row(order.decode(key), packed, page.families)
            listing.rows.append(_shown(row, CELLS_PER_ROW, 200))
        if page.reached is not None and time.monotonic() > deadline:
            listing.resume = page.reached
            break
    return listing


def list_cells(scan: Scan, skip: int) -> ShownRow | None:
    """Some cells of the scan's one row."""
    window = chain(SkipCells(skip), FirstCells(CELLS_PER_PAGE + 1))
    row = next(scan._narrowed(then=window), None)
    return None if row is None else _shown(row, CELLS_PER_PAGE, 2000)


def _shown(row: Row, most: int, longest: int) -> ShownRow:
    cells = [_shown_cell(cell, longest) for cell in row.cells[:most]]
    return ShownRow(row.key, cells, len(row.cells) > most)


def _shown_cell(cell: Cell, longest: int) -> ShownCell:
    value = cell.value
    end = longest
    while longest - 3 < end < len(value) and value[end] & 0xC0 == 0x80:
        end -= 1  # Not within a character.
    counter = len(value) == 8 and value[0] in (0, 0xFF)
    return ShownCell(
        cell.family,
        cell.qualifier,
        cell.timestamp,
        escape(value[:end], lines=True),
        len(value),
        len(value) > end,
        unpack_int(value) if counter else None,
    )
