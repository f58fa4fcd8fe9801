"""Changes to which rows a tablet has: splits, merges, range drops and handovers."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from ostraca.catalog.records import TabletEntry
from ostraca.catalog.sqlite import CommitInDoubt
from ostraca.model.errors import Conflict, OutcomeUnknown
from ostraca.model.ranges import KeyRange, intersect, subtract
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.flush import Flusher
from ostraca.tabletserver.manifest import Manifest, VersionEdit, retrying
from ostraca.tabletserver.registry import TabletRegistry
from ostraca.tabletserver.sstable_store import narrowed
from ostraca.tabletserver.tablet import Tablet
from ostraca.tabletserver.writer import Writer


class TabletOperations:
    """Callers hold the tablets' locks. Only writes to the rows concerned ever wait."""

    def __init__(
        self,
        registry: TabletRegistry,
        manifest: Manifest,
        flusher: Flusher,
        writer: Writer,
        clock: Clock,
    ) -> None:
        self._registry = registry
        self._manifest = manifest
        self._flusher = flusher
        self._writer = writer
        self._clock = clock

    def split(self, tablet: Tablet, key: bytes, fixed: bool) -> None:
        """`key` is in the tablet. If it is the start already, that can only become fixed."""
        old = tablet.entry
        if key != old.start:
            halves = (replace(old, end=key), replace(old, start=key, fixed_start=fixed))
            sstables = tablet.version.sstables
            self._replace(
                [tablet], [replace(h, files=narrowed(sstables, [h.bounds])) for h in halves]
            )
        elif fixed and not old.fixed_start:
            self._replace([tablet], [replace(old, fixed_start=True)])

    def merge(self, left: Tablet, right: Tablet) -> None:
        """One entry has one log position, so neither may have anything left in the log."""
        self._flusher.flush_most(left)
        self._flusher.flush_most(right)
        with self.paused(left, (left.start, right.end)):
            self._flusher.flush(left)
            self._flusher.flush(right)
            entry = replace(
                left.entry,
                end=right.end,
                files=left.entry.files + right.entry.files,
                position=self._registry.position,
                clock=max(left.clock, right.clock, self._clock.now()),
                epoch=max(left.entry.epoch, right.entry.epoch),
            )
            self._replace([left, right], [entry])

    def drop_range(self, tablet: Tablet, bounds: KeyRange) -> None:
        if subtract(tablet.entry.bounds, bounds):
            self._flusher.flush_most(tablet)
        with self.paused(tablet, intersect(bounds, tablet.entry.bounds) or bounds):
            if self._registry.table_of(tablet).journal:
                raise Conflict("the table's change stream was turned on meanwhile: try again")
            self._flusher.flush(tablet, bounds)

    def release(self, tablet: Tablet, leave_log: bool) -> TabletEntry:
        """Stop serving a tablet, and leave all of it in files. If that fails, it serves on."""
        registry = self._registry
        self._flusher.flush_most(tablet)
        with self.paused(tablet, tablet.entry.bounds), registry.lock:
            registry.swap([tablet], [])
            registry.leaving.append(tablet)
        try:
            self._flusher.flush(tablet)
            if leave_log:
                clock = max(tablet.clock, self._clock.now())
                self._replace([tablet], [replace(tablet.entry, log="", position=0, clock=clock)])
        except BaseException as error:
            if isinstance(error, Conflict | OutcomeUnknown) and not isinstance(
                error, CommitInDoubt
            ):
                raise  # It may be someone else's by now. Its records stay in the log.
            with registry.lock:
                registry.leaving.remove(tablet)
                registry.swap([], [tablet])
            raise
        with registry.lock:
            registry.leaving.remove(tablet)
        return tablet.entry

    @contextmanager
    def paused(self, tablet: Tablet, bounds: KeyRange) -> Iterator[None]:
        """In the block, earlier writes within `bounds` have been applied, and later ones wait."""
        pause = self._writer.pause(self._registry.table_of(tablet), bounds)
        try:
            pause.future.result()
            yield
        finally:
            self._writer.resume(pause)

    def _replace(self, old: list[Tablet], new: list[TabletEntry]) -> None:
        served = self._registry.table_of(old[0])
        retrying(lambda: self._manifest.log_and_apply(VersionEdit(served.rules, old, new)))
