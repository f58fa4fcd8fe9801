# Compiled by mypyc.
"""One table's journal on one server: its commit times, its watermark, and who waits for it."""

from typing import final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.catalog.journal_records import JournalMark
from ostraca.catalog.tables import ChangeStream
from ostraca.runtime.future import Future
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.journal.index import JournalIndex
from ostraca.tabletserver.tablet import Tablet


@final
class _Waiter:
    def __init__(self, tablets: list[Tablet], time: i64) -> None:
        self.tablets = tablets
        self.time = time
        self.future: Future[None] = Future()

    def is_due(self, watermark: i64) -> bool:
        if watermark > self.time:
            for tablet in self.tablets:
                if tablet.last_change >= self.time or not tablet.serving:
                    return True
        return False


@final
class Journal:
    """A commit time is the clock's, unless the clock has gone back. Commit times then go on from
    where they were, a microsecond at a time, until the clock has caught up. No method waits."""

    def __init__(self, stream: ChangeStream) -> None:
        self.stream: i64 = stream.id
        self.index = JournalIndex(stream.id)
        self.mark = JournalMark(stream.id)  # No higher than the catalog's.
        self.drained = False  # Whether the writes from before the stream have all been applied.
        self._lock = Lock()  # Guards what follows.
        self._floor: i64 = stream.start  # No commit time will be lower.
        self._unsettled: dict[int, None] = {}  # The first commit time of each write, in order.
        self._waiters: list[_Waiter] = []

    def reach(self, time: i64) -> None:
        with self._lock:
            self._floor = max(self._floor, time)

    def begin(self, clock: Clock, rows: i64) -> tuple[i64, i64]:
        """The clock's time and the commit time for the first of a write's rows. Call `settle`."""
        with self._lock:
            time = clock.reserve(rows)
            commit = max(time, self._floor)
            self._floor = commit + rows
            self._unsettled[commit] = None
            return time, commit

    def settle(self, commit: i64) -> None:
        """The write is in the memtables, or never will be."""
        with self._lock:
            del self._unsettled[commit]
            if not self._waiters:
                return
            watermark, waiters = self._watermark(), self._waiters
            due = [waiter for waiter in waiters if waiter.is_due(watermark)]
            if due:
                self._waiters = [waiter for waiter in waiters if waiter not in due]
        for waiter in due:
            waiter.future.set_result(None)

    def advance(self, clock: Clock) -> tuple[i64, i64]:
        """The watermark, below which every change is in a memtable or a file, and the head, below
        which every write so far has its commit time."""
        with self._lock:
            self._floor = max(self._floor, clock.reserve(1))
            return self._watermark(), self._floor

    def wait(self, tablets: list[Tablet], time: i64) -> Future[None]:
        """Done once one of the tablets may have a change from `time` on, or at `wake_all`."""
        waiter = _Waiter(tablets, time)
        with self._lock:
            if not waiter.is_due(self._watermark()):
                self._waiters.append(waiter)
                return waiter.future
        waiter.future.set_result(None)
        return waiter.future

    def wake_all(self) -> None:
        with self._lock:
            waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            waiter.future.set_result(None)

    def _watermark(self) -> i64:
        for commit in self._unsettled:
            return commit
        return self._floor
