# Compiled by mypyc.
"""The operators on numbers and bits. None of them overflows silently."""

import operator
from collections.abc import Callable
from math import isfinite
from typing import Final

from ostraca.sql.functions.registry import Implementation, Topic

_MASK: Final = 0xFFFF_FFFF_FFFF_FFFF


def checked(number: int) -> int:
    # The first test is the quick one for compiled code, whose short integers have 63 bits.
    if -0x3FFF_FFFF_FFFF_FFFF < number < 0x3FFF_FFFF_FFFF_FFFF or -(2**63) <= number < 2**63:
        return number
    raise OverflowError("int64 overflow")


def finite(result: float, left: float, right: float) -> float:
    """Only an infinity or a NaN may lead to another."""
    if result - result == 0.0 or not (isfinite(left) and isfinite(right)):
        return result
    raise OverflowError("double overflow")


def add(left: int, right: int) -> int:
    return checked(left + right)


def subtract(left: int, right: int) -> int:
    return checked(left - right)


def multiply(left: int, right: int) -> int:
    return checked(left * right)


def negate(number: int) -> int:
    return checked(-number)


def add_floats(left: float, right: float) -> float:
    return finite(left + right, left, right)


def subtract_floats(left: float, right: float) -> float:
    return finite(left - right, left, right)


def multiply_floats(left: float, right: float) -> float:
    return finite(left * right, left, right)


def divide(left: float, right: float) -> float:
    if right == 0.0:
        raise ZeroDivisionError("division by zero")
    return finite(left / right, left, right)


def quotient(left: int, right: int) -> int:
    """Rounds toward zero."""
    if right == 0:
        raise ZeroDivisionError("division by zero")
    size = abs(left) // abs(right)
    return checked(size if (left < 0) == (right < 0) else -size)


def remainder(left: int, right: int) -> int:
    if right == 0:
        raise ZeroDivisionError("division by zero")
    size = abs(left) % abs(right)
    return -size if left < 0 else size


def _signed(bits: int) -> int:
    return bits - 2**64 if bits >= 2**63 else bits


def _shift(shift: Callable[[int, int], int]) -> Implementation:
    """Either way, zeros come in."""

    def shifted(value: int | bytes, count: int) -> int | bytes:
        if count < 0:
            raise ValueError("the shift is negative")
        if isinstance(value, int):
            return _signed(shift(value & _MASK, min(count, 64)) & _MASK)
        width = 8 * len(value)
        bits = shift(int.from_bytes(value, "big"), min(count, width))
        return (bits & ((1 << width) - 1)).to_bytes(len(value), "big")

    return shifted


def _bytewise(combine: Callable[[int, int], int]) -> Implementation:
    def combined(left: bytes, right: bytes) -> bytes:
        if len(left) != len(right):
            raise ValueError("the operands have unequal lengths")
        bits = combine(int.from_bytes(left, "big"), int.from_bytes(right, "big"))
        return bits.to_bytes(len(left), "big")

    return combined


def _or_null(function: Implementation) -> Implementation:
    def attempt(*numbers: object) -> object:
        try:
            return function(*numbers)
        except ArithmeticError:
            return None

    return attempt


def _define() -> None:
    define = Topic("Numbers", light=True)
    operators: list[tuple[str, str, str, Implementation]] = [
        ("$+", "ADD", "(INT64, INT64) -> INT64", add),
        ("$+", "ADD", "(FLOAT64, FLOAT64) -> FLOAT64", add_floats),
        ("$-", "SUBTRACT", "(INT64, INT64) -> INT64", subtract),
        ("$-", "SUBTRACT", "(FLOAT64, FLOAT64) -> FLOAT64", subtract_floats),
        ("$*", "MULTIPLY", "(INT64, INT64) -> INT64", multiply),
        ("$*", "MULTIPLY", "(FLOAT64, FLOAT64) -> FLOAT64", multiply_floats),
        ("$/", "DIVIDE", "(FLOAT64, FLOAT64) -> FLOAT64", divide),
        ("$UNARY -", "NEGATE", "(INT64) -> INT64", negate),
        ("$UNARY -", "NEGATE", "(FLOAT64) -> FLOAT64", operator.neg),
        ("$UNARY -", "NEGATE", "(FLOAT32) -> FLOAT32", operator.neg),
    ]
    for symbol, verb, types, function in operators:
        define(symbol + types, function)
        define(f"SAFE_{verb}{types}", _or_null(function))
    define("$UNARY +(NUMBER) -> NUMBER", operator.pos)
    define("$UNARY +(FLOAT32) -> FLOAT32", operator.pos)
    define("DIV(INT64, INT64) -> INT64", quotient)
    define("MOD(INT64, INT64) -> INT64", remainder)
    for symbol, function in (("&", operator.and_), ("|", operator.or_), ("^", operator.xor)):
        define(f"${symbol}(INT64, INT64) -> INT64", function)
        define(f"${symbol}(BYTES, BYTES) -> BYTES", _bytewise(function))
    for symbol, function in (("<<", operator.lshift), (">>", operator.rshift)):
        define(f"${symbol}(INT64, INT64) -> INT64", _shift(function))
        define(f"${symbol}(BYTES, INT64) -> BYTES", _shift(function))
    inverse = bytes(range(255, -1, -1))
    define("$UNARY ~(INT64) -> INT64", operator.invert)
    define("$UNARY ~(BYTES) -> BYTES", operator.methodcaller("translate", inverse))


_define()
