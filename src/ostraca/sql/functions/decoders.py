# Compiled by mypyc.
"""Numbers and vectors out of cells, and distances between vectors.

A distance works on vectors in their stored form, so a search unpacks none of them.
"""

import re
import struct
from math import isfinite, isinf, sqrt
from typing import Final

from librt.strings import read_f32_be, read_f64_be, read_i64_be
from mypy_extensions import i64

from ostraca.model.errors import InvalidArgument
from ostraca.sql.functions.arithmetic import checked
from ostraca.sql.functions.registry import Implementation, Topic

_INTEGER: Final = re.compile(r"\s*[+-]?(?:0[xX]([0-9a-fA-F]+)|\d+)\s*", re.ASCII)
# Stands for such a vector, which is an error only if the other is not NULL.
_HAS_NULL: Final = b"a vector with a NULL element"


def _wrong_size(name: str, size: str, data: bytes) -> InvalidArgument:
    return InvalidArgument(f"{name} takes {size} bytes, not {len(data)}: {data[:40]!r}")


def to_int64(data: bytes) -> int:
    if len(data) != 8:
        raise _wrong_size("TO_INT64", "8", data)
    return read_i64_be(data, 0)


def to_float32(data: bytes) -> float:
    if len(data) != 4:
        raise _wrong_size("TO_FLOAT32", "4", data)
    return read_f32_be(data, 0)


def to_float64(data: bytes) -> float:
    if len(data) != 8:
        raise _wrong_size("TO_FLOAT64", "8", data)
    return read_f64_be(data, 0)


def text_to_int64(text: str) -> int:
    size: i64 = len(text)
    if 0 < size <= 18:
        start: i64 = 1 if size > 1 and ord(text[0]) == 45 else 0
        number: i64 = 0
        for index in range(start, size):
            digit: i64 = ord(text[index]) - 48
            if not 0 <= digit <= 9:
                break
            number = 10 * number + digit
        else:
            return -number if start else number
    match = _INTEGER.fullmatch(text)
    if match is None or size > 1000:
        raise ValueError("bad int64 value")
    return checked(int(text, 16 if match[1] else 10))


def _length(data: bytes, width: i64) -> i64:
    if len(data) % width:
        raise _wrong_size(f"TO_VECTOR{8 * width}", f"a multiple of {width}", data)
    return len(data) // width


def to_vector32(data: bytes) -> list[float]:
    return list(struct.unpack(f">{_length(data, 4)}f", data))


def to_vector64(data: bytes) -> list[float]:
    return list(struct.unpack(f">{_length(data, 8)}d", data))


def _packed(vector: list[object], code: str) -> bytes:
    return _HAS_NULL if None in vector else struct.pack(f">{len(vector)}{code}", *vector)


def from_vector32(vector: list[object]) -> bytes:
    return _packed(vector, "f")


def from_vector64(vector: list[object]) -> bytes:
    return _packed(vector, "d")


def _check_pair(left: bytes, right: bytes, width: i64) -> None:
    if left is _HAS_NULL or right is _HAS_NULL:
        raise ValueError("the vector has a NULL element")
    if _length(left, width) != _length(right, width):
        raise ValueError(f"array length mismatch: {len(left) // width} and {len(right) // width}")


def _check_overflow(total: float, left: bytes, right: bytes, width: i64) -> None:
    if width == 8 and isinf(total) and all(isfinite(each) for each in to_vector64(left + right)):
        raise OverflowError("double overflow")


def _cosine(left: bytes, right: bytes, width: i64) -> float:
    _check_pair(left, right, width)
    product = left_square = right_square = 0.0
    size: i64 = len(left)
    at: i64 = 0
    while at < size:
        x = read_f32_be(left, at) if width == 4 else read_f64_be(left, at)
        y = read_f32_be(right, at) if width == 4 else read_f64_be(right, at)
        product += x * y
        left_square += x * x
        right_square += y * y
        at += width
    _check_overflow(left_square + right_square, left, right, width)
    if left_square == 0.0 or right_square == 0.0:
        raise ValueError("cannot compute the cosine distance against a zero vector")
    return 1.0 - product / (sqrt(left_square) * sqrt(right_square))


def _euclidean(left: bytes, right: bytes, width: i64) -> float:
    _check_pair(left, right, width)
    square = 0.0
    size: i64 = len(left)
    at: i64 = 0
    while at < size:
        x = read_f32_be(left, at) if width == 4 else read_f64_be(left, at)
        y = read_f32_be(right, at) if width == 4 else read_f64_be(right, at)
        square += (x - y) * (x - y)
        at += width
    _check_overflow(square, left, right, width)
    return sqrt(square)


def cosine32(left: bytes, right: bytes) -> float:
    return _cosine(left, right, 4)


def cosine64(left: bytes, right: bytes) -> float:
    return _cosine(left, right, 8)


def euclidean32(left: bytes, right: bytes) -> float:
    return _euclidean(left, right, 4)


def euclidean64(left: bytes, right: bytes) -> float:
    return _euclidean(left, right, 8)


# Conversions that only undo a function, so that neither need run.
UNDOES: Final[dict[Implementation, str]] = {
    from_vector32: "TO_VECTOR32",
    from_vector64: "TO_VECTOR64",
}


def _define() -> None:
    define = Topic("Cells and vectors", light=True)
    define("TO_INT64(BYTES) -> INT64", to_int64)
    define("TO_FLOAT32(BYTES) -> FLOAT32", to_float32)
    define("TO_FLOAT64(BYTES) -> FLOAT64", to_float64)
    define("TO_VECTOR32(BYTES) -> ARRAY<FLOAT32>", to_vector32)
    define("TO_VECTOR64(BYTES) -> ARRAY<FLOAT64>", to_vector64)
    for kind, pack, cosine, euclidean in (
        ("FLOAT64", from_vector64, cosine64, euclidean64),
        ("FLOAT32", from_vector32, cosine32, euclidean32),
    ):
        types = f"(ARRAY<{kind}>, ARRAY<{kind}>) -> FLOAT64"
        define(f"COSINE_DISTANCE{types}", cosine, prepare={0: pack, 1: pack})
        define(f"EUCLIDEAN_DISTANCE{types}", euclidean, prepare={0: pack, 1: pack})


_define()
