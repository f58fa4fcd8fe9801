# Compiled by mypyc.
"""Records from the columns of a batch."""

from collections.abc import Iterator
from typing import Any

from mypy_extensions import i64

from ostraca.integrations.files.fields import FieldMapper
from ostraca.integrations.files.records import FilePosition, ImportedRow, cell_record
from ostraca.integrations.files.times import TimeReader
from ostraca.model.errors import InvalidArgument


def row_records(
    fields: FieldMapper, columns: list[list[bytes | None]], place: FilePosition
) -> Iterator[ImportedRow]:
    for row in range(len(columns[0])):
        place.number += 1
        yield fields.record([column[row] for column in columns])


def cell_records(
    keys: list[bytes | None],
    families: list[bytes | None],
    qualifiers: list[bytes | None],
    times: list[Any],
    values: list[bytes | None],
    binary: bool,
    reader: TimeReader,
    default_time: i64,
    place: FilePosition,
) -> Iterator[ImportedRow]:
    """Times are numbers or text. If the values are `binary`, eight bytes are an integer."""
    for row in range(len(keys)):
        place.number += 1
        key, family, time, value = keys[row], families[row], times[row], values[row]
        if key is None or family is None or value is None:
            raise InvalidArgument("a cell needs a key, a family and a value")
        micros = default_time
        if type(time) is bytes:
            micros = reader.text(time.decode()) if time else default_time
        elif time is not None:
            micros = reader.number(time)
        packed = binary and len(value) == 8
        yield cell_record(key, family.decode(), qualifiers[row] or b"", micros, value, packed)
