"""Between Python's values and SQL's."""

from collections.abc import Callable
from datetime import UTC, date, datetime
from numbers import Integral, Real
from typing import Any

from ostraca.model.errors import InvalidArgument
from ostraca.sql import types as t
from ostraca.sql.functions import calendar

_CLASSES = {"BOOL": bool, "BYTES": bytes, "STRING": str, "FLOAT32": float, "FLOAT64": float}


def to_parameter(name: str, value: object) -> tuple[t.SqlType, t.SqlValue]:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        value = value.tolist()
    if not isinstance(value, list | tuple | set | frozenset | range):
        return _to_scalar(name, value)
    pairs = [_to_scalar(name, each) for each in value]
    types = {type for type, _ in pairs} - {t.UNTYPED}
    values = [each for _, each in pairs]
    if types == {t.INT64, t.FLOAT64}:
        types, values = {t.FLOAT64}, [each if each is None else float(each) for each in values]
    if len(types) > 1:
        raise InvalidArgument(
            f"the parameter {name!r} mixes {' and '.join(sorted(map(str, types)))}"
        )
    return t.array_of(types.pop() if types else t.UNTYPED), values


def _to_scalar(name: str, value: object) -> tuple[t.SqlType, t.SqlValue]:
    match value:
        case None:
            return t.UNTYPED, None
        case bool():
            return t.BOOL, value
        case str():
            return t.STRING, str.__str__(value)
        case bytes() | bytearray() | memoryview():
            return t.BYTES, bytes(value)
        case Integral():
            return t.INT64, int(value)
        case Real():
            return t.FLOAT64, float(value)
        case datetime():
            if value.utcoffset() is None:
                raise InvalidArgument(f"the parameter {name!r} has no time zone: add tzinfo=UTC")
            since = value - calendar.EPOCH.replace(tzinfo=UTC)
            return t.TIMESTAMP, since // calendar.MICROSECOND
        case date():
            return t.DATE, calendar.from_date(value)
    raise InvalidArgument(f"the parameter {name!r} is a {type(value).__name__}, which SQL lacks")


def check_parameter(name: str, type: t.SqlType, value: t.SqlValue) -> t.SqlValue:
    """Raise unless `value` is of a type that parameters may have."""
    is_array = type.kind == "ARRAY" and len(type.parts) == 1
    scalar = type.element if is_array else type
    try:
        if scalar != t.UNTYPED and scalar != t.SCALARS.get(scalar.kind):
            raise ValueError("parameters are scalars, or arrays of them")
        if is_array and value is not None and not isinstance(value, list):
            raise ValueError("it is no array")
        for each in value or () if is_array else [value]:
            if each is not None:
                _check_scalar(scalar, each)
    except ValueError as error:
        raise InvalidArgument(f"the parameter {name[:100]!r} is invalid: {error}") from None
    return value


def _check_scalar(scalar: t.SqlType, value: t.SqlValue) -> None:
    fits = type(value) is _CLASSES.get(scalar.kind, int)
    if scalar == t.UNTYPED or not fits:
        raise ValueError(f"it is no {scalar}")
    if scalar == t.STRING:
        value.encode()
    elif scalar == t.DATE:
        calendar.checked_date(value)
    elif scalar == t.TIMESTAMP:
        calendar.checked_timestamp(value)
    elif scalar == t.INT64 and not t.MIN_INT64 <= value <= t.MAX_INT64:
        raise ValueError("it does not fit in 64 bits")


def _to_datetime(micros: int) -> datetime:
    try:
        return calendar.to_civil(micros)
    except OverflowError:  # A cell may have any timestamp.
        raise InvalidArgument(
            f"the timestamp {micros} is past the year 9999: use UNIX_MICROS"
        ) from None


def to_python(type: t.SqlType) -> Callable[[t.SqlValue], Any] | None:
    """What makes a value that is not NULL fit for a caller, or None if it is so already.

    A struct becomes a dict or, if its fields' names do not tell them apart, a tuple.
    """
    if type.kind in t.SCALARS:
        return {t.TIMESTAMP: _to_datetime, t.DATE: calendar.to_date}.get(type)
    parts = [_or_null(to_python(part)) for part in type.parts]
    if type.kind == "ARRAY":
        return lambda values: list(map(parts[0], values))
    if type.kind == "MAP":
        return dict if type.element == t.BYTES else lambda m: {k: parts[1](v) for k, v in m.items()}

    def fields(values: list[t.SqlValue]) -> tuple[Any, ...]:
        return tuple(part(value) for part, value in zip(parts, values, strict=True))

    if all(type.names) and len(set(type.names)) == len(parts):
        return lambda values: dict(zip(type.names, fields(values), strict=True))
    return fields


def _or_null(convert: Callable[[t.SqlValue], Any] | None) -> Callable[[t.SqlValue], Any]:
    return lambda value: value if value is None or convert is None else convert(value)
