# Compiled by mypyc.
"""The content of a log record: the clock, and what one group commit changed in each row."""

from typing import Final, final

from librt.strings import (
    BytesWriter,
    read_i64_le,
    read_u16_le,
    read_u32_le,
    write_i64_le,
    write_u16_le,
    write_u32_le,
)
from mypy_extensions import i64, mypyc_attr, u16, u32

from ostraca.model.errors import DataDamaged

_HEADER: Final = 8 + 2 + 4


@final
@mypyc_attr(acyclic=True)
class RowChange:
    """A packed row to put on top of a row. It holds results, so replaying it needs no reading.

    In a table with a change stream, another follows it. That has the stream's id, negated, for its
    table, the commit time for its key, and the packed change unless that is the same as the row.
    """

    def __init__(self, table: i64, key: bytes, change: bytes) -> None:
        self.table = table
        self.key = key
        self.change = change


def encode(clock: i64, edits: list[RowChange]) -> bytes:
    head = BytesWriter()
    write_i64_le(head, clock)
    parts = [head.getvalue()]
    for edit in edits:
        head.truncate(0)
        write_i64_le(head, edit.table)
        write_u16_le(head, u16(len(edit.key)))
        write_u32_le(head, u32(len(edit.change)))
        head.write(edit.key)
        parts.append(head.getvalue())
        parts.append(edit.change)
    return b"".join(parts)


def decode(record: bytes) -> tuple[int, list[RowChange]]:
    edits: list[RowChange] = []
    at: i64 = 8
    while at + _HEADER <= len(record):
        key_end = at + _HEADER + i64(read_u16_le(record, at + 8))
        end = key_end + i64(read_u32_le(record, at + 10))
        key = record[at + _HEADER : key_end]
        edits.append(RowChange(read_i64_le(record, at), key, record[key_end:end]))
        at = end
    if at != len(record):
        raise DataDamaged("a log record is cut short")
    return read_i64_le(record, 0), edits
