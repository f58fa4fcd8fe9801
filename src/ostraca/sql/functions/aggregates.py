"""Aggregate and window functions.

An aggregate's implementation makes an accumulator. A parameter marked CONSTANT is the same for
all rows, and goes to the implementation; the others go to the accumulator, row by row.
"""

import operator
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from heapq import merge, nlargest
from itertools import accumulate
from math import inf, nan, sqrt
from typing import Any

from ostraca.model.sketches import DEFAULT_PRECISION, estimate
from ostraca.sql.functions import accumulators as a
from ostraca.sql.functions.arithmetic import checked
from ostraca.sql.functions.arrays import concatenate
from ostraca.sql.functions.registry import Topic
from ostraca.sql.functions.sort_keys import ascending
from ostraca.sql.functions.strings import join
from ostraca.sql.types import SqlValue

define = Topic("Aggregates", kind="aggregate")
window = Topic("Windows", kind="window")

TAKE_ORDER = ("ARRAY_AGG", "ARRAY_CONCAT_AGG", "STRING_AGG")  # And a LIMIT.
# With whether each ignores NULLs unless it is told.
TAKE_NULLS = dict.fromkeys(("ARRAY_AGG", "FIRST_VALUE", "LAST_VALUE", "NTH_VALUE"), False)
TAKE_NULLS |= dict.fromkeys(("APPROX_QUANTILES", "PERCENTILE_CONT", "PERCENTILE_DISC"), True)


def _count(count: int | None, least: int = 1, most: int = 100_000) -> int:
    if count is None or not least <= count <= most:
        raise ValueError(f"its last argument must be from {least} to {most}")
    return count


def in_order(values: list[Any], key: Callable[[Any], bytes]) -> list[Any]:
    """A stable sort in short runs, since one long `sorted` would keep other threads out."""
    runs = [sorted(values[at : at + 4096], key=key) for at in range(0, len(values), 4096)]
    return list(merge(*runs, key=key))


def _present(values: list[SqlValue]) -> list[SqlValue]:
    return [each for each in values if each is not None]


def _string_agg(separator: Any = ...) -> a.Accumulator:
    def finish(values: list[SqlValue]) -> Any:
        if not (parts := _present(values)):
            return None
        comma = "," if isinstance(parts[0], str) else b","
        return join(parts, comma if separator is ... else separator)

    if separator is None:
        raise ValueError("the separator must not be NULL")
    return a.CollectedValues(finish)


def _array_concat(values: list[SqlValue]) -> SqlValue:
    return concatenate(*arrays) if (arrays := _present(values)) else None


