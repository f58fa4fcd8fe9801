"""JSON, as text. What is not valid JSON gives NULL, and a number keeps its spelling."""

import base64
import json
import re
from functools import partial
from math import isfinite, isnan
from typing import Any

from ostraca.model.limits import MAX_VALUE_BYTES
from ostraca.sql.functions import calendar
from ostraca.sql.functions.casts import text_of
from ostraca.sql.functions.registry import Implementation, Topic, check_size
from ostraca.sql.types import SqlType, SqlValue

define = Topic("JSON")

_STEP = r"""\.([^\s.\[\]'"*@$]++)|\[\s*(\d{1,18})\s*\]|"""
_STANDARD_STEP = re.compile(_STEP + r'\."((?:[^"\\]|\\.)*+)"')
_LEGACY_STEP = re.compile(_STEP + r"\[\s*'((?:[^'\\]|\\.)*+)'\s*\]")
_LARGEST_EXACT = 2**53


class _Spelled(str):
    """JSON that is written as it stands, such as a number."""


def _no_constant(name: str) -> None:
    raise ValueError(name)


# An object is a tuple of pairs, so that it keeps repeated keys.
_DECODER = json.JSONDecoder(
    object_pairs_hook=tuple, parse_float=_Spelled, parse_int=_Spelled, parse_constant=_no_constant
)


def _path(text: str, step: re.Pattern[str]) -> list[str | int]:
    steps: list[str | int] = []
    at = 1
    while match := step.match(text, at):
        name, index, quoted = match.groups()
        steps.append(int(index) if index else name or re.sub(r"\\(.)", r"\1", quoted))
        at = match.end()
    if not text.startswith("$") or text[at:] not in ("", "."):
        raise ValueError("invalid JSONPath")
    return steps


def _follow(document: str | bytes, path: list[str | int]) -> Any:
    try:
        value = _DECODER.decode(document if isinstance(document, str) else document.decode())
    except (ValueError, RecursionError):
        return None
    for step in path:
        if isinstance(value, tuple):
            value = next((member for key, member in value if key == str(step)), None)
        elif isinstance(value, list) and str(step).isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _whole(text: str) -> str:
    """An escape in JSON can name half of a surrogate pair, which no string may hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _written(value: Any, indent: str | None = None) -> str:
    if isinstance(value, _Spelled):
        return str(value)
    if not isinstance(value, list | tuple):
        return _whole(json.dumps(value, ensure_ascii=False))
    inner, colon = (None, ":") if indent is None else (f"{indent}  ", ": ")
    if isinstance(value, list):
        brackets, parts = "[]", [_written(each, inner) for each in value]
    else:
        brackets, parts = "{}", [_written(key) + colon + _written(v, inner) for key, v in value]
    check_size(sum(map(len, parts)), MAX_VALUE_BYTES)
    if indent is None or not parts:
        return brackets[0] + ",".join(parts) + brackets[1]
    return f"{brackets[0]}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{brackets[1]}"


def _query(document: str | bytes, path: list[str | int]) -> str | None:
    return None if (value := _follow(document, path)) is None else _written(value)


def _query_array(document: str | bytes, path: list[str | int] | None = None) -> list[str] | None:
    value = _follow(document, path or [])
    return [_written(each) for each in value] if isinstance(value, list) else None


def _scalar(document: str | bytes, path: list[str | int] | None = None) -> str | None:
    value = _follow(document, path or [])
    if isinstance(value, str):
        return _whole(value)
    return _written(value) if isinstance(value, bool) else None


def _to_json(value: SqlValue, type: SqlType) -> Any:
    if value is None or type.kind in ("BOOL", "STRING"):
        return value
    if type.kind == "ARRAY":
        return [_to_json(each, type.element) for each in value]
    if type.kind == "STRUCT":
        return tuple(zip(type.names, map(_to_json, value, type.parts), strict=True))
    if type.kind == "MAP":
        return tuple((_to_json(k, type.parts[0]), _to_json(value[k], type.element)) for k in value)
    if type.kind == "BYTES":
        return base64.b64encode(value).decode()
    if type.kind == "TIMESTAMP":
        return calendar.timestamp_text(value).replace(" ", "T").removesuffix("+00") + "Z"
    if not isfinite(value):
        return "NaN" if isnan(value) else "Infinity" if value > 0 else "-Infinity"
    quoted = type.kind == "DATE" or (type.kind == "INT64" and abs(value) > _LARGEST_EXACT)
    return (str if quoted else _Spelled)(text_of(type)(value))


def _to_json_string(result: SqlType, type: SqlType, *_: SqlType) -> Implementation:
    return lambda value, pretty=False: (
        None if pretty is None else _written(_to_json(value, type), "" if pretty else None)
    )


for _signature, _function, _step in (
    ("JSON_VALUE(TEXT, STRING?) -> STRING", _scalar, _STANDARD_STEP),
    ("JSON_QUERY(TEXT, STRING) -> STRING", _query, _STANDARD_STEP),
    ("JSON_QUERY_ARRAY(TEXT, STRING?) -> ARRAY<STRING>", _query_array, _STANDARD_STEP),
    ("JSON_EXTRACT(TEXT, STRING) -> STRING", _query, _LEGACY_STEP),
    ("JSON_EXTRACT_SCALAR(TEXT, STRING?) -> STRING", _scalar, _LEGACY_STEP),
):
    define(_signature, _function, prepare={1: partial(_path, step=_step)}, scratch=32)
define("TO_JSON_STRING(T, BOOL?) -> STRING", _to_json_string, typed=True, strict=False, scratch=16)
