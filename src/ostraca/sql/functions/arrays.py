"""Functions of arrays, maps and structs. A lambda is called with an element and its offset."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from math import isinf, isnan
from operator import getitem
from typing import Any, TypeAlias

from ostraca.model.limits import MAX_VALUE_BYTES
from ostraca.sql.functions.comparisons import Members, equal, identity
from ostraca.sql.functions.registry import Topic, check_size
from ostraca.sql.functions.strings import join
from ostraca.sql.functions.times import steps
from ostraca.sql.limits import MAX_GENERATED_ELEMENTS
from ostraca.sql.types import SqlValue

_Array: TypeAlias = list[SqlValue]
_Lambda: TypeAlias = Callable[[SqlValue, int], SqlValue]

MAKE_ARRAY = "$ARRAY(T...) -> ARRAY<T>"
MAKE_STRUCT = "$STRUCT(T...) -> U"
GET_FIELD = "$FIELD(T, INT64) -> U"

define = Topic("Arrays")
maps = Topic("Maps", light=True)


def _element(array: _Array, position: int, first: int = 0, safe: bool = False) -> SqlValue:
    if 0 <= position - first < len(array):
        return array[position - first]
    if not safe:
        raise ValueError(f"array index {position} is out of bounds")
    return None


def _slice(array: _Array, first: int, last: int) -> _Array:
    first, last = (at + len(array) if at < 0 else at for at in (first, last))
    return array[max(first, 0) : max(last + 1, 0)]


def _last(array: _Array, count: int) -> _Array:
    if count < 0:
        raise ValueError("the count must not be negative")
    return array[max(len(array) - count, 0) :]


def concatenate(*arrays: _Array) -> _Array:
    check_size(8 * sum(map(len, arrays)), MAX_VALUE_BYTES)
    return list(chain.from_iterable(arrays))


def _to_string(array: _Array, separator: Any, null: Any = None) -> Any:
    parts = [null if each is None else each for each in array]
    return join([part for part in parts if part is not None], separator)


def _offsets(array: _Array, accepts: _Lambda) -> list[int]:
    return [at for at, each in enumerate(array) if accepts(each, at)]


def _offsets_of(array: _Array, target: SqlValue) -> list[int]:
    return [at for at, each in enumerate(array) if equal(each, target)]


def _pick(offsets: list[int], mode: str = "FIRST") -> int | None:
    if mode.upper() not in ("FIRST", "LAST"):
        raise ValueError("the mode is 'FIRST' or 'LAST'")
    return offsets[0 if mode.upper() == "FIRST" else -1] if offsets else None


def _included(array: _Array, targets: _Array) -> list[bool]:
    return list(map(Members(array).contain, targets))


def _generate(first: float, last: float, step: float = 1.0) -> list[float]:
    if step == 0 or isnan(step) or isinf(step) or isnan(first) or isnan(last):
        raise ValueError("the step must be finite and not 0, and the bounds must be numbers")
    numbers: list[float] = []
    while first <= last if step > 0 else first >= last:
        check_size(len(numbers) + 1, MAX_GENERATED_ELEMENTS)
        numbers.append(first)
        if first == last:  # A step may be too small to change so large a number.
            break
        first += step
    return numbers


def _entry(entries: dict[SqlValue, SqlValue], key: SqlValue) -> SqlValue:
    if key not in entries:
        raise ValueError("the key is not in the map")
    return entries[key]


define(MAKE_ARRAY, lambda *values: list(values), strict=False)
define(MAKE_STRUCT, lambda *values: list(values), strict=False)
define(GET_FIELD, getitem, light=True)
for _names, _get in (
    ("$[],$[OFFSET]", _element),
    ("$[ORDINAL]", partial(_element, first=1)),
    ("$[SAFE_OFFSET]", partial(_element, safe=True)),
    ("$[SAFE_ORDINAL]", partial(_element, first=1, safe=True)),
):
    define(f"{_names}(ARRAY<T>, INT64) -> T", _get, light=True)
define("ARRAY_LENGTH(ARRAY<T>) -> INT64", len, light=True)
define("ARRAY_FIRST(ARRAY<T>) -> T", lambda array: _element(array, 0), light=True)
define("ARRAY_LAST(ARRAY<T>) -> T", lambda array: _element(array[-1:], 0), light=True)
define("ARRAY_LAST_N(ARRAY<T>, INT64) -> ARRAY<T>", _last)
define("ARRAY_SLICE(ARRAY<T>, INT64, INT64) -> ARRAY<T>", _slice)
define("ARRAY_REVERSE(ARRAY<T>) -> ARRAY<T>", lambda array: array[::-1])
define("ARRAY_CONCAT,$||(ARRAY<T>...) -> ARRAY<T>", concatenate)
define("ARRAY_TO_STRING(ARRAY<TEXT>, TEXT, TEXT?) -> TEXT", _to_string)
define(
    "ARRAY_FILTER(ARRAY<T>, LAMBDA<BOOL>) -> ARRAY<T>",
    lambda array, accepts: [array[at] for at in _offsets(array, accepts)],
)
define(
    "ARRAY_TRANSFORM(ARRAY<T>, LAMBDA<U>) -> ARRAY<U>",
    lambda array, change: [change(each, at) for at, each in enumerate(array)],
)
for _target, _find, _needs in (("T", _offsets_of, "equality"), ("LAMBDA<BOOL>", _offsets, "")):
    define(f"ARRAY_OFFSETS(ARRAY<T>, {_target}) -> ARRAY<INT64>", _find, needs=_needs)
    define(
        f"ARRAY_OFFSET(ARRAY<T>, {_target}, STRING?) -> INT64",
        lambda array, target, mode="FIRST", find=_find: _pick(find(array, target), mode),
        needs=_needs,
    )
    define(
        f"ARRAY_INCLUDES(ARRAY<T>, {_target}) -> BOOL",
        lambda array, target, find=_find: bool(find(array, target)),
        needs=_needs,
    )
for _name, _quantify in (("ALL", all), ("ANY", any)):
    define(
        f"ARRAY_INCLUDES_{_name}(ARRAY<T>, ARRAY<T>) -> BOOL",
        lambda array, targets, quantify=_quantify: quantify(_included(array, targets)),
        needs="equality",
    )
define(
    "ARRAY_IS_DISTINCT(ARRAY<T>) -> BOOL",
    lambda array: len(set(map(identity, array))) == len(array),
    needs="equality",
)
define("GENERATE_ARRAY(INT64, INT64, INT64?) -> ARRAY<INT64>", steps)
define("GENERATE_ARRAY(FLOAT64, FLOAT64, FLOAT64?) -> ARRAY<FLOAT64>", _generate)

maps("$[],$[SAFE_KEY](MAP<T, U>, T) -> U", dict.get)
maps("$[KEY](MAP<T, U>, T) -> U", _entry)
maps("MAP_KEYS(MAP<T, U>) -> ARRAY<T>", list)
maps("MAP_VALUES(MAP<T, U>) -> ARRAY<U>", lambda entries: list(entries.values()))
maps(
    "MAP_ENTRIES(MAP<T, U>) -> ARRAY<STRUCT<key T, value U>>",
    lambda entries: list(map(list, entries.items())),
)
maps("MAP_CONTAINS_KEY(MAP<T, U>, T) -> BOOL", dict.__contains__)
maps("MAP_EMPTY(MAP<T, U>) -> BOOL", lambda entries: not entries)
