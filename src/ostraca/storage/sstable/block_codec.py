# Compiled by mypyc.
"""How every block is stored: a header with a checksum, and perhaps compression."""

import struct
from typing import Final

import cramjam
import lz4.block
from librt.strings import read_u32_le
from mypy_extensions import i64
from xxhash import xxh3_64_digest

from ostraca.model.errors import DataDamaged
from ostraca.model.limits import KIB, MIB

_PLAIN: Final = 0
_LZ4: Final = 1
_ZSTD: Final = 2

_ROWS: Final = 0x80  # Added to the codec of a block of rows, for a repair that has no index.

_CHECKSUM: Final = 8
HEADER: Final = _CHECKSUM + 1 + 4 + 4
_LARGEST: Final = 256 * MIB
_SAMPLE: Final = 8 * KIB

_FIELDS: Final = struct.Struct("<BII")  # The codec, and the lengths plain and as stored.

_compress_lz4: Final = lz4.block.compress
_expand_lz4: Final = lz4.block.decompress
_digest: Final = xxh3_64_digest


def encode_block(content: bytes, compression: str, seed: int, has_rows: bool = False) -> bytes:
    return b"".join(_encode(content, compression, seed, has_rows))


def encode_value(value: bytes, compression: str, seed: int) -> tuple[bytes, bytes]:
    """A large value's block, as its header and the rest. A sample says whether to compress it."""
    middle = len(value) // 2
    if _compress(value[middle : middle + _SAMPLE], compression)[0] == _PLAIN:
        compression = "none"
    return _encode(value, compression, seed, False)


def _encode(content: bytes, compression: str, seed: int, has_rows: bool) -> tuple[bytes, bytes]:
    codec, stored = _compress(content, compression)
    if has_rows:
        codec |= _ROWS
    checksum: bytes = _digest(stored, _mixed(seed, codec, len(content)))
    return checksum + _FIELDS.pack(codec, len(content), len(stored)), stored


def _compress(content: bytes, compression: str) -> tuple[i64, bytes]:
    """LZ4 is chosen for speed, so it must save a third. Zstandard must save an eighth."""
    size = len(content)
    if size <= _LARGEST:  # The directory of a huge row can be more, and would not be expanded.
        if compression == "lz4":
            stored: bytes = _compress_lz4(content, store_size=False)
            if len(stored) <= size - size // 3:
                return _LZ4, stored
        elif compression == "zstd":
            stored = bytes(cramjam.zstd.compress(content))
            if len(stored) <= size - size // 8:
                return _ZSTD, stored
    return _PLAIN, content


def _mixed(seed: int, codec: i64, size: i64) -> int:
    """The checksum covers the header through its seed, so the two need not be joined first."""
    return seed ^ (codec << 54) ^ (size << 22)


def measure(header: bytes) -> tuple[int, bool]:
    """A block's whole length, and whether it has rows, if its header is to be believed."""
    return HEADER + i64(read_u32_le(header, HEADER - 4)), header[_CHECKSUM] >= _ROWS


def decode_block(block: bytes, seed: int) -> bytes:
    if len(block) < HEADER or measure(block)[0] != len(block):
        raise DataDamaged("a block's header is not valid")
    stored = block[HEADER:]
    size = i64(read_u32_le(block, _CHECKSUM + 1))
    if not block.startswith(_digest(stored, _mixed(seed, block[_CHECKSUM], size))):
        raise DataDamaged("a block's checksum is wrong")
    codec = i64(block[_CHECKSUM]) & ~_ROWS
    if codec == _PLAIN:
        return stored
    if codec > _ZSTD or size > _LARGEST:
        raise DataDamaged("a block's header is not valid")
    try:
        content: bytes = _expand_lz4(stored, size) if codec == _LZ4 else _expand_zstd(stored, size)
    except (lz4.block.LZ4BlockError, cramjam.DecompressionError) as error:
        raise DataDamaged(f"a block does not decompress: {error}") from error
    if len(content) != size:
        raise DataDamaged("a block is shorter than its header says")
    return content


def _expand_zstd(stored: bytes, most: i64) -> bytes:
    content = bytearray(most)
    return bytes(memoryview(content)[: cramjam.zstd.decompress_into(stored, content)])
