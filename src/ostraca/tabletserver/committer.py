# Compiled by mypyc.
"""The second half of the write path: ordering, appending and applying writes, a group at a time."""

import logging
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from time import perf_counter, sleep
from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.backend.data import WriteRequest
from ostraca.model.changes import position_at
from ostraca.model.errors import Error, OutcomeUnknown, Unavailable
from ostraca.model.limits import MIB
from ostraca.model.mutations import Written
from ostraca.model.ranges import KeyRange
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.runtime.gil import give_way
from ostraca.runtime.world import World
from ostraca.storage.log import record as log_record
from ostraca.storage.log.interface import Log
from ostraca.storage.log.record import RowChange
from ostraca.storage.row.notes import RecentChanges
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.commit_delay import CommitDelay
from ostraca.tabletserver.journal.journal import Journal
from ostraca.tabletserver.latches import Latch
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.recent_timestamps import MILLISECOND, RecentTimestamps
from ostraca.tabletserver.registry import ServedTable, TabletRegistry

_logger: Final = logging.getLogger(__name__)

_GROUP_BYTES: Final = 4 * MIB
_REST_SECONDS: Final = 0.005


@final
class PendingWrite(Latch):
    """A write, from its arrival to its answer. With `bounds` it has no rows, and holds others."""

    def __init__(
        self,
        table: ServedTable,
        request: WriteRequest,
        context: Context,
        time: i64,
        bounds: KeyRange | None = None,
    ) -> None:
        super().__init__([row.key for row in request.rows], bounds, time)
        self.table = table
        self.request = request
        self.context = context
        self.future: Future[Written] = Future()
        self.answer = Written(table.rules.layout.names)
        self.error: Exception | None = None  # Of the whole write, none of which is then logged.
        # What evaluating it has come to.
        self.evaluated: i64 = 0  # Rows.
        self.size: i64 = 0  # Of their changes.
        self.time: i64 = 0  # That of its last row.
        self.journal: Journal | None = None  # If its table has a change stream.
        self.commit_time: i64 = 0  # Then, that of its first row.
        self.later: RecentChanges | None = None  # Of the row of its last change from another site.
        self.failures_before: i64 = -1  # The committer's count, if it saw unapplied changes.


