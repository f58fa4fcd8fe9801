"""How rows look in a notebook: a few of them, with a line for each cell."""

from collections.abc import Collection, Sequence
from html import escape as escape_html
from typing import TypeAlias

from ostraca.api.cell import Cell
from ostraca.model.display import show_time
from ostraca.model.escapes import escape
from ostraca.model.mutations import unpack_int

Rows: TypeAlias = Sequence[tuple[bytes, list[Cell]]]

MOST_ROWS = 10
MOST_CELLS = 20

_MOST_BYTES = 100
_HEADER = ("key", "column", "time", "value")
_MORE = "…"


def as_html(rows: Rows, counters: Collection[str] = ()) -> str:
    def line(tag: str, fields: Sequence[str]) -> str:
        cells = (f'<{tag} style="text-align:left">{escape_html(it)}</{tag}>' for it in fields)
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(line("td", fields) for fields in _lines(rows, counters))
    return f"<table><thead>{line('th', _HEADER)}</thead><tbody>{body}</tbody></table>"


def as_text(rows: Rows, counters: Collection[str] = ()) -> str:
    lines = [_HEADER, *_lines(rows, counters)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _lines(rows: Rows, counters: Collection[str]) -> list[tuple[str, str, str, str]]:
    lines = []
    for key, cells in rows[:MOST_ROWS]:
        for at, cell in enumerate(cells[:MOST_CELLS]):
            shown = "" if at else _short(key)
            lines.append(
                (shown, _short(cell.column), show_time(cell.timestamp), _value(cell, counters))
            )
        if len(cells) > MOST_CELLS:
            lines.append(("", _MORE, "", ""))
    if len(rows) > MOST_ROWS or not rows:
        lines.append((_MORE if rows else "(no rows)", "", "", ""))
    return lines


def _value(cell: Cell, counters: Collection[str]) -> str:
    is_number = cell.family in counters and len(cell.value) == 8
    return str(unpack_int(cell.value)) if is_number else _short(cell.value)


def _short(data: bytes) -> str:
    return escape(data[:_MOST_BYTES]) + (_MORE if len(data) > _MOST_BYTES else "")
