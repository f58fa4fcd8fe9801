"""Row key schemas, which make the parts of a key into typed columns.

The encodings are those of Google's `Type.Struct`, in which a table's schema is stored.
"""

import struct
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ostraca.catalog.tables import ROW_KEY_SCHEMA, TableEntry
from ostraca.model.errors import InvalidArgument, OutOfRange
from ostraca.model.mutations import pack_int, unpack_int
from ostraca.model.ordered_keys import SEPARATOR, escape_zeros, key_part, ordered_code, split_key
from ostraca.sql import types as t
from ostraca.sql.functions.calendar import checked_timestamp
from ostraca.sql.functions.sort_keys import ascending

_TYPES = {"bytes_type": t.BYTES, "string_type": t.STRING, "int64_type": t.INT64}
_TYPES |= {"timestamp_type": t.TIMESTAMP}
_ORDERED_EMPTY = b"\0\0"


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
        if isinstance(value, float):
            return ascending(value)[1:] or bytes(8)  # A NaN is first.
        return value.encode() if isinstance(value, str) else bytes(value)

    def decode(self, data: bytes) -> t.SqlValue:
        if self.type in (t.BYTES, t.STRING):
            return data if self.type == t.BYTES else data.decode()
        if self.type in (t.FLOAT32, t.FLOAT64):
            bits = int.from_bytes(data)
            bits ^= 1 << 63 if bits >> 63 else (1 << 64) - 1
            return struct.unpack(">d", bits.to_bytes(8))[0]
        if self.big_endian and len(data) != 8:
            raise ValueError(f"{self.name} has {len(data)} bytes, not 8")
        number = unpack_int(data) if self.big_endian else _from_ordered_code(data)
        if self.type == t.BOOL:
            return bool(number)
        return checked_timestamp(number) if self.type == t.TIMESTAMP else number


class KeySchema(Struct, frozen=True):
    fields: tuple[KeyField, ...]
    separator: bytes  # Empty if the key is its one field.
    escaped: bool = False  # As the ordered-code encoding does it.
    nullable: bool = False  # As in the keys of a materialized view.

    def escape(self, part: bytes) -> bytes:
        return escape_zeros(part) if self.escaped else part

    def whole(self, part: bytes) -> bytes:
        """Like `escape`, for a field's value and not merely its beginning."""
        return key_part(part) if self.nullable else self.escape(part)

    def decode(self, key: bytes) -> list[t.SqlValue]:
        if self.nullable:
            pairs = zip(self.fields, split_key(key), strict=True)
            return [None if part is None else field.decode(part) for field, part in pairs]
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
    if (view := table.view) is not None:
        fields = tuple(KeyField(f"${n}", t.SCALARS[view.columns[n].kind]) for n in view.key)
        return None if view.has_plain_key else KeySchema(fields, SEPARATOR, True, True)
    stored = table.attributes.get(ROW_KEY_SCHEMA)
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
        return KeySchema(tuple(fields), SEPARATOR, escaped=True)
    return KeySchema(tuple(fields), message.encoding.delimited_bytes.delimiter)
