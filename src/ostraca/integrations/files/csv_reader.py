# Compiled by mypyc.
"""Reads lines of fields, from CSV or a sheet.

They have one header, `cbt`'s two, or none; or there is a line for each cell.
"""

from collections.abc import Callable, Iterator
from typing import Final, TypeAlias

from ostraca.integrations.files.fields import FieldMapper, Mapper, Rules
from ostraca.integrations.files.headers import data_in
from ostraca.integrations.files.records import CELL_COLUMNS, FilePosition, ImportedRow, cell_record
from ostraca.model.errors import InvalidArgument
from ostraca.model.escapes import unescape
from ostraca.model.names import check_id

# Gives the fields of the next line that is not blank, or None at the end.
NextLine: TypeAlias = Callable[[], list[str] | None]

_NOT_THE_HEADER: Final = "if the header is further down, use --skip-lines"
_SAMPLE: Final = 20


def read_csv(
    next_line: NextLine, place: FilePosition, mapper: Mapper, trusted: bool
) -> Iterator[ImportedRow]:
    """A header that looks like data is refused, unless it is `trusted` or options name it."""
    rules = mapper.rules
    trusted = trusted or bool(rules.key or rules.timestamp_field)
    header = next_line()
    if header is None:
        raise InvalidArgument("the file is empty: it should start with a header")
    names = [name.strip() for name in header]
    "".join(names).encode()  # A file in another encoding fails here, before it is misunderstood.
    if names[:5] == CELL_COLUMNS and not any(names[5:]) and not rules.key:
        return _cells(next_line, rules)
    if len(names) < 2:
        raise InvalidArgument(
            f"the header has only one column, {names[0][:50]!r}, and a row needs a key and a "
            f"value: check --delimiter or, {_NOT_THE_HEADER}"
        )
    header_line = place.number
    sample: list[tuple[int, list[str]]] = []
    while len(sample) < _SAMPLE and (line := next_line()) is not None:
        sample.append((place.number, line))
    place.number = header_line
    if sample and not (names[0] or sample[0][1][0].strip() or rules.key or rules.family):
        place.number, qualifiers = sample.pop(0)
        names = _join_headers(names, qualifiers)
    elif names[0] and not trusted and (value := data_in(names, [line for _, line in sample])):
        raise InvalidArgument(
            f"this should be the header, but {value[:50]!r} looks like data. If the file has no "
            "header, name its columns, as in --columns id,name,city. If this is one, add --header"
        )
    return _rows(sample, next_line, place, mapper.fields(names, names[:1]), len(names))


def read_headless(
    next_line: NextLine, place: FilePosition, mapper: Mapper, names: list[str]
) -> Iterator[ImportedRow]:
    fields = mapper.fields(names, names[:1])
    while (line := next_line()) is not None:
        if len(line) < len(names) or any(line[len(names) :]):
            raise InvalidArgument(f"--columns names {len(names)}, and this line has {len(line)}")
        yield _record(line, fields)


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


def _rows(
    held: list[tuple[int, list[str]]],
    next_line: NextLine,
    place: FilePosition,
    fields: FieldMapper,
    width: int,
) -> Iterator[ImportedRow]:
    unused = fields.unused()
    while True:
        line: list[str] | None
        if held:
            place.number, line = held.pop(0)
        elif (line := next_line()) is None:
            return
        if len(line) != width:
            line = _fitted(line, width)
        for index in unused:
            if line[index]:
                raise InvalidArgument(
                    f"column {index + 1} has the value {line[index][:50]!r} and no name: "
                    f"name it or, {_NOT_THE_HEADER}"
                )
        yield _record(line, fields)


def _record(line: list[str], fields: FieldMapper) -> ImportedRow:
    return fields.record([text.encode() if text else None for text in line])


def _cells(next_line: NextLine, rules: Rules) -> Iterator[ImportedRow]:
    rules.refuse_for_cells()
    last_key = last_time = family = ""  # Neighbours mostly share these, and then their objects.
    key = b""
    micros = rules.timestamp
    while (line := next_line()) is not None:
        if len(line) != 5:
            line = _fitted(line, 5)
        if line[0] != last_key:
            last_key = line[0]
            key = _bytes(last_key)
        if line[1] != family:
            family = line[1]
        if line[3] != last_time:
            last_time = line[3]
            micros = rules.times.text(last_time) if last_time else rules.timestamp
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
