# Compiled by mypyc.
"""What every reader of a file yields: records, each of which writes to one row."""

import re
from datetime import datetime
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.api.arguments import mistaken_unit, to_cell_time
from ostraca.api.micros import Micros
from ostraca.model.errors import InvalidArgument
from ostraca.model.mutations import ADD, NOW, SET, Mutation

# A file with exactly these columns has one record for each cell. Any other has one for each row.
CELL_COLUMNS: Final = ["key", "family", "qualifier", "timestamp", "value"]
NANOSECONDS: Final = {"s": 1_000_000_000, "ms": 1_000_000, "us": 1000, "ns": 1}

_FRACTIONAL: Final = re.compile(r"([0-9]{1,19})\.([0-9]{1,9})")
_EXCEL_NUMBER: Final = re.compile(r"[0-9.]+[eE]\+?[0-9]+")


@final
@mypyc_attr(acyclic=True)
class Record:
    """A cell's kind is ADD if its value is known to be a packed integer, and otherwise SET."""

    def __init__(self, key: bytes, cells: list[Mutation], identity: i64, partial: bool) -> None:
        self.key = key
        self.cells = cells
        self.identity = identity  # Records that would overwrite each other have the same.
        self.partial = partial  # Whether the next record may go on with this row.


@final
class Place:
    """Where in its file a reader is, so that whoever catches an error can name the line."""

    def __init__(self, unit: str) -> None:
        self.unit = unit
        self.number: i64 = 0  # On which the record being read starts.


def cell_record(
    key: bytes, family: str, qualifier: bytes, timestamp: i64, value: bytes, packed: bool
) -> Record:
    cell = Mutation(ADD if packed else SET, family, qualifier, timestamp, value)
    return Record(key, [cell], hash((key, family, qualifier, timestamp)), True)


def parse_timestamp(text: str, unit: str = "") -> i64:
    """A number since 1970, or ISO 8601 with a zone. Nothing means the time of the write."""
    if not text:
        return NOW
    if text.isdecimal() and len(text) < 20:
        return number_timestamp(int(text), unit)
    if number := _FRACTIONAL.fullmatch(text):
        whole = number_timestamp(int(number[1]), unit)
        if unit:
            part: int = int(number[2]) * NANOSECONDS[unit] // 10 ** (len(number[2]) + 3)
            return whole + part
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        advice = "write it like 2027-01-02T15:04:05Z, or as microseconds since 1970"
        if _EXCEL_NUMBER.fullmatch(text):
            advice = "a spreadsheet seems to have rounded it"
        raise InvalidArgument(f"{text[:50]!r} is not a time: {advice}") from None
    if moment.utcoffset() is None:
        raise InvalidArgument(
            f"{text!r} has no time zone: write {moment.isoformat()}Z for UTC, "
            f"or {moment.isoformat()}+01:00 for an offset"
        )
    return to_cell_time(moment)


def number_timestamp(number: int, unit: str) -> i64:
    """With no `unit` it counts microseconds, unless it looks like a date in another."""
    if unit:
        return to_cell_time(Micros(number * NANOSECONDS[unit] // 1000))
    if mistaken_unit(number):
        raise InvalidArgument(
            f"the time {number} does not look like microseconds since 1970: "
            f"say what it counts with --timestamp-unit {', '.join(NANOSECONDS)}"
        )
    return to_cell_time(number)
