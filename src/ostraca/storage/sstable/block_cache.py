# Compiled by mypyc.
"""The memory that decoded blocks and indexes share.

Readers find an entry in a list that its parent has, and set `used`; a hit takes no lock. Eviction
is by the CLOCK rule, which spares an entry that was used since the hand last passed it.
"""

from collections import deque
from typing import final

from librt.threading import Lock
from mypy_extensions import i64


class Cached:
    def __init__(self, size: i64) -> None:
        self.size = size
        self.used = False
        self.home: list[Cached | None] | None = None
        self.slot: i64 = 0


@final
class Share:
    """Up to `limit` bytes that other tables' reads cannot evict. Unused room is anyone's.

    When shares together have too much, those that `yield_first` give theirs up.
    """

    def __init__(self, limit: i64, yield_first: bool = False) -> None:
        self.limit = limit
        self.yield_first = yield_first
        self.size: i64 = 0
        self.ring: deque[Cached] = deque()


@final
class BlockCache:
    def __init__(self, capacity: i64) -> None:
        self.capacity = capacity
        self.size: i64 = 0
        self.hits: i64 = 0
        self.misses: i64 = 0
        self._reserved: i64 = 0  # In all shares, which together get at most three quarters.
        self._yielding: dict[Share, None] = {}  # Those that yield first, and hold something.
        self._ring: deque[Cached] = deque()
        self._lock = Lock()

    def add(self, home: list[Cached | None], slot: i64, entry: Cached, share: Share) -> None:
        """Put `entry` in `home`, until it is evicted."""
        self.misses += 1
        if entry.size > self.capacity // 4:
            return
        with self._lock:
            if home[slot] is not None:
                return
            entry.home, entry.slot = home, slot
            home[slot] = entry
            self.size += entry.size
            if share.limit == 0:
                self._ring.append(entry)
            else:
                share.ring.append(entry)
                share.size += entry.size
                self._reserved += entry.size
                if share.yield_first:
                    self._yielding[share] = None
                self._trim(share)
            while self.size > self.capacity:
                victim = _victim(self._ring)
                self.size -= victim.size
                if victim.home is not None:
                    victim.home[victim.slot] = None
                victim.home = None

    def resize(self, share: Share, limit: i64) -> None:
        with self._lock:
            share.limit = limit
            self._trim(share)

    def _trim(self, share: Share) -> None:
        while share.size > share.limit:
            self._expose(share)
        while self._reserved > self.capacity * 3 // 4:
            takes_over = not share.yield_first and len(self._yielding) > 0
            self._expose(next(iter(self._yielding)) if takes_over else share)

    def _expose(self, share: Share) -> None:
        """Let anyone evict one of a share's entries."""
        entry = _victim(share.ring)
        share.size -= entry.size
        self._reserved -= entry.size
        self._ring.append(entry)
        if share.size == 0:
            self._yielding.pop(share, None)


def _victim(ring: deque[Cached]) -> Cached:
    while True:
        entry = ring.popleft()
        if not entry.used:
            return entry
        entry.used = False
        ring.append(entry)
