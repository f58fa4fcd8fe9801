# Compiled by mypyc.
"""Rows as lines of CSV. No field holds a control code, or starts a spreadsheet's formula."""

import re
from collections.abc import Collection
from typing import Final

from librt.strings import BytesWriter
from mypy_extensions import i64

from ostraca.api.arguments import mistaken_unit
from ostraca.api.cell import Cell
from ostraca.model.display import show_time
from ostraca.model.errors import Conflict
from ostraca.model.escapes import escape, spell
from ostraca.model.mutations import unpack_int

# Some spreadsheets split at semicolons and tabs too, so those get quotes like commas.
_NEEDS_QUOTES: Final = re.compile(r'[",;\t\r\n]')
_FORMULA: Final = re.compile(r"[\t\r]|\s*(?![-+][0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?\Z)[-+=@]")
_LOOKS_ESCAPED: Final = re.compile(rb"\\(?=x[0-9a-fA-F]{2})")
# Control codes, and the surrogates that stand for bytes that are not UTF-8.
_NOT_TEXT: Final = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\udc80-\udcff]+|\r(?!\n)")


def cell_lines(key: bytes, cells: list[Cell], aggregates: set[str]) -> bytes:
    """A line for each cell, from which the very same bytes can be read back."""
    out = BytesWriter()
    start = _exact(key) + b","
    timestamp: i64 = -1
    time = b""
    for cell in cells:
        if cell.timestamp != timestamp:
            timestamp = cell.timestamp
            time = b",%d," % cell.timestamp
            if mistaken_unit(cell.timestamp):  # An import would doubt the number.
                time = f",{show_time(cell.timestamp)},".encode()
        out.write(start)
        out.write(cell.family.encode())
        out.write(b",")
        out.write(_exact(cell.qualifier))
        out.write(time)
        if cell.family in aggregates:  # Spelled in full, so as never to pass for decimal digits.
            out.write(b"".join([b"\\x%02x" % byte for byte in cell.value]))
        else:
            out.write(_exact(cell.value))
        out.write(b"\n")
    return out.getvalue()


def wide_header(columns: Collection[tuple[str, bytes]], guard: bool) -> bytes:
    names = [
        readable_field(family.encode() + b":" + qualifier, guard) for family, qualifier in columns
    ]
    return b",".join([b"key", *names]) + b"\n"


def wide_line(
    places: dict[tuple[str, bytes], int],
    guard: bool,
    key: bytes,
    cells: list[Cell],
    aggregates: set[str],
) -> bytes:
    """The row's one version of each column, in the field that `places` gives, counted from 1."""
    fields = [b""] * (len(places) + 1)
    fields[0] = readable_field(key, guard)
    for cell in cells:
        place = places.get((cell.family, cell.qualifier))
        if place is None:
            raise Conflict(
                f"the column {escape(cell.column)} was first written during the export: "
                "try again, or choose the columns with --columns"
            )
        if cell.family in aggregates:
            fields[place] = b"%d" % unpack_int(cell.value)
        else:
            fields[place] = readable_field(cell.value, guard)
    return b",".join(fields) + b"\n"


def _is_plain(data: bytes) -> bool:
    """Printable ASCII with no quote, comma, semicolon or backslash, that starts no formula."""
    start: i64 = 0
    while start < len(data) and data[start] == 0x20:
        start += 1
    if start < len(data):
        first: i64 = data[start]
        if first == ord("=") or first == ord("@") or first == ord("+") or first == ord("-"):
            return False
    for at in range(start, i64(len(data))):
        byte: i64 = data[at]
        if not 0x20 <= byte < 0x7F or byte == 0x22 or byte == 0x2C or byte == 0x3B or byte == 0x5C:
            return False
    return True


def _exact(data: bytes) -> bytes:
    if _is_plain(data):
        return data
    text = _text(_LOOKS_ESCAPED.sub(rb"\\x5c", data) if b"\\x" in data else data)
    return _quoted(spell(text[0]) + text[1:] if _FORMULA.match(text) else text)


def readable_field(data: bytes, guard: bool) -> bytes:
    if _is_plain(data):
        return data
    text = _text(data)
    return _quoted("'" + text if guard and _FORMULA.match(text) else text)


def _text(data: bytes) -> str:
    """Unlike `escape`, this leaves alone what is text yet unseen, such as a no-break space."""
    text = data.decode("utf-8", "surrogateescape")
    return text if text.isprintable() else _NOT_TEXT.sub(lambda match: spell(match[0]), text)


def _quoted(text: str) -> bytes:
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text.encode()
