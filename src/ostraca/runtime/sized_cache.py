# Compiled by mypyc.
"""A cache that counts bytes, for things that are cheap to make again."""

from collections import OrderedDict
from typing import Any, Final, final

from librt.threading import Lock
from mypy_extensions import i64

_ENTRY_BYTES: Final = 256  # What the cache itself holds for each.


@final
class SizedCache:
    """The oldest entries make room, so a hit changes nothing and takes no lock."""

    def __init__(self, capacity: i64) -> None:
        self.capacity = capacity
        self.size: i64 = 0
        self._values: dict[object, object] = {}
        self._sizes: OrderedDict[object, int] = OrderedDict()
        self._lock = Lock()

    def get(self, key: object) -> Any:
        """The value, or None."""
        return self._values.get(key)

    def put(self, key: object, value: object, size: i64) -> None:
        """`size` is the most that the key and the value will come to hold."""
        size += _ENTRY_BYTES
        with self._lock:
            if size > self.capacity:
                self._values.pop(key, None)
                return
            self.size += size - self._sizes.pop(key, 0)
            self._values[key], self._sizes[key] = value, size
            while self.size > self.capacity:
                oldest, freed = self._sizes.popitem(last=False)
                self._values.pop(oldest, None)
                self.size -= freed
