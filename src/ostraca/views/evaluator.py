# Compiled by mypyc.
"""A view's query, applied to one row of its table or to one group at a time."""

import struct
from typing import Any, Final, TypeAlias, final

from msgspec.structs import replace
from mypy_extensions import i64

from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.filters import Filter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.layout import FamilyLayout, Layout
from ostraca.model.limits import MAX_MUTATIONS, MAX_QUALIFIER_BYTES, MIB
from ostraca.model.mutations import pack_int
from ostraca.model.ordered_keys import join_key
from ostraca.model.packed_row import NEW_COLUMN, PackedRowReader
from ostraca.model.page import Page
from ostraca.model.view_definition import DEFAULT_FAMILY, KEY
from ostraca.runtime.context import BLOCKING
from ostraca.sql import plan as p
from ostraca.sql import types as t
from ostraca.sql.execution.evaluator import SqlRow
from ostraca.sql.execution.meter import Meter
from ostraca.sql.execution.operators import Operator
from ostraca.sql.execution.program import Program
from ostraca.sql.execution.run import given, start_meter
from ostraca.sql.execution.scanning import ScanOperator
from ostraca.sql.key_schema import KeyField
from ostraca.sql.planning.splitting import split
from ostraca.views.planning import ViewPlan

# Where a row of the query's result is stored: a row key, and a timestamp or `WHOLE_ROW`.
Place: TypeAlias = tuple[bytes, int]
WHOLE_ROW: Final = -1
# A row of the result: its timestamp, and each cell's family, qualifier and value, in row order.
Cells: TypeAlias = tuple[int, list[tuple[str, bytes, bytes]]]

_ROW_BYTES: Final = 32 * MIB  # For all that is made of one row.
_SKEW_MICROS: Final = 1_000_000
_BYTEWISE: Final = KEY_ORDERS["bytewise"]


