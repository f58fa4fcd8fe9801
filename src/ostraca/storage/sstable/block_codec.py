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
from ostraca.model.limits import MIB

_PLAIN: Final = 0
_LZ4: Final = 1
_ZSTD: Final = 2

_ROWS: Final = 0x80  # Added to the codec of a block of rows, for a repair that has no index.

_CHECKSUM: Final = 8
HEADER: Final = _CHECKSUM + 1 + 4 + 4
_LARGEST: Final = 256 * MIB

_FIELDS: Final = struct.Struct("<BII")  # The codec, and the lengths plain and as stored.

_compress_lz4: Final = lz4.block.compress
_expand_lz4: Final = lz4.block.decompress
_digest: Final = xxh3_64_digest


def encode_block(content: bytes, compression: str, seed: int, has_rows: bool = False) -> bytes:
    codec: i64 = _PLAIN
    stored = content
    if len(content) > _LARGEST:  # The directory of a huge row can be, and would not be expanded.
        compression = "none"
    if compression == "lz4":
        codec, stored = _LZ4, _compress_lz4(content, store_size=False)
    elif compression == "zstd":
        codec, stored = _ZSTD, bytes(cramjam.zstd.compress(content))
    if len(stored) > len(content) - len(content) // 8:
        codec, stored = _PLAIN, content
    if has_rows:
        codec |= _ROWS
    checksum = _digest(stored, _mixed(seed, codec, len(content)))
    return b"".join((checksum, _FIELDS.pack(codec, len(content), len(stored)), stored))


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
