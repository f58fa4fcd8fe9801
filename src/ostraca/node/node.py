"""The tablets that one process serves."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import TableEntry, TabletEntry
from ostraca.model.errors import Conflict, Error, NotServing, OutcomeUnknown, StorageFailed
from ostraca.model.limits import MIB
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end
from ostraca.model.world import World
from ostraca.node.clock import Clock
from ostraca.node.committer import Committer
from ostraca.node.compactor import Compactor
from ostraca.node.flushing import Flushing
from ostraca.node.gauge import Gauge
from ostraca.node.options import Options
from ostraca.node.reads import Reads
from ostraca.node.recovery import Recovery
from ostraca.node.reshaper import Reshaper
from ostraca.node.roster import Roster, Rules, ServedTable
from ostraca.node.shelf import Shelf
from ostraca.node.stats import NodeStats
from ostraca.node.tablet import Tablet
from ostraca.node.tidying import Tidying
from ostraca.storage.files import FileStore
from ostraca.storage.log import Log

_COMPACTION_ATTEMPTS = 10


def not_serving(table: TableEntry) -> Error:
    return NotServing(f"this node does not serve that part of table {table.short_name!r}")


class Node:
    """Serves the tablets that it is told to load. It deletes no file, and decides no ownership.

    `check` is called after every read, and raises if the node may have lost its tablets. `lost`
    is told when a tablet's entry may no longer be as the node believes; it must not wait.
    `missing` makes the error for a row that is not here. `freed` is called when files may have
    fallen out of use. `store_horizon` is the `Clock`'s. Thread-safe.
    """

    def __init__(
        self,
        catalog: Catalog,
        files: FileStore,
        log: Log,
        options: Options,
        world: World,
        store_horizon: Callable[[int], None],
        check: Callable[[], None] | None = None,
        lost: Callable[[Error], None] = lambda error: None,
        missing: Callable[[TableEntry], Error] = not_serving,
        freed: Callable[[], None] = lambda: None,
    ) -> None:
        self.log = log
        self.options = options
        self.clock = clock = Clock(world, store_horizon)
        self.shelf = shelf = Shelf(files, log.name, options.cache_bytes, world)
        self._roster = roster = Roster(missing)
        self.gauge = Gauge(roster, world, options.tablet_size)
        self._reshaper = reshaper = Reshaper(catalog, log, roster, shelf, clock, lost)
        self._compactor = compactor = Compactor(catalog, roster, shelf, reshaper, lost)
        self._flushing: Flushing = Flushing(
            roster,
            reshaper,
            log,
            options,
            world,
            lambda tablet: self._tidying.before_flush(tablet),
            lambda tablet: self._tidying.after_flush(tablet),
        )
        self._tidying: Tidying = Tidying(
            roster, reshaper, compactor, clock, options, world, self._flushing.idle_for, freed
        )
        self._committer = Committer(
            roster,
            log,
            clock,
            options.memtable_bytes // 2,
            self._flushing.make_room,
            check,
            options.gathers,
        )
        # The two calls of `Backend` that are hot. They are bound here to save a frame.
        self.read = Reads(roster, clock, check).read
        self.write = self._committer.write

    def start(self) -> None:
        """Begin background work, once every tablet that needs this node's own log is loaded."""
        self._flushing.chore.start()
        if self.options.background:
            self._tidying.chore.start()

    # Taking and giving up tablets.

    def set_table(self, table: TableEntry) -> None:
        """Obey a table's entry from now on, unless a later version is known."""
        known = self._roster.tables.get(table.id)
        if known is not None and known.rules.entry.version >= table.version:
            return
        rules = Rules(table, self.options.collect, self.clock.expiries)
        with self._reshaper.lock, self._roster.lock:
            served = self._roster.tables.setdefault(table.id, ServedTable(rules))
            if served.rules.entry.version < table.version:
                served.rules = rules
                for tablet in served.map.tablets:
                    self._reshaper.install(tablet, tablet.entry, tablet.view.memtables)
            self.shelf.reserve(served)

    def load(
        self, entries: Iterable[TabletEntry], records: Iterable[tuple[int, bytes]] = ()
    ) -> None:
        """Serve tablets of tables that have been set. `records` are those of the tablets' log."""
        recovery = Recovery(entries, self._reshaper, self.clock)
        recovery.replay(records, self.options.memtable_bytes)
        recovery.adopt(self.log.name, self.log.position)
        for table, tablets in recovery.tablets.items():
            self._roster.swap(table, [], tablets)

    def release(self, table: TableEntry, start: bytes, leave_log: bool = True) -> TabletEntry:
        """Stop serving the tablet at `start`. Returns its committed entry, which needs no record.

        If the entry goes on naming this node's log, it can be loaded again without a commit.
        """
        with self._reshaper.lock:
            return self._reshaper.release(self._tablet(table, start), leave_log)

    def forget(self, table: int) -> None:
        """Stop serving a table, and discard whatever of it is not flushed."""
        with self._reshaper.lock, self._roster.lock:
            if served := self._roster.tables.get(table):
                self._roster.swap(table, served.map.tablets, [])
                self.shelf.reserve(served, False)
                del self._roster.tables[table]

    # Work on tablets. Whatever takes `bounds` raises if a part of them is not served here.

    def rules(self, table: TableEntry) -> Rules:
        return self._roster.served(table).rules

    def tablets(self, table: int | None = None) -> list[Tablet]:
        if table is None:
            return self._roster.tablets()
        served = self._roster.tables.get(table)
        return [] if served is None else served.map.tablets

    def flush(self, table: TableEntry, bounds: KeyRange = EVERYTHING) -> None:
        for _ in self._each(table, bounds, self._reshaper.flush):
            self._tidying.chore.wake()

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        drop, begun = partial(self._reshaper.drop_range, bounds=bounds), False
        try:
            for tablet in self._each(table, bounds, drop):
                begun = True
                self._tidying.after_drop(tablet)
        except StorageFailed as error:
            if begun:
                raise OutcomeUnknown.partly_dropped(error) from error
            raise

    def compact(self, table: TableEntry, bounds: KeyRange = EVERYTHING) -> None:
        key, attempts = bounds[0], 0
        while attempts < _COMPACTION_ATTEMPTS:
            with self._compactor.lock:
                tablet = self._tablet(table, key)
                groups = range(self.rules(table).layout.groups)
                swept = all(self._compactor.sweep(tablet, group) for group in groups)
            if not swept:
                attempts += 1
            elif tablet.end and before_end(tablet.end, bounds[1]):
                key, attempts = tablet.end, 0
                time.sleep(0.001)  # Locks are not fair, and every writer may be waiting for this.
            else:
                return
        raise Conflict(f"table {table.short_name!r} kept changing while it was compacted")

    def split(self, table: TableEntry, key: bytes, fixed: bool = False) -> None:
        """Make a tablet start at `key`. A `fixed` start is never merged away."""
        with self._reshaper.lock:
            self._reshaper.split(self._tablet(table, key), key, fixed)

    def merge(self, table: TableEntry, key: bytes) -> None:
        """Join the tablet that starts at `key` to the one before it."""
        with self._reshaper.lock:
            right = self._tablet(table, key)
            left = self._roster.served(table).map.below(key) if key else None
            if left is None:
                raise self._roster.missing(table)
            if left is not right:
                self._reshaper.merge(left, right)

    def tidy(self) -> None:
        """Do now all the compactions, splits and merges that are due."""
        while self._tidying.work():
            pass

    def release_log(self) -> None:
        self._flushing.release_log()

    def stats(self) -> NodeStats:
        tablets, cache = self.tablets(), self.shelf.cache
        return NodeStats(
            syncs=self._committer.syncs,
            sync_seconds=self._committer.sync_seconds,
            cache_hits=cache.hits,
            cache_misses=cache.misses,
            flushes=self._reshaper.flushes,
            compactions=self._compactor.compactions,
            sstable_bytes_written=self.shelf.bytes_written,
            write_stalls=self._flushing.stalls,
            cache_bytes=cache.size,
            memtable_bytes=self._roster.unflushed,
            tablets=len(tablets),
            sstables=sum(len(tablet.entry.files) for tablet in tablets),
            sstable_bytes=sum(tablet.entry.size for tablet in tablets),
            compaction_debt_bytes=self._tidying.debt,
            failure=self._committer.failure or self._flushing.chore.failure,
        )

    # Ending.

    def close(self) -> None:
        """Answer the writes in hand, and flush if that can be done: the log has them anyway."""
        try:
            self._committer.stop()
            self._stop_chores()
            with self._compactor.lock, self._reshaper.lock, suppress(Error):
                self._compactor.stopping = False  # A caller's compaction has given up by now.
                for tablet in [tablet for tablet in self.tablets() if tablet.unflushed]:
                    self._reshaper.flush(tablet)
                    # A process that lives for one write never gets to its background work.
                    if self.options.background:
                        self._tidying.thin_out(tablet, 8, 8 * MIB)
                self.release_log()
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Stop serving at once, and flush nothing. The log is left open."""
        self.disown()
        self._committer.stop()
        self._stop_chores()

    def disown(self) -> None:
        """Refuse all further requests. Takes no lock, so it is safe in a forked child."""
        self._roster.disowned = True
        tablets, self._roster.tables = self.tablets(), {}
        for tablet in tablets:
            tablet.serving = False

    def _stop_chores(self) -> None:
        self._compactor.stopping = True
        self._tidying.chore.stop()
        self._flushing.chore.stop()

    def _tablet(self, table: TableEntry, key: bytes) -> Tablet:
        tablet = self._roster.served(table).map.at(key)
        if tablet is None:
            raise self._roster.missing(table)
        return tablet

    def _each(
        self, table: TableEntry, bounds: KeyRange, act: Callable[[Tablet], object]
    ) -> Iterator[Tablet]:
        """Yields each tablet once it has been acted on, with no lock held."""
        key = bounds[0]
        while True:
            with self._reshaper.lock:
                tablet = self._tablet(table, key)
                act(tablet)
            yield tablet
            if not tablet.end or not before_end(tablet.end, bounds[1]):
                return
            key = tablet.end
