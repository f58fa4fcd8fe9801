"""Which files this process is using."""

import threading
from weakref import WeakValueDictionary

from ostraca.storage.sstable.block_cache import Cached


class Pin:
    """Keeps a file from deletion for as long as anything refers to it."""

    def __init__(self) -> None:
        # The root of its index, once read. Under it hang the blocks that are in the cache.
        self.root: Cached | None = None
        self.values: list[Cached | None] | None = None  # Those of a blob file, in the cache.


class Pins:
    def __init__(self) -> None:
        self._pins: WeakValueDictionary[str, Pin] = WeakValueDictionary()
        self._lock = threading.Lock()

    def pin(self, name: str) -> Pin:
        with self._lock:
            return self._pins.setdefault(name, Pin())

    def names(self) -> set[str]:
        with self._lock:
            return set(self._pins)
