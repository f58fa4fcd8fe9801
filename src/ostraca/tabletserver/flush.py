"""Writing a tablet's memtables to SSTables, and with that, dropping a range of its rows."""

from functools import partial

from msgspec.structs import replace

from ostraca.model.limits import MIB
from ostraca.model.ranges import EVERYTHING, KeyRange, contains, intersect, subtract
from ostraca.storage.compaction_iterator import copy_rows
from ostraca.storage.memtable.memtable import Memtable
from ostraca.storage.read_options import uncached
from ostraca.storage.sstable.reader import SSTable
from ostraca.storage.version import Version
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.journal.store import JournalStore
from ostraca.tabletserver.manifest import Manifest, VersionEdit, freeze, retrying
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.policy import file_size
from ostraca.tabletserver.registry import TableRules, TabletRegistry
from ostraca.tabletserver.sstable_store import SSTableStore, narrowed
from ostraca.tabletserver.tablet import Tablet


class Flusher:
    """Callers hold the tablet's lock."""

    def __init__(
        self,
        registry: TabletRegistry,
        sstables: SSTableStore,
        manifest: Manifest,
        clock: Clock,
        options: Options,
        journals: JournalStore,
    ) -> None:
        self.flushes = 0
        self._registry = registry
        self._sstables = sstables
        self._manifest = manifest
        self._clock = clock
        self._options = options
        self._journals = journals

    def flush(self, tablet: Tablet, dropping: KeyRange | None = None) -> int:
        """Returns a time before which the files hold every write, and by which they may be judged.

        `dropping` only narrows the references to files, so no row is read. Writes within it must
        have been paused.
        """
        time = self._settled_time(tablet)
        with self._registry.lock:
            if dropping is None and not tablet.unflushed and not self._is_behind(tablet):
                return time
            frozen, position = freeze(tablet), self._registry.position
        retrying(
            lambda: self._manifest.log_and_apply(
                self.edit(tablet, frozen, tablet.entry.log, position, dropping)
            )
        )
        self.flushes += 1
        return time

    def flush_within(self, tablet: Tablet, bounds: KeyRange) -> int:
        """As `flush`, for the rows within `bounds`. If the memtables have none, it does nothing."""
        time = self._settled_time(tablet)
        nearest = (each.keys_near(bounds[0], False, 1) for each in tablet.version.memtables)
        if any(contains(bounds, key) for keys in nearest for key in keys):
            return self.flush(tablet)
        return time

    def flush_most(self, tablet: Tablet) -> None:
        """Before writes are paused for a flush, so that they wait only for a small one."""
        if tablet.unflushed > MIB:
            self.flush(tablet)

    def edit(
        self,
        tablet: Tablet,
        memtables: list[Memtable],
        log: str,
        position: int,
        dropping: KeyRange | None = None,
    ) -> VersionEdit:
        """Write out memtables, after which the tablet needs `log` only from `position` on."""
        served = self._registry.table_of(tablet)
        rules = served.rules
        self._journals.read_checkpoint(served)
        kept = [EVERYTHING] if dropping is None else subtract(EVERYTHING, dropping)
        written = self._write(tablet, rules, [each for each in memtables if each.rows], kept)
        files = (*(sstable.ref for sstable in written), *narrowed(tablet.version.sstables, kept))
        clock = max(tablet.clock, self._clock.now())
        entry = replace(tablet.entry, files=files, log=log, position=position, clock=clock)
        journal = self._journals.flush(served, tablet, memtables)
        return VersionEdit(rules, [tablet], [entry], memtables, written, journal=journal)

    def _write(
        self, tablet: Tablet, rules: TableRules, memtables: list[Memtable], ranges: list[KeyRange]
    ) -> list[SSTable]:
        """A sorted run for each locality group that the memtables touch."""
        served, now = self._registry.table_of(tablet), self._clock.trusted_now()
        version, written = Version(memtables, []), []
        for group in range(rules.layout.groups if memtables and ranges else 0):
            limit = file_size(self._options, rules.entry.schema.groups[group])
            left = ranges
            while left:
                fill = partial(copy_rows, version, left, rules.layout, group, limit, uncached())
                sstables, key = self._sstables.write(served, rules, group, fill, now)
                written += sstables
                left = [part for each in left if key and (part := intersect(each, (key, b"")))]
        return written

    def _settled_time(self, tablet: Tablet) -> int:
        return self._registry.table_of(tablet).latches.earliest(self._clock.trusted_now())

    def _is_behind(self, tablet: Tablet) -> bool:
        """Whether a copy of its entry, as in a backup, could show a cell that has expired here."""
        expires = self._registry.table_of(tablet).rules.layout.expires
        return expires and tablet.entry.clock < self._clock.expiries.latest
