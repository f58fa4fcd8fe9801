# Compiled by mypyc.
"""A tablet's writes since its last flush."""

from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.model.changes import position_at
from ostraca.model.ranges import KeyRange, contains, is_below
from ostraca.storage.journal import JournalBuffer
from ostraca.storage.memtable.row import MemtableRow, apply_change, size_of
from ostraca.storage.row.merge import PackedRow
from ostraca.storage.row.sources import ALL_GROUPS, RowIterator

_ROW_OVERHEAD: Final = 150  # Two bytes objects, a dict entry and a list slot.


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


@final
class Memtable:
    """One thread writes while any number read.

    A row is one immutable packed row for all locality groups, so it changes atomically.
    """

    def __init__(self) -> None:
        self.rows: dict[bytes, MemtableRow] = {}
        self.size: i64 = 0
        self.position: i64 = 0  # Once it has rows: a log position no later than any of theirs.
        self.journal: JournalBuffer | None = None
        self._keys = SortedKeys([])
        self._lock = Lock()  # Guards `_keys`.

    def put(self, key: bytes, change: bytes, position: i64) -> i64:
        """Returns by how much `size` grew."""
        if not self.rows:
            self.position = position
        older = self.rows.get(key)
        packed = self.rows[key] = apply_change(change, older)
        if older is None:
            with self._lock:
                self._keys.add(key)
            growth = size_of(packed) + len(key) + _ROW_OVERHEAD
        else:
            growth = size_of(packed) - size_of(older)
        self.size += growth
        return growth

    def record(self, stream: i64, time: i64, key: bytes, change: bytes) -> i64:
        """Add to the journal the packed change that goes with the last `put`, and likewise."""
        if self.journal is None or self.journal.stream != stream:
            self.journal = JournalBuffer(stream)
        growth = self.journal.add(position_at(time) + key, change)
        if self.rows[key] is not change:
            growth += 2 * len(change)  # The row's first change is no longer shared with it, either.
        self.size += growth
        return growth

    def keys_near(self, key: bytes, reverse: bool, most: i64) -> list[bytes]:
        with self._lock:
            if reverse:
                return self._keys.ending_at(key, most)
            return self._keys.starting_at(key, most)

    def split(self, key: bytes) -> tuple["Memtable", "Memtable"]:
        """The rows below `key`, and the rest. Nobody may be writing."""
        keys = self._keys.all()
        middle = first_at_least(keys, key)
        return self._part(keys[:middle]), self._part(keys[middle:])

    def _part(self, keys: list[bytes]) -> "Memtable":
        part = Memtable()
        part.position = self.position
        part._keys = SortedKeys(keys)
        for key in keys:
            packed = part.rows[key] = self.rows[key]
            part.size += size_of(packed) + len(key) + _ROW_OVERHEAD
        if self.journal is not None:
            part.journal, size = self.journal.share(part.rows)
            part.size += size
        return part


@final
class MemtableIterator(RowIterator):
    def __init__(self, memtable: Memtable, bounds: KeyRange, reverse: bool) -> None:
        super().__init__(ALL_GROUPS)
        self._memtable = memtable
        self._bounds = bounds
        self._reverse = reverse
        self._ahead: list[bytes] = []  # The next key is the last.
        self._most: i64 = 16

    def advance(self) -> None:
        if not self._ahead:
            if self._reverse:
                edge = self.key or self._bounds[1]
            else:
                edge = self.key + b"\0" if self.key else self._bounds[0]
            self._ahead = self._memtable.keys_near(edge, self._reverse, self._most)
            self._most = min(4 * self._most, 1024)
            if not self._reverse:
                self._ahead.reverse()
        key = self._ahead.pop() if self._ahead else b""
        self.key = key if contains(self._bounds, key) else b""

    def packed(self) -> PackedRow:
        return self._memtable.rows[self.key]
