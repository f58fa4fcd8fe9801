"""Changes to tablets' files and bounds: flushes, range drops, splits, merges and handovers."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import Record, TabletEntry
from ostraca.catalog.sqlite import CommitInDoubt
from ostraca.model.errors import Conflict, Error, OutcomeUnknown
from ostraca.model.limits import MIB
from ostraca.model.ranges import EVERYTHING, KeyRange, intersect, subtract
from ostraca.node.clock import Clock
from ostraca.node.interrupts import uninterrupted
from ostraca.node.roster import Roster
from ostraca.node.shelf import Shelf
from ostraca.node.tablet import Tablet
from ostraca.storage.compaction_policy import is_interim
from ostraca.storage.copying import copy_rows
from ostraca.storage.file_ref import FileRef
from ostraca.storage.log import Log
from ostraca.storage.memtable import Memtable
from ostraca.storage.sstable import SSTable
from ostraca.storage.view import View


def _narrowed(sstables: list[SSTable], ranges: list[KeyRange]) -> list[FileRef]:
    """References to the parts of some SSTables that lie within `ranges`."""
    refs = []
    for sstable in sstables:
        for part in filter(None, (intersect(sstable.ref.bounds, bounds) for bounds in ranges)):
            if part == sstable.ref.bounds:
                refs.append(sstable.ref)
            else:
                size = sstable.bytes_before(part[1]) - sstable.bytes_before(part[0])
                refs.append(replace(sstable.ref, start=part[0], end=part[1], size=max(size, 1)))
    return refs


class Reshaper:
    """Each change is one catalog transaction, and takes effect only after that has succeeded.

    Callers hold `lock`, which comes before the roster's. `lost` is told when the catalog may no
    longer be as this node believes.
    """

    def __init__(
        self,
        catalog: Catalog,
        log: Log,
        roster: Roster,
        shelf: Shelf,
        clock: Clock,
        lost: Callable[[Error], None],
    ) -> None:
        self.lock = threading.RLock()
        self.flushes = 0
        self._catalog = catalog
        self._log = log
        self._roster = roster
        self._shelf = shelf
        self._clock = clock
        self._lost = lost

    def flush(self, tablet: Tablet, dropping: KeyRange | None = None) -> int:
        """Returns a time before which the files hold every write, and after which none."""
        with self._roster.lock:
            position, now = self._log.position, self._clock.now()
            if dropping is None and not tablet.unflushed and not self._is_behind(tablet):
                return now
            frozen = [memtable for memtable in tablet.view.memtables if memtable.rows]
            tablet.view = View([Memtable(), *frozen], tablet.view.sstables)
        kept = [EVERYTHING] if dropping is None else subtract(EVERYTHING, dropping)
        fresh = self.write_out(tablet, frozen, kept, now)
        files = (*(sstable.ref for sstable in fresh), *_narrowed(tablet.view.sstables, kept))
        entry = replace(tablet.entry, files=files, position=position, clock=now)
        with uninterrupted():
            self.commit([tablet.entry], [entry])
            with self._roster.lock:
                self.install(tablet, entry, tablet.view.memtables[:1])
                if tablet.serving:
                    self._roster.unflushed -= sum(memtable.size for memtable in frozen)
        self.flushes += 1
        return now

    def drop_range(self, tablet: Tablet, bounds: KeyRange) -> None:
        """Narrows the references to files, so no row is read."""
        if subtract(tablet.entry.bounds, bounds):
            self._flush_most(tablet)
        with self._roster.lock:
            self.flush(tablet, bounds)

    @uninterrupted()
    def split(self, tablet: Tablet, key: bytes, fixed: bool) -> None:
        """`key` is in the tablet. If it is the start already, that can only become fixed."""
        old = tablet.entry
        if key == old.start:
            if fixed and not old.fixed_start:
                self.commit([old], [replace(old, fixed_start=True)])
                tablet.entry = replace(old, fixed_start=True)
            return
        entries = [
            replace(half, files=tuple(_narrowed(tablet.view.sstables, [half.bounds])))
            for half in (replace(old, end=key), replace(old, start=key, fixed_start=fixed))
        ]
        self.commit([old], entries)
        with self._roster.lock:
            memtables = zip(*(one.split(key) for one in tablet.view.memtables), strict=True)
            halves = [
                Tablet(entry, self.view(entry, list(own)), load)
                for entry, own, load in zip(entries, memtables, tablet.load.split(key), strict=True)
            ]
            self._roster.swap(tablet.table, [tablet], halves)

    @uninterrupted()
    def merge(self, left: Tablet, right: Tablet) -> None:
        # One entry has one log position, so both must be flushed up to the same one.
        self._flush_most(left)
        self._flush_most(right)
        with self._roster.lock:
            self.flush(left)
            now = self.flush(right)
            files = sorted(left.entry.files + right.entry.files, key=_age_rank(left, right))
            entry = replace(
                left.entry,
                end=right.end,
                files=tuple(files),
                position=self._log.position,
                clock=now,
                epoch=max(left.entry.epoch, right.entry.epoch),
            )
            self.commit([left.entry, right.entry], [entry])
            merged = Tablet(entry, self.view(entry, [Memtable()]), left.load.merge(right.load))
            self._roster.swap(left.table, [left, right], [merged])

    def release(self, tablet: Tablet, leave_log: bool) -> TabletEntry:
        """Stop serving a tablet, and leave all of it in files. If that fails, it serves on."""
        self._flush_most(tablet)
        with self._roster.lock:
            self._roster.swap(tablet.table, [tablet], [])
            self._roster.leaving.append(tablet)
        try:
            now = self.flush(tablet)
            entry = tablet.entry
            if leave_log:
                entry = replace(entry, log="", position=0, clock=now)
                self.commit([tablet.entry], [entry])
        except BaseException as error:
            if isinstance(error, Conflict | OutcomeUnknown) and type(error) is not CommitInDoubt:
                raise  # It may be someone else's by now. Its records stay in the log.
            with self._roster.lock:
                self._roster.leaving.remove(tablet)
                self._roster.swap(tablet.table, [], [tablet])
            raise
        with self._roster.lock:
            self._roster.leaving.remove(tablet)
        return entry

    # Steps that compaction and recovery share.

    def write_out(
        self, tablet: Tablet, memtables: list[Memtable], ranges: list[KeyRange], now: int
    ) -> list[SSTable]:
        """An SSTable for each locality group that the memtables touch."""
        served = self._roster.at_work(tablet.table)
        rules = served.rules
        size = sum(memtable.size for memtable in memtables)
        sstables = []
        for group in range(rules.layout.groups if memtables and ranges else 0):
            fill = partial(copy_rows, View(memtables, []), ranges, rules.layout, group)
            interim = is_interim(size, tablet.entry.files, group)
            sstables += self._shelf.write(served, rules, group, fill, now, interim=interim)
        return sstables

    def commit(self, old: Sequence[Record], new: Sequence[Record]) -> None:
        try:
            self._catalog.change(old, new)
        except (Conflict, OutcomeUnknown) as error:
            self._lost(error)
            raise

    def view(self, entry: TabletEntry, memtables: list[Memtable]) -> View:
        return View(memtables, self._shelf.open(self._roster.at_work(entry.table), entry.files))

    def install(self, tablet: Tablet, entry: TabletEntry, memtables: list[Memtable]) -> None:
        tablet.view = self.view(entry, memtables)
        tablet.entry = entry

    def _is_behind(self, tablet: Tablet) -> bool:
        """Whether a copy of its entry, as in a backup, could show a cell that has expired here."""
        expires = self._roster.at_work(tablet.table).rules.layout.expires
        return expires and tablet.entry.clock < self._clock.expiries.latest

    def _flush_most(self, tablet: Tablet) -> None:
        """While it still takes writes, so that they wait only for a small second flush."""
        if tablet.unflushed > MIB:
            self.flush(tablet)


def _age_rank(*tablets: Tablet) -> Callable[[FileRef], int]:
    """Interleaves tablets' files from the oldest up, keeping each tablet's own order."""
    ranks = {
        ref: index - len(tablet.entry.files)
        for tablet in tablets
        for index, ref in enumerate(tablet.entry.files)
    }
    return ranks.__getitem__
