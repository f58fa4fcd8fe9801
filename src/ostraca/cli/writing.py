"""Commands that write cells."""

import re
from typing import Annotated

from ostraca.api.mutations import add_to_cell, set_cell
from ostraca.cli.arguments import (
    TIME_FORMS,
    AllowExpired,
    RowKey,
    TableName,
    parse_bytes,
    parse_time,
)
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.target import Target, with_target
from ostraca.model.errors import InvalidArgument

_CELL = re.compile(r"([^:=]+:[^=]*)=(.*?)(?:@(-?[0-9]+))?", re.DOTALL)

Assignments = Annotated[
    list[str],
    Argument(
        metavar="FAMILY:QUALIFIER=VALUE...",
        help=r"Each may end in @ and a date in microseconds. \xNN is any byte: \x40 is a plain @.",
    ),
]
Timestamp = Annotated[
    str | None, Option(metavar="TIME", help=f"For cells that have no @: {TIME_FORMS}.")
]


@with_target
def set_(
    target: Target,
    table: TableName,
    row: RowKey,
    cells: Assignments,
    timestamp: Timestamp = None,
    allow_expired: AllowExpired = False,
) -> None:
    """Write cells of one row, all or none.

    Examples:
      ostraca set users ada profile:name=Ada profile:city=London
      ostraca set users ada profile:city=Paris@1798761600000000
    """
    for cell in cells:
        _refuse_if_ambiguous(cell)
    mutations = [set_cell(*_parse_cell(cell, timestamp)) for cell in cells]
    with target.open() as db:
        db.table(table).mutate(parse_bytes(row), mutations, allow_expired=allow_expired)


@with_target
def addtocell(
    target: Target,
    table: TableName,
    row: RowKey,
    cells: Assignments,
    timestamp: Timestamp = None,
    allow_expired: AllowExpired = False,
) -> None:
    """Fold whole numbers into cells of a sum, min, max or hll family.

    Each timestamp is a cell of its own. Without one, the cell at timestamp 0 keeps a running total.

    Examples:
      ostraca addtocell users ada visits:total=1
      ostraca addtocell users ada visits:daily=1 timestamp=2027-01-02T00:00Z
    """
    mutations = []
    for cell in cells:
        column, value, micros = _parse_cell(cell, timestamp)
        if not re.fullmatch(rb"[-+]?[0-9]{1,19}", value):
            raise InvalidArgument(f"the value in {cell!r} is not a whole number of 64 bits")
        mutations.append(add_to_cell(column, int(value), micros or 0))
    with target.open() as db:
        db.table(table).mutate(parse_bytes(row), mutations, allow_expired=allow_expired)


def _parse_cell(word: str, timestamp: str | None) -> tuple[bytes, bytes, int | None]:
    match = _CELL.fullmatch(word)
    if match is None:
        raise InvalidArgument(f"{word[:100]!r} is not a cell: write FAMILY:QUALIFIER=VALUE")
    column, value, own = match.groups()
    time = timestamp if own is None else own
    return parse_bytes(column), parse_bytes(value), None if time is None else parse_time(time)


def _refuse_if_ambiguous(word: str) -> None:
    """Only a date in microseconds is surely a timestamp: `react@18` may well be a value."""
    match = _CELL.fullmatch(word)
    if match is None or (number := match[3]) is None:
        return
    if not (number.isdecimal() and 15 <= len(number) <= 17):
        text = f"{match[1]}={match[2]}"
        text = text if len(text) <= 100 else f"...{text[-100:]}"
        raise InvalidArgument(
            f"@{number} may be part of the value, or its timestamp. If it is part of the value, "
            f"write '{text}\\x40{number}'. If not, leave it out, and give the time as "
            f"timestamp=TIME: {TIME_FORMS}"
        )
