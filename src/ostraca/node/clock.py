# Compiled by mypyc.
"""The time that a node's tablets use for timestamps and GC rules.

Whoever serves a tablet next must start from a time no earlier than any that an answer relied on.
Log records and tablets' entries carry the times of writes. An answer that logs nothing relies on
the time only if it hides an expired cell, and is then held back until the *horizon* has passed
that cell's expiry. The horizon is a time that has been stored ahead, for successors to start from.
"""

import threading
import time
from collections.abc import Callable
from typing import final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.model.layout import Expiries
from ostraca.model.world import World
from ostraca.storage.files import about_to_wait

# How far ahead the horizon is put: the least time between two, and the most that a successor waits.
LEAD_MICROS = 1_000_000


@final
class Clock:
    """Follows the wall clock, but never back. `store` makes a horizon durable, or raises."""

    def __init__(self, world: World, store: Callable[[int], None]) -> None:
        self.latest: i64 = 0
        self.horizon: i64 = 0
        self.expiries = Expiries()  # Of all the node's tables.
        self._wall = world.micros
        self._store = store
        self._lock = Lock()
        self._storing = threading.Lock()

    def now(self) -> i64:
        return self.reach(self._wall())

    def reach(self, micros: i64) -> i64:
        with self._lock:
            self.latest = max(self.latest, micros)
            return self.latest

    def resume(self, horizon: int) -> None:
        """Go on from a predecessor's horizon.

        If clocks agree it has passed, or soon will, and to jump there would date writes ahead.
        """
        ahead = horizon - self._wall()
        if 0 < ahead <= LEAD_MICROS:
            time.sleep(ahead / 1e6)
        self.reach(horizon)

    def reserve(self, count: i64) -> i64:
        """The first of `count` consecutive times that nobody has been given."""
        wall: i64 = self._wall()
        with self._lock:
            first = max(self.latest + 1, wall)
            self.latest = first + count - 1
            return first

    def cover(self) -> None:
        """Return once every cell that has been found expired is sure to stay so."""
        needed = self.expiries.latest
        if needed <= self.horizon:
            return
        about_to_wait()
        with self._storing:
            if needed > self.horizon:
                horizon = self.latest + LEAD_MICROS
                self._store(horizon)
                self.horizon = horizon
