# Compiled by mypyc.
"""How data is shown. Whatever is printed of a key, column or value can be typed back in."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Final, final

from ostraca.api.cell import Cell
from ostraca.api.row import Row
from ostraca.model.display import show_size as show_size
from ostraca.model.display import show_time as show_time
from ostraca.model.escapes import escape, spell, with_visible_ends
from ostraca.model.mutations import unpack_int
from ostraca.model.value_formats import ColumnFormats

# What has a meaning where a qualifier, or a value, is typed.
_IN_QUALIFIER: Final = re.compile(r'[=,*"]| \Z')
_IN_VALUE: Final = re.compile(r"@(?=-?[0-9]+\Z)")
_WIDEST_PADDING: Final = 40


def show_key(key: bytes) -> str:
    text = with_visible_ends(escape(key))
    return "\\x2d" + text[1:] if text.startswith("-") else text


@lru_cache(1024)
def show_column(family: str, qualifier: bytes) -> str:
    return f"{family}:{_spelled(_IN_QUALIFIER, escape(qualifier))}"


def show_value(value: bytes) -> str:
    text = escape(value)
    return with_visible_ends(_spelled(_IN_VALUE, text) if "@" in text else text)


def _show_as(format: str, value: bytes) -> str:
    if format == "text":
        return show_value(value)
    if format == "hex":
        return value.hex()
    return str(unpack_int(value)) if len(value) == 8 else f"{show_value(value)} (not 8 bytes)"


def _spelled(special: re.Pattern[str], text: str) -> str:
    return special.sub(lambda match: spell(match[0]), text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@final
class RowPrinter:
    def __init__(self, formats: ColumnFormats) -> None:
        self._formats = formats
        # Most rows have the columns of the one before, and so can share its labels.
        self._columns: list[tuple[str, bytes]] = []
        self._labels: list[str] = []
        self._shown_as: list[str] = []

    def show(self, row: Row) -> str:
        """The key, then a line for each cell."""
        cells = row.cells
        if not self._has_labels_for(cells):
            self._make_labels(cells)
        parts = [show_key(row.key)]
        timestamp = -1
        time = ""
        for at, cell in enumerate(cells):
            if cell.timestamp != timestamp:
                timestamp = cell.timestamp
                time = show_time(timestamp)
            parts.append(self._labels[at])
            parts.append(time)
            if value := cell.value:
                parts.append("  ")
                parts.append(_show_as(self._shown_as[at], value))
        return "".join(parts)

    def _has_labels_for(self, cells: list[Cell]) -> bool:
        if len(cells) != len(self._columns):
            return False
        for at, cell in enumerate(cells):
            family, qualifier = self._columns[at]
            if cell.qualifier != qualifier or cell.family != family:
                return False
        return True

    def _make_labels(self, cells: list[Cell]) -> None:
        self._columns = [(cell.family, cell.qualifier) for cell in cells]
        names: list[str] = [show_column(cell.family, cell.qualifier) for cell in cells]
        self._shown_as = [self._formats.of(cell.family, cell.qualifier) for cell in cells]
        width = min(max([len(name) for name in names]), _WIDEST_PADDING)
        self._labels = [f"\n  {name.ljust(width)}  " for name in names]


def print_json(value: object) -> None:
    """One line of ASCII, so that it holds no control codes."""
    print(json.dumps(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [list(header), *([str(field) for field in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
