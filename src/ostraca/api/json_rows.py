# Compiled by mypyc.
"""Rows as lines of JSON."""

import re
from typing import Any, Final

import msgspec

from ostraca.api.arguments import mistaken_unit
from ostraca.api.cell import Cell, to_counter
from ostraca.api.json_types import CellObject, RowObject
from ostraca.model.escapes import escape

_ENCODE: Final[Any] = msgspec.json.Encoder().encode
# The control codes that JSON lets through, and a terminal would obey.
_CONTROL: Final = re.compile(rb"\x7f|\xc2[\x80-\x9f]")


def key_line(key: bytes) -> bytes:
    text = _text(key)
    return _line({"key_base64": key} if text is None else {"key": text})


def row_line(key: bytes, cells: list[Cell], aggregates: set[str]) -> bytes:
    """Everything in the row. Cells of the `aggregates` families have numbers for values."""
    objects: list[CellObject] = []
    for cell in cells:
        qualifier = _text(cell.qualifier)
        value = (
            to_counter(cell.value, cell.column) if cell.family in aggregates else _text(cell.value)
        )
        objects.append(
            CellObject(
                cell.family,
                qualifier,
                cell.qualifier if qualifier is None else None,
                cell.timestamp,
                "us" if mistaken_unit(cell.timestamp) else None,
                value,
                cell.value if value is None else None,
            )
        )
    text = _text(key)
    return _line(RowObject(key=text, key_base64=key if text is None else None, cells=objects))


def flat_line(key: bytes, cells: list[Cell], aggregates: set[str]) -> bytes:
    """A field for each column's newest value. Bytes that are not UTF-8 are escaped."""
    fields: dict[str, object] = {"key": _readable(key)}
    for cell in cells:
        value = (
            to_counter(cell.value, cell.column)
            if cell.family in aggregates
            else _readable(cell.value)
        )
        fields.setdefault(f"{cell.family}:{escape(cell.qualifier)}", value)
    return _line(fields)


def _text(data: bytes) -> str | None:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return None


def _readable(data: bytes) -> str:
    text = _text(data)
    return escape(data) if text is None else text


def _line(value: object) -> bytes:
    line: bytes = _ENCODE(value)
    if line.find(b"\x7f") >= 0 or line.find(b"\xc2") >= 0:  # With bytes, `in` is slower.
        line = _CONTROL.sub(lambda match: b"\\u%04x" % match[0][-1], line)
    return line + b"\n"
