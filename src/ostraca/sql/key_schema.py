"""Row key schemas, which make the parts of a key into typed columns.

The encodings are those of Google's `Type.Struct`, in which a table's schema is stored.
"""

from functools import lru_cache
from typing import Any

from msgspec import Struct

from ostraca.catalog.records import TableEntry
from ostraca.model.errors import InvalidArgument, OutOfRange
from ostraca.model.mutations import pack_int, unpack_int
from ostraca.sql import types as t
from ostraca.sql.functions.calendar import checked_timestamp

_ATTRIBUTE = "google.row_key_schema"
_TYPES = {"bytes_type": t.BYTES, "string_type": t.STRING, "int64_type": t.INT64}
_TYPES |= {"timestamp_type": t.TIMESTAMP}
_ORDERED_SEPARATOR = b"\0\1"
_ORDERED_EMPTY = b"\0\0"


def ordered_code(number: int) -> bytes:
    """As many leading ones as there are bytes, then the number. A negative one is inverted."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    header = ((1 << size) - 1) << (7 * size)
    return ((number ^ header) & ((1 << 8 * size) - 1)).to_bytes(size)


def _from_ordered_code(data: bytes) -> int:
    size = len(data)
    number = int.from_bytes(data) ^ (((1 << size) - 1) << (7 * size))
    number -= (number >> (8 * size - 1)) << (8 * size) if data else 0
    if ordered_code(number) != data or not t.MIN_INT64 <= number <= t.MAX_INT64:
        raise ValueError("it is no ordered code")
    return number


class KeyField(Struct, frozen=True):
    name: str
    type: t.SqlType
    big_endian: bool = False  # Of a number, which otherwise is an ordered code.

    def encode(self, value: t.SqlValue) -> bytes:
        if isinstance(value, int):
            return pack_int(value) if self.big_endian else ordered_code(value)
        return value.encode() if isinstance(value, str) else bytes(value)

    def decode(self, data: bytes) -> t.SqlValue:
        if self.type in (t.BYTES, t.STRING):
            return data if self.type == t.BYTES else data.decode()
        if self.big_endian and len(data) != 8:
            raise ValueError(f"{self.name} has {len(data)} bytes, not 8")
        number = unpack_int(data) if self.big_endian else _from_ordered_code(data)
        return number if self.type == t.INT64 else checked_timestamp(number)


class KeySchema(Struct, frozen=True):
    fields: tuple[KeyField, ...]
    separator: bytes  # Empty if the key is its one field.
    escaped: bool = False  # As the ordered-code encoding does it.

    def escape(self, part: bytes) -> bytes:
        return part.replace(b"\0", b"\0\xff") if self.escaped else part

    def decode(self, key: bytes) -> list[t.SqlValue]:
        parts = key.split(self.separator) if self.separator else [key]
        if self.escaped:
            parts = [b"" if p == _ORDERED_EMPTY else p.replace(b"\0\xff", b"\0") for p in parts]
            parts += [b""] * (len(self.fields) - len(parts))
        try:
            if len(parts) != len(self.fields):
                raise ValueError(f"it has {len(parts)} parts, not {len(self.fields)}")
            return list(map(KeyField.decode, self.fields, parts))
        except ValueError as error:
            raise OutOfRange(
                f"the key {key[:200]!r} does not fit the table's row key schema: {error}"
            ) from None


def key_schema(table: TableEntry) -> KeySchema | None:
    stored = table.attributes.get(_ATTRIBUTE)
    return _parse(stored) if stored else None


@lru_cache(maxsize=64)
def _parse(stored: bytes) -> KeySchema:
    from google.cloud.bigtable_admin_v2.types import Type  # Slow, and seldom needed.

    message: Any = Type.Struct.pb().FromString(stored)
    fields = []
    for field in message.fields:
        if (kind := field.type_.WhichOneof("kind")) not in _TYPES:
            raise InvalidArgument(f"SQL cannot read the key's field {field.field_name}: {kind}")
        encoding = field.type_.int64_type.encoding
        if kind == "timestamp_type":
            encoding = field.type_.timestamp_type.encoding.unix_micros_int64
        fields.append(
            KeyField(field.field_name, _TYPES[kind], encoding.HasField("big_endian_bytes"))
        )
    if message.encoding.HasField("ordered_code_bytes"):
        return KeySchema(tuple(fields), _ORDERED_SEPARATOR, escaped=True)
    return KeySchema(tuple(fields), message.encoding.delimited_bytes.delimiter)
