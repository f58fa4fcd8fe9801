# Compiled by mypyc.
"""An app profile as one node schedules it, with its limits and its queue."""

import math
from collections import deque
from collections.abc import Callable
from typing import Final

from ostraca.service.instances import Reservation

_WEIGHTS: Final = {"high": 16, "medium": 4, "low": 1}
_USE_SECONDS: Final = 0.25  # How far back the use of a share is remembered.


_BURST_SECONDS: Final = 0.1


class TokenBucket:
    """One node's part of a limit. Anyone may go while it is not in debt, so a call of any size
    passes in the end."""

    def __init__(self) -> None:
        self.limit = 0  # Per second, over the cluster. Zero is no limit.
        self.fraction = 1.0  # This node's part of it.
        self._level = 0.0
        self._filled = -math.inf
        self._taken = 0.0
        self._fell_short = False

    def wait(self, now: float, ahead: float = 0.0) -> float:
        """Seconds until it is out of debt, if `ahead` more is taken first."""
        if not self.limit:
            return 0.0
        rate = self.limit * self.fraction
        if now > self._filled:
            self._level = min(self._level + (now - self._filled) * rate, rate * _BURST_SECONDS)
            self._filled = now
        if ahead <= self._level:
            return 0.0
        self._fell_short = True
        return (ahead - self._level) / rate

    def take(self, amount: float) -> None:
        if self.limit:
            self._level -= amount
            self._taken += amount

    def demand(self, seconds: float) -> float:
        """The fraction of the limit that callers wanted in the `seconds` since it was last asked.

        If they had to wait, nobody knows how much more they would have taken.
        """
        taken, fell_short = self._taken, self._fell_short
        self._taken, self._fell_short = 0.0, False
        return 1.0 if fell_short else min(taken / seconds / (self.limit or 1), 1.0)


class Slice:
    """About a millisecond of one call's work."""

    def __init__(self, step: Callable[[], None], since: float, metered: bool) -> None:
        self.step = step
        self.since = since
        self.metered = metered  # Whether the profile's limits hold it back.
        # What it takes from those limits as it starts.
        self.requests = 0
        self.bytes = 0


class Profile:
    def __init__(self, name: str, reservation: Reservation) -> None:
        self.name = name
        self.requests = TokenBucket()
        self.bytes = TokenBucket()
        self.configure(reservation)
        self.last_active = self.last_write = -math.inf
        self.spent = 0.0  # Seconds of computing, divided by its weight.
        # Set by `FairQueue.review`.
        self.entitled = False  # It uses less than its reserved share.
        self.outranked = False  # Another that goes before it is active.
        self.recent = 0.0  # Seconds of computing that `use` has not counted yet.
        self._use = 0.0
        # Other nodes have counted the calls that they forward, so those queue apart.
        self._metered: deque[Slice] = deque()
        self._unmetered: deque[Slice] = deque()
        self._requests_ahead = 0
        self._bytes_ahead = 0

    def configure(self, reservation: Reservation) -> None:
        self.share = reservation.share
        self.weight = _WEIGHTS[reservation.priority]
        self.requests.limit = reservation.requests
        self.bytes.limit = reservation.bytes
        self.limited = bool(reservation.requests or reservation.bytes)

    def charge(self, seconds: float, now: float) -> None:
        self.recent += seconds
        self.last_active = now

    def use(self, elapsed: float) -> float:
        """The part of the node's time that it has had lately. Call it once for each `elapsed`."""
        kept = math.exp(-elapsed / _USE_SECONDS)
        self._use = self._use * kept + self.recent / elapsed * (1 - kept)
        self.recent = 0.0
        return self._use

    def limit_wait(self, now: float) -> float:
        """How long its limits would hold a new call back."""
        return max(
            self.requests.wait(now, self._requests_ahead), self.bytes.wait(now, self._bytes_ahead)
        )

    def backlog(self, now: float) -> float:
        """How long its oldest slice has waited."""
        return max((now - q[0].since for q in (self._metered, self._unmetered) if q), default=0.0)

    def has_slices(self) -> bool:
        return bool(self._metered or self._unmetered)

    def push(self, slice: Slice) -> None:
        (self._metered if slice.metered else self._unmetered).append(slice)
        self._requests_ahead += slice.requests
        self._bytes_ahead += slice.bytes

    def next_wait(self, now: float) -> float:
        """Seconds until its limits let a slice start. It must have one."""
        return 0.0 if self._unmetered else self._metered_wait(now)

    def pop(self, now: float) -> Slice:
        metered, unmetered = self._metered, self._unmetered
        if unmetered and (
            not metered or unmetered[0].since <= metered[0].since or self._metered_wait(now)
        ):
            return unmetered.popleft()
        slice = metered.popleft()
        self._requests_ahead -= slice.requests
        self._bytes_ahead -= slice.bytes
        self.requests.take(slice.requests)
        self.bytes.take(slice.bytes)
        return slice

    def _metered_wait(self, now: float) -> float:
        wait = self.bytes.wait(now)
        return max(wait, self.requests.wait(now)) if self._metered[0].requests else wait
