# Compiled by mypyc.
"""A node's write path: one thread that orders, logs and applies every write."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from time import perf_counter, thread_time_ns
from typing import Final, final

from librt.threading import Lock
from mypy_extensions import i64

from ostraca.catalog.records import TableEntry
from ostraca.model.errors import Error, OutcomeUnknown, Unavailable
from ostraca.model.limits import MIB
from ostraca.model.mutations import RowWrite, Written
from ostraca.node.clock import Clock
from ostraca.node.gathering import Gathering
from ostraca.node.group import Group, Request
from ostraca.node.roster import Roster
from ostraca.storage import edits
from ostraca.storage.log import Log

_logger: Final = logging.getLogger(__name__)

_GROUP_BYTES: Final = 4 * MIB
_REST_SECONDS: Final = 0.005


@final
class Committer:
    """Whatever arrives during one sync shares the next.

    `make_room` is called when memtables hold `high_water` bytes. It may wait, or raise to
    refuse the writes. `check` raises unless answers that log nothing may be trusted.
    """

    def __init__(
        self,
        roster: Roster,
        log: Log,
        clock: Clock,
        high_water: i64,
        make_room: Callable[[], None],
        check: Callable[[], None] | None,
        gathers: bool,
    ) -> None:
        self.syncs: i64 = 0
        self.sync_seconds = 0.0
        self.failure = ""  # Why the last append failed, if it did.
        self._roster = roster
        self._log = log
        self._clock = clock
        self._high_water = high_water
        self._make_room = make_room
        self._gathering = Gathering() if gathers else None
        self._check = check
        self._queue: SimpleQueue[Request | None] = SimpleQueue()
        self._door = Lock()  # Nothing is queued behind the None that stops the thread.
        self._open = True
        self._thread = threading.Thread(target=self._run, name="ostraca-commit", daemon=True)
        self._thread.start()

    def write(self, table: TableEntry, rows: list[RowWrite]) -> Future[Written]:
        """As `Backend.write`."""
        self._roster.served(table)
        request = Request(table, rows)
        with self._door:
            if not self._open:
                raise self._roster.missing(table)
            self._queue.put(request)
            if self._gathering is not None:
                self._gathering.arrive()
        return request.future

    def stop(self) -> None:
        """Answer what is queued, and take no more."""
        with self._door:
            self._open = False
            self._queue.put(None)
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def _run(self) -> None:
        while self._serve_group():
            pass

    def _serve_group(self) -> bool:
        try:
            first = self._queue.get(timeout=_REST_SECONDS)
        except Empty:
            self._log.rest()
            first = self._queue.get()
        if first is None:
            return False
        requests = [first]
        failure: Exception | None = None
        synced = self.sync_seconds
        size: i64 = 0
        try:
            if self._roster.unflushed >= self._high_water:
                self._make_room()
            with self._roster.lock:
                size = self._commit(requests)
        except Error as error:
            failure = error
        except Exception as error:
            _logger.exception("a group commit failed")
            failure = OutcomeUnknown(f"a group commit failed: {error!r}")
        gathering = self._gathering
        waits = gathering is not None and gathering.expect(len(requests), self._queue.qsize(), size)
        for request in requests:
            answer = request.answer if failure is None else failure
            if isinstance(answer, Written):
                request.future.set_result(answer)
            else:
                request.future.set_exception(answer)
        if waits and gathering is not None:
            gathering.wait(self.sync_seconds - synced)
        return True

    def _commit(self, requests: list[Request]) -> i64:
        """Adds to `requests` those that have queued behind the first. Returns their edits' size."""
        began: i64 = thread_time_ns()
        group = Group(self._roster, self._clock)
        group.add(requests[0])
        while group.size < _GROUP_BYTES and not self._queue.empty():
            request = self._queue.get()
            if request is None:
                self._queue.put(None)
                break
            requests.append(request)
            group.add(request)
        self._clock.cover()  # A condition that writes nothing may have found a cell expired.
        if not group.edits:
            if self._check is not None:
                self._check()
            return 0
        position = self._log.position
        self._append(edits.encode(self._clock.latest, group.edits))
        group.apply(position, thread_time_ns() - began)
        return group.size

    def _append(self, record: bytes) -> None:
        began = perf_counter()
        try:
            self._log.append(record)
        except (Unavailable, OutcomeUnknown) as error:
            self.failure = str(error)
            raise
        self.failure = ""
        self.syncs += 1
        self.sync_seconds += perf_counter() - began
