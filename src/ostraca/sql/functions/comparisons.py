"""Comparisons and conditions, in a logic of three values: true, false and NULL."""

import operator
from collections.abc import Callable, Iterable
from math import nan

from ostraca.sql.functions.registry import Implementation, Topic
from ostraca.sql.types import SqlValue

define = Topic("Conditions", light=True)


def equal(left: SqlValue, right: SqlValue) -> bool | None:
    if left is None or right is None:
        return None
    if not isinstance(left, list):
        return bool(left == right)
    if len(left) != len(right):
        return False
    results = set(map(equal, left, right))
    return False if False in results else None if None in results else True


def less(left: SqlValue, right: SqlValue) -> bool | None:
    if left is None or right is None:
        return None
    if not isinstance(left, list):
        return bool(left < right)
    for own, other in zip(left, right, strict=False):
        if not equal(own, other):
            return less(own, other)
    return len(left) < len(right)


def identity(value: SqlValue) -> SqlValue:
    """A hashable form that is equal for values that are not distinct, as all NaNs are."""
    if isinstance(value, list):
        return tuple(map(identity, value))
    return value if value == value else "NaN"


def any_of(results: Iterable[bool | None]) -> bool | None:
    seen = set(results)
    return True if True in seen else None if None in seen else False


def _at_most(left: SqlValue, right: SqlValue) -> bool | None:
    return any_of((less(left, right), equal(left, right)))


def _negated(truth: bool | None) -> bool | None:
    return None if truth is None else not truth


def _between(value: SqlValue, low: SqlValue, high: SqlValue) -> bool | None:
    if value is None or low is None or high is None or isinstance(value, list):
        return _negated(any_of(map(_negated, (_at_most(low, value), _at_most(value, high)))))
    return bool(low <= value <= high)


def _by_type(plain: Implementation, nested: Implementation) -> Implementation:
    return lambda result, left, right: nested if left.parts or left.kind == "STRUCT" else plain


class Members:
    """The right side of IN. Only values that hold a NULL or a NaN are compared one by one."""

    def __init__(self, values: list[SqlValue]) -> None:
        self._values = values
        self._definite = {identity(each) for each in values if equal(each, each)}
        self._doubtful = list({identity(v): v for v in values if not equal(v, v)}.values())

    def include(self, value: SqlValue) -> bool | None:
        if value is None:
            return None if self._values else False
        if not isinstance(value, list):
            return value in self._definite or (None if None in self._doubtful else False)
        if not equal(value, value):
            return any_of([equal(value, each) for each in self._values])
        return self.contain(value) or any_of([equal(value, each) for each in self._doubtful])

    def contain(self, value: SqlValue) -> bool:
        """Whether one is certainly equal to it."""
        return bool(equal(value, value)) and identity(value) in self._definite


def _extreme(pick: Callable[[Iterable[SqlValue]], SqlValue]) -> Implementation:
    return lambda *values: nan if any(each != each for each in values) else pick(values)


for _symbol, _plain, _nested in (
    ("=", operator.eq, equal),
    ("!=", operator.ne, lambda left, right: _negated(equal(left, right))),
    ("<", operator.lt, less),
    ("<=", operator.le, _at_most),
    (">", operator.gt, lambda left, right: less(right, left)),
    (">=", operator.ge, lambda left, right: _at_most(right, left)),
):
    _needs = "equality" if _symbol in ("=", "!=") else "order"
    define(f"${_symbol}(T, T) -> BOOL", _by_type(_plain, _nested), typed=True, needs=_needs)
define("$BETWEEN(T, T, T) -> BOOL", _between, strict=False, needs="order")
define(
    "$IN UNNEST(T, ARRAY<T>) -> BOOL",
    lambda value, members: members is not None and members.include(value),
    strict=False,
    needs="equality",
    prepare={1: Members},
)
define("$IN(T, T...) -> BOOL", None, needs="equality")  # It becomes IN UNNEST.
define(
    "$IS DISTINCT FROM(T, T) -> BOOL",
    lambda left, right: identity(left) != identity(right),
    strict=False,
    needs="equality",
)
define("$IS NULL(T) -> BOOL", lambda value: value is None, strict=False)
define("$IS UNKNOWN(BOOL) -> BOOL", lambda value: value is None, strict=False)
define("$IS TRUE(BOOL) -> BOOL", lambda value: value is True, strict=False)
define("$IS FALSE(BOOL) -> BOOL", lambda value: value is False, strict=False)
define("$NOT(BOOL) -> BOOL", operator.not_)
define("GREATEST(T...) -> T", _extreme(max), needs="order")
define("LEAST(T...) -> T", _extreme(min), needs="order")
define("NULLIF(T, T) -> T", lambda a, b: None if equal(a, b) else a, strict=False, needs="equality")
for _lazy in (
    "$AND,$OR(BOOL...) -> BOOL",
    "$CASE,$CASE OF(T...) -> T",  # The resolver works out their types.
    "IF(BOOL, T, T) -> T",
    "IFNULL,IFERROR(T, T) -> T",
    "COALESCE(T...) -> T",
    "ISERROR(T) -> BOOL",
    "NULLIFERROR(T) -> T",
):
    define(_lazy, None, strict=False)
