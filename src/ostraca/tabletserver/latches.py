# Compiled by mypyc.
"""Row latches: the order in which writes to a row are evaluated, and what each of them sees.

A write asks for all its rows at once, and gets them when the writes that asked earlier have let
go. So there are no deadlocks. A write lets go as soon as it is queued for the log, and the next
one is shown its change although that is not yet durable. So a hot counter still shares syncs.
"""

from typing import final

from librt.threading import Lock
from mypy_extensions import i64, mypyc_attr

from ostraca.model.ranges import KeyRange, contains, intersect
from ostraca.storage.memtable.row import MemtableRow, apply_change


@final
@mypyc_attr(acyclic=True)
class LatchedRow:
    """One row of a write, until the write has been applied or has failed."""

    def __init__(self, key: bytes, holder: "Latch") -> None:
        self.key = key
        self.holder = holder
        self.change = b""  # A packed row, once it has been worked out. Empty if there is none.
        self.recorded = b""  # With a change stream: the packed change that goes with it.
        self.settled = False
        self.before: LatchedRow | None = None  # The same row in the write before.
        # The changes from `_oldest` up to this one, combined.
        self._oldest: LatchedRow | None = None
        self._combined: MemtableRow | None = None

    def unapplied(self) -> MemtableRow | None:
        """What earlier writes have changed that a memtable may not have yet.

        Ask this first, and the tablet then: to see a change twice does no harm.
        """
        newest_first: list[LatchedRow] = []
        combined: MemtableRow | None = None
        oldest: LatchedRow | None = None
        row = self.before
        while row is not None and not row.settled:
            known, changes = row._oldest, row._combined
            if known is not None and not known.settled:
                oldest, combined = known, changes
                break
            newest_first.append(row)
            oldest, row = row, row.before
        for row in reversed(newest_first):
            if row.change:
                combined = apply_change(row.change, combined)
        if len(newest_first) > 0 and newest_first[0] is not oldest:
            newest_first[0]._oldest, newest_first[0]._combined = oldest, combined
        return combined

    def settle(self) -> None:
        self.settled = True
        self.before = self._oldest = self._combined = None


class Latch:
    """On the rows with `keys`, or on every row within `bounds`. It was asked for at `time`."""

    def __init__(self, keys: list[bytes], bounds: KeyRange | None, time: i64) -> None:
        self.rows = [LatchedRow(key, self) for key in keys]
        self.bounds = bounds
        self.asked_at = time
        self.awaited: i64 = 0  # Earlier latches that have yet to be released.
        self.released = False
        self.followers: list[Latch] = []

    def follow(self, earlier: "Latch") -> None:
        if earlier.released or earlier is self:
            return
        if len(earlier.followers) == 0 or earlier.followers[-1] is not self:
            earlier.followers.append(self)
            self.awaited += 1

    def overlaps(self, bounds: KeyRange) -> bool:
        if self.bounds is not None:
            return intersect(self.bounds, bounds) is not None
        for row in self.rows:
            if contains(bounds, row.key):
                return True
        return False


@final
class RowLatches:
    """Of one table, so that splits and merges do not concern them. No method waits."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._last: dict[bytes, LatchedRow] = {}  # Of each row, the latest that is not settled.
        self._unsettled: dict[Latch, None] = {}  # Oldest first.
        self._ranges: list[Latch] = []  # Those not yet released.

    def acquire(self, latch: Latch) -> bool:
        """Whether it is granted now. If not, a later `release` returns it."""
        with self._lock:
            for row in latch.rows:
                before = row.before = self._last.get(row.key)
                self._last[row.key] = row
                if before is not None:
                    latch.follow(before.holder)
            for earlier in self._ranges:
                if earlier.bounds is not None and latch.overlaps(earlier.bounds):
                    latch.follow(earlier)
            if latch.bounds is not None:
                for earlier in self._unsettled:
                    if earlier.overlaps(latch.bounds):
                        latch.follow(earlier)
                self._ranges.append(latch)
            self._unsettled[latch] = None
            return latch.awaited == 0

    def release(self, latch: Latch) -> list[Latch]:
        """Returns the latches that are granted by this."""
        granted: list[Latch] = []
        with self._lock:
            latch.released = True
            if latch.bounds is not None:
                self._ranges.remove(latch)
            for follower in latch.followers:
                follower.awaited -= 1
                if follower.awaited == 0:
                    granted.append(follower)
            latch.followers.clear()
        return granted

    def settle(self, latch: Latch) -> None:
        """Its changes are in the memtables, or never will be. Each latch must come to this."""
        with self._lock:
            del self._unsettled[latch]
            for row in latch.rows:
                row.settle()
                if self._last.get(row.key) is row:
                    del self._last[row.key]
            latch.rows = []

    def earliest(self, time: i64) -> i64:
        """`time`, unless a write that is not settled may have been evaluated before it."""
        with self._lock:
            for latch in self._unsettled:
                return min(time, latch.asked_at)
        return time
