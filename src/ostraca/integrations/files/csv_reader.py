# Compiled by mypyc.
"""Reads CSV: with one header row, with `cbt`'s two, or with a line for each cell."""

from collections.abc import Iterator
from typing import Final

from ostraca.integrations.files.csv_lines import CsvLines
from ostraca.integrations.files.fields import Fields, Rules
from ostraca.integrations.files.records import (
    CELL_COLUMNS,
    Place,
    Record,
    cell_record,
    parse_timestamp,
)
from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import unescape
from ostraca.model.names import check_id

_NOT_THE_HEADER: Final = "if the header is further down, use --skip-lines"


def read_csv(lines: CsvLines, place: Place, rules: Rules, families: list[str]) -> Iterator[Record]:
    header = lines.next()
    if header is None:
        raise InvalidArgument("the file is empty: it should start with a header")
    names = [name.strip() for name in header]
    "".join(names).encode()  # A file in another encoding fails here, before it is misunderstood.
    if names[:5] == CELL_COLUMNS and not any(names[5:]) and not rules.key:
        return _cells(lines, rules)
    if len(names) < 2:
        raise InvalidArgument(
            f"the header has only one column, {names[0][:50]!r}, and a row needs a key and a "
            f"value: check --delimiter or, {_NOT_THE_HEADER}"
        )
    header_line = place.number
    first = lines.next()
    if first is not None and not (names[0] or first[0].strip() or rules.key or rules.family):
        names = _join_headers(names, first)
        first = lines.next()
    first_line, place.number = place.number, header_line
    fields = Fields(names, rules, families)
    place.number = first_line
    return _rows(first, lines, fields, len(names))


def _join_headers(families: list[str], qualifiers: list[str]) -> list[str]:
    """In `cbt`'s form, a family holds until the next is named."""
    names = [""]
    family = ""
    for index in range(1, len(qualifiers)):
        named = families[index] if index < len(families) else ""
        family = named or family
        qualifier = qualifiers[index].strip()
        if (named or qualifier) and not family:
            raise InvalidArgument(f"the line above names no family for column {index + 1}")
        names.append(f"{check_id('family', family, 64)}:{qualifier}" if named or qualifier else "")
    return names


def _rows(line: list[str] | None, lines: CsvLines, fields: Fields, width: int) -> Iterator[Record]:
    unused = fields.unused()
    while line is not None:
        if len(line) != width:
            line = _fitted(line, width)
        for index in unused:
            if line[index]:
                raise InvalidArgument(
                    f"column {index + 1} has the value {line[index][:50]!r} and no name: "
                    f"name it or, {_NOT_THE_HEADER}"
                )
        yield fields.record([text.encode() if text else None for text in line])
        line = lines.next()


def _cells(lines: CsvLines, rules: Rules) -> Iterator[Record]:
    rules.refuse_for_cells()
    last_key = last_time = family = ""  # Neighbours mostly share these, and then their objects.
    key = b""
    micros = rules.timestamp
    while (line := lines.next()) is not None:
        if len(line) != 5:
            line = _fitted(line, 5)
        if line[0] != last_key:
            last_key = line[0]
            key = _bytes(last_key)
        if line[1] != family:
            family = line[1]
        if line[3] != last_time:
            last_time = line[3]
            micros = (
                parse_timestamp(last_time, rules.timestamp_unit) if last_time else rules.timestamp
            )
        value = _bytes(line[4])
        spelled_out = len(value) == 8 and len(line[4]) == 32
        yield cell_record(key, family, _bytes(line[2]), micros, value, spelled_out)


def _bytes(text: str) -> bytes:
    return unescape(text.encode()) if "\\" in text else text.encode()


def _fitted(line: list[str], width: int) -> list[str]:
    """Only empty fields may follow the last column. A short line may have been cut off."""
    if len(line) < width:
        raise InvalidArgument(f"the header has {width} columns, and this line only {len(line)}")
    if any(line[width:]):
        raise InvalidArgument(
            f"the header has {width} columns, and this line {len(line)}: "
            f"put quotes around values that hold the delimiter or, {_NOT_THE_HEADER}"
        )
    return line[:width]
