"""Writing, opening and merging journal files, and keeping a journal's mark ahead of its times."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.journal_records import (
    JournalFile,
    JournalMark,
    mark_of,
    raise_mark,
)
from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.catalog.tables import TableEntry
from ostraca.model.changes import LATEST, OLDEST, position_after, time_of
from ostraca.model.errors import Conflict, DataDamaged
from ostraca.model.limits import KIB, MIB
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import LocalityGroup, Schema
from ostraca.runtime.world import World
from ostraca.storage.journal import JournalBuffer, JournalIterator, copy_changes
from ostraca.storage.memtable.memtable import Memtable
from ostraca.storage.read_options import ReadOptions, uncached
from ostraca.storage.row.sources import RowIterator
from ostraca.storage.sstable.block_cache import Share
from ostraca.storage.sstable.file_ref import FileRef
from ostraca.storage.sstable.format import Origin
from ostraca.storage.sstable.pins import Pin
from ostraca.storage.sstable.reader import SSTable, SSTableIterator
from ostraca.storage.sstable.writer import SSTableWriter
from ostraca.tabletserver.clock import LEAD_MICROS, STEP_MICROS, Clock
from ostraca.tabletserver.journal.journal import Journal
from ostraca.tabletserver.registry import ServedTable
from ostraca.tabletserver.sstable_store import JOURNAL_SUFFIX, SSTableStore
from ostraca.tabletserver.tablet import Tablet

_logger = logging.getLogger(__name__)

_BLOCK = 32 * KIB  # Journals are read in order.
_FORMAT = Schema(groups=(LocalityGroup("journal", "lz4", _BLOCK),))
_ALL_POSITIONS = (OLDEST, LATEST)
# How far ahead of the clock a mark's horizon is put. A clock goes back by more, or not at all.
_HORIZON_MICROS = STEP_MICROS // 2

_TIER = 8  # This many small files of like size are merged.
_SMALL = 4 * MIB
_PERIODS = 8  # A file expires whole, so a merge stays within this part of the retention.


class JournalStore:
    def __init__(
        self, catalog: Catalog, sstables: SSTableStore, clock: Clock, world: World
    ) -> None:
        self.catalog = catalog
        self._sstables = sstables
        self._clock = clock
        self._world = world
        self._unmergeable: set[JournalFile] = set()  # Those of merges that met damage.

    def flush(
        self, served: ServedTable, tablet: Tablet, memtables: list[Memtable]
    ) -> dict[JournalFile, Pin]:
        """A file of the memtables' changes, if they have any, to be committed with their rows."""
        table, journal = served.rules.entry, served.journal
        if journal is None or not (buffers := buffers_of(memtables, journal)):
            return {}
        self.cover(journal, _end_of(buffers))
        changes = JournalIterator(buffers, [], _ALL_POSITIONS)
        return self._write(table, journal, tablet, changes, self._clock.now())

    def read_checkpoint(self, served: ServedTable) -> bool:
        """Learn which of a replicated table's notes may go. Says whether every site is known to
        obey the table's present GC rules."""
        table = served.rules.entry
        if (replication := table.replication) is None:
            return True
        stored = self.catalog.get(ReplicaCheckpoint, table.name)
        if stored is None or stored.group != replication.group:
            return False
        served.settled = max(served.settled, stored.settled)
        return stored.agreed == replication.primary

    def adopt(self, journal: Journal, tablets: list[Tablet]) -> None:
        """Call this before serving tablets that another has served, here or elsewhere."""
        mark = journal.mark = mark_of(self.catalog, journal.stream)
        journal.reach(mark.floor)
        if mark.horizon > self._clock.now() + _HORIZON_MICROS * 5 // 4:
            journal.reach(mark.horizon)
        for tablet in tablets:
            journal.reach(_end_of(buffers_of(tablet.version.memtables, journal)))
        journal.index.invalidate()

    def is_covered(self, journal: Journal, time: int) -> bool:
        """Whether a successor stays above `time`, even if its clock disowns this one's horizon."""
        mark = journal.mark
        return time <= mark.floor or time <= min(mark.horizon, self._clock.latest + 1)

    def cover(self, journal: Journal, time: int) -> None:
        def raised(mark: JournalMark) -> JournalMark:
            if time > self._clock.latest + 1:
                return replace(mark, floor=max(mark.floor, time + LEAD_MICROS))
            return mark if time <= mark.horizon else replace(mark, horizon=time + _HORIZON_MICROS)

        if not self.is_covered(journal, time):
            journal.mark = raise_mark(self.catalog, journal.stream, raised)

    def openers(
        self, files: Iterable[JournalFile], positions: KeyRange, options: ReadOptions
    ) -> list[tuple[bytes, Callable[[], RowIterator]]]:
        """For a `JournalIterator`. Nothing of a file stays in memory once that is gone."""
        return [(f.file.first_key, partial(self._open, f, positions, options)) for f in files]

    def merge_some(self, served: ServedTable, tablet: Tablet) -> bool:
        """Merge some of a tablet's small files, and say whether there were any to merge."""
        table, journal = served.rules.entry, served.journal
        if journal is None or table.stream is None:
            return False
        journal.index.refresh(self.catalog)
        bounds = tablet.entry.bounds
        own = [f for f in journal.index.files([bounds], _ALL_POSITIONS) if _is_within(f, bounds)]
        own = [each for each in own if each not in self._unmergeable]
        if not (inputs := pick_merge(own, table.stream.retention, self._clock.now())):
            return False
        try:
            openers = self.openers(inputs, _ALL_POSITIONS, uncached())
            created = max(each.file.created for each in inputs)
            changes = JournalIterator([], openers, _ALL_POSITIONS)
            output = self._write(table, journal, tablet, changes, created)
            self.catalog.change(inputs, output)
        except (Conflict, DataDamaged) as error:
            journal.index.invalidate()
            if all(self.catalog.get(JournalFile, each.key()) for each in inputs):
                if isinstance(error, Conflict):
                    raise
                _logger.error("cannot merge journal files: %s", error)
                self._unmergeable.update(inputs)
        else:
            journal.index.replace(inputs, output)
        return True

    def _write(
        self,
        table: TableEntry,
        journal: Journal,
        tablet: Tablet,
        changes: JournalIterator,
        created: int,
    ) -> dict[JournalFile, Pin]:
        name = self._sstables.new_name(JOURNAL_SUFFIX)
        pin = self._sstables.pins.pin(name)
        file = self._sstables.files.create(name)
        try:
            origin = Origin(table.name, table.id, _FORMAT, 0)
            out = SSTableWriter(file, origin, self._world.new_id())
            largest = copy_changes(changes, out)
            info = out.finish(name, created, "")
        except BaseException:
            file.abandon()
            raise
        self._sstables.bytes_written += info.size
        return {JournalFile(journal.stream, tablet.start, tablet.end, info, largest): pin}

    def _open(self, file: JournalFile, positions: KeyRange, options: ReadOptions) -> RowIterator:
        options.allocate(2 * max(_BLOCK, file.largest))
        store = self._sstables
        pin = store.pins.pin(file.file.name)
        sstable = SSTable(FileRef.whole(file.file, 0), pin, store.files, store.cache, Share(0))
        end = min(positions[1], position_after(file.file.last_key))
        return SSTableIterator(
            sstable, (max(positions[0], file.file.first_key), end), False, options
        )


def pick_merge(files: Sequence[JournalFile], retention: int, now: int) -> list[JournalFile]:
    """Small files of like size and age. Those of a period that is over need not be of like size."""
    period = retention // _PERIODS
    alike = defaultdict(list)
    for each in files:
        if each.file.size < _SMALL:
            age = each.file.created // period
            tier = (each.file.size // _BLOCK).bit_length() // 3 if age >= now // period else None
            alike[age, tier].append(each)
    for (_, tier), group in alike.items():
        if len(group) >= (2 if tier is None else _TIER):
            return group[: 2 * _TIER]
    return []


def buffers_of(memtables: list[Memtable], journal: Journal) -> list[JournalBuffer]:
    buffers = (memtable.journal for memtable in memtables)
    return [each for each in buffers if each and each.stream == journal.stream and each.positions]


def _end_of(buffers: list[JournalBuffer]) -> int:
    return max((time_of(buffer.positions[-1]) + 1 for buffer in buffers), default=0)


def _is_within(file: JournalFile, bounds: KeyRange) -> bool:
    return file.start >= bounds[0] and (not bounds[1] or b"" != file.end <= bounds[1])
