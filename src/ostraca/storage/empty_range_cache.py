# Compiled by mypyc.
"""Remembers stretches of keys in which a scan found nothing.

A queue deletes at one end and scans from that end. Until a compaction, each scan would walk
over every row deleted before it.
"""

from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64, mypyc_attr

from ostraca.model.ranges import KeyRange, before_end, is_below

_WORTH_NOTING: Final = 64  # Rows without a result.
_MOST_PLANS: Final = 8
_MOST_RANGES: Final = 512  # For each plan.
_MOST_RECENT: Final = 1024


@final
class _EmptyRange:
    """It has an end. A write within it leaves the sides that it `keeps`.

    The first write leaves both, and after that each side keeps only its outer part. Otherwise a
    range that is filled again would crumble into one piece for each row.
    """

    def __init__(self, start: bytes, end: bytes, time: i64, serial: i64) -> None:
        self.start = start
        self.end = end
        self.time = time  # Before this, which a clock can step back to, cells had yet to expire.
        self.serial = serial
        self.keeps_lower = True
        self.keeps_upper = True


@final
class EmptyRangeCache:
    """A writer calls `forget`, then changes the row, then adds one to `writes`, all in `lock`."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.writes: i64 = 0
        # By a plan's id, since the plan itself would outlive its cache. Sorted and disjoint.
        self._known: dict[int, list[_EmptyRange]] = {}
        self._notes: i64 = 0
        # The keys of the latest writes. They are kept once a scan has been overtaken by one.
        self._recent: list[bytes] | None = None

    def nearest(self, plan: i64, bounds: KeyRange, reverse: bool, now: i64) -> KeyRange | None:
        """The first known range that a scan of `bounds` comes to."""
        if len(self._known) == 0:
            return None
        with self.lock:
            ranges = self._known.get(plan)
            if ranges is None:
                return None
            start, end = bounds
            at = _first_past(ranges, start)
            if reverse:
                at = _first_past(ranges, end) if end else i64(len(ranges))
                if at == len(ranges) or not is_below(ranges[at].start, end):
                    at -= 1
            if not 0 <= at < len(ranges):
                return None
            known = ranges[at]
            within = is_below(start, known.end) and before_end(known.start, end)
            return (known.start, known.end) if within and known.time <= now else None

    def note(self, plan: i64, start: bytes, end: bytes, writes: i64, now: i64) -> None:
        """A scan that began when the count was `writes` found nothing from `start` up to `end`."""
        with self.lock:
            missed = self.writes - writes
            if missed > 0 and self._recent is None:
                self._recent = []
            recent = self._recent or []
            if missed > len(recent):
                return
            ranges = self._known[plan] = self._known.pop(plan, [])
            if len(self._known) > _MOST_PLANS:
                del self._known[next(iter(self._known))]
            self._insert(ranges, start, end, now)
            for key in recent[len(recent) - missed :]:
                _cut(ranges, key)
            while len(ranges) > _MOST_RANGES:
                ranges.remove(min(ranges, key=_serial))

    def forget(self, key: bytes) -> None:
        if self._recent is not None:
            if len(self._recent) == _MOST_RECENT:
                self._recent = self._recent[_MOST_RECENT // 2 :]
            self._recent.append(key)
        if len(self._known) > 0:
            for ranges in self._known.values():
                _cut(ranges, key)

    def _insert(self, ranges: list[_EmptyRange], start: bytes, end: bytes, time: i64) -> None:
        """It takes in those that it overlaps or touches."""
        first = _first_past(ranges, start)
        if first > 0 and ranges[first - 1].end == start:
            first -= 1
        last = first
        while last < len(ranges) and not is_below(end, ranges[last].start):
            known = ranges[last]
            start, end, time = min(start, known.start), max(end, known.end), max(time, known.time)
            last += 1
        self._notes += 1
        ranges[first:last] = [_EmptyRange(start, end, time, self._notes)]


@final
@mypyc_attr(acyclic=True)
class EmptyRangeFinder:
    """Follows one scan of the keys from `start` on, and notes in the cache what it learns."""

    def __init__(
        self, cache: EmptyRangeCache, plan: i64, start: bytes, reverse: bool, writes: i64, now: i64
    ) -> None:
        self._cache = cache
        self._plan = plan
        self._reverse = reverse
        self._writes = writes
        self._now = now
        # Of the stretch since the last result.
        self._low: bytes | None = None if reverse else start
        self._high: bytes | None = None
        self._rows: i64 = 0
        self._skipped = False

    def pass_row(self, key: bytes) -> None:
        """It has no result."""
        self._rows += 1
        self._extend(key, key + b"\0")

    def skip(self, known: KeyRange) -> None:
        self._skipped = True
        self._extend(known[0], known[1])

    def end(self) -> None:
        """The scan has come to a result, or has stopped."""
        worthwhile = self._rows >= _WORTH_NOTING or (self._skipped and self._rows > 0)
        if worthwhile and self._low is not None and self._high is not None:
            self._cache.note(self._plan, self._low, self._high, self._writes, self._now)
        self._low = self._high = None
        self._rows, self._skipped = 0, False

    def _extend(self, low: bytes, high: bytes) -> None:
        if self._reverse or self._low is None:
            self._low = low
        if not self._reverse or self._high is None:
            self._high = high


def _first_past(ranges: list[_EmptyRange], key: bytes) -> i64:
    """The first that ends above `key`."""
    low: i64 = 0
    high: i64 = len(ranges)
    while low < high:
        middle = (low + high) >> 1
        if is_below(key, ranges[middle].end):
            high = middle
        else:
            low = middle + 1
    return low


def _cut(ranges: list[_EmptyRange], key: bytes) -> None:
    at = _first_past(ranges, key)
    if at == len(ranges) or is_below(key, ranges[at].start):
        return
    known = ranges[at]
    lower = _EmptyRange(known.start, key, known.time, known.serial)
    upper = _EmptyRange(key + b"\0", known.end, known.time, known.serial)
    lower.keeps_upper = upper.keeps_lower = False
    sides: list[_EmptyRange] = []
    if known.keeps_lower and is_below(lower.start, lower.end):
        sides.append(lower)
    if known.keeps_upper and is_below(upper.start, upper.end):
        sides.append(upper)
    ranges[at : at + 1] = sides


def _serial(known: _EmptyRange) -> int:
    return known.serial
