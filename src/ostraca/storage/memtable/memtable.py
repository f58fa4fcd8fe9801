# Compiled by mypyc.
"""A tablet's writes since its last flush."""

from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.model.ranges import KeyRange, contains
from ostraca.storage.memtable.row import Held, size_of, stack
from ostraca.storage.memtable.sorted_keys import SortedKeys, first_at_least
from ostraca.storage.row.pieces import Run
from ostraca.storage.row.sources import ALL_GROUPS, Rows

_ROW_OVERHEAD: Final = 150  # Two bytes objects, a dict entry and a list slot.


@final
class Memtable:
    """One thread writes while any number read.

    A row is one immutable run for all locality groups, so it changes atomically.
    """

    def __init__(self) -> None:
        self.rows: dict[bytes, Held] = {}
        self.size: i64 = 0
        self.position: i64 = 0  # Once it has rows: a log position no later than any of theirs.
        self._keys = SortedKeys([])
        self._lock = Lock()  # Guards `_keys`.

    def put(self, key: bytes, change: bytes, position: i64) -> i64:
        """Returns by how much `size` grew."""
        if not self.rows:
            self.position = position
        older = self.rows.get(key)
        run = self.rows[key] = stack(change, older)
        if older is None:
            with self._lock:
                self._keys.add(key)
            growth = size_of(run) + len(key) + _ROW_OVERHEAD
        else:
            growth = size_of(run) - size_of(older)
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
            run = part.rows[key] = self.rows[key]
            part.size += size_of(run) + len(key) + _ROW_OVERHEAD
        return part


@final
class MemtableRows(Rows):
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

    def run(self) -> Run:
        return self._memtable.rows[self.key]
