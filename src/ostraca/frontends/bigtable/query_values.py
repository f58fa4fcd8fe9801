# Compiled by mypyc.
"""SQL's types and values, to and from Google's `Type` and `Value` messages."""

from math import isfinite
from typing import Any, Final, final

from google.cloud.bigtable_v2 import types as messages
from google.protobuf.message import DecodeError
from librt.strings import BytesWriter, write_f64_le
from mypy_extensions import i64, u8

from ostraca.model.errors import InvalidArgument, OutOfRange
from ostraca.model.protobuf import (
    SIZED,
    VARINT,
    field_size,
    fields_of,
    malformed,
    varint_size,
    write_blob,
    write_number,
    write_part,
)
from ostraca.sql import types as t
from ostraca.sql.functions import calendar
from ostraca.sql.functions.casts import to_float32
from ostraca.sql.python_values import check_parameter

# The tags of a `Value`'s fields.
_BYTES: Final = 2 << 3 | SIZED
_STRING: Final = 3 << 3 | SIZED
ARRAY_VALUE: Final = 4 << 3 | SIZED
_INT: Final = 6 << 3 | VARINT
_TYPE: Final = 7 << 3 | SIZED
_BOOL: Final = 10 << 3 | VARINT
_FLOAT: Final = 11 << 3 | 1
_TIMESTAMP: Final = 12 << 3 | SIZED
_DATE: Final = 13 << 3 | SIZED
# Those of the fields that hold a `Value`, in an array and in `ProtoRows`.
ELEMENT: Final = 1 << 3 | SIZED
ROW_VALUE: Final = 2 << 3 | SIZED

_VALUE_FIELDS: Final = {"INT64": "int_value", "FLOAT32": "float_value", "FLOAT64": "float_value"}
_PLAIN_BYTES: Final = b"\x0a\x00"
_PLAIN_STRING: Final = b"\x12\x00"
_Value: Final[Any] = messages.Value.pb()


def describe_type(type: t.SqlType, message: Any) -> None:
    """Fill in a `Type`."""
    inner = getattr(message, f"{type.kind.lower()}_type")
    inner.SetInParent()
    if type.kind == "ARRAY":
        describe_type(type.element, inner.element_type)
    elif type.kind == "MAP":
        describe_type(type.parts[0], inner.key_type)
        describe_type(type.element, inner.value_type)
    else:
        for name, part in zip(type.names, type.parts, strict=True):
            describe_type(part, inner.fields.add(field_name=name).type_)


def parameter_type(name: str, message: Any) -> t.SqlType:
    is_array = message.HasField("array_type")
    scalar = message.array_type.element_type if is_array else message
    type = t.SCALARS.get(str(scalar.WhichOneof("kind")).removesuffix("_type").upper())
    if type is None:
        raise InvalidArgument(
            f"the parameter {name[:100]!r} needs a scalar type, or an array of one"
        )
    return t.array_of(type) if is_array else type


def parse_value(data: bytes) -> Any:
    try:
        return _Value.FromString(data)
    except DecodeError:
        raise malformed() from None


def parameter_value(name: str, data: bytes, type: t.SqlType) -> Any:
    """From a serialized `Value`, which must say that it has this type. Keys take a short cut."""
    fields = fields_of(data)
    stated: bytes | None = None
    value: Any = None
    tag: i64 = 0
    while fields.next():
        if fields.tag == _TYPE:
            stated = fields.blob()
        elif (tag := fields.tag) == _BYTES or tag == _STRING:
            value = fields.blob() if tag == _BYTES else fields.text()
    if tag == _BYTES and type is t.BYTES and stated == _PLAIN_BYTES:
        return value
    if tag == _STRING and type is t.STRING and stated == _PLAIN_STRING:
        return value
    message = parse_value(data)
    if (given := parameter_type(name, message.type_)) != type:
        raise InvalidArgument(f"the parameter {name!r} was prepared as {type}, but is {given}")
    try:
        return check_parameter(name, type, _read(message, type))
    except (ValueError, OverflowError) as error:
        if isinstance(error, InvalidArgument):
            raise
        raise InvalidArgument(f"the parameter {name!r} is invalid: {error}") from None