@final
class Committer:
    """Whatever arrives during one sync shares the next, as one log record.

    That is done on a thread of its own. But a lone caller who would only wait commits its write
    itself, since waking that thread and being woken by it costs as much as the sync.

    `check` raises unless a table's answers may be trusted. `applied` is told each record's size.
    """

    def __init__(
        self,
        registry: TabletRegistry,
        log: Log,
        clock: Clock,
        world: World,
        check: Callable[[int], None] | None,
        applied: Callable[[int], None],
        options: Options,
    ) -> None:
        self.syncs: i64 = 0
        self.sync_seconds = 0.0
        self.failure = ""  # Why the last append failed, if it did.
        self.failures: i64 = 0  # Rises once changes that others may have seen are given up.
        self.recent = RecentTimestamps()
        # Writes that may yet be replayed, and so hold their journals' watermarks until the log has
        # taken another record. It does that only once it has disowned theirs.
        self._in_doubt: list[tuple[Journal, int]] = []
        self._registry = registry
        self._log = log
        self._clock = clock
        self._wall = world.micros
        self._check = check
        self._applied = applied
        self._delay = CommitDelay() if options.commit_delay else None
        self._interval = options.commit_interval
        self._queue: SimpleQueue[PendingWrite | None] = SimpleQueue()
        self._lock = Lock()  # Nothing is queued behind the None that stops the thread.
        self._open = True
        self._unanswered: i64 = 0
        self._lone = False  # Whether the last group was of one write, and the log is not at rest.
        self._committing = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="ostraca-commit", daemon=True)
        self._thread.start()

    def submit(self, write: PendingWrite, may_lead: bool = False) -> bool:
        """Writes are settled in the order of these calls, also those that have failed.

        With `may_lead` it can return True, and the caller must then call `lead`.
        """
        with self._lock:
            if self._open:
                self._unanswered += 1
                if may_lead and self._lone and self._unanswered == 1:
                    return self._committing.acquire()
                self._queue.put(write)
                if self._delay is not None:
                    self._delay.arrive()
                return False
        self._give_up(write, self._registry.missing(write.request.table, None))
        self._answer([write])
        return False

    def lead(self, write: PendingWrite) -> None:
        try:
            self._commit([write], self._admit(write))
            self._answer([write])
        finally:
            self._committing.release()
            with self._lock:
                self._unanswered -= 1

    def stop(self) -> None:
        """Answer what is queued, and take no more."""
        with self._lock:
            self._open = False
            self._queue.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        serving = True
        while serving:
            write = self._next()
            self._committing.acquire()
            try:
                serving = self._serve_group(write)
            finally:
                self._committing.release()

    def _next(self) -> PendingWrite | None:
        while True:
            syncs = self.syncs
            try:
                return self._queue.get(timeout=_REST_SECONDS)
            except Empty:
                with self._lock:
                    idle = self._unanswered == 0 and self.syncs == syncs
                    self._lone &= not idle
            if idle:
                self._log.rest()
                return self._queue.get()

    def _serve_group(self, write: PendingWrite | None) -> bool:
        if write is None:
            return False
        group: list[PendingWrite] = []
        size: i64 = 0
        while write is not None:
            group.append(write)
            size += self._admit(write)
            if size >= _GROUP_BYTES or self._queue.empty():
                break
            write = self._queue.get()
        synced = self.sync_seconds
        self._commit(group, size)
        delay = self._delay
        waits = delay is not None and delay.expect(len(group), self._queue.qsize(), size)
        self._answer(group)
        with self._lock:
            self._unanswered -= len(group)
            self._lone = len(group) == 1 and delay is None and self._interval == 0
        if self._interval > 0 and 0 < size < _GROUP_BYTES:
            sleep(max(0.0, self._interval - (self.sync_seconds - synced)))
        elif waits and delay is not None:
            delay.wait(self.sync_seconds - synced)
        return write is not None

    def _admit(self, write: PendingWrite) -> i64:
        """Returns the size that it adds to the record."""
        if write.error is None and 0 <= write.failures_before < self.failures:
            write.error = Unavailable(f"an earlier write to the row failed: {self.failure}")
        if write.error is None:
            return write.size
        self._give_up(write, write.error)
        return 0

    def _commit(self, group: list[PendingWrite], size: i64) -> None:
        writes = [write for write in group if write.error is None]
        try:
            if size > 0:
                self._append(writes)
                self._apply(writes)
            for write in writes:
                if size == 0 and self._check is not None and write.bounds is None:
                    self._check(write.request.table.id)
        except Exception as cause:
            error = cause
            if not isinstance(error, Error):
                _logger.exception("a group commit failed")
                error = OutcomeUnknown(f"a group commit failed: {cause!r}")
            for write in writes:
                self._give_up(write, error)
            return
        for write in writes:
            write.table.latches.settle(write)
            if write.journal is not None:
                write.journal.settle(write.commit_time)
        if size > 0:
            while len(self._in_doubt) > 0:
                journal, commit_time = self._in_doubt.pop()
                journal.settle(commit_time)
            self._applied(size)

    def _append(self, writes: list[PendingWrite]) -> None:
        changes: list[RowChange] = []
        time = self._clock.latest
        for write in writes:
            table: i64 = write.request.table.id
            time = max(time, write.time)
            journal, commit_time = write.journal, write.commit_time
            for row in write.rows:
                if row.change:
                    changes.append(RowChange(table, row.key, row.change))
                    if journal is not None:
                        own = b"" if row.recorded is row.change else row.recorded
                        changes.append(RowChange(-journal.stream, position_at(commit_time), own))
                commit_time += 1
        record = log_record.encode(time, changes)
        began = perf_counter()
        try:
            self._log.append(record)
        except (Unavailable, OutcomeUnknown) as error:
            self.failure = str(error)
            raise
        self.failure = ""
        self.syncs += 1
        self.sync_seconds += perf_counter() - began

    def _apply(self, writes: list[PendingWrite]) -> None:
        """A tablet is given up only once its writes have settled, or with its whole table."""
        registry = self._registry
        position: i64 = self._log.position - 1
        count: i64 = 0
        with registry.lock:
            for write in writes:
                journal, commit_time = write.journal, write.commit_time
                for row in write.rows:
                    tablet = write.table.map.at(row.key) if row.change else None
                    if tablet is not None:
                        registry.unflushed += tablet.put(row.key, row.change, position, write.time)
                        if journal is not None:
                            registry.unflushed += tablet.record(
                                journal.stream, commit_time, row.key, row.recorded
                            )
                    count += 1
                    commit_time += 1
                    if count & 31 == 0:
                        give_way()
            registry.position = position + 1

    def _give_up(self, write: PendingWrite, error: Exception) -> None:
        write.error = error
        write.table.latches.settle(write)
        if write.journal is not None and isinstance(error, OutcomeUnknown):
            self._in_doubt.append((write.journal, write.commit_time))
        elif write.journal is not None:
            write.journal.settle(write.commit_time)
        if write.size > 0:
            self.failures += 1  # Only now: whoever has read the new count sees none of its changes.

    def _answer(self, group: list[PendingWrite]) -> None:
        wall: i64 = self._wall()
        for write in group:
            if write.error is not None:
                write.future.set_exception(write.error)
                continue
            if write.size > 0 and write.time >= wall - wall % MILLISECOND:
                request, tick = write.request, write.table.rules.layout.tick
                self.recent.note(request.table.id, request.rows, write.time, tick)
            write.future.set_result(write.answer)
