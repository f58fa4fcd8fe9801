"""A plan made ready to run: all that does not depend on parameters. Threads may share one."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, Final, TypeAlias

from ostraca.catalog.tables import TableEntry
from ostraca.model.key_orders import KEY_ORDERS, KeyOrder
from ostraca.sql import plan as p
from ostraca.sql import types as t
from ostraca.sql.execution import operators as o
from ostraca.sql.execution.compiler import Compiler
from ostraca.sql.execution.evaluator import ColumnValue, Evaluator, FunctionValue, MeterValue
from ostraca.sql.execution.grouping import Aggregator, GroupOperator
from ostraca.sql.execution.key_ranges import (
    FieldConditions,
    JointCondition,
    KeyComparison,
    KeyCondition,
)
from ostraca.sql.execution.meter import ROW_WORK, Meter
from ostraca.sql.execution.reads import ScanProgram
from ostraca.sql.execution.sorting import SortKeyValue, SortOperator
from ostraca.sql.execution.windows import WindowFunction, WindowOperator, WindowOrder
from ostraca.sql.functions.accumulators import Accumulator, CollectedValues, DistinctValues
from ostraca.sql.functions.aggregates import in_order
from ostraca.sql.functions.comparisons import identity
from ostraca.sql.functions.patterns import LikePattern
from ostraca.sql.functions.registry import BY_SIGNATURE
from ostraca.sql.key_schema import KeyField, key_schema
from ostraca.sql.planning.optimizer import live_columns

Stage: TypeAlias = Callable[[o.Operator, Meter], o.Operator]

_MIRRORED: Final = {"=": "=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_LIGHT_SIZE: Final = 200
_BRIEF_SIZE: Final = 2000


class Program:
    def __init__(self, plan: p.QueryPlan, table: TableEntry | None) -> None:
        self._compiler = compiler = Compiler()
        self._costed = 0
        self._collects = False  # Whether a result is made from all of a group's values at once.
        self.stages: list[Stage] = []
        self.scan = self._scan(plan.scan, table) if plan.scan and table else None
        first = [each.column for each in plan.scan.columns] if plan.scan else plan.inputs
        self._layout = [column.id for column in first]
        live = live_columns(plan)
        outputs = [column.id for _, column in plan.outputs]
        for index, step in enumerate(plan.steps):
            if isinstance(step, p.ComputeStep):
                values = {column.id: value for column, value in step.assignments}
                kept = [id for id in (*self._layout, *values) if id in live[index + 1]]
                self._project(outputs if index == len(plan.steps) - 1 else kept, values)
                continue
            if isinstance(step, p.SortStep | p.WindowStep):  # They hold their rows.
                self._project([id for id in self._layout if id in live[index]], {})
            self._add(step)
        self._project(outputs, {})
        self.parameters = compiler.parameters
        self.slots = compiler.slots
        self.size = compiler.size
        # Whether every step is short, since no one row can take long.
        self.brief = compiler.light and compiler.size <= _BRIEF_SIZE and not self._collects
        # Whether a small page takes only a moment, whatever it holds.
        simple = all(isinstance(s, p.ComputeStep | p.WhereStep | p.LimitStep) for s in plan.steps)
        self.light = self.brief and compiler.size <= _LIGHT_SIZE and simple

    def _value(self, expression: p.Expression) -> Evaluator:
        return self._compiler.compile(expression, self._layout)

    def _stage(self, operator: Callable[..., o.Operator], *arguments: object) -> None:
        """A row costs what the expressions compiled since the last stage do."""
        cost = ROW_WORK + 8 * (len(self._layout) + self._compiler.size - self._costed)
        self._costed = self._compiler.size
        self.stages.append(partial(operator, *arguments, cost))

    def _project(self, layout: list[int], made: dict[int, p.Expression]) -> None:
        if layout != self._layout:
            places = {id: place for place, id in enumerate(self._layout)}
            values = [
                self._value(made[id]) if id in made else ColumnValue(places[id]) for id in layout
            ]
            self._layout = layout
            self._stage(o.ProjectOperator, values)

    def _add(self, step: p.PlanStep) -> None:
        constant = self._compiler.constant
        match step:
            case p.WhereStep():
                self._stage(o.WhereOperator, self._value(step.condition))
            case p.UnnestStep():
                array = self._value(step.array)
                self._layout = [*self._layout, step.element.id, step.offset.id]
                condition = self._value(step.condition) if step.condition else None
                self._stage(o.UnnestOperator, array, condition, step.outer)
            case p.UnpackStep():
                self._stage(o.UnpackOperator, [self._value(each) for _, each in step.histories])
                made = [column.id for column, _ in step.histories]
                self._layout = [*self._layout, *made, step.timestamp.id]
            case p.LimitStep():
                self.stages.append(
                    partial(o.LimitOperator, constant(step.count), constant(step.offset))
                )
            case p.SortStep():
                self._stage(SortOperator, self._sort_key(step.keys), [*map(constant, step.limit)])
            case p.GroupStep():
                self._group(step)
            case p.WindowStep():
                self._window(step)

    def _sort_key(self, keys: Sequence[p.SortKey]) -> Evaluator:
        return SortKeyValue(
            [(self._value(k.expression), k.descending, k.nulls_first) for k in keys]
        )

    # Aggregates.

    def _group(self, step: p.GroupStep) -> None:
        final = step.phase in ("combine", "final")
        keys = [self._value(column if final else value) for column, value in step.keys]
        nested = any(_may_nest(column.type) for column, _ in step.keys)
        aggregators = [
            self._aggregator(each, column if final else None) for column, each in step.aggregations
        ]
        self._stage(GroupOperator, keys, nested, aggregators, step.phase)
        self._layout = [each[0].id for each in (*step.keys, *step.aggregations)]

    def _aggregator(self, aggregation: p.Aggregation, states: p.ColumnRef | None) -> Aggregator:
        call, constant = aggregation.call, self._compiler.constant
        overload = BY_SIGNATURE[call.signature]
        make = overload.implementation
        assert make is not None, "only window functions have none"
        varying = sum(each.kind != "CONSTANT" for each in overload.parameters)
        settings = [constant(each) for each in call.arguments[varying:]]
        limit = constant(aggregation.limit) if aggregation.limit else None
        skip_nulls = bool(aggregation.ignore_nulls)
        self._collects |= call.type.kind == "ARRAY" or call.name == "STRING_AGG"
        rearranged = bool(aggregation.order or limit)
        nested = _may_nest(call.arguments[0].type)

        def start(meter: Meter) -> Accumulator:
            inner: Accumulator = make(*[each.value([], meter) for each in settings])
            if not rearranged:
                return DistinctValues(inner, nested) if aggregation.distinct else inner
            count = o.row_count(limit, meter) if limit else None
            return CollectedValues(partial(_rearranged, inner, aggregation, count))

        if states is not None:
            return Aggregator(call.name, self._value(states), False, start)
        inputs = [self._value(each) for each in call.arguments[:varying]]
        inputs += [self._sort_key(aggregation.order)] if rearranged else []
        together = FunctionValue(call.name, lambda *values: [*values], inputs, False, False, False)
        return Aggregator(call.name, together if inputs[1:] else inputs[0], skip_nulls, start)

    def _window(self, step: p.WindowStep) -> None:
        self._collects = True
        partition = [p.SortKey(each) for each in step.partition]
        self._stage(SortOperator, self._sort_key([*partition, *step.order]), [])
        first = [(self._value(k.expression), k.descending, k.nulls_first) for k in step.order[:1]]
        order = WindowOrder(
            self._sort_key(partition), self._sort_key(step.order), next(iter(first), None)
        )
        functions = []
        for _, each, frame in step.aggregations:
            aggregates = BY_SIGNATURE[each.call.signature].kind == "aggregate"
            edges = [
                (side, self._value(far) if far else None) for side, far in (frame.first, frame.last)
            ]
            arguments = [self._value(argument) for argument in each.call.arguments]
            aggregator = self._aggregator(each, None) if aggregates else None
            functions.append(
                WindowFunction(
                    each.call.name,
                    arguments,
                    bool(each.ignore_nulls),
                    aggregator,
                    frame.unit,
                    *edges,
                )
            )
        self.stages.append(partial(WindowOperator, order, functions))
        self._layout = [*self._layout, *(each[0].id for each in step.aggregations)]

    # The scan.

    def _scan(self, scan: p.TableScan, table: TableEntry) -> ScanProgram:
        constant = self._compiler.constant
        qualifiers = [each.qualifier for each in scan.columns if each.qualifier is not None]
        choices = [*qualifiers, *(value for _, value in scan.arguments)]
        return ScanProgram(
            scan,
            table,
            self._key_condition(scan, table),
            [constant(each) for each in qualifiers],
            {name: constant(value) for name, value in scan.arguments},
            [constant(each) for each in scan.limit],
            not any(isinstance(part, p.ParameterRef) for each in choices for part in p.walk(each)),
        )

    def _key_condition(self, scan: p.TableScan, table: TableEntry) -> KeyCondition | None:
        columns = {c.name: c.column for c in scan.columns if c.kind in ("key", "field")}
        order = None if table.schema.key_order == "bytewise" else KEY_ORDERS[table.schema.key_order]

        def on(field: KeyField) -> KeyCondition | None:
            if (column := columns.get(field.name)) is None:
                return None
            return _all_of([self._narrowing(c, column, field, order) for c in scan.conditions])

        fields: list[KeyCondition] = []
        schema = key_schema(table)
        for field in schema.fields if schema and order is None else ():
            if (condition := on(field)) is None:
                break
            fields.append(condition)
        by_fields = FieldConditions(schema, fields) if schema and fields else None
        return _all_of([on(KeyField("_key", t.BYTES)), by_fields])

    def _narrowing(
        self, condition: p.Expression, column: p.ColumnRef, field: KeyField, order: KeyOrder | None
    ) -> KeyCondition | None:
        """What `condition` says of the values that `column` can have, if anything."""
        if not isinstance(condition, p.Application):
            return None
        name, arguments = condition.name.removeprefix("$"), condition.arguments
        if name in ("AND", "OR"):
            parts = [self._narrowing(each, column, field, order) for each in arguments]
            if name == "AND":
                return _all_of(parts)
            return None if None in parts else JointCondition(False, [*filter(None, parts)])

        def compared(operator: str, left: p.Expression, right: p.Expression) -> KeyCondition | None:
            # UTF-8 sorts as its characters do, so casts between it and bytes change no order.
            match left:
                case p.Application(name="$CAST", arguments=(inner,), type=t.STRING | t.BYTES):
                    left = inner if inner.type in (t.STRING, t.BYTES) else left
            if left != column or not p.is_constant(right):
                return None
            operand = self._compiler.constant(right)
            if operator == "LIKE":
                operand = FunctionValue(
                    "LIKE", LikePattern, [operand, MeterValue()], True, False, False
                )
            encode = None if right.type == t.BYTES else field.encode
            return KeyComparison(operator, operand, encode, field.big_endian, order)

        if name in _MIRRORED:
            return compared(name, *arguments) or compared(_MIRRORED[name], *arguments[::-1])
        if name == "BETWEEN":
            value, low, high = arguments
            return _all_of([compared(">=", value, low), compared("<=", value, high)])
        if name in ("IN UNNEST", "LIKE", "STARTS_WITH"):
            return compared(name.removesuffix(" UNNEST"), *arguments)
        return None


def _all_of(conditions: list[KeyCondition | None]) -> KeyCondition | None:
    parts = [each for each in conditions if each is not None]
    return JointCondition(True, parts) if len(parts) > 1 else next(iter(parts), None)


def _may_nest(type: t.SqlType) -> bool:
    return type.holds("ARRAY", "STRUCT", "FLOAT32", "FLOAT64")


def _rearranged(
    inner: Accumulator, aggregation: p.Aggregation, limit: int | None, pairs: list[Any]
) -> Any:
    """Gives an aggregate the values of its ORDER BY and LIMIT. Each comes with its sort key."""
    values = [value for value, _ in in_order(pairs, itemgetter(1))]
    if aggregation.ignore_nulls is not False:
        values = [each for each in values if each is not None]
    if aggregation.distinct:
        values = list({identity(each): each for each in values}.values())
    for each in values[:limit]:
        inner.add(each)
    return inner.result()
