# Compiled by mypyc.
"""Cells as HBase has them, and as Thrift's TCell and TRowResult."""

from typing import final

from mypy_extensions import i64, mypyc_attr

from ostraca.frontends.thrift.protocols import I64, LIST, MAP, STRING, STRUCT, BinaryWriter
from ostraca.model.packed_row import NEW_FAMILY, PackedRowReader


@final
@mypyc_attr(acyclic=True)
class KeyValue:
    """Its time is in milliseconds."""

    def __init__(self, family: bytes, qualifier: bytes, time: i64, value: bytes) -> None:
        self.family = family
        self.qualifier = qualifier
        self.time = time
        self.value = value

    def in_column_of(self, other: "KeyValue") -> bool:
        return self.qualifier == other.qualifier and self.family == other.family


def key_values(packed: bytes, families: dict[int, str]) -> list[KeyValue]:
    """In HBase's order, which has families by name."""
    cells: list[KeyValue] = []
    entry = PackedRowReader(packed)
    family, in_order = b"", True
    while entry.next():
        if entry.flags & NEW_FAMILY:
            last, family = family, families[entry.family].encode()
            in_order = in_order and last < family
        cells.append(KeyValue(family, entry.qualifier, entry.timestamp // 1000, entry.value()))
    return cells if in_order else sorted(cells, key=lambda cell: cell.family)


def write_cells(out: BinaryWriter, cells: list[KeyValue]) -> None:
    """As the call's result."""
    out.field(LIST, 0)
    out.items(STRUCT, len(cells))
    for cell in cells:
        _write_cell(out, cell)


def write_row(out: BinaryWriter, key: bytes, cells: list[KeyValue], as_list: bool) -> None:
    out.string_field(1, key)
    if as_list:
        out.field(LIST, 3)
        out.items(STRUCT, len(cells))
    else:
        out.field(MAP, 2)
        out.pairs(STRING, STRUCT, len(cells))
    family = prefix = b""
    for cell in cells:
        if cell.family is not family:
            family, prefix = cell.family, cell.family + b":"
        if as_list:
            out.string_field(1, prefix + cell.qualifier)
            out.field(STRUCT, 2)
            _write_cell(out, cell)
            out.stop()
        else:
            out.string(prefix + cell.qualifier)
            _write_cell(out, cell)
    out.stop()


def _write_cell(out: BinaryWriter, cell: KeyValue) -> None:
    out.string_field(1, cell.value)
    out.integer_field(I64, 2, cell.time)
    out.stop()
