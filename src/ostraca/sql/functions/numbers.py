"""Mathematical functions. A finite argument outside a function's domain is an error."""

import math
import random
from collections.abc import Callable
from fractions import Fraction
from math import copysign, inf, isfinite, isinf, isnan, nan
from typing import Any

from ostraca.sql.functions.arithmetic import checked, divide
from ostraca.sql.functions.registry import Implementation, Topic

define = Topic("Numbers", light=True)


def round_half_away(number: Any) -> int:
    whole = int(number)
    return whole + (1 if number > 0 else -1) if abs(number - whole) >= 0.5 else whole


def _to_digits(to_whole: Callable[[float | Fraction], int]) -> Implementation:
    def rounded(number: float, digits: int = 0) -> float:
        if not isfinite(number) or digits > 340:
            return number
        if digits == 0:
            return copysign(to_whole(number), number)
        scale = Fraction(10) ** max(digits, -340)
        return copysign(to_whole(Fraction(number) * scale) / scale, number)

    return rounded


def _ieee_divide(left: float, right: float) -> float:
    if right != 0:
        return left / right
    return nan if left == 0 or isnan(left) else copysign(inf, left) * copysign(1, right)


def _logarithm(number: float, base: float) -> float:
    if not (isfinite(number) and isfinite(base)):
        if number == inf and isfinite(base) and base > 0 and base != 1:
            return inf if base > 1 else -inf
        return nan
    return divide(math.log(number), math.log(base))


def _nan_at_infinity(function: Callable[[float], float]) -> Implementation:
    def total(number: float) -> float:
        try:
            return function(number)
        except ValueError:
            if isinf(number):
                return nan
            raise

    return total


def _reciprocal(function: Callable[[float], float]) -> Implementation:
    def reciprocal(number: float) -> float:
        try:
            value = function(number)
        except OverflowError:
            value = copysign(inf, function(copysign(1, number)))
        return divide(1.0, value)

    return _nan_at_infinity(reciprocal)


define("ABS(INT64) -> INT64", lambda number: checked(abs(number)))
define("SIGN(INT64) -> INT64", lambda number: (number > 0) - (number < 0))
for _kind in ("FLOAT64", "FLOAT32"):
    define(f"ABS({_kind}) -> {_kind}", abs)
    define(f"SIGN({_kind}) -> {_kind}", lambda x: x if isnan(x) else float((x > 0) - (x < 0)))
define("CEIL,CEILING(FLOAT64) -> FLOAT64", _to_digits(math.ceil))
define("FLOOR(FLOAT64) -> FLOAT64", _to_digits(math.floor))
define("ROUND(FLOAT64, INT64?) -> FLOAT64", _to_digits(round_half_away))
define("TRUNC(FLOAT64, INT64?) -> FLOAT64", _to_digits(math.trunc))
define("IEEE_DIVIDE(FLOAT64, FLOAT64) -> FLOAT64", _ieee_divide)
define("IS_INF(FLOAT64) -> BOOL", isinf)
define("IS_NAN(FLOAT64) -> BOOL", isnan)
define("LN,LOG(FLOAT64) -> FLOAT64", _nan_at_infinity(math.log))
define("LOG(FLOAT64, FLOAT64) -> FLOAT64", _logarithm)
define("POW,POWER(FLOAT64, FLOAT64) -> FLOAT64", math.pow)
define("ATAN2(FLOAT64, FLOAT64) -> FLOAT64", math.atan2)
define("SQRT(FLOAT64) -> FLOAT64", math.sqrt)
define("RAND() -> FLOAT64", lambda serial: random.random())
for _name in ("exp", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"):
    define(f"{_name.upper()}(FLOAT64) -> FLOAT64", _nan_at_infinity(getattr(math, _name)))
for _name in ("asin", "acos", "atan", "asinh", "acosh", "atanh"):
    define(f"{_name.upper()}(FLOAT64) -> FLOAT64", _nan_at_infinity(getattr(math, _name)))
for _name, _inverse in (("COT", "tan"), ("CSC", "sin"), ("SEC", "cos")):
    define(f"{_name}(FLOAT64) -> FLOAT64", _reciprocal(getattr(math, _inverse)))
    define(f"{_name}H(FLOAT64) -> FLOAT64", _reciprocal(getattr(math, f"{_inverse}h")))
