# Compiled by mypyc.
"""A sample of the keys that load falls on, in which each key's chance follows its cost."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.storage.row_costs import RowCosts

_SAMPLES_PER_ROLL: Final = 2048  # For a node's busiest tablet, and fewer for the others.
_FEWEST_SPOTS: Final = 8
_SMALLEST_QUANTUM: Final = 20_000  # Taking a sample costs about a fiftieth of this.


@final
@mypyc_attr(acyclic=True)
class Spot:
    """A sampled key. It also stands for the lighter keys near it that were thinned out."""

    def __init__(self, key: bytes) -> None:
        self.key = key
        # Of this very row: how often it was read or written, and what that cost.
        self.own_requests = 0.0
        self.own_cost = 0.0
        # Of all the rows that it stands for.
        self.requests = 0.0
        self.cost = 0.0
        self.latest = 0.0  # Of the cost, that of the last interval.
        self.pending = 0.0  # And that since.

    def scale(self, factor: float) -> None:
        self.own_requests *= factor
        self.own_cost *= factor
        self.requests *= factor
        self.cost *= factor
        self.latest *= factor

    def absorb(self, other: "Spot") -> None:
        self.requests += other.requests
        self.cost += other.cost
        self.latest += other.latest
        self.pending += other.pending


@final
class KeySample:
    """Costs are in nanoseconds. A key is sampled about once for each `_quantum` of them."""

    def __init__(self) -> None:
        self._spots: dict[bytes, Spot] = {}
        self._room: i64 = _FEWEST_SPOTS
        self._quantum: i64 = _SMALLEST_QUANTUM
        self._credit: i64 = 0  # The cost that may pass before the next sample.
        self._samples: i64 = 0
        self._noise: i64 = 1

    def add(self, key: bytes, cost: i64) -> None:
        """Count one request for one row."""
        if cost >= self._quantum:
            self._take(key, float(cost), 1.0, 1.0)
            return
        self._credit -= cost
        if self._credit < 0:
            self._credit += self._gap()
            times = float(self._quantum) / float(cost)
            self._take(key, float(self._quantum), times, times)

    def spread(self, rows: RowCosts, cost: i64, requests: i64) -> None:
        """Share a page's cost among its rows, by their work. Only sampled rows are visited."""
        spent = self._credit
        while spent < cost:
            weight, price = float(self._quantum), float(cost) / float(rows.work)
            key, work = rows.at(int(float(spent) / price))
            share = weight / float(cost)
            self._take(key, weight, weight / (float(work) * price), share * float(requests))
            spent += self._gap()
        self._credit = spent - cost

    def roll(self, cost: i64, keep: float) -> None:
        """End an interval that had this `cost`, and leave the past this much of its weight."""
        self._quantum = max(cost // min(8 * self._room, _SAMPLES_PER_ROLL), _SMALLEST_QUANTUM)
        self._credit = min(self._credit, self._quantum)
        self._samples = 0
        for spot in list(self._spots.values()):
            spot.latest, spot.pending = spot.pending, 0.0
            spot.scale(keep)

    def resolve(self, parts: i64) -> None:
        """From now on, tell apart about this many equal parts of the load."""
        before, self._room = self._room, max(parts, _FEWEST_SPOTS)
        if self._room > 2 * before:  # What was sampled coarsely must not blur the rest.
            for spot in list(self._spots.values()):
                spot.scale(float(before) / float(self._room))

    def spots(self) -> list[Spot]:
        """In key order."""
        spots = self._spots.copy()
        return [spots[key] for key in sorted(spots)]

    def adopt(self, source: "KeySample", spots: list[Spot]) -> None:
        self._room = max(self._room, source._room)
        self._quantum = max(self._quantum, source._quantum)
        for spot in spots:
            self._spots[spot.key] = spot

    def clear(self) -> None:
        self._spots = {}

    def _gap(self) -> i64:
        """Uneven, or a loop over a few keys would always be sampled at the same one."""
        self._noise = self._noise * 48271 % 0x7FFF_FFFF
        return self._quantum * (512 + (self._noise & 1023)) >> 10

    def _take(self, key: bytes, cost: float, own_requests: float, requests: float) -> None:
        spot = self._spots.get(key)
        if spot is None:
            if len(self._spots) >= 4 * self._room:
                self._spots = _thinned(self.spots(), self._room)
            spot = self._spots[key] = Spot(key)
        spot.own_requests += own_requests
        spot.own_cost += cost
        spot.requests += requests
        spot.cost += cost
        spot.pending += cost
        self._samples += 1
        if self._samples >= _SAMPLES_PER_ROLL * 2:
            self._samples = 0
            self._quantum = min(2 * self._quantum, 1 << 40)


def total_cost(spots: list[Spot]) -> float:
    total = 0.0
    for spot in spots:
        total += spot.cost
    return total


def combined(spots: list[Spot]) -> list[Spot]:
    """One new spot for each key, in key order."""
    sums: dict[bytes, Spot] = {}
    for spot in spots:
        total = sums.get(spot.key)
        if total is None:
            total = sums[spot.key] = Spot(spot.key)
        total.absorb(spot)
        total.own_requests += spot.own_requests
        total.own_cost += spot.own_cost
    return [sums[key] for key in sorted(sums)]


def _thinned(spots: list[Spot], parts: i64) -> dict[bytes, Spot]:
    """Runs of light neighbours give way to their heaviest, which leaves under 2 * `parts` spots.

    No row heavier than one part is dropped, and no load moves further than one part's width.
    """
    part = total_cost(spots) / float(parts)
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
