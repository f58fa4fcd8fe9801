# Compiled by mypyc.
"""The memory that decoded blocks and indexes share.

Readers find an entry in a list that its parent has, and set `used`; a hit takes no lock. Eviction
is by the CLOCK rule, which spares an entry that was used since the hand last passed it.

A full cache takes in a block of data only at its second miss. Most blocks of a long scan, or of
random reads of a large table, are read once, and would push out those that are read often.
"""

from collections import deque
from typing import Final, final

from librt.strings import BytesWriter
from librt.threading import Lock
from mypy_extensions import i64, u8

_BYTES_PER_BIT: Final = 256  # So with blocks of 8 KiB, at most one bit in 16 is set.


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
class _Doorkeeper:
    """As in TinyLFU: a bitmap of recent misses, which starts afresh after twice `capacity` bytes.

    It may take a first miss for a second. So may a race, which does no other harm.
    """

    def __init__(self, capacity: i64) -> None:
        self._window = 2 * capacity
        self._bits = int(capacity // _BYTES_PER_BIT | 7)  # Odd, to spread regular offsets.
        self._left = self._window
        self._seen = self._empty()

    def has_seen(self, identity: int, size: i64) -> bool:
        """From now on, it has."""
        seen, bit = self._seen, i64(identity % self._bits)
        if i64(seen[bit >> 3]) & 1 << (bit & 7):
            return True
        seen[bit >> 3] = seen[bit >> 3] | u8(1 << (bit & 7))
        self._left -= size
        if self._left < 0:
            self._left, self._seen = self._window, self._empty()
        return False

    def _empty(self) -> BytesWriter:
        bitmap = BytesWriter()
        bitmap.write(bytes(self._bits // 8 + 1))
        return bitmap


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
        self._doorkeeper = _Doorkeeper(capacity)
        self._lock = Lock()

    def offer(
        self, home: list[Cached | None], slot: i64, entry: Cached, share: Share, identity: int
    ) -> None:
        """As `add`, for data. `identity` is a number that its other misses have too."""
        has_room = share.limit > 0 or self.size + entry.size <= self.capacity
        if has_room or self._doorkeeper.has_seen(identity, entry.size):
            self.add(home, slot, entry, share)
        else:
            self.misses += 1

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
