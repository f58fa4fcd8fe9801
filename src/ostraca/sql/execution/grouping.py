# Compiled by mypyc.
"""GROUP BY and DISTINCT, in a hash table. Groups come out in the order of their first rows."""

from collections.abc import Callable
from typing import Any, Final, final

from mypy_extensions import i64

from ostraca.sql.execution.evaluator import Evaluator, SqlRow, failure
from ostraca.sql.execution.meter import ROW_WORK, Meter
from ostraca.sql.execution.operators import Operator, RowOperator
from ostraca.sql.functions.accumulators import Accumulator, weight
from ostraca.sql.functions.comparisons import identity

_GROUP_BYTES: Final = 256
_ACCUMULATOR_BYTES: Final = 96


@final
class Aggregator:
    """One call of an aggregate function: what to take from each row, and how to start a group."""

    def __init__(
        self,
        name: str,
        input: Evaluator,
        skip_nulls: bool,
        start: Callable[[Meter], Accumulator],
    ) -> None:
        self.name = name
        self.input = input
        self.skip_nulls = skip_nulls
        self._start = start

    def start(self, meter: Meter) -> Accumulator:
        try:
            return self._start(meter)
        except ValueError as error:
            raise failure(self.name, [], error) from None

    def add(self, accumulator: Accumulator, value: Any, meter: Meter) -> i64:
        if value is None and self.skip_nulls:
            return 0
        grown = accumulator.add(value)
        if grown:
            meter.keep(grown)
        return grown

    def result(self, accumulator: Accumulator) -> Any:
        try:
            return accumulator.result()
        except (ValueError, ArithmeticError) as error:
            raise failure(self.name, [], error) from None


@final
class _GroupState:
    def __init__(self, keys: list[Any], accumulators: list[Accumulator]) -> None:
        self.keys = keys
        self.accumulators = accumulators


@final
class GroupOperator(RowOperator):
    """`nested` says that a key may be a list or a NaN. `phase` is as in `GroupStep`."""

    def __init__(
        self,
        keys: list[Evaluator],
        nested: bool,
        aggregators: list[Aggregator],
        phase: str,
        cost: i64,
        source: Operator,
        meter: Meter,
    ) -> None:
        super().__init__(source, meter, cost)
        self._keys = keys
        self._nested = nested
        self._aggregators = aggregators
        self._merging = phase in ("combine", "final")
        self._partial = phase in ("combine", "partial")
        self._groups: dict[Any, _GroupState] = {}
        self._left: list[_GroupState] | None = None  # To be given out, the last first.
        self._only = None if keys else self._open((), [])

    def _open(self, key: Any, values: list[Any]) -> _GroupState:
        meter = self.meter
        meter.keep(_GROUP_BYTES + weight(values) + _ACCUMULATOR_BYTES * len(self._aggregators))
        meter.spend(4 * ROW_WORK * (1 + len(self._aggregators)))
        group = _GroupState(values, [each.start(meter) for each in self._aggregators])
        self._groups[key] = group
        return group

    def _group_of(self, row: SqlRow) -> _GroupState:
        meter = self.meter
        if len(self._keys) == 1 and not self._nested:
            value = self._keys[0].value(row, meter)
            group = self._groups.get(value)
            return self._open(value, [value]) if group is None else group
        values = [each.value(row, meter) for each in self._keys]
        key = identity(values) if self._nested else tuple(values)
        group = self._groups.get(key)
        return self._open(key, values) if group is None else group

    def take(self, row: SqlRow, out: list[SqlRow]) -> bool:
        meter = self.meter
        group = self._group_of(row) if self._only is None else self._only
        for index, each in enumerate(self._aggregators):
            value = each.input.value(row, meter)
            if self._merging:
                meter.spend(weight(value))
                meter.keep(group.accumulators[index].merge(value))
            else:
                each.add(group.accumulators[index], value, meter)
        return True

    def next(self) -> list[SqlRow] | None:
        if self._left is None:
            if super().next() is not None:
                return []
            self._left = list(self._groups.values())
            self._left.reverse()
        if not self._left:
            return None
        out: list[SqlRow] = []
        end = self.meter.step_end()
        while self._left and self.meter.work < end:
            group = self._left.pop()
            for index, each in enumerate(self._aggregators):
                accumulator = group.accumulators[index]
                group.keys.append(
                    accumulator.state() if self._partial else each.result(accumulator)
                )
            self.meter.make(weight(group.keys))
            out.append(group.keys)
        return out

    def is_drained(self) -> bool:
        return False
