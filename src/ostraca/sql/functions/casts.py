"""CAST."""

import re
import struct
from math import copysign, inf, isfinite

from ostraca.sql.functions import calendar
from ostraca.sql.functions.arithmetic import checked
from ostraca.sql.functions.decoders import text_to_int64
from ostraca.sql.functions.numbers import round_half_away
from ostraca.sql.functions.registry import Implementation, Topic
from ostraca.sql.types import SqlType, SqlValue

CAST = "$CAST(T) -> U"

_FLOAT32 = struct.Struct(">f")
_FLOAT = re.compile(
    r"\s*[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf|infinity|nan)\s*",
    re.ASCII | re.IGNORECASE,
)


def to_float32(number: float) -> float:
    narrow: float = _FLOAT32.unpack(_FLOAT32.pack(number))[0]
    return narrow


def _text_to_float(text: str) -> float:
    if not _FLOAT.fullmatch(text):
        raise ValueError("bad floating point value")
    return float(text)


def _text_to_float32(text: str) -> float:
    number = _text_to_float(text)
    try:
        return to_float32(number)
    except OverflowError:
        return copysign(inf, number)


def _text_to_bool(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("bad bool value")
    return len(text) == 4


def _float_text(number: float) -> str:
    short = f"{number + 0.0:.15g}"
    return short if float(short) == number else f"{number:.17g}"


def _float32_text(number: float) -> str:
    for digits in (6, 8):
        text = f"{number + 0.0:.{digits}g}"
        if not isfinite(number) or _text_to_float32(text) == number:
            return text
    return f"{number:.9g}"


def _float_to_int(number: float) -> int:
    return checked(round_half_away(number))


_CONVERSIONS: dict[tuple[str, str], Implementation] = {
    ("BOOL", "INT64"): int,
    ("BOOL", "STRING"): lambda truth: "true" if truth else "false",
    ("BYTES", "STRING"): bytes.decode,
    ("DATE", "STRING"): calendar.date_text,
    ("DATE", "TIMESTAMP"): calendar.date_to_timestamp,
    ("FLOAT32", "FLOAT64"): float,
    ("FLOAT32", "INT64"): _float_to_int,
    ("FLOAT32", "STRING"): _float32_text,
    ("FLOAT64", "FLOAT32"): to_float32,
    ("FLOAT64", "INT64"): _float_to_int,
    ("FLOAT64", "STRING"): _float_text,
    ("INT64", "BOOL"): bool,
    ("INT64", "FLOAT32"): to_float32,
    ("INT64", "FLOAT64"): float,
    ("INT64", "STRING"): str,
    ("STRING", "BOOL"): _text_to_bool,
    ("STRING", "BYTES"): str.encode,
    ("STRING", "DATE"): calendar.parse_date,
    ("STRING", "FLOAT32"): _text_to_float32,
    ("STRING", "FLOAT64"): _text_to_float,
    ("STRING", "INT64"): text_to_int64,
    ("STRING", "TIMESTAMP"): calendar.parse_timestamp,
    ("TIMESTAMP", "DATE"): calendar.timestamp_to_date,
    ("TIMESTAMP", "STRING"): calendar.timestamp_text,
}


def conversion(target: SqlType, source: SqlType) -> Implementation | None:
    """The function for values that are not NULL, or None if there is no such cast."""
    if source == target or source.kind == "NULL":
        return lambda value: value
    if source.kind != target.kind or len(source.parts) != len(target.parts):
        return _CONVERSIONS.get((source.kind, target.kind))
    parts = [each for each in map(conversion, target.parts, source.parts) if each is not None]
    if len(parts) < len(source.parts) or source.kind == "MAP":
        return None

    def convert(values: list[SqlValue]) -> list[SqlValue]:
        casts = parts * len(values) if source.kind == "ARRAY" else parts
        return [None if v is None else cast(v) for cast, v in zip(casts, values, strict=True)]

    return convert


def text_of(type: SqlType) -> Implementation:
    """How a scalar other than BYTES is cast to STRING."""
    return _CONVERSIONS.get((type.kind, "STRING"), str)


Topic("Conditions")(CAST, conversion, typed=True, light=True)
