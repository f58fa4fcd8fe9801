# Compiled by mypyc.
"""Makes the pages of a read into rows of SQL values."""

from collections.abc import Callable
from typing import Any, Final, final

from mypy_extensions import i64

from ostraca.model.key_orders import KeyOrder
from ostraca.model.mutations import unpack_int
from ostraca.model.packed_row import NEW_COLUMN, NEW_FAMILY, PackedRowReader
from ostraca.model.page import Page
from ostraca.model.ranges import compare
from ostraca.sql.execution.evaluator import SqlRow
from ostraca.sql.execution.meter import ROW_WORK, Meter
from ostraca.sql.execution.operators import Inlet

# So few rows are freed before Python's cycle collector has cause to look at them.
_BATCH_ROWS: Final = 128


@final
class FamilyColumns:
    """Where a family's cells go in a row: as a map, and singly, in the order of `qualifiers`."""

    def __init__(self, id: i64, counter: bool) -> None:
        self.id = id
        self.counter = counter
        self.whole: i64 = -1
        self.qualifiers: list[bytes] = []
        self.positions: list[int] = []


@final
class RowShape:
    """`families` are in the order of their ids. A position of -1 means that it is not wanted."""

    def __init__(
        self,
        width: i64,
        order: KeyOrder,
        key: i64,
        split_key: Callable[[bytes], list[Any]] | None,
        fields: list[tuple[int, int]],
        families: list[FamilyColumns],
        history: bool,
    ) -> None:
        self.blank: SqlRow = [None] * width
        self.order = order
        self.key = key
        self.split_key = split_key
        self.fields = fields  # Each one's place in the key, and in the row.
        self.families = families
        self.maps = [each.whole for each in families if each.whole >= 0]
        self.history = history


@final
class ScanOperator(Inlet):
    """Cells that it was not asked for are passed over, so a read may bring more than is needed."""

    def __init__(self, shape: RowShape, meter: Meter) -> None:
        super().__init__()
        self._shape = shape
        self._meter = meter
        self._entry = PackedRowReader(b"", True)
        self._keys: list[bytes] = []
        self._packed: list[bytes] = []
        self._at: i64 = 0

    def feed(self, page: Page) -> None:
        self._keys, self._packed, self._at = page.keys, page.rows, 0

    def is_drained(self) -> bool:
        return self._at >= len(self._keys)

    def next(self) -> list[SqlRow] | None:
        self.starved = self.is_drained()
        if self.closed and self.starved:
            return None
        out: list[SqlRow] = []
        meter = self._meter
        end = meter.step_end()
        while self._at < len(self._keys) and meter.work < end and len(out) < _BATCH_ROWS:
            packed = self._packed[self._at]
            meter.make(ROW_WORK + 8 * len(self._shape.blank) + len(packed))
            out.append(self._row(self._keys[self._at], packed))
            self._at += 1
        if self._at >= len(self._keys):
            self._keys = self._packed = []
        return out

    def _row(self, stored_key: bytes, packed: bytes) -> SqlRow:
        shape = self._shape
        row = shape.blank.copy()
        if shape.key >= 0:
            row[shape.key] = shape.order.decode(stored_key)
        if shape.split_key is not None:
            parts = shape.split_key(shape.order.decode(stored_key))
            for part, position in shape.fields:
                row[position] = parts[part]
        for position in shape.maps:
            row[position] = {}
        self._entry.restart(packed)
        if not shape.maps and not shape.history:
            self._pick(row)
        elif shape.families:
            self._fill(row, packed)
        return row

    def _pick(self, row: SqlRow) -> None:
        for family in self._shape.families:
            for index, qualifier in enumerate(family.qualifiers):
                value = self._entry.find_value(family.id, qualifier)
                if value is not None:
                    row[family.positions[index]] = unpack_int(value) if family.counter else value

    def _fill(self, row: SqlRow, packed: bytes) -> None:
        """The row and the wanted columns are in the same order, so one pass matches them."""
        entry, families, history = self._entry, self._shape.families, self._shape.history
        index: i64 = 0
        family = families[0]
        wanted: i64 = 0  # The first of the family's qualifiers that may yet come.
        versions: list[Any] | None = None
        while entry.next():
            if entry.flags & NEW_FAMILY:
                while family.id < entry.family:
                    index += 1
                    if index >= len(families):
                        return
                    family, wanted = families[index], 0
            if family.id != entry.family:
                continue
            if not entry.flags & NEW_COLUMN:
                if versions is not None:
                    self._meter.make(2 * ROW_WORK)
                    versions.append([entry.timestamp, _cell(entry, family)])
                continue
            versions = None
            value: Any = None
            start, end = entry.qualifier_start, entry.qualifier_end
            if family.whole >= 0:
                self._meter.make(2 * ROW_WORK)
                value = row[family.whole][packed[start:end]] = _column(entry, family, history)
            while wanted < len(family.qualifiers):
                order = compare(packed, start, end, family.qualifiers[wanted])
                if order < 0:
                    break
                if order == 0:
                    value = _column(entry, family, history) if value is None else value
                    row[family.positions[wanted]] = value
                wanted += 1
            if history:
                versions = value


def _cell(entry: PackedRowReader, family: FamilyColumns) -> Any:
    return unpack_int(entry.value()) if family.counter else entry.value()


def _column(entry: PackedRowReader, family: FamilyColumns, history: bool) -> Any:
    return [[entry.timestamp, _cell(entry, family)]] if history else _cell(entry, family)
