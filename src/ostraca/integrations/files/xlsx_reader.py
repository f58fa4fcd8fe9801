"""The rows of an Excel sheet, as lists of fields."""

import re
import warnings
from collections.abc import Iterator
from datetime import date, datetime, time
from typing import IO, Any

import openpyxl
from openpyxl.styles.numbers import is_datetime

from ostraca.integrations.files.formats import unreadable
from ostraca.integrations.files.records import FilePosition
from ostraca.model.errors import InvalidArgument

_ZERO_PADDED = re.compile(r"0{2,40}")


def sheet_lines(file: IO[bytes], place: FilePosition, name: str, skip: int) -> Iterator[list[str]]:
    """Those that are not blank, none shorter than the first. A formula gives its saved result."""
    with unreadable("an .xlsx workbook"):
        with warnings.catch_warnings(action="ignore"):  # Of features that it would not save again.
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        width = 0
        for number, row in enumerate(_rows(_choose(book.worksheets, name)), 1):
            place.number = number
            fields = [_text(cell) for cell in row] if number > skip else []
            if any(field.strip() for field in fields):
                width = width or len(fields)
                yield fields + [""] * (width - len(fields))


def _rows(sheet: Any) -> Any:
    sheet.reset_dimensions()  # Some programs record too few rows, and the rest would be missed.
    return sheet.iter_rows()


def _choose(sheets: list[Any], name: str) -> Any:
    if name:
        found = [sheet for sheet in sheets if sheet.title == name]
    else:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        found = [sheet for sheet in shown if any(map(any, _rows(sheet)))] or sheets[:1]
    if len(found) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in sheets)
        raise InvalidArgument(f"the workbook has the sheets {titles}: choose one with --sheet")
    return found[0]


def _text(cell: Any) -> str:
    """Numbers keep all their digits, however few the sheet shows, and any zeros that it adds."""
    value = cell.value
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    if isinstance(value, int) and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date() if is_datetime(cell.number_format.lower()) == "date" else value
    return value.isoformat() if isinstance(value, date | time) else str(value)
