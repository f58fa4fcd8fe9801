# Compiled by mypyc.
"""Prepared queries that only fetch stored columns of one row, and so need no operators."""

from typing import Final, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from ostraca.backend.data import ReadRequest
from ostraca.frontends.bigtable.query_values import (
    ARRAY_VALUE,
    ELEMENT,
    ROW_VALUE,
    begin_entry,
    entry_size,
    write_bytes,
)
from ostraca.model.packed_row import PackedRowReader
from ostraca.model.protobuf import field_size, write_number
from ostraca.model.ranges import single_key
from ostraca.runtime.context import BLOCKING
from ostraca.sql import plan as p
from ostraca.sql.execution.meter import Meter
from ostraca.sql.planning.lookups import as_lookup
from ostraca.sql.statement import Statement

_KEY: Final = -1  # In place of a family's id.
_MOST_BYTES: Final = 1 << 20


@final
class _StoredColumn:
    """The key, a whole family, or one cell."""

    def __init__(self, family: i64, qualifier: bytes | None) -> None:
        self.family = family
        self.qualifier = qualifier


@final
class RowLookup:
    """Copies cells from a packed row into `ProtoRows`. `parameter` names the one with the key."""

    def __init__(self, statement: Statement, parameter: str, columns: list[p.ScanColumn]) -> None:
        scan = statement.program.scan
        assert scan is not None
        self.parameter = parameter
        self.table = scan.table
        self.by_view: bool = statement.by_view
        self._filter, self._wider, _ = scan.selection(Meter([], BLOCKING, _MOST_BYTES))
        self._columns = [
            _StoredColumn(
                _KEY if each.kind == "key" else scan.table.schema.family(each.name).id,
                each.qualifier.value if isinstance(each.qualifier, p.Constant) else None,
            )
            for each in columns
        ]

    def request(self, key: bytes) -> ReadRequest:
        return ReadRequest(self.table, [single_key(key)], self._filter, wider=self._wider)

    def encode(self, key: bytes, packed: bytes) -> bytes | None:
        """None if that might be more than a moment's work."""
        if (len(key) + len(packed)) * len(self._columns) > _MOST_BYTES // 4:
            return None
        out, entry = BytesWriter(), PackedRowReader(packed, True)
        for column in self._columns:
            entry.restart(packed)
            if column.family == _KEY:
                write_bytes(out, ROW_VALUE, key, 0, len(key))
            elif column.qualifier is None:
                _write_family(out, entry, column.family)
            elif (value := entry.find_value(column.family, column.qualifier)) is not None:
                write_bytes(out, ROW_VALUE, value, 0, len(value))
            else:
                write_number(out, ROW_VALUE, 0)
        return out.getvalue()


def lookup_of(statement: Statement) -> RowLookup | None:
    table = statement.table
    if statement.explain or table is None or table.schema.key_order != "bytewise":
        return None
    found = as_lookup(statement.plan)
    return None if found is None else RowLookup(statement, found[0], found[1])


def _write_family(out: BytesWriter, entry: PackedRowReader, family: i64) -> None:
    """The row has one version of each column."""
    packed = entry.packed
    size: i64 = 0
    while entry.next():
        if entry.family == family:
            qualifier = entry.qualifier_end - entry.qualifier_start
            size += entry_size(qualifier, entry.value_end - entry.value_start)
    write_number(out, ROW_VALUE, field_size(size))
    write_number(out, ARRAY_VALUE, size)
    entry.restart(packed)
    while entry.next():
        if entry.family == family:
            qualifier = entry.qualifier_end - entry.qualifier_start
            begin_entry(out, qualifier, entry.value_end - entry.value_start)
            write_bytes(out, ELEMENT, packed, entry.qualifier_start, entry.qualifier_end)
            write_bytes(out, ELEMENT, packed, entry.value_start, entry.value_end)
