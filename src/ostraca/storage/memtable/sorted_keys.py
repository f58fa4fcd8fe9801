# Compiled by mypyc.
"""Searching and keeping sorted lists of keys."""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model.ranges import is_below

_CHUNK: Final = 256


def first_at_least(keys: list[bytes], key: bytes) -> i64:
    low: i64 = 0
    high: i64 = len(keys)
    while low < high:
        middle = (low + high) >> 1
        if is_below(keys[middle], key):
            low = middle + 1
        else:
            high = middle
    return low


@final
class SortedKeys:
    """A set that only grows, kept as short sorted lists. Not thread-safe."""

    def __init__(self, keys: list[bytes]) -> None:
        self._chunks = [keys[start : start + _CHUNK] for start in range(0, len(keys), _CHUNK)]
        self._lasts = [chunk[-1] for chunk in self._chunks]

    def add(self, key: bytes) -> None:
        """`key` must be new."""
        if not self._lasts or is_below(self._lasts[-1], key):
            if self._chunks and len(self._chunks[-1]) < _CHUNK:
                self._chunks[-1].append(key)
                self._lasts[-1] = key
            else:
                self._chunks.append([key])
                self._lasts.append(key)
            return
        index = first_at_least(self._lasts, key)
        chunk = self._chunks[index]
        chunk.insert(first_at_least(chunk, key), key)
        if len(chunk) >= 2 * _CHUNK:
            self._chunks[index : index + 1] = [chunk[:_CHUNK], chunk[_CHUNK:]]
            self._lasts.insert(index, chunk[_CHUNK - 1])

    def starting_at(self, start: bytes, most: i64) -> list[bytes]:
        """Some of the lowest keys from `start` on; none only if there are none."""
        index = first_at_least(self._lasts, start)
        if index == len(self._lasts):
            return []
        at = first_at_least(self._chunks[index], start)
        return self._chunks[index][at : at + most]

    def ending_at(self, end: bytes, most: i64) -> list[bytes]:
        """Some of the highest keys below `end`, in ascending order. An empty `end` is no end."""
        index = first_at_least(self._lasts, end) if end else i64(len(self._lasts))
        if index < len(self._lasts):
            at = first_at_least(self._chunks[index], end)
            if at > 0:
                return self._chunks[index][max(0, at - most) : at]
        return self._chunks[index - 1][-most:] if index > 0 else []

    def all(self) -> list[bytes]:
        keys: list[bytes] = []
        for chunk in self._chunks:
            keys.extend(chunk)
        return keys
