"""The tablet server: its parts put together, and what its owner may ask of it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from msgspec import Struct

from ostraca.backend.data import WriteRequest
from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import ClockEntry, TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import Conflict, Error
from ostraca.model.limits import MIB
from ostraca.model.mutations import Written
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.runtime.sized_cache import SizedCache
from ostraca.runtime.world import World
from ostraca.storage.files import FileStore
from ostraca.storage.log.interface import Log
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.committer import Committer
from ostraca.tabletserver.compaction import Compactor
from ostraca.tabletserver.compaction_scheduler import CompactionScheduler
from ostraca.tabletserver.flush import Flusher
from ostraca.tabletserver.flush_scheduler import FlushScheduler
from ostraca.tabletserver.journal.deletions import RecordedDeletions
from ostraca.tabletserver.journal.store import JournalStore
from ostraca.tabletserver.journal.streams import JournalStreams
from ostraca.tabletserver.load.monitor import LoadMonitor
from ostraca.tabletserver.manifest import Manifest
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.prefetch import Prefetcher
from ostraca.tabletserver.reader import TabletReader
from ostraca.tabletserver.recovery import Recovery
from ostraca.tabletserver.registry import TableGone, TabletRegistry
from ostraca.tabletserver.sstable_store import SSTableStore
from ostraca.tabletserver.tablet import Tablet
from ostraca.tabletserver.tablet_operations import TabletOperations
from ostraca.tabletserver.writer import Writer

_COMPACTION_ATTEMPTS = 10


class TabletServerStats(Struct, frozen=True, kw_only=True):
    # Counted since it started.
    syncs: int
    sync_seconds: float
    cache_hits: int
    cache_misses: int
    flushes: int
    compactions: int
    sstable_bytes_written: int
    write_stalls: int
    # At this moment.
    cache_bytes: int
    memtable_bytes: int
    tablets: int
    sstables: int
    sstable_bytes: int
    compaction_debt_bytes: int
    failure: str  # Why writes or flushes are failing, if they are.


class TabletServer:
    """Serves the tablets that it is told to load, as `Data`. It deletes no file, and decides no
    ownership. Thread-safe.

    `missing` makes the error for a table, or a key, that is not here. `check` is given a table's
    id for each read and write, and raises if the server may no longer answer for it. `lost` is
    told when a tablet's entry may no longer be as the server believes; it must not wait. `freed`
    is called when files may have fallen out of use.
    """

    def __init__(
        self,
        catalog: Catalog,
        files: FileStore,
        log: Log,
        options: Options,
        world: World,
        store_clock: Callable[[ClockEntry], None],
        missing: Callable[[TableEntry, bytes | None], Error],
        check: Callable[[int], None] | None = None,
        lost: Callable[[Error], None] = lambda error: None,
        freed: Callable[[], None] = lambda: None,
        prefetcher: Prefetcher | None = None,
    ) -> None:
        self.log = log
        self.options = options
        self._started = False
        self.clock = clock = Clock(world, _stored_clock(catalog), store_clock)
        self.sstables = sstables = SSTableStore(
            files, log.name, options.cache_bytes, world, lambda: catalog.format_level
        )
        self._registry = registry = TabletRegistry(missing, log.position)
        self.load_monitor = LoadMonitor(registry, world, options.tablet_size)
        self.plans = SizedCache(options.plan_bytes)
        manifest = Manifest(
            catalog, registry, sstables, options.collect, clock.expiries, self.plans, lost
        )
        self._manifest = manifest
        self._journals = journals = JournalStore(catalog, sstables, clock, world)
        self.streams = JournalStreams(registry, journals, clock, world, check)
        self._deletions = RecordedDeletions(registry, journals, self.write, clock)
        self._flusher = flusher = Flusher(registry, sstables, manifest, clock, options, journals)
        self._compactor = compactor = Compactor(
            registry, sstables, manifest, flusher, self._deletions, options, freed
        )
        self._flushes: FlushScheduler = FlushScheduler(
            registry,
            flusher,
            log,
            options,
            world,
            lambda tablet: self._compactions.before_flush(tablet),
            lambda tablet, size: self._compactions.after_flush(tablet, size),
        )
        stall = self._flushes.stall
        self._committer = Committer(registry, log, clock, world, check, stall.note_growth, options)
        self._writer = Writer(registry, clock, self._committer, stall, check, prefetcher)
        self._operations = TabletOperations(registry, manifest, flusher, self._writer, clock)
        self._compactions: CompactionScheduler = CompactionScheduler(
            registry,
            self._operations,
            compactor,
            clock,
            options,
            world,
            self._flushes.idle_for,
            freed,
        )
        # Bound here, to save a frame on each row that is read.
        self.read = TabletReader(registry, clock, check, prefetcher).read

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        return self._writer.write(request, context)

    def start(self) -> None:
        """Begin background work, once every tablet that needs this server's own log is loaded."""
        self._started = True
        self._flushes.task.start()
        if self.options.background:
            self._compactions.task.start()

    # Taking and giving up tablets.

    @property
    def position(self) -> int:
        """From where in the log a tablet that is loaded now will have its records."""
        return self._registry.position

    def set_table(self, table: TableEntry) -> None:
        """Obey a table's entry from now on, unless a later version is known."""
        self._manifest.set_table(table)
        served = self._registry.tables.get(table.id)
        if served and (journal := served.journal) and not journal.drained:
            self.drain(table.id)
            journal.drained = True
            if self.options.background:
                self.streams.start_merging()
        if served and table.writer:  # Nothing of a view's last maintainer may land after this.
            self.drain(table.id)

    def load(
        self, entries: Iterable[TabletEntry], records: Iterable[tuple[int, bytes]] = ()
    ) -> None:
        """Serve tablets of tables that have been set. `records` are those of the tablets' log."""
        recovery = Recovery(entries, self._registry, self._manifest, self._flusher, self.clock)
        recovery.replay(records, self.options.memtable_bytes)
        if not self._started:  # A folder's log finds its end as it is replayed.
            self._registry.position = self.log.position
        recovery.adopt(self.log.name, self.position)
        for tablets in recovery.tablets.values():
            if journal := self._registry.table_of(tablets[0]).journal:
                self._journals.adopt(journal, tablets)
                self._journals.read_checkpoint(self._registry.table_of(tablets[0]))
            self._registry.swap([], tablets)

    def release(self, table: TableEntry, start: bytes, leave_log: bool = True) -> TabletEntry:
        """Stop serving the tablet at `start`. Returns its committed entry, which needs no record.

        If the entry goes on naming this server's log, it can be loaded again without a commit.
        """
        with self._locked(table, start) as tablet:
            return self._operations.release(tablet, leave_log)

    def drain(self, table: int) -> None:
        """Return once the table's writes that have passed `check` are applied."""
        if tablets := self.tablets(table):
            with self._operations.paused(tablets[0], EVERYTHING):
                pass

    def forget(self, table: int) -> None:
        """Stop serving a table, and discard whatever of it is not flushed."""
        with self._registry.lock:
            if served := self._registry.tables.get(table):
                if served.map.tablets:
                    self._registry.swap(served.map.tablets, [])
                self.sstables.reserve(served, False)
                del self._registry.tables[table]
        self._flushes.task.wake()

    # Work on tablets. Whatever takes `bounds` raises if a part of them is not served here.

    def tablets(self, table: int | None = None) -> list[Tablet]:
        if table is None:
            return self._registry.tablets()
        served = self._registry.tables.get(table)
        return [] if served is None else served.map.tablets

    def has_tablets(self, table: int) -> bool:
        """Those that are being released count too."""
        with self._registry.lock:
            return any(t.table == table for t in self.tablets(table) + self._registry.leaving)

    def flush(self, table: TableEntry, bounds: KeyRange = EVERYTHING) -> None:
        for _ in self._each(table, bounds, self._flusher.flush):
            self._compactions.task.wake()

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> Iterator[Tablet]:
        """Steps for `run_steps`: it is atomic in each tablet, unless the table has a stream."""
        if self._registry.served(table).journal:
            yield from self._deletions.drop_range(table, bounds)
            return
        for tablet in self._each(table, bounds, lambda t: self._operations.drop_range(t, bounds)):
            yield tablet
            self._compactions.after_drop(tablet)

    def compact(self, table: TableEntry, bounds: KeyRange, context: Context) -> None:
        key, attempts = bounds[0], 0
        while attempts < _COMPACTION_ATTEMPTS:
            tablet = self._registry.tablet(table, key)
            with self._unless_gone(table):
                groups = range(self._registry.served(table).rules.layout.groups)
                collection = self._compactor.before_major(tablet, groups, EVERYTHING, context)
                with tablet.compacting:
                    done = all(
                        self._compactor.rewrite(tablet, each, context, collection)
                        for each in groups
                    )
            if not done:
                attempts += 1
            elif tablet.end and before_end(tablet.end, bounds[1]):
                key, attempts = tablet.end, 0
            else:
                return
        raise Conflict(f"table {table.short_name!r} kept changing while it was compacted")

    def split(self, table: TableEntry, key: bytes, fixed: bool = False) -> None:
        """Make a tablet start at `key`. A `fixed` start is never merged away."""
        with self._locked(table, key) as tablet:
            self._operations.split(tablet, key, fixed)

    def merge(self, table: TableEntry, key: bytes) -> None:
        """Join the tablet that starts at `key` to the one before it."""
        with self._locked(table, key, below=True) as left:
            if key and left.end == key:
                with self._locked(table, key) as right:
                    self._operations.merge(left, right)

    def catch_up(self) -> None:
        """Do now all the compactions, splits and merges that are due."""
        while self._compactions.work() or self.streams.merge_files():
            pass

    def release_log(self) -> None:
        self._flushes.release_log()

    def stats(self) -> TabletServerStats:
        tablets, cache = self.tablets(), self.sstables.cache
        return TabletServerStats(
            syncs=self._committer.syncs,
            sync_seconds=self._committer.sync_seconds,
            cache_hits=cache.hits,
            cache_misses=cache.misses,
            flushes=self._flusher.flushes,
            compactions=self._compactor.compactions,
            sstable_bytes_written=self.sstables.bytes_written,
            write_stalls=self._flushes.stall.stalls,
            cache_bytes=cache.size,
            memtable_bytes=self._registry.unflushed,
            tablets=len(tablets),
            sstables=sum(len(tablet.entry.files) for tablet in tablets),
            sstable_bytes=sum(tablet.entry.size for tablet in tablets),
            compaction_debt_bytes=self._compactions.debt,
            failure=self._committer.failure or self._flushes.task.failure,
        )

    # Ending.

    def close(self) -> None:
        """Answer the writes in hand, and flush if that can be done: the log has them anyway."""
        try:
            self._stop_threads()
            for tablet in self.tablets():
                with tablet.compacting:  # A caller's compaction has given up by now.
                    pass
            self._compactor.set_stopped(False)
            with suppress(Error):
                for tablet in self.tablets():
                    self._flush_for_good(tablet)
                self.release_log()
                if self.options.background:
                    self.streams.merge_files()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Stop serving at once, and flush nothing. The log is left open."""
        tablets = self.tablets()
        self.disown()
        self._stop_threads()
        for tablet in tablets:
            with tablet.lock:  # Whoever was changing it has ended.
                pass

    def disown(self) -> None:
        """Refuse all further requests. Takes no lock, so it is safe in a forked child."""
        self._registry.disowned = True
        tablets, self._registry.tables = self.tablets(), {}
        for tablet in tablets:
            tablet.serving = False

    def _flush_for_good(self, tablet: Tablet) -> None:
        with tablet.compacting, tablet.lock:
            if tablet.serving and tablet.unflushed:
                self._flusher.flush(tablet)
                # A process that lives for one write never gets to its background work.
                if self.options.background:
                    self._compactions.limit_files(tablet, 8, 8, 8 * MIB)

    def _stop_threads(self) -> None:
        self._compactor.set_stopped(True)
        self._committer.stop()
        self.streams.close()
        self._flushes.task.stop()
        self._flushes.stall.failure = "the database is closing"
        self._flushes.stall.lift()
        self._compactions.task.stop()  # Only now: its recorded deletions may have been held.
        self._writer.close()

    @contextmanager
    def _locked(self, table: TableEntry, key: bytes, below: bool = False) -> Iterator[Tablet]:
        """The tablet with `key`, which may have been split or merged while its lock was awaited."""
        while True:
            tablet = self._registry.tablet(table, key, below)
            with tablet.lock, self._unless_gone(table):
                if tablet.serving:
                    yield tablet
                    return

    @contextmanager
    def _unless_gone(self, table: TableEntry) -> Iterator[None]:
        try:
            yield
        except TableGone:
            raise self._registry.missing(table, None) from None

    def _each(
        self, table: TableEntry, bounds: KeyRange, act: Callable[[Tablet], object]
    ) -> Iterator[Tablet]:
        """Yields each tablet once it has been acted on, with no lock held."""
        key = bounds[0]
        while True:
            with self._locked(table, key) as tablet:
                act(tablet)
            yield tablet
            if not tablet.end or not before_end(tablet.end, bounds[1]):
                return
            key = tablet.end


def _stored_clock(catalog: Catalog) -> ClockEntry | None:
    """Version 0.1.0 did not always store one. Its tablets then tell how far time had come."""
    if stored := catalog.get(ClockEntry, ""):
        return stored
    latest = max((tablet.clock for tablet in catalog.scan(TabletEntry)), default=0)
    return ClockEntry(latest) if latest else None
