# Compiled by mypyc.
"""Remembers stretches of keys in which a scan found nothing.

A queue deletes at its head and scans from its start. Until a compaction, each scan would walk
over every row deleted before it.
"""

from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

_MOST: Final = 16


@final
class _EmptyRange:
    def __init__(self, plan: i64, start: bytes, end: bytes, time: i64) -> None:
        self.plan = plan  # Its id. The plan itself would outlive its cache.
        self.time = time  # Before this, which a clock can step back to, cells had yet to expire.
        self.start = start
        self.end = end


@final
class EmptyRangeCache:
    """A writer calls `forget`, then changes the row, then adds one to `writes`, all in `lock`."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.writes: i64 = 0
        self._known: list[_EmptyRange] = []

    def skip(self, plan: i64, start: bytes, now: i64) -> bytes:
        """Where a forward scan from `start` may begin."""
        for known in self._known:
            if known.plan == plan and known.start <= start < known.end and known.time <= now:
                return known.end
        return start

    def note(self, plan: i64, start: bytes, end: bytes, writes: i64, now: i64) -> None:
        """A scan that began when the count was `writes` found nothing from `start` up to `end`."""
        with self.lock:
            if writes != self.writes:
                return
            kept: list[_EmptyRange] = []
            for known in self._known:
                if known.plan == plan and known.start <= start <= known.end:
                    start, end = known.start, max(end, known.end)
                    now = max(now, known.time)
                else:
                    kept.append(known)
            self._known = [_EmptyRange(plan, start, end, now), *kept[: _MOST - 1]]

    def forget(self, key: bytes) -> None:
        for known in self._known:
            if known.start <= key < known.end:
                known.end = key
