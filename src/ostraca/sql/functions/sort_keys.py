# Compiled by mypyc.
"""Values as bytes whose order is SQL's: NULL first, then NaN, then the rest.

The keys of several values can be joined, and inverting a key's bits reverses its order.
"""

from typing import Final

from librt.strings import BytesWriter, read_i64_be, write_f64_be, write_i64_be
from mypy_extensions import i64

_INVERT: Final = bytes(range(255, -1, -1))
_SIGN: Final = -0x7FFF_FFFF_FFFF_FFFF - 1


def _write(out: BytesWriter, value: object) -> None:
    if value is None:
        out.write(b"\1")
    elif isinstance(value, int):
        out.write(b"\3")
        write_i64_be(out, i64(value) ^ i64(_SIGN))
    elif isinstance(value, float):
        out.write(b"\3" if value == value else b"\2")
        if value == value:
            scratch = BytesWriter()
            write_f64_be(scratch, value if value != 0.0 else 0.0)
            bits = read_i64_be(scratch.getvalue(), 0)
            write_i64_be(out, ~bits if bits < 0 else bits ^ i64(_SIGN))
    elif isinstance(value, list):
        out.write(b"\3")
        for each in value:
            _write(out, each)
        out.write(b"\0")
    else:
        data = value.encode() if isinstance(value, str) else value
        assert isinstance(data, bytes), "maps have no order"
        out.write(b"\3")
        out.write(data.replace(b"\0", b"\0\xff"))
        out.write(b"\0\0")


def ascending(value: object) -> bytes:
    out = BytesWriter()
    _write(out, value)
    return out.getvalue()


def sort_key(value: object, descending: bool, nulls_first: bool) -> bytes:
    if value is None:
        return b"\0" if nulls_first else b"\xff"
    return ascending(value).translate(_INVERT) if descending else ascending(value)