def _read(message: Any, type: t.SqlType) -> Any:
    field = message.WhichOneof("kind")
    if field is None:
        return None
    if field != _VALUE_FIELDS.get(type.kind, f"{type.kind.lower()}_value"):
        raise ValueError(f"{type} cannot have a {field}")
    value = getattr(message, field)
    if type.kind == "ARRAY":
        return [_read(each, type.element) for each in value.values]
    if type.kind == "TIMESTAMP":
        if not 0 <= value.nanos < 10**9:
            raise ValueError("a timestamp's nanos are from 0 to 999,999,999")
        # Go's client sends nanoseconds, which the service drops.
        return value.seconds * 10**6 + value.nanos // 1000
    if type.kind == "DATE":
        return calendar.parse_date(f"{value.year}-{value.month}-{value.day}")
    return to_float32(value) if type.kind == "FLOAT32" else value


def _write_signed(out: BytesWriter, tag: i64, value: i64) -> None:
    if value >= 0:
        write_number(out, tag, value)
        return
    out.append(u8(tag))
    for _ in range(9):
        out.append(u8(value & 127 | 128))
        value >>= 7
    out.append(u8(1))


def write_bytes(out: BytesWriter, tag: i64, data: bytes, start: i64, end: i64) -> None:
    """A field that holds a slice as a `Value`."""
    write_number(out, tag, field_size(end - start))
    write_part(out, _BYTES, data, start, end)


def _pair_size(key: i64, value: i64) -> i64:
    return field_size(field_size(key)) + field_size(field_size(value))


def entry_size(key: i64, value: i64) -> i64:
    """Of a map's entry whose key and value are bytes of these lengths."""
    return field_size(field_size(_pair_size(key, value)))


def begin_entry(out: BytesWriter, key: i64, value: i64) -> None:
    """The head of such an entry. Its key and value follow, as elements."""
    size = _pair_size(key, value)
    write_number(out, ELEMENT, field_size(size))
    write_number(out, ARRAY_VALUE, size)


@final
class ValueWriter:
    """For the values of one type. Threads may share it."""

    def __init__(self, type: t.SqlType) -> None:
        self._is_date = type == t.DATE
        self._is_timestamp = type == t.TIMESTAMP
        self._is_struct = type.kind == "STRUCT"
        self._parts = [ValueWriter(part) for part in type.parts]

    def write(self, out: BytesWriter, tag: i64, value: object) -> None:
        """A field that holds a `Value`."""
        if isinstance(value, bytes):
            write_number(out, tag, field_size(len(value)))
            write_blob(out, _BYTES, value)
        elif isinstance(value, str):
            text = value.encode()
            write_number(out, tag, field_size(len(text)))
            write_blob(out, _STRING, text)
        elif value is None:
            write_number(out, tag, 0)
        elif isinstance(value, float):
            if not isfinite(value):
                raise OutOfRange(f"Google's protocol cannot carry {value}: cast it to STRING")
            write_number(out, tag, 9)
            out.append(u8(_FLOAT))
            write_f64_le(out, value)
        elif isinstance(value, bool):
            write_number(out, tag, 2)
            write_number(out, _BOOL, 1 if value else 0)
        elif isinstance(value, int) and not self._is_date and not self._is_timestamp:
            number: i64 = value
            write_number(out, tag, 11 if number < 0 else 1 + varint_size(number))
            _write_signed(out, _INT, number)
        else:
            inner = BytesWriter()
            kind = self._write_parts(inner, value)
            write_number(out, tag, field_size(len(inner)))
            write_blob(out, kind, inner.getvalue())

    def _write_parts(self, out: BytesWriter, value: Any) -> i64:
        """Of a value that is a message. Returns its tag."""
        if self._is_timestamp:
            _write_signed(out, 1 << 3, value // 10**6)
            write_number(out, 2 << 3, value % 10**6 * 1000)
            return _TIMESTAMP
        if self._is_date:
            day = calendar.to_date(value)
            write_number(out, 1 << 3, day.year)
            write_number(out, 2 << 3, day.month)
            write_number(out, 3 << 3, day.day)
            return _DATE
        if isinstance(value, dict):
            for key, each in value.items():
                self._write_entry(out, key, each)
        else:
            for index, each in enumerate(value):
                self._parts[index if self._is_struct else 0].write(out, ELEMENT, each)
        return ARRAY_VALUE

    def _write_entry(self, out: BytesWriter, key: bytes, value: object) -> None:
        """Of a map. A plain cell's size is known beforehand, so it is written in place."""
        if isinstance(value, bytes):
            begin_entry(out, len(key), len(value))
            pair = out
        else:
            pair = BytesWriter()
        self._parts[0].write(pair, ELEMENT, key)
        self._parts[1].write(pair, ELEMENT, value)
        if pair is not out:
            write_number(out, ELEMENT, field_size(len(pair)))
            write_blob(out, ARRAY_VALUE, pair.getvalue())