@final
class ViewEvaluator:
    """For one thread. A row or group on which the query fails raises an `Error`."""

    def __init__(self, view: ViewPlan) -> None:
        plan = view.plan
        self.grouped: bool = view.grouped
        self._time: i64 = -1 if view.time is None else view.time
        self._version: i64 = self._time if view.versioned else i64(-1)
        self._key: list[int] = list(view.key)
        self._plain_key: bool = [view.columns[place].name for place in view.key] == [KEY]
        self._fields = [KeyField("", t.SCALARS[view.columns[place].kind]) for place in view.key]
        stored = [(*view.columns[n].cell, view.columns[n].kind, n) for n in view.cells]
        self._cells: list[tuple[str, bytes, str, int]] = [
            (family, qualifier.encode(), kind, place)
            for family in view.families
            for each, qualifier, kind, place in sorted(stored)
            if each == family
        ]
        self._group_width: i64 = 0
        self._rows = self._merge = self._finish = _Pipeline(Program(plan, view.source))
        if view.grouped:
            self._plan_groups(view)
        scan = self._rows.program.scan
        assert scan is not None
        assert plan.scan is not None
        filter, _, self._shape = scan.selection(self._rows.meter)
        self.filter: Filter = filter
        self._page = Page({})
        layout = Layout(view.source.schema)
        self._aging: dict[int, FamilyLayout] = {f.id: f for f in layout.families if f.expires}
        self._sees_all_versions: bool = not plan.scan.arguments
        # The families whose changes can matter, by id, unless a row counts by merely existing.
        self.families: dict[int, str] | None = None
        if plan.scan.skip_bare_rows:
            self.families = {f.id: layout.names[f.id] for f in self._shape.families}

    def _plan_groups(self, view: ViewPlan) -> None:
        parts = split(view.plan)
        assert parts is not None
        group = parts[1].steps[0]
        assert isinstance(group, p.GroupStep)
        keys = [column for column, _ in group.keys]
        states = tuple([column for column, _ in group.aggregations])
        merging = (replace(group, keys=(), phase="combine"),)
        outputs = tuple([("", column) for column in states])
        self._rows = _Pipeline(Program(parts[0], view.source))
        self._merge = _Pipeline(Program(p.QueryPlan(None, merging, outputs, states), None))
        self._finish = _Pipeline(Program(parts[1], None))
        self._group_width = len(keys)
        self._key = [keys.index(view.plan.outputs[place][1]) for place in self._key]
        if self._version >= 0:
            self._version = keys.index(view.plan.outputs[self._version][1])

    def contributions(self, key: bytes, packed: bytes) -> dict[Place, Any]:
        """What a row of the table gives to each place: `Cells` or, to a group, the values of its
        keys and the states of its aggregates."""
        self._page.keys, self._page.rows = [key], [packed]
        scanner = ScanOperator(self._shape, self._rows.meter)
        scanner.feed(self._page)
        scanner.closed = True
        found: dict[Place, Any] = {}
        width = self._group_width
        for row in self._rows.run(scanner):
            found[self._place(row)] = (row[:width], row[width:]) if self.grouped else self._row(row)
        return found

    def merge(self, states: list[SqlRow]) -> SqlRow:
        return states[0] if len(states) == 1 else self._merge.run(given(states).inlet)[0]

    def finish(self, keys: SqlRow, states: SqlRow) -> Cells | None:
        """None if the group does not meet the query's HAVING."""
        rows = self._finish.run(given([keys + states]).inlet)
        return self._row(rows[0]) if rows else None

    def next_expiry(self, packed: bytes, now: i64) -> i64:
        """When a GC rule will next hide one of these cells for its age, or 0 if none will."""
        first: i64 = 0
        if not self._aging:
            return first
        entry = PackedRowReader(packed, True)
        newer: i64 = 0
        while entry.next():
            newer = i64(0) if entry.flags & NEW_COLUMN else newer + 1
            family = self._aging.get(entry.family)
            if family is None:
                continue
            for versions, age in family.gc:
                if age == 0 or entry.timestamp > t.MAX_INT64 - age - _SKEW_MICROS - 1:
                    continue
                due = entry.timestamp + age + 1
                if newer >= versions:
                    if due <= now:  # The clock of the row's node is behind.
                        due = now + _SKEW_MICROS
                elif self._sees_all_versions or (due := due + _SKEW_MICROS) <= now:
                    continue
                first = due if first == 0 else min(first, due)
        return first

    def _place(self, row: SqlRow) -> Place:
        if self._plain_key:
            key = row[self._key[0]] or b""
        else:
            parts: list[bytes | None] = []
            for index, place in enumerate(self._key):
                value = row[place]
                is_ready = value is None or isinstance(value, bytes)
                parts.append(value if is_ready else self._fields[index].encode(value))
            key = join_key(parts)
        version = WHOLE_ROW if self._version < 0 else _timestamp(row[self._version])
        return _BYTEWISE.stored(key), version

    def _row(self, row: SqlRow) -> Cells:
        cells = [(DEFAULT_FAMILY, b"", b"")]  # So that a row of NULLs exists.
        for family, qualifier, kind, place in self._cells:
            value = row[place]
            if isinstance(value, dict):
                cells += [(family, *pair) for pair in value.items() if pair[1] is not None]
            elif value is not None:
                cells.append((family, qualifier, _cell_value(value, kind)))
        if len(cells) > MAX_MUTATIONS // 2 or any(len(c[1]) > MAX_QUALIFIER_BYTES for c in cells):
            raise InvalidArgument("a row of the view has too many cells, or too long a qualifier")
        return (0 if self._time < 0 else _timestamp(row[self._time])), cells


@final
class _Pipeline:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.meter: Meter = start_meter(program, {}, BLOCKING, _ROW_BYTES)
        self._stages = program.stages

    def run(self, last: Operator) -> list[SqlRow]:
        self.meter.begin_step()
        self.meter.kept = 0
        for stage in self._stages:
            last = stage(last, self.meter)
        out: list[SqlRow] = []
        try:
            while (rows := last.next()) is not None:
                out += rows
        except FailedPrecondition:  # The meter's advice is for queries, and would not help.
            raise InvalidArgument(f"the view would make over {_ROW_BYTES} bytes of a row") from None
        return out


def _timestamp(value: int | None) -> int:
    if value is None or value < 0:
        raise InvalidArgument("_timestamp is NULL, or before 1970")
    return value


def _cell_value(value: object, kind: str) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return value.encode()
    if kind == "BOOL":
        return b"\1" if value else b"\0"
    if isinstance(value, int):
        return pack_int(value)
    return struct.pack(">f" if kind == "FLOAT32" else ">d", value)
