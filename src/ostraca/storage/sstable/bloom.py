# Compiled by mypyc.
"""Bloom filters of row keys, wrong for one or two absent keys in a hundred.

All of a key's bits lie in one 64-byte line, so a test costs one fetch from memory.
"""

from typing import Final

from librt.strings import BytesWriter, read_u32_le
from mypy_extensions import i64, u8
from xxhash import xxh32_intdigest

_BITS_PER_KEY: Final = 10
_PROBES: Final = 6
_LINE: Final = 64

_digest: Final = xxh32_intdigest


def hash_key(key: bytes) -> i64:
    digest: i64 = _digest(key)
    return digest


def build(hashes: bytes) -> bytes:
    """The filter for some keys' hashes, each packed in four little-endian bytes."""
    lines: i64 = 1 + len(hashes) // 4 * _BITS_PER_KEY // (8 * _LINE)
    bits = BytesWriter()
    bits.write(bytes(lines * _LINE))
    for at in range(0, len(hashes), 4):
        digest = i64(read_u32_le(hashes, at))
        line = (digest * lines >> 32) * _LINE
        for _ in range(_PROBES):
            digest = _stir(digest)
            byte = line + (digest >> 26)
            bits[byte] = bits[byte] | u8(1 << (digest >> 23 & 7))  # `|=` would not be compiled.
    return bits.getvalue()


def may_hold(content: bytes, start: i64, digest: i64) -> bool:
    """The filter is what `content` holds from `start` on."""
    lines = (len(content) - start) // _LINE
    if lines == 0:
        return True
    line = start + (digest * lines >> 32) * _LINE
    for _ in range(_PROBES):
        digest = _stir(digest)
        if not i64(content[line + (digest >> 26)]) & (1 << (digest >> 23 & 7)):
            return False
    return True


def _stir(digest: i64) -> i64:
    return digest * 0x2C9277B5 & 0xFFFF_FFFF
