# Compiled by mypyc.
"""A cache that counts bytes, for things that are cheap to make again."""

from collections import deque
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
        self._order: deque[tuple[object, int]] = deque()
        self._lock = Lock()

    def get(self, key: object) -> Any:
        """The value, or None."""
        return self._values.get(key)

    def put(self, key: object, value: object, size: i64) -> None:
        """`size` is the most that the key and the value will come to hold."""
        size += _ENTRY_BYTES
        with self._lock:
            if size > self.capacity or key in self._values:
                return
            while self.size + size > self.capacity:
                oldest, freed = self._order.popleft()
                del self._values[oldest]
                self.size -= freed
            self._values[key] = value
            self._order.append((key, size))
            self.size += size
