# Compiled by mypyc.
"""The time that tablets use for timestamps and GC rules.

It must not go back. So whoever serves a tablet next starts from the times that its entry and its
log carry, and from the *horizon*: a time stored ahead, before any answer relies on it to hide an
expired cell.

Nor may a wrong wall clock do lasting harm. So after a *step* of the wall clock, or a long time
closed, the clock follows the wall but is in doubt for a day. Meanwhile it frees only what had
expired by the last *trusted* time, and goes back to that if the wall does.
"""

import threading
from collections.abc import Callable
from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.catalog.records import ClockEntry
from ostraca.model.layout import Expiries
from ostraca.runtime.world import World

# How far ahead the horizon is put: the least time between two, and the most that a successor waits.
LEAD_MICROS = 1_000_000

STEP_MICROS: Final = 10 * 60_000_000  # A smaller difference is taken for drift.
_DAY: Final = 86_400_000_000
# Two readings this far apart could be two different mistakes, so neither vouches for the other.
_MONTH: Final = 35 * _DAY
_CALM_MICROS: Final = 1_000_000  # Within this of the last look, nothing can have stepped.


@final
class Clock:
    """Goes on from `stored`, if there is one. `store` makes an entry durable, or raises."""

    def __init__(
        self, world: World, stored: ClockEntry | None, store: Callable[[ClockEntry], None]
    ) -> None:
        self.latest: i64 = 0
        self.expiries = Expiries()  # Of all the server's tables.
        self.steps: i64 = 0
        self._reserved: i64 = 0  # The latest that a write may have been given.
        self._world = world
        self._wall = world.micros
        self._store = store
        self._lock = Lock()  # Guards the state, but for `_horizon`.
        self._storing = threading.Lock()
        wall: i64 = self._wall()
        self._seen_wall = wall
        self._seen_monotonic = world.monotonic()
        # A new database is in doubt too, but has no trusted time and nothing to lose.
        self._doubted_since: i64 = wall if stored is None else stored.doubted_since
        self._trusted: i64 = 0 if stored is None else stored.trusted
        self._horizon: i64 = 0 if stored is None else stored.micros
        if stored is not None:
            if abs(wall - self._horizon) > STEP_MICROS:
                self._step(wall, self._horizon)
            self._look(wall)
            self.resume(stored.micros)

    def now(self) -> i64:
        wall: i64 = self._wall()
        with self._lock:
            self._watch(wall)
            self.latest = max(self.latest, wall)
            return self.latest

    def reserve(self, count: i64) -> i64:
        """The first of `count` consecutive times that nobody has been given."""
        wall: i64 = self._wall()
        with self._lock:
            self._watch(wall)
            first = max(self._reserved + 1, max(self.latest, wall))
            self._reserved = first + count - 1
            self.latest = max(first, self._reserved)
            return first

    def trusted_now(self) -> i64:
        """What has expired by this time may be destroyed."""
        now = self.now()
        with self._lock:
            return min(now, self._trusted) if self._doubted_since and self._trusted else now

    def reach(self, stored: i64) -> None:
        """Give out no earlier time than one that was stored, unless a wrong clock stored it."""
        wall: i64 = self._wall()
        with self._lock:
            self._watch(wall)
            if stored <= self._latest_believable():
                self.latest = max(self.latest, stored)
                self._reserved = max(self._reserved, stored)

    def resume(self, horizon: int) -> None:
        """Go on from a predecessor's horizon.

        If clocks agree it has passed, or soon will, and to jump there would date writes ahead.
        """
        ahead = horizon - self._wall()
        if 0 < ahead <= LEAD_MICROS:
            self._world.sleep(ahead / 1e6)
        self.reach(horizon)

    def is_covered(self, writes: bool) -> bool:
        """Whether a successor would find expired all that was found so here and, for `writes`,
        would believe their times."""
        if writes and self.latest > self._horizon + STEP_MICROS // 2:
            return False
        return self.expiries.latest <= self._horizon

    def cover(self) -> None:
        """Return once that is so."""
        with self._storing:
            if not self.is_covered(True):
                self._save(LEAD_MICROS)

    def is_stored(self, time: i64) -> bool:
        """Whether a successor would go on from no earlier than `time`, which has been given out."""
        return time <= self._horizon

    def store(self, time: i64) -> None:
        """Return once that is so."""
        with self._storing:
            if not self.is_stored(time):
                self._save(LEAD_MICROS)

    def save(self) -> None:
        with self._storing:
            self._save(LEAD_MICROS)

    def close(self) -> None:
        """Store the time as it stands, if it has been used. Nothing more may be answered."""
        with self._storing:
            if self.latest != self._horizon:
                self._save(0)

    def _save(self, lead: int) -> None:
        with self._lock:
            steps = self.steps
            entry = ClockEntry(self.latest + lead, self._doubted_since, self._trusted)
        self._store(entry)
        if steps == self.steps:
            self._horizon = entry.micros

    def _watch(self, wall: i64) -> None:
        if abs(wall - self._seen_wall) > _CALM_MICROS:
            self._look(self._wall())  # Not `wall`: this thread may have been paused since.

    def _look(self, wall: i64) -> None:
        monotonic = self._world.monotonic()
        elapsed: i64 = max(0, round((monotonic - self._seen_monotonic) * 1e6))
        expected = self._seen_wall + elapsed
        self._seen_wall, self._seen_monotonic = wall, monotonic
        if self._trusted:
            self._trusted += elapsed
        if abs(wall - expected) > STEP_MICROS:
            self._step(wall, expected)
        elif self._doubted_since and wall - self._doubted_since >= _DAY:
            self._doubted_since = self._trusted = self._horizon = 0
        if self.latest > self._latest_believable():
            self.latest = self._reserved = self.expiries.latest = max(wall, self._trusted)

    def _step(self, wall: i64, expected: i64) -> None:
        held = wall - self._doubted_since
        in_doubt = self._doubted_since != 0 and self._trusted != 0
        if not self._doubted_since:
            self._trusted = expected
        elif not self._trusted:
            self._trusted = max(1, min(expected, wall))
        elif _DAY <= held <= _MONTH:  # As in a folder that is opened now and then.
            self._trusted = self._doubted_since
        if not in_doubt or not 0 <= held < _DAY:
            self._doubted_since = max(1, wall)
        self._horizon = 0
        self.steps += 1

    def _latest_believable(self) -> i64:
        return max(self._seen_wall, self._trusted) + STEP_MICROS