def _quantiles(count: int) -> a.Accumulator:
    def finish(pairs: list[list[Any]]) -> list[SqlValue]:
        pairs = in_order(pairs, lambda pair: ascending(pair[0]))
        ends = list(accumulate(total for _, total in pairs))
        ranks = (max(-(-step * ends[-1] // count) - 1, 0) for step in range(count + 1))
        return [pairs[bisect_right(ends, rank)][0] for rank in ranks]

    _count(count)
    return a.Tally(False, finish)


def _top(count: int, weighted: bool) -> a.Accumulator:
    def finish(pairs: list[list[Any]]) -> list[list[Any]]:
        top = nlargest(count, pairs, key=lambda pair: -inf if pair[1] is None else pair[1])
        if isinstance(top[0][1], int):
            checked(top[0][1])
        return top

    _count(count)
    return a.Tally(weighted, finish)


def _correlation(count: int, xx: float, yy: float, xy: float) -> float:
    return xy / spread if (spread := sqrt(xx) * sqrt(yy)) else nan


def _sketch(precision: int = DEFAULT_PRECISION) -> a.Accumulator:
    return a.Sketching(_count(precision, 10, 24), merging=False, estimated=False)


define("COUNT(T) -> INT64", a.Count)
define("COUNTIF(BOOL) -> INT64", partial(a.Count, True))
define("SUM(INT64) -> INT64", a.IntegerSum)
define("SUM(FLOAT64) -> FLOAT64", a.FloatSum)
define("AVG(INT64) -> FLOAT64", partial(a.IntegerSum, True))
define("AVG(FLOAT64) -> FLOAT64", partial(a.FloatSum, True))
for _name, _plain, _pick in (("MIN", a.least, min), ("MAX", a.greatest, max)):
    define(
        f"{_name}(ARRAY<T>) -> ARRAY<T>",
        partial(a.Fold, partial(_pick, key=ascending)),
        needs="order",
    )
    define(f"{_name}(T) -> T", partial(a.Fold, _plain), needs="order")
define("ANY_VALUE(T) -> T", partial(a.Fold, lambda old, new: old))
for _name, _combine in (("AND", operator.and_), ("OR", operator.or_), ("XOR", operator.xor)):
    define(f"BIT_{_name}(INT64) -> INT64", partial(a.Fold, _combine))
define("LOGICAL_AND(BOOL) -> BOOL", partial(a.Fold, operator.and_))
define("LOGICAL_OR(BOOL) -> BOOL", partial(a.Fold, operator.or_))
define("ARRAY_AGG(T) -> ARRAY<T>", partial(a.CollectedValues, list))
define("ARRAY_CONCAT_AGG(ARRAY<T>) -> ARRAY<T>", partial(a.CollectedValues, _array_concat))
define("STRING_AGG(TEXT, CONSTANT<TEXT>?) -> TEXT", _string_agg)
for _names, _fewest, _finish in (
    ("VAR_POP(FLOAT64)", 1, lambda n, xx, yy, xy: xx / n),
    ("VAR_SAMP,VARIANCE(FLOAT64)", 2, lambda n, xx, yy, xy: xx / (n - 1)),
    ("STDDEV_POP(FLOAT64)", 1, lambda n, xx, yy, xy: sqrt(xx / n)),
    ("STDDEV_SAMP,STDDEV(FLOAT64)", 2, lambda n, xx, yy, xy: sqrt(xx / (n - 1))),
    ("COVAR_POP(FLOAT64, FLOAT64)", 1, lambda n, xx, yy, xy: xy / n),
    ("COVAR_SAMP(FLOAT64, FLOAT64)", 2, lambda n, xx, yy, xy: xy / (n - 1)),
    ("CORR(FLOAT64, FLOAT64)", 2, _correlation),
):
    define(f"{_names} -> FLOAT64", partial(a.Moments, _fewest, _finish))
define(
    "APPROX_COUNT_DISTINCT(T) -> INT64",
    partial(a.Sketching, DEFAULT_PRECISION, False, True),
    needs="equality",
)
define("APPROX_QUANTILES(T, CONSTANT<INT64>) -> ARRAY<T>", _quantiles, needs="order")
define(
    "APPROX_TOP_COUNT(T, CONSTANT<INT64>) -> ARRAY<STRUCT<value T, count INT64>>",
    partial(_top, weighted=False),
    needs="equality",
)
define(
    "APPROX_TOP_SUM(T, NUMBER, CONSTANT<INT64>) -> ARRAY<STRUCT<value T, sum NUMBER>>",
    partial(_top, weighted=True),
    needs="equality",
)
define("HLL_COUNT.INIT(INT64, CONSTANT<INT64>?) -> BYTES", _sketch)
define("HLL_COUNT.INIT(TEXT, CONSTANT<INT64>?) -> BYTES", _sketch)
define("HLL_COUNT.MERGE(BYTES) -> INT64", partial(a.Sketching, DEFAULT_PRECISION, True, True))
define(
    "HLL_COUNT.MERGE_PARTIAL(BYTES) -> BYTES", partial(a.Sketching, DEFAULT_PRECISION, True, False)
)
define(
    "HLL_COUNT.EXTRACT(BYTES) -> INT64",
    lambda sketch: estimate(sketch or b""),
    kind="scalar",
    strict=False,
)

# These are computed in execution/windows.py.
window("ROW_NUMBER,RANK,DENSE_RANK() -> INT64", None)
window("PERCENT_RANK,CUME_DIST() -> FLOAT64", None)
window("NTILE(CONSTANT<INT64>) -> INT64", None)
window("LAG,LEAD(T, CONSTANT<INT64>?, T?) -> T", None)
window("FIRST_VALUE,LAST_VALUE(T) -> T", None)
window("NTH_VALUE(T, CONSTANT<INT64>) -> T", None)
window("PERCENTILE_CONT(FLOAT64, CONSTANT<FLOAT64>) -> FLOAT64", None)
window("PERCENTILE_DISC(T, CONSTANT<FLOAT64>) -> T", None, needs="order")
