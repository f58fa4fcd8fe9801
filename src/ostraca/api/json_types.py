"""The JSON form of a row. Bytes that are not UTF-8 go in the field that ends in `_base64`."""

from typing import Literal

from msgspec import Struct


class CellObject(Struct, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    family: str
    qualifier: str | None = None
    qualifier_base64: bytes | None = None
    timestamp: int | str | None = None
    timestamp_unit: Literal["us"] | None = None  # Where the number looks like another unit.
    value: str | int | None = None  # A number stands for an eight-byte integer.
    value_base64: bytes | None = None


class RowObject(Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True, gc=False):
    key: str | None = None
    key_base64: bytes | None = None
    cells: list[CellObject]
