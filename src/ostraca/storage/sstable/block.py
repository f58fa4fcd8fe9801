# Compiled by mypyc.
"""Blocks: sorted keys with values, packed so that they are searched without being decoded.

A block is its count, where each key and each value ends, the keys, the values, and perhaps a
tail. Rows are kept in blocks, and so is the index of those blocks.
"""

from typing import Final, final

from librt.strings import BytesWriter, read_u32_le, write_u32_le
from mypy_extensions import i64, u32

from ostraca.model.errors import DataDamaged
from ostraca.model.ranges import compare
from ostraca.storage.sstable.block_cache import Cached

_OVERHEAD: Final = 300  # The objects and slots that keep a block in the cache.


@final
class BlockBuilder:
    def __init__(self) -> None:
        self.count: i64 = 0
        self.last_key = b""
        self._ends = BytesWriter()
        self._keys = BytesWriter()
        self._values: list[bytes] = []
        self._value_bytes: i64 = 0

    def size(self) -> i64:
        return len(self._ends) + len(self._keys) + self._value_bytes

    def add(self, key: bytes, value: bytes) -> None:
        self._keys.write(key)
        self._values.append(value)
        self._value_bytes += len(value)
        write_u32_le(self._ends, u32(len(self._keys)))
        write_u32_le(self._ends, u32(self._value_bytes))
        self.count += 1
        self.last_key = key

    def take(self, tail: bytes = b"") -> bytes:
        """The block so far. The builder then starts a new one."""
        count = int(self.count).to_bytes(4, "little")
        block = b"".join([count, self._ends.getvalue(), self._keys.getvalue(), *self._values, tail])
        self._ends.truncate(0)
        self._keys.truncate(0)
        self._values = []
        self.count = self._value_bytes = 0
        return block


class Block(Cached):
    def __init__(self, content: bytes) -> None:
        super().__init__(len(content) + _OVERHEAD)
        self.content = content
        if len(content) < 4:
            raise _cut_short()
        self.count: i64 = i64(read_u32_le(content, 0))
        self._keys: i64 = 4 + 8 * self.count
        if self.count == 0 or self._keys > len(content):
            raise _cut_short()
        self._values: i64 = self._keys + self._end(self.count - 1, 0)
        self.tail: i64 = self._values + self._end(self.count - 1, 4)  # Where it starts.
        if self.tail > len(content):
            raise _cut_short()

    def key(self, at: i64) -> bytes:
        return self.content[self._keys + self._end(at - 1, 0) : self._keys + self._end(at, 0)]

    def holds(self, at: i64, key: bytes) -> bool:
        """`at` may be `count`, as from `search`."""
        return at < self.count and self._compare(at, key) == 0

    def value(self, at: i64) -> bytes:
        return self.content[self.value_start(at) : self.value_start(at + 1)]

    def value_start(self, at: i64) -> i64:
        return self._values + self._end(at - 1, 4)

    def search(self, key: bytes) -> i64:
        """The index of the first key that is not below `key`."""
        low: i64 = 0
        high = self.count
        while low < high:
            middle = (low + high) >> 1
            if self._compare(middle, key) < 0:
                low = middle + 1
            else:
                high = middle
        return low

    def _compare(self, at: i64, key: bytes) -> i64:
        end = min(self._keys + self._end(at, 0), self._values)
        return compare(self.content, self._keys + self._end(at - 1, 0), end, key)

    def _end(self, at: i64, field: i64) -> i64:
        if at < 0:
            return 0
        return i64(read_u32_le(self.content, 4 + 8 * at + field))


def _cut_short() -> DataDamaged:
    return DataDamaged("a block is cut short")
