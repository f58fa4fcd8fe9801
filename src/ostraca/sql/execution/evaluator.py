# Compiled by mypyc.
"""Expressions as trees of objects that evaluate a row. Threads may share a tree."""

from collections.abc import Callable
from typing import Any, Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.model.errors import Error, InvalidArgument, OutOfRange
from ostraca.sql.execution.meter import ROW_WORK, UNSET, Meter
from ostraca.sql.functions.accumulators import weight
from ostraca.sql.functions.comparisons import equal

SqlRow: TypeAlias = list[Any]

# What SAFE and IFERROR catch. A deadline or a lack of memory is no fault of the data.
DATA_ERRORS: Final = (OutOfRange, InvalidArgument)


class Evaluator:
    def value(self, row: SqlRow, meter: Meter) -> Any:
        raise NotImplementedError


@final
class FixedValue(Evaluator):
    def __init__(self, value: Any) -> None:
        self._value = value

    def value(self, row: SqlRow, meter: Meter) -> Any:
        return self._value


@final
class ColumnValue(Evaluator):
    def __init__(self, position: i64) -> None:
        self._position = position

    def value(self, row: SqlRow, meter: Meter) -> Any:
        return row[self._position]


@final
class SlotValue(Evaluator):
    """A parameter, or an expression that is worked out when a run first needs it."""

    def __init__(self, slot: i64, source: Evaluator | None = None, cost: i64 = 0) -> None:
        self._slot = slot
        self._source = source
        self._cost = cost

    def value(self, row: SqlRow, meter: Meter) -> Any:
        value = meter.slots[self._slot]
        if value is UNSET and self._source is not None:
            meter.keep(self._cost)
            value = meter.slots[self._slot] = self._source.value([], meter)
            meter.keep(weight(value))
        return value


@final
class MeterValue(Evaluator):
    """For a function that must account for its work as it goes."""

    def value(self, row: SqlRow, meter: Meter) -> Any:
        return meter


def _size(value: object) -> i64:
    if isinstance(value, bytes):
        return len(value)
    if isinstance(value, str):
        return len(value)
    return 32 * len(value) if isinstance(value, list) else 0


def failure(name: str, arguments: list[Any], error: Exception) -> Error:
    if isinstance(error, Error):
        return error
    shown = [each for each in arguments[:4] if isinstance(each, (int, float, str, bytes))]
    texts = [repr(each[:60] if isinstance(each, (str, bytes)) else each) for each in shown]
    return OutOfRange(f"{error}, in {name}{' of ' if texts else ''}{', '.join(texts)}")


class FunctionValue(Evaluator):
    """A call. With `metered`, it pays for its arguments' sizes and for its result."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        arguments: list[Evaluator],
        strict: bool,
        safe: bool,
        metered: bool,
        effort: i64 = 0,
        scratch: i64 = 0,
    ) -> None:
        self._name = name
        self._function = function
        self._arguments = arguments
        self._strict = strict
        self._safe = safe
        self._metered = metered
        self._effort = effort
        self._scratch = scratch

    def value(self, row: SqlRow, meter: Meter) -> Any:
        values = [each.value(row, meter) for each in self._arguments]
        size: i64 = 0
        for value in values:
            if value is None and self._strict:
                return None
            size += _size(value)
        meter.spend(self._effort + 8 * len(values) + size)
        if self._scratch:
            meter.make(self._scratch * size)
        try:
            result = self._function(*values)
        except (ValueError, ArithmeticError, RecursionError, OutOfRange) as error:
            return self._failed(values, error)
        if self._metered:
            meter.make(weight(result))
        return result

    def _failed(self, values: list[Any], error: Exception) -> Any:
        if self._safe:
            return None
        raise failure(self._name, values, error) from None


@final
class UnaryValue(FunctionValue):
    """The commonest calls are strict, with one or two arguments, and need build no list."""

    def value(self, row: SqlRow, meter: Meter) -> Any:
        only = self._arguments[0].value(row, meter)
        if only is None:
            return None
        meter.spend(_size(only))
        try:
            result = self._function(only)
        except (ValueError, ArithmeticError) as error:
            return self._failed([only], error)
        if self._metered:
            meter.make(weight(result))
        return result


@final
class BinaryValue(FunctionValue):
    def value(self, row: SqlRow, meter: Meter) -> Any:
        left = self._arguments[0].value(row, meter)
        right = self._arguments[1].value(row, meter)
        if left is None or right is None:
            return None
        meter.spend(_size(left))
        try:
            result = self._function(left, right)
        except (ValueError, ArithmeticError) as error:
            return self._failed([left, right], error)
        if self._metered:
            meter.make(weight(result))
        return result


@final
class LogicValue(Evaluator):
    """AND, where false is `decisive`, or OR."""

    def __init__(self, decisive: bool, operands: list[Evaluator]) -> None:
        self._decisive: object = decisive
        self._otherwise: object = not decisive
        self._operands = operands

    def value(self, row: SqlRow, meter: Meter) -> Any:
        result = self._otherwise
        for operand in self._operands:
            value = operand.value(row, meter)
            if value is self._decisive:
                return value
            if value is None:
                result = None
        return result


@final
class CaseValue(Evaluator):
    """`parts` are tests and results in turn, and then the result if no test holds."""

    def __init__(self, subject: Evaluator | None, parts: list[Evaluator]) -> None:
        self._subject = subject
        self._parts = parts

    def value(self, row: SqlRow, meter: Meter) -> Any:
        parts = self._parts
        subject = None if self._subject is None else self._subject.value(row, meter)
        for index in range(0, len(parts) - 1, 2):
            test = parts[index].value(row, meter)
            if test is True if self._subject is None else equal(subject, test):
                return parts[index + 1].value(row, meter)
        return parts[-1].value(row, meter)


@final
class CoalesceValue(Evaluator):
    def __init__(self, choices: list[Evaluator]) -> None:
        self._choices = choices

    def value(self, row: SqlRow, meter: Meter) -> Any:
        for choice in self._choices:
            value = choice.value(row, meter)
            if value is not None:
                return value
        return None


@final
class AttemptValue(Evaluator):
    """`fallback` if `attempt` fails. Otherwise `success`, or without one what the attempt gave."""

    def __init__(
        self, attempt: Evaluator, fallback: Evaluator, success: Evaluator | None = None
    ) -> None:
        self._attempt = attempt
        self._fallback = fallback
        self._success = success

    def value(self, row: SqlRow, meter: Meter) -> Any:
        try:
            value = self._attempt.value(row, meter)
        except DATA_ERRORS:
            return self._fallback.value(row, meter)
        return value if self._success is None else self._success.value(row, meter)


@final
class LambdaValue(Evaluator):
    """Its body sees the row with the element and the offset added."""

    def __init__(self, body: Evaluator) -> None:
        self._body = body

    def value(self, row: SqlRow, meter: Meter) -> Any:
        body, extended = self._body, [*row, None, None]

        def call(element: Any, offset: int) -> Any:
            meter.spend(ROW_WORK)
            extended[-2], extended[-1] = element, offset
            made = meter.made
            result = body.value(extended, meter)
            if result is None or isinstance(result, int | float):  # It keeps none of that alive.
                meter.made = made
            return result

        return call
