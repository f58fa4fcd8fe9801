# Compiled by mypyc.
"""The running state of an aggregate function in one group.

Every accumulator can hand its state to another as plain data, so that each node of a cluster can
aggregate its own rows.
"""

from collections.abc import Callable
from math import inf, isfinite, nan
from typing import Any, Final, final

from mypy_extensions import i64

from ostraca.model.errors import OutOfRange
from ostraca.model.sketches import Sketch
from ostraca.sql.functions.comparisons import identity

_SLOT_BYTES: Final = 64


def weight(value: object) -> i64:
    """About how many bytes a value takes."""
    if isinstance(value, bytes):
        return 40 + len(value)
    if isinstance(value, str):
        return 56 + len(value)
    total: i64 = 32
    if isinstance(value, list):
        for each in value:
            total += 8 + weight(each)
    elif isinstance(value, dict):
        for key, each in value.items():
            total += 48 + weight(key) + weight(each)
    return total


class Accumulator:
    """`add` and `merge` return about how many more bytes it holds."""

    def add(self, value: Any) -> i64:
        """With several arguments, `value` is a list of them."""
        raise NotImplementedError

    def state(self) -> Any:
        raise NotImplementedError

    def merge(self, state: Any) -> i64:
        """Take in the `state` of one that saw later rows."""
        raise NotImplementedError

    def result(self) -> Any:
        """More values may be added afterwards."""
        raise NotImplementedError

    def is_small(self) -> bool:
        """Whether its state stays one size, however many values it takes."""
        return isinstance(self, (Count, IntegerSum, FloatSum, Fold, Moments))


@final
class Count(Accumulator):
    def __init__(self, true_only: bool = False) -> None:
        self._true_only = true_only
        self._count: i64 = 0

    def add(self, value: Any) -> i64:
        if value is not None and (not self._true_only or value is True):
            self._count += 1
        return 0

    def state(self) -> Any:
        return self._count

    def merge(self, state: Any) -> i64:
        self._count += state
        return 0

    def result(self) -> Any:
        return self._count


@final
class IntegerSum(Accumulator):
    """As in Cloud Bigtable, a sum must fit in 64 bits all the way."""

    def __init__(self, average: bool = False) -> None:
        self._average = average
        self._count: i64 = 0
        self._total = 0

    def add(self, value: Any) -> i64:
        if value is not None:
            self._take(1, value)
        return 0

    def _take(self, count: i64, more: int) -> None:
        self._count += count
        total = self._total = self._total + more
        large = not -0x3FFF_FFFF_FFFF_FFFF < total < 0x3FFF_FFFF_FFFF_FFFF
        if large and not self._average and not -(2**63) <= total < 2**63:
            raise OutOfRange("int64 overflow in SUM")

    def state(self) -> Any:
        return [self._count, self._total >> 60, self._total & (2**60 - 1)]

    def merge(self, state: Any) -> i64:
        self._take(state[0], (state[1] << 60) + state[2])
        return 0

    def result(self) -> Any:
        if not self._count:
            return None
        total: Any = self._total
        return total / int(self._count) if self._average else total


@final
class FloatSum(Accumulator):
    """Keeps what rounding loses (Neumaier), so that the order of rows hardly matters."""

    def __init__(self, average: bool = False) -> None:
        self._average = average
        self._count: i64 = 0
        self._total = 0.0
        self._lost = 0.0
        self._infinite = 0.0  # The sum of the infinities and NaNs.

    def add(self, value: Any) -> i64:
        if value is not None:
            self._count += 1
            self._take(value)
        return 0

    def _take(self, more: float) -> None:
        if more - more != 0.0:
            self._infinite += more
            return
        total = self._total + more
        if total - total != 0.0:
            raise OutOfRange("double overflow in SUM or AVG")
        if abs(self._total) >= abs(more):
            self._lost += self._total - total + more
        else:
            self._lost += more - total + self._total
        self._total = total

    def state(self) -> Any:
        return [self._count, self._total, self._lost, self._infinite]

    def merge(self, state: Any) -> i64:
        self._count += state[0]
        for part in state[1:]:
            self._take(part)
        return 0

    def result(self) -> Any:
        total = self._total + self._lost + self._infinite
        return None if not self._count else total / int(self._count) if self._average else total


@final
class Fold(Accumulator):
    """Combines the values that are not NULL, two at a time."""

    def __init__(self, combine: Callable[[Any, Any], Any]) -> None:
        self._combine = combine
        self._value: Any = None

    def add(self, value: Any) -> i64:
        old = self._value
        if value is None:
            return 0
        self._value = value if old is None else self._combine(old, value)
        return 0 if self._value is old else weight(self._value) - weight(old)

    def state(self) -> Any:
        return self._value

    def merge(self, state: Any) -> i64:
        return self.add(state)

    def result(self) -> Any:
        return self._value


def least(old: Any, new: Any) -> Any:
    """A NaN wins, here and in `greatest`."""
    return new if new < old or (isinstance(new, float) and new != new) else old


def greatest(old: Any, new: Any) -> Any:
    return new if new > old or (isinstance(new, float) and new != new) else old


