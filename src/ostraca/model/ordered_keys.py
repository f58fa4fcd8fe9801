# Compiled by mypyc.
"""Row keys that are joined from several values, and sort as those do.

This is the encoding of the keys of Cloud Bigtable's materialized views.
"""

from typing import Final

SEPARATOR: Final = b"\0\1"
_NULL: Final = b"\0\0"
_ZERO: Final = b"\0\xff"


def ordered_code(number: int) -> bytes:
    """As many leading ones as there are bytes, then the number. A negative one is inverted."""
    size = (~number if number < 0 else number).bit_length() // 7 + 1
    header = ((1 << size) - 1) << (7 * size)
    return ((number ^ header) & ((1 << 8 * size) - 1)).to_bytes(size)


def escape_zeros(data: bytes) -> bytes:
    return data.replace(b"\0", _ZERO) if b"\0" in data else data


def key_part(value: bytes | None) -> bytes:
    """A value that has only zeros gets one more, so that even an empty one sorts after NULL."""
    if value is None:
        return _NULL
    return escape_zeros(value + b"\0" if _is_all_zeros(value) else value)


def join_key(values: list[bytes | None]) -> bytes:
    return SEPARATOR.join([key_part(value) for value in values])


def split_key(key: bytes) -> list[bytes | None]:
    return [_value(part) for part in key.split(SEPARATOR)]


def _value(part: bytes) -> bytes | None:
    if b"\0" not in part:
        return part
    if part == _NULL:
        return None
    value = part.replace(_ZERO, b"\0")
    return value[:-1] if _is_all_zeros(value) else value


def _is_all_zeros(value: bytes) -> bool:
    return len(value) == 0 or (value[0] == 0 and not value.lstrip(b"\0"))
