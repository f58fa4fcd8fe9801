# Compiled by mypyc.
"""Measures the load on one tablet, and where in its key range that load falls.

Load is in cores: the CPU time that the engine spent, plus a fixed charge for the work of
receiving and answering each request, which the engine does not see.
"""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

REQUEST_NANOS: Final = 50_000
# The weight that each `roll` leaves to the past: load is half forgotten after two.
KEEP: Final = 0.7

_SAMPLES_PER_ROLL: Final = 512  # For a node's busiest tablet, and fewer for the others.
_FEWEST_SPOTS: Final = 8
_FORGOTTEN: Final = 0.01  # Of one request.


@final
@mypyc_attr(acyclic=True)
class Spot:
    """A sampled key. It also stands for the lighter keys near it that were thinned out."""

    def __init__(self, key: bytes) -> None:
        self.key = key
        # Of this very row, so they never overstate it.
        self.own_requests = 0.0
        self.own_cost = 0.0
        # Of all the rows that it stands for: in all; of that, in the last interval and since.
        self.cost = 0.0
        self.latest = 0.0
        self.pending = 0.0

    def absorb(self, other: "Spot") -> None:
        self.cost += other.cost
        self.latest += other.latest
        self.pending += other.pending


@final
class LoadMeter:
    """Reads no clock: whoever wants rates calls `roll` at intervals. Its memory is bounded
    whether or not anyone does. It takes no lock, because a lost count does no harm."""

    def __init__(self) -> None:
        # Since the last roll.
        self._reads: i64 = 0
        self._writes: i64 = 0
        self._bytes: i64 = 0
        self._nanos: i64 = 0
        # Per second, as of the last roll.
        self.reads = 0.0
        self.writes = 0.0
        self.traffic = 0.0  # Bytes.
        self.cpu = 0.0
        self.latest_load = 0.0  # In the last interval alone.
        self.window = 0.0  # The seconds that the rates stand on, decayed like them.

        self._spots: dict[bytes, Spot] = {}
        self._room: i64 = _FEWEST_SPOTS
        # A request is sampled with the chance of its cost divided by `_quantum`.
        self._quantum: i64 = 0
        self._credit: i64 = 0
        self._samples: i64 = 0
        self._noise: i64 = 1

    def record(self, key: bytes, size: i64, nanos: i64, write: bool) -> None:
        """Count one page read or one row written, which handled `size` bytes."""
        if write:
            self._writes += 1
        else:
            self._reads += 1
        self._bytes += size
        self._nanos += nanos
        cost = nanos + REQUEST_NANOS
        if cost >= self._quantum:
            self._sample(key, cost, cost)
            return
        self._credit -= cost
        if self._credit < 0:
            # Uneven gaps, or a loop over a few keys would always be sampled at the same one.
            self._noise = self._noise * 48271 % 0x7FFF_FFFF
            self._credit += self._quantum // 2 + (self._quantum >> 10) * (self._noise & 1023)
            self._sample(key, cost, self._quantum)

    @property
    def load(self) -> float:
        return self.cpu + (self.reads + self.writes) * REQUEST_NANOS / 1e9

    def is_idle(self) -> bool:
        """Whether `roll` would find nothing to do."""
        return self._reads + self._writes == 0 and self.reads + self.writes == 0

    def roll(self, seconds: float) -> None:
        """Fold what was recorded in the last `seconds` into the rates."""
        reads, writes, size, nanos = self._reads, self._writes, self._bytes, self._nanos
        self._reads = self._writes = self._bytes = self._nanos = self._samples = 0
        past = self.window * KEEP
        self.window = past + seconds
        self.reads = (self.reads * past + float(reads)) / self.window
        self.writes = (self.writes * past + float(writes)) / self.window
        self.traffic = (self.traffic * past + float(size)) / self.window
        self.cpu = (self.cpu * past + float(nanos) / 1e9) / self.window
        cost = nanos + (reads + writes) * REQUEST_NANOS
        self.latest_load = float(cost) / 1e9 / seconds
        self._quantum = cost // min(3 * self._room, _SAMPLES_PER_ROLL)
        self._credit = min(self._credit, self._quantum)
        if (self.reads + self.writes) * self.window < _FORGOTTEN:
            self.reads = self.writes = self.traffic = self.cpu = 0.0
            self._spots = {}
        for spot in list(self._spots.values()):
            spot.own_requests *= KEEP
            spot.own_cost *= KEEP
            spot.cost *= KEEP
            spot.latest = spot.pending * KEEP
            spot.pending = 0.0

    def resolve(self, parts: i64) -> None:
        """From now on, tell apart about this many equal parts of the load."""
        self._room = max(parts, _FEWEST_SPOTS)

    def spots(self) -> list[Spot]:
        """The sample, in key order."""
        spots = self._spots.copy()
        return [spots[key] for key in sorted(spots)]

    def split(self, key: bytes) -> tuple["LoadMeter", "LoadMeter"]:
        """Meters for the rows before `key`, and for the rest. This one must not be used again."""
        spots = self.spots()
        total = _weight(spots)
        below = [spot for spot in spots if spot.key < key]
        share = _weight(below) / total if total > 0 else 0.5
        left, right = LoadMeter(), LoadMeter()
        left._take(self, share, below)
        right._take(self, 1 - share, spots[len(below) :])
        return left, right

    def merge(self, other: "LoadMeter") -> "LoadMeter":
        """A meter for the rows of both. Neither must be used again."""
        merged = LoadMeter()
        merged._take(self, 1.0, self.spots())
        merged._take(other, 1.0, other.spots())
        return merged

    def _take(self, source: "LoadMeter", share: float, spots: list[Spot]) -> None:
        self._reads += round(float(source._reads) * share)
        self._writes += round(float(source._writes) * share)
        self._bytes += round(float(source._bytes) * share)
        self._nanos += round(float(source._nanos) * share)
        self.reads += source.reads * share
        self.writes += source.writes * share
        self.traffic += source.traffic * share
        self.cpu += source.cpu * share
        self.latest_load += source.latest_load * share
        self.window = max(self.window, source.window)
        self._room = max(self._room, source._room)
        for spot in spots:
            self._spots[spot.key] = spot

    def _sample(self, key: bytes, cost: i64, weight: i64) -> None:
        spot = self._spots.get(key)
        if spot is None:
            if len(self._spots) >= 4 * self._room:
                self._spots = _thinned(self.spots(), self._room)
            spot = self._spots[key] = Spot(key)
        spot.own_requests += float(weight) / float(cost)
        spot.own_cost += float(weight)
        spot.cost += float(weight)
        spot.pending += float(weight)
        self._samples += 1
        if self._samples >= _SAMPLES_PER_ROLL * 2:
            self._samples = 0
            self._quantum = min(2 * max(self._quantum, REQUEST_NANOS), 1 << 40)


def _weight(spots: list[Spot]) -> float:
    total = 0.0
    for spot in spots:
        total += spot.cost
    return total


def _thinned(spots: list[Spot], parts: i64) -> dict[bytes, Spot]:
    """Runs of light neighbours give way to their heaviest, which leaves under 2 * `parts` spots.

    No row heavier than one part is dropped, and no load moves further than one part's width.
    """
    part = _weight(spots) / float(parts)
    kept: dict[bytes, Spot] = {}
    heaviest = spots[0]
    for spot in spots[1:]:
        if heaviest.cost + spot.cost > part:
            kept[heaviest.key] = heaviest
            heaviest = spot
        elif spot.own_cost > heaviest.own_cost:
            spot.absorb(heaviest)
            heaviest = spot
        else:
            heaviest.absorb(spot)
    kept[heaviest.key] = heaviest
    return kept
