"""The `Streams` of a tablet server: pages of changes from its own tablets' journals."""

import threading
from collections.abc import Callable
from functools import partial

from ostraca.backend.streams import WAIT_SECONDS, ChangesRequest
from ostraca.catalog.tables import ChangeStream
from ostraca.model.changes import LATEST, OLDEST, ChangePage, position_at, time_of
from ostraca.model.display import show_time
from ostraca.model.errors import DataDamaged, FailedPrecondition
from ostraca.model.ranges import before_end
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future, completed
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.journal import JournalIterator, fill_page
from ostraca.storage.read_options import Incomplete, ReadOptions
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.journal.journal import Journal
from ostraca.tabletserver.journal.store import JournalStore, buffers_of
from ostraca.tabletserver.registry import ServedTable, TabletRegistry
from ostraca.tabletserver.tablet import Tablet

_MERGE_SECONDS = 10.0
_RELOAD_ROUNDS = 360  # After so many, an index forgets the files that have expired.


class JournalStreams:
    """`check` is called after each read, and raises unless the table's answers may be trusted.

    Its threads start when they are first needed.
    """

    def __init__(
        self,
        registry: TabletRegistry,
        store: JournalStore,
        clock: Clock,
        world: World,
        check: Callable[[int], None] | None,
    ) -> None:
        self._registry = registry
        self._store = store
        self._clock = clock
        self._check = check
        self._waking = PeriodicTask("stream waits", self._wake_all, WAIT_SECONDS, world)
        self._merging = PeriodicTask("journal merges", self._merge_round, _MERGE_SECONDS, world)
        self._rounds = 0
        self._lock = threading.Lock()  # Guards what follows.
        self._started: set[PeriodicTask] = set()
        self._awaited: set[Journal] = set()
        self._closed = False

    def read(self, request: ChangesRequest, context: Context) -> Future[ChangePage]:
        try:
            return completed(self._read(request, ReadOptions(context, not context.may_wait, False)))
        except Incomplete:
            return context.defer(partial(self._read, request, ReadOptions(context, False, False)))

    def wait(self, request: ChangesRequest, context: Context) -> Future[None]:
        _, _, journal = self._journal(request)
        if request.start in (OLDEST, LATEST):
            return completed(None)
        future = journal.wait(self._tablets(request)[0], time_of(request.start))
        if not future.done():
            with self._lock:
                self._awaited.add(journal)
            self._start(self._waking)
            if self._closed:
                self._wake_all()
        return future

    def start_merging(self) -> None:
        self._start(self._merging)

    def merge_files(self) -> bool:
        """Do a merge for each tablet that needs one, and say whether any did."""
        tables = [served for served in list(self._registry.tables.values()) if served.journal]
        merged = [self._store.merge_some(t, tablet) for t in tables for tablet in t.map.tablets]
        return any(merged)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._merging.stop()
        self._waking.stop()
        self._wake_all()

    def _read(self, request: ChangesRequest, options: ReadOptions) -> ChangePage:
        """A watermark promises that nothing more commits below it, whoever serves the rows next.
        So it is stored first, and only then is it checked that they are still served here."""
        while True:
            served, stream, journal = self._journal(request)
            if request.floor:
                self._clock.reach(request.floor)
                journal.reach(request.floor)
            watermark, head = journal.advance(self._clock)
            tablets, splits = self._tablets(request)
            end = position_at(min(watermark, request.until or watermark))
            page = ChangePage(stream.token_id, served.rules.layout.names, end, head)
            page.splits = splits
            if request.start != LATEST:
                self._fill(page, request, stream, journal, tablets, options)
            clock_time = min(watermark, self._clock.latest)
            if not (
                self._clock.is_stored(clock_time) and self._store.is_covered(journal, watermark)
            ):
                if options.quick:
                    raise Incomplete
                self._clock.store(clock_time)
                self._store.cover(journal, watermark)
            if self._check is not None:
                self._check(request.table.id)
            # Once the stream is off, writes no longer hold the watermark back.
            if served.journal is journal and all(tablet.serving for tablet in tablets):
                return page

    def _fill(
        self,
        page: ChangePage,
        request: ChangesRequest,
        stream: ChangeStream,
        journal: Journal,
        tablets: list[Tablet],
        options: ReadOptions,
    ) -> None:
        # In this order: a flush adds its file to the index before it lets go of the memtable.
        buffers = [b for tablet in tablets for b in buffers_of(tablet.version.memtables, journal)]
        index, end, tried = journal.index, page.reached, None
        while True:
            if not index.fresh:
                if options.quick:
                    raise Incomplete
                index.refresh(self._store.catalog)
            first = max(stream.start, index.expired)
            start = request.start or position_at(max(first, self._clock.now() - stream.retention))
            page.positions, page.changes, page.reached = [], [], max(start, end)
            files = index.files(request.ranges, (start, end)) if start < end else []
            if time_of(start) < max(stream.start, index.expired):
                raise _not_kept(request, stream, index.expired)
            if not options.quick:
                options.allocate(request.budget)
            try:
                openers = self._store.openers(files, (start, end), options)
                changes = JournalIterator(buffers, openers, (start, end))
                return fill_page(page, changes, request.ranges, request.budget, options)
            except DataDamaged:
                if files == tried:
                    raise
                tried = files  # One of them may have expired, or been merged.
                index.invalidate()

    def _journal(self, request: ChangesRequest) -> tuple[ServedTable, ChangeStream, Journal]:
        served = self._registry.served(request.table)
        with self._registry.lock:
            stream, journal = served.rules.entry.stream, served.journal
        name = request.table.short_name
        if stream is None or journal is None:
            raise FailedPrecondition(f"table {name!r} has no change stream")
        if request.stream not in (0, stream.token_id):
            raise FailedPrecondition(
                f"the token is not from the present change stream of table {name!r}, "
                f"which began at {show_time(stream.start)}"
                + (", or is from before a repair that lost rows" if stream.repair else "")
            )
        return served, stream, journal

    def _tablets(self, request: ChangesRequest) -> tuple[list[Tablet], list[bytes]]:
        """Those that have the rows, and the keys within the ranges at which one starts."""
        tablets: list[Tablet] = []
        splits = []
        for key, end in request.ranges:
            while True:
                tablet = self._registry.tablet(request.table, key)
                if not tablets or tablets[-1] is not tablet:
                    tablets.append(tablet)
                if not tablet.end or not before_end(tablet.end, end):
                    break
                splits.append(key := tablet.end)
        return tablets, splits

    def _start(self, task: PeriodicTask) -> None:
        with self._lock:
            if task not in self._started and not self._closed:
                self._started.add(task)
                task.start()

    def _wake_all(self) -> None:
        with self._lock:
            journals, self._awaited = self._awaited, set()
        for journal in journals:
            journal.wake_all()

    def _merge_round(self) -> bool:
        self._rounds += 1
        for served in list(self._registry.tables.values()):
            if served.journal and self._rounds % _RELOAD_ROUNDS == 0:
                served.journal.index.invalidate()
        return self.merge_files()


def _not_kept(request: ChangesRequest, stream: ChangeStream, expired: int) -> FailedPrecondition:
    name, wanted = request.table.short_name, show_time(time_of(request.start))
    why = "older ones have expired" if expired > stream.start else "it began then"
    return FailedPrecondition(
        f"the change stream of table {name!r} cannot be read from {wanted}: it has the changes "
        f"since {show_time(max(stream.start, expired))}, as {why}"
    )
