# Compiled by mypyc.
"""Measures the load on one tablet, and where in its key range that load falls.

Load is in cores: the CPU time that the engine spent, plus a fixed charge for the work of
receiving and answering each request, which the engine does not see.
"""

from typing import Final, final

from mypy_extensions import i64

from ostraca.storage.row_costs import RowCosts
from ostraca.tabletserver.load.sample import KeySample, Spot, combined, total_cost

REQUEST_NANOS: Final = 50_000  # For a call about one row, or a page of a scan.
# For each row of a multi-get or a batch, which pays nothing more: a price for each tablet that
# it touches would make load grow with every split.
BATCHED_NANOS: Final = 10_000
# The weight that each `roll` leaves to the past: load is half forgotten after two.
KEEP: Final = 0.7

_FORGOTTEN: Final = 0.01  # Of one request.


@final
class LoadTally:
    """Either the reads or the writes of a tablet."""

    def __init__(self) -> None:
        self.sample = KeySample()
        # Since the last roll.
        self._requests: i64 = 0
        self._bytes: i64 = 0
        self._nanos: i64 = 0
        self._cost: i64 = 0
        # Per second, as of the last roll.
        self.requests = 0.0
        self.traffic = 0.0  # Bytes.
        self.cpu = 0.0
        self.load = 0.0
        self.latest_load = 0.0  # In the last interval alone.

    def record(self, key: bytes, size: i64, nanos: i64, charge: i64 = REQUEST_NANOS) -> None:
        """Count one row, for which `size` bytes were handled in `nanos` of CPU time."""
        self._count(1, size, nanos, charge)
        self.sample.add(key, nanos + charge)

    def record_page(self, rows: RowCosts, size: i64, nanos: i64) -> None:
        """Each key that was looked up counts as a request, and so does each range."""
        requests = rows.lookups + rows.scans
        charge = requests * BATCHED_NANOS
        if rows.scans:
            charge += REQUEST_NANOS - BATCHED_NANOS
        self._count(requests, size, nanos, charge)
        self.sample.spread(rows, nanos + charge, requests)

    def is_idle(self) -> bool:
        return self._requests == 0 and self.requests == 0

    def roll(self, past: float, seconds: float) -> None:
        """Fold in the last `seconds`, against which the old rates weigh as `past` seconds."""
        requests, size, nanos, cost = self._requests, self._bytes, self._nanos, self._cost
        self._requests = self._bytes = self._nanos = self._cost = 0
        window = past + seconds
        self.requests = (self.requests * past + float(requests)) / window
        self.traffic = (self.traffic * past + float(size)) / window
        self.cpu = (self.cpu * past + float(nanos) / 1e9) / window
        self.load = (self.load * past + float(cost) / 1e9) / window
        self.latest_load = float(cost) / 1e9 / seconds
        if self.requests * window < _FORGOTTEN:
            self.requests = self.traffic = self.cpu = self.load = 0.0
            self.sample.clear()
        self.sample.roll(cost, KEEP)

    def split(self, key: bytes, left: "LoadTally", right: "LoadTally") -> None:
        spots = self.sample.spots()
        below = [spot for spot in spots if spot.key < key]
        share = total_cost(below) / total_cost(spots) if spots else 0.5
        left.take(self, share, below)
        right.take(self, 1 - share, spots[len(below) :])

    def take(self, source: "LoadTally", share: float, spots: list[Spot]) -> None:
        self._requests += round(float(source._requests) * share)
        self._bytes += round(float(source._bytes) * share)
        self._nanos += round(float(source._nanos) * share)
        self._cost += round(float(source._cost) * share)
        self.requests += source.requests * share
        self.traffic += source.traffic * share
        self.cpu += source.cpu * share
        self.load += source.load * share
        self.latest_load += source.latest_load * share
        self.sample.adopt(source.sample, spots)

    def _count(self, requests: i64, size: i64, nanos: i64, charge: i64) -> None:
        self._requests += requests
        self._bytes += size
        self._nanos += nanos
        self._cost += nanos + charge


@final
class LoadMeter:
    """Reads no clock: whoever wants rates calls `roll` at intervals. Its memory is bounded
    whether or not anyone does. It takes no lock, because a lost count does no harm."""

    def __init__(self, window: float = 0.0) -> None:
        self.reads = LoadTally()
        self.writes = LoadTally()
        self.window = window  # The seconds that the rates stand on, decayed like them.

    @property
    def load(self) -> float:
        return self.reads.load + self.writes.load

    @property
    def latest_load(self) -> float:
        return self.reads.latest_load + self.writes.latest_load

    def is_idle(self) -> bool:
        """Whether `roll` would find nothing to do."""
        return self.reads.is_idle() and self.writes.is_idle()

    def roll(self, seconds: float) -> None:
        """Fold what was recorded in the last `seconds` into the rates."""
        past = self.window * KEEP
        self.window = past + seconds
        self.reads.roll(past, seconds)
        self.writes.roll(past, seconds)

    def resolve(self, parts: i64) -> None:
        """From now on, tell apart about this many equal parts of the reads, and of the writes."""
        self.reads.sample.resolve(parts)
        self.writes.sample.resolve(parts)

    def spots(self) -> list[Spot]:
        """The sample of reads and writes together, in key order."""
        return combined(self.reads.sample.spots() + self.writes.sample.spots())

    def split(self, key: bytes) -> tuple["LoadMeter", "LoadMeter"]:
        """Meters for the rows before `key`, and for the rest. This one must not be used again."""
        left, right = LoadMeter(self.window), LoadMeter(self.window)
        self.reads.split(key, left.reads, right.reads)
        self.writes.split(key, left.writes, right.writes)
        return left, right

    def merge(self, other: "LoadMeter") -> "LoadMeter":
        """A meter for the rows of both. Neither must be used again."""
        merged = LoadMeter(max(self.window, other.window))
        for part in [self, other]:
            merged.reads.take(part.reads, 1.0, part.reads.sample.spots())
            merged.writes.take(part.writes, 1.0, part.writes.sample.spots())
        return merged
