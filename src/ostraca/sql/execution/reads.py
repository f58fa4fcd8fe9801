# Compiled by mypyc.
"""What a scan asks of storage: ranges of keys, a filter and a limit."""

from typing import Final, final

from ostraca.catalog.tables import TableEntry
from ostraca.model import filters as f
from ostraca.model.errors import InvalidArgument
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.ranges import EVERYTHING, KeyRange
from ostraca.sql import plan as p
from ostraca.sql.execution.evaluator import Evaluator
from ostraca.sql.execution.key_ranges import KeyCondition
from ostraca.sql.execution.meter import Meter
from ostraca.sql.execution.operators import row_count
from ostraca.sql.execution.scanning import FamilyColumns, RowShape
from ostraca.sql.key_schema import key_schema

ALL_ROWS: Final = 1 << 61


@final
class ScanProgram:
    """`qualifiers` has one for each of the scan's columns that is a cell."""

    def __init__(
        self,
        scan: p.TableScan,
        table: TableEntry,
        condition: KeyCondition | None,
        qualifiers: list[Evaluator],
        arguments: dict[str, Evaluator],
        limit: list[Evaluator],
        fixed: bool,
    ) -> None:
        self.table = table
        self.reverse: bool = scan.reverse
        self._scan = scan
        self._condition = condition
        self._qualifiers = qualifiers
        self._arguments = arguments
        self._limit = limit
        self._fixed = fixed  # Whether every run selects the same cells.
        self._selected: tuple[f.Filter, f.Filter | None, RowShape] | None = None

    def ranges(self, meter: Meter) -> list[KeyRange]:
        return [EVERYTHING] if self._condition is None else self._condition.ranges(meter)

    def limit(self, meter: Meter) -> int:
        if not self._limit:
            return ALL_ROWS
        return min(sum([row_count(each, meter) for each in self._limit]), ALL_ROWS)

    def selection(self, meter: Meter) -> tuple[f.Filter, f.Filter | None, RowShape]:
        """A filter, a wider one that would do as well (see `ReadRequest`), and the rows' shape."""
        selected = self._selected
        if selected is None:
            shape = self._shape(meter)
            filter, wider = self._filter(shape, meter), f.chain(*self.versions(meter))
            selected = (filter, None if wider == filter else wider, shape)
            if self._fixed:
                self._selected = selected
        return selected

    def _shape(self, meter: Meter) -> RowShape:
        schema = key_schema(self.table)
        names = [field.name for field in schema.fields] if schema else []
        key, fields = -1, []
        families: dict[int, FamilyColumns] = {}
        cells: list[tuple[bytes, int, int]] = []
        qualifiers = iter(self._qualifiers)
        for position, column in enumerate(self._scan.columns):
            if column.kind == "key":
                key = position
            elif column.kind == "field":
                fields.append((names.index(column.name), position))
            else:
                id = self.table.schema.family(column.name).id
                family = families.setdefault(
                    id, FamilyColumns(id, column.column.type.holds("INT64"))
                )
                if column.kind == "family":
                    family.whole = position
                elif (qualifier := next(qualifiers).value([], meter)) is not None:
                    cells.append((qualifier, id, position))
        for qualifier, id, position in sorted(cells):
            families[id].qualifiers.append(qualifier)
            families[id].positions.append(position)
        return RowShape(
            len(self._scan.columns),
            KEY_ORDERS[self.table.schema.key_order],
            key,
            schema.decode if schema and fields else None,
            fields,
            [families[id] for id in sorted(families)],
            self._scan.history,
        )

    def _filter(self, shape: RowShape, meter: Meter) -> f.Filter:
        names = {family.id: family.name for family in self.table.schema.families}
        columns: list[f.Filter] = []
        for family in shape.families:
            name = names[family.id]
            if family.whole >= 0:
                columns.append(f.ColumnRange(name))
            else:
                columns += [
                    f.ColumnRange(name, q, q + b"\0") for q in dict.fromkeys(family.qualifiers)
                ]
        times, versions = self.versions(meter)
        if not columns:
            return f.chain(times, f.KEYS_ONLY)
        if len(shape.maps) == len(names):
            return f.chain(times, versions)
        cells = f.chain(f.interleave(*columns), times, versions)
        if self._scan.skip_bare_rows:
            return cells
        return f.Condition(cells, cells, f.chain(times, f.KEYS_ONLY))

    def versions(self, meter: Meter) -> tuple[f.Filter, f.Filter]:
        """Filters on times and on the number of versions. A NULL argument counts as left out."""
        starts, ends = [0], []
        versions: f.Filter = f.PASS_ALL if self._scan.history else f.Latest(1)
        for name, argument in self._arguments.items():
            value = argument.value([], meter)
            if value is None:
                continue
            if name == "latest_n":
                if value < 1:
                    raise InvalidArgument(f"latest_n must be at least 1, not {value}")
                versions = f.Latest(min(value, 2**31 - 1))
            elif name.startswith("after"):
                starts.append(value + 1 if name == "after" else value)
            else:
                ends.append(value if name == "before" else value + 1)
        if ends and min(ends) <= max(starts):
            return f.BlockAll(), versions
        if not ends and max(starts) == 0:
            return f.PASS_ALL, versions
        return f.TimeRange(max(starts), min(ends) if ends else None), versions
