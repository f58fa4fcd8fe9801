"""Window functions. Their input is sorted by partition and order, and one partition is held."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from math import ceil, floor, inf
from typing import Any, TypeAlias

from msgspec import Struct

from ostraca.model.errors import OutOfRange
from ostraca.sql.execution.evaluator import Evaluator, SqlRow
from ostraca.sql.execution.grouping import Aggregator
from ostraca.sql.execution.meter import ROW_WORK, Meter
from ostraca.sql.execution.operators import Operator
from ostraca.sql.functions.accumulators import weight
from ostraca.sql.functions.aggregates import in_order
from ostraca.sql.functions.sort_keys import ascending, sort_key

_Edge: TypeAlias = tuple[int, Evaluator | None]
_PAUSE = object()  # Yielded in place of a value, in the middle of long work.
_UNBOUNDED = (-1, None)
_VALUE_WORK = 8 * ROW_WORK
_STATE_BYTES = 256


class WindowFunction(Struct):
    name: str
    arguments: list[Evaluator]
    ignore_nulls: bool
    aggregator: Aggregator | None
    unit: str
    first: _Edge
    last: _Edge


class WindowOrder(Struct):
    partition: Evaluator
    key: Evaluator
    # For a RANGE with offsets: the one key's own value, and how it is sorted.
    first: tuple[Evaluator, bool, bool] | None


class WindowOperator(Operator):
    """Adds the value of each function."""

    def __init__(
        self, order: WindowOrder, functions: list[WindowFunction], source: Operator, meter: Meter
    ) -> None:
        self._order = order
        self._functions = functions
        self._source = source
        self._meter = meter
        self._output = self._rows()

    def next(self) -> list[SqlRow] | None:
        out: list[SqlRow] = []
        end = self._meter.step_end()
        for row in self._output:
            self._meter.spend(_VALUE_WORK)
            if row is None:
                return out
            if row is not _PAUSE:
                out.append(row)
            if self._meter.work >= end:
                return out
        return out or None

    def _rows(self) -> Iterator[Any]:
        """Yields None where the input has nothing more for this step."""
        meter, current = self._meter, None
        partition = _Partition(self._order, meter)
        while (rows := self._source.next()) is not None:
            for row in rows:
                if (key := self._order.partition.value(row, meter)) != current:
                    yield from partition.finish(self._functions)
                    partition, current = _Partition(self._order, meter), key
                partition.add(row)
                yield _PAUSE
            yield None
        yield from partition.finish(self._functions)


class _Partition:
    def __init__(self, order: WindowOrder, meter: Meter) -> None:
        self._order = order
        self._meter = meter
        self._rows: list[SqlRow] = []
        self._keys: list[bytes] = []
        self._kept = 0

    def add(self, row: SqlRow) -> None:
        self._rows.append(row)
        self._keys.append(key := self._order.key.value(row, self._meter))
        self._keep(weight(key))

    def _keep(self, size: int) -> None:
        self._kept += size
        self._meter.keep(size)

    def finish(self, functions: list[WindowFunction]) -> Iterator[Any]:
        if not self._rows:
            return
        results: list[list[Any]] = []
        for function in functions:
            results.append([])
            for value in self._values(function):
                if value is not _PAUSE:
                    results[-1].append(value)
                    self._keep(weight(value))
                yield _PAUSE
        for row, *values in zip(self._rows, *results, strict=True):
            yield row + values
        self._meter.keep(-self._kept)

    def _constant(self, source: Evaluator, least: float, most: float, what: str) -> Any:
        value = source.value([], self._meter)
        if value is None or not least <= value <= most:
            raise OutOfRange(f"{what} must not be {'NULL' if value is None else value}")
        return value

    def _values(self, function: WindowFunction) -> Iterator[Any]:
        name, arguments = function.name, function.arguments
        if not arguments or name == "NTILE":
            yield from self._ranks(function)
            return
        values = []
        source = function.aggregator.input if function.aggregator else arguments[0]
        for row in self._rows:
            values.append(source.value(row, self._meter))
            self._keep(weight(values[-1]))
            yield _PAUSE
        if (aggregator := function.aggregator) is not None:
            slides = function.first != _UNBOUNDED and aggregator.start(self._meter).is_small()
            way = self._sliding_aggregates if slides else self._aggregates
            yield from way(function, aggregator, values)
        elif name in ("LAG", "LEAD"):
            yield from self._neighbours(function, values)
        elif name.startswith("PERCENTILE"):
            yield from [self._percentile(function, values)] * len(values)
        else:
            yield from self._picks(function, values)

    def _ranks(self, function: WindowFunction) -> Iterator[Any]:
        keys, count = self._keys, len(self._keys)
        if function.name == "NTILE":
            tiles = self._constant(function.arguments[0], 1, 2**63, "the argument of NTILE")
            size, larger = divmod(count, tiles)
            for tile in range(min(tiles, count)):
                yield from [tile + 1] * (size + (tile < larger))
            return
        start = end = dense = 0
        for index, key in enumerate(keys):
            if index == end:
                start, end, dense = index, bisect_right(keys, key, index), dense + 1
            yield {
                "ROW_NUMBER": index + 1,
                "RANK": start + 1,
                "DENSE_RANK": dense,
                "PERCENT_RANK": start / max(count - 1, 1),
                "CUME_DIST": end / count,
            }[function.name]

    def _neighbours(self, function: WindowFunction, values: list[Any]) -> Iterator[Any]:
        _, *rest = function.arguments
        offset = self._constant(rest[0], 0, 2**63, f"the offset of {function.name}") if rest else 1
        for index, row in enumerate(self._rows):
            other = index + (offset if function.name == "LEAD" else -offset)
            if 0 <= other < len(values):
                yield values[other]
            else:
                yield rest[1].value(row, self._meter) if rest[1:] else None

    def _percentile(self, function: WindowFunction, values: list[Any]) -> Any:
        share = self._constant(function.arguments[1], 0, 1, "a percentile")
        counted = [each for each in values if each is not None or not function.ignore_nulls]
        ranked = in_order(counted, ascending)
        if not ranked:
            return None
        if function.name == "PERCENTILE_DISC":
            return ranked[max(ceil(share * len(ranked)) - 1, 0)]
        place = share * (len(ranked) - 1)
        low, high = ranked[floor(place)], ranked[ceil(place)]
        if low is None or low == high or place == floor(place):
            return high
        return low * (ceil(place) - place) + high * (place - floor(place))

    def _picks(self, function: WindowFunction, values: list[Any]) -> Iterator[Any]:
        nth = 1
        if function.name == "NTH_VALUE":
            nth = self._constant(function.arguments[1], 1, 2**63, "the position in NTH_VALUE")
        counted = [i for i, v in enumerate(values) if v is not None or not function.ignore_nulls]
        for start, end in self._frames(function):
            first, stop = bisect_left(counted, start), bisect_left(counted, end)
            at = stop - 1 if function.name == "LAST_VALUE" else first + nth - 1
            yield values[counted[at]] if first <= at < stop else None

    def _aggregates(
        self, function: WindowFunction, aggregator: Aggregator, values: list[Any]
    ) -> Iterator[Any]:
        """A frame that only grows adds to one accumulator. One that slides starts afresh."""
        accumulator, held = aggregator.start(self._meter), 0
        result, first, stop = aggregator.result(accumulator), 0, 0
        for start, end in self._frames(function):
            if start != first or end < stop:
                self._meter.keep(-held)
                accumulator, held = aggregator.start(self._meter), 0
                result, first, stop = aggregator.result(accumulator), start, start
            if stop < end:
                for stop in range(stop + 1, end + 1):  # noqa: B020
                    held += aggregator.add(accumulator, values[stop - 1], self._meter)
                    if stop % 16 == 0:
                        yield _PAUSE
                result = aggregator.result(accumulator)
            yield result
        self._meter.keep(-held)

    def _sliding_aggregates(
        self, function: WindowFunction, aggregator: Aggregator, values: list[Any]
    ) -> Iterator[Any]:
        """The two-stacks algorithm, whose time does not depend on the frame's width.

        A frame is cut at `middle`. `heads` has the state of each run of values that ends there,
        shortest first, and `tail` holds the values from there on.
        """
        start_one = partial(aggregator.start, self._meter)
        heads: list[Any] = []
        tail, middle, stop, room = start_one(), 0, 0, 0
        for start, end in self._frames(function):
            if not middle - len(heads) <= start <= middle or end < stop:
                self._keep(_STATE_BYTES * max(end - start - room, 0))
                heads, tail, middle, stop, room = [], start_one(), end, end, max(room, end - start)
                for at in reversed(range(start, end)):
                    head = start_one()
                    head.add(values[at])
                    if heads:
                        head.merge(heads[-1])
                    heads.append(head.state())
                    yield _PAUSE
            while stop < end:
                tail.add(values[stop])
                stop += 1
                yield _PAUSE
            whole = start_one()
            if start < middle:
                whole.merge(heads[middle - start - 1])
            whole.merge(tail.state())
            yield aggregator.result(whole)

    def _frames(self, function: WindowFunction) -> Iterator[tuple[int, int]]:
        first, last = (self._resolved(*edge) for edge in (function.first, function.last))
        if None not in (first[1], last[1]) and first[0] * first[1] > last[0] * last[1]:
            raise OutOfRange("the window frame ends before it starts")
        for index in range(len(self._rows)):
            start = self._edge(function.unit, index, *first, False)
            yield start, max(start, self._edge(function.unit, index, *last, True))

    def _resolved(self, side: int, distance: Evaluator | None) -> tuple[int, Any]:
        return side, distance and self._constant(distance, 0, inf, "a frame's offset")

    def _edge(self, unit: str, index: int, side: int, distance: Any, is_end: bool) -> int:
        count = len(self._rows)
        if side and distance is None:
            return 0 if side < 0 else count
        if unit == "ROWS":
            return int(min(max(index + side * (distance or 0) + is_end, 0), count))
        key = self._keys[index]
        if side and self._order.first is not None:
            source, descending, nulls_first = self._order.first
            value = source.value(self._rows[index], self._meter)
            if value is not None:
                bound = value + (-side if descending else side) * distance
                if isinstance(bound, int) and not -(2**63) <= bound < 2**63:
                    nearest = sort_key(
                        min(max(bound, -(2**63)), 2**63 - 1), descending, nulls_first
                    )
                    return (bisect_left if side < 0 else bisect_right)(self._keys, nearest)
                key = sort_key(bound, descending, nulls_first)
        return (bisect_right if is_end else bisect_left)(self._keys, key)