@final
class Moments(Accumulator):
    """Means and co-moments of one or two variables, by Welford's and Chan's updates.

    `finish` gets the count, and the sums of squares and of products of the deviations.
    """

    def __init__(self, fewest: int, finish: Callable[[int, float, float, float], float]) -> None:
        self._fewest = fewest
        self._finish = finish
        self._count = 0
        self._x = self._y = self._xx = self._yy = self._xy = 0.0

    def add(self, value: Any) -> i64:
        x, y = value if isinstance(value, list) else [value, value]
        if x is not None and y is not None:
            self._take(1, x if isfinite(x) else nan, y if isfinite(y) else nan, 0.0, 0.0, 0.0)
        return 0

    def _take(self, count: int, x: float, y: float, xx: float, yy: float, xy: float) -> None:
        share = count / (self._count + count)
        dx, dy, scale = x - self._x, y - self._y, self._count * share
        self._count += count
        self._x += dx * share
        self._y += dy * share
        self._xx += xx + dx * scale * dx
        self._yy += yy + dy * scale * dy
        self._xy += xy + dx * scale * dy
        if self._xx == inf or self._yy == inf:
            raise OutOfRange("double overflow in a variance")

    def state(self) -> Any:
        return [self._count, self._x, self._y, self._xx, self._yy, self._xy]

    def merge(self, state: Any) -> i64:
        if state[0]:
            self._take(state[0], state[1], state[2], state[3], state[4], state[5])
        return 0

    def result(self) -> Any:
        if self._count < self._fewest:
            return None
        return self._finish(self._count, self._xx, self._yy, self._xy)


@final
class CollectedValues(Accumulator):
    """Keeps every value. `finish` gets them all, if there are any."""

    def __init__(self, finish: Callable[[list[Any]], Any]) -> None:
        self._finish = finish
        self._values: list[Any] = []

    def add(self, value: Any) -> i64:
        self._values.append(value)
        return 8 + weight(value)

    def state(self) -> Any:
        return self._values

    def merge(self, state: Any) -> i64:
        self._values += state
        return weight(state)

    def result(self) -> Any:
        return self._finish(self._values.copy()) if self._values else None


@final
class Tally(Accumulator):
    """Totals a weight for each distinct value. `finish` gets pairs, in order of appearance."""

    def __init__(self, weighted: bool, finish: Callable[[list[list[Any]]], Any]) -> None:
        self._weighted = weighted
        self._finish = finish
        self._totals: dict[Any, list[Any]] = {}

    def add(self, value: Any) -> i64:
        if not self._weighted:
            return self._take(value, 1)
        if value[1] is not None and not value[1] >= 0:
            raise OutOfRange("APPROX_TOP_SUM takes no negative or NaN weights")
        return self._take(value[0], value[1])

    def _take(self, value: Any, more: Any) -> i64:
        key = identity(value)
        pair = self._totals.get(key)
        if pair is None:
            self._totals[key] = [value, more]
            return 2 * _SLOT_BYTES + weight(value)
        if more is not None:
            pair[1] = more if pair[1] is None else pair[1] + more
        return 0

    def state(self) -> Any:
        return list(self._totals.values())

    def merge(self, state: Any) -> i64:
        held: i64 = 0
        for pair in state:
            held += self._take(pair[0], pair[1])
        return held

    def result(self) -> Any:
        return self._finish([p.copy() for p in self._totals.values()]) if self._totals else None


@final
class DistinctValues(Accumulator):
    """Passes each value on once."""

    def __init__(self, inner: Accumulator, nested: bool) -> None:
        self._inner = inner
        self._nested = nested  # Whether values may be lists or NaNs.
        self._seen: dict[Any, Any] = {}

    def add(self, value: Any) -> i64:
        key = identity(value) if self._nested else value
        if key in self._seen:
            return 0
        self._seen[key] = value
        return _SLOT_BYTES + weight(value) + self._inner.add(value)

    def state(self) -> Any:
        return list(self._seen.values())

    def merge(self, state: Any) -> i64:
        held: i64 = 0
        for value in state:
            held += self.add(value)
        return held

    def result(self) -> Any:
        return self._inner.result()


@final
class Sketching(Accumulator):
    """Adds values to a sketch or, with `merging`, other sketches."""

    def __init__(self, precision: int, merging: bool, estimated: bool) -> None:
        self._sketch = Sketch(precision)
        self._merging = merging
        self._estimated = estimated
        self._room: i64 = 2 << precision  # The most that it can yet grow.

    def add(self, value: Any) -> i64:
        if value is None:
            return 0
        if self._merging:
            return self.merge(value)
        plain = isinstance(value, (int, bytes, str))
        self._sketch.add(value if plain else repr(identity(value)))
        return self._grow(8)

    def _grow(self, size: i64) -> i64:
        size = min(size, self._room)
        self._room -= size
        return size

    def state(self) -> Any:
        return self._sketch.packed()

    def merge(self, state: Any) -> i64:
        self._sketch.merge(state)
        self._room = max(self._room, len(state) - (1 << 16))
        return self._grow(4 * len(state))

    def result(self) -> Any:
        return self._sketch.estimate() if self._estimated else self._sketch.packed() or None
