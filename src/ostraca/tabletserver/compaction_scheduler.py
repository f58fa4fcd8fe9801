"""Runs the compactions, splits and merges that the policy picks."""

import logging
import math
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from ostraca.catalog.records import TabletEntry
from ostraca.model.errors import DataDamaged, Error
from ostraca.runtime.context import Context
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.compaction_iterator import families_of
from ostraca.storage.sstable.file_ref import FileRef
from ostraca.storage.sstable.sampling import middle_key, overlap
from ostraca.tabletserver import policy
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.compaction import Compactor
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.policy import Compaction, GroupState, TabletState
from ostraca.tabletserver.registry import TabletRegistry
from ostraca.tabletserver.tablet import Tablet
from ostraca.tabletserver.tablet_operations import TabletOperations

_logger = logging.getLogger(__name__)

# With this many sorted runs in a locality group, flushing stops to compact.
_TOO_MANY_RUNS = 24
_TOO_MANY_FILES = 200  # And with this many files. So does whoever drops a range.
# During a major compaction, a tablet may flush this share of its size, and that share of what the
# compaction has freed so far. Otherwise overwrites could pile up garbage faster than it is freed.
_OUTRUN, _REFILL = 0.05, 0.35
_PACING_SECONDS = 0.01
_DAMAGE_PAUSE_SECONDS = 600


@dataclass
class _Needs:
    """What a tablet needs. That holds until its entry changes, or a time comes."""

    entry: TabletEntry
    until: float = -math.inf
    split_key: bytes | None = None
    compactions: list[Compaction] = field(default_factory=list)
    overlaps: dict[FileRef, float] = field(default_factory=dict)  # Finding one reads files.


@dataclass
class _Reclaiming:
    """A major compaction that is under way, to which its tablet's flushes are paced."""

    tablet: Tablet
    size: int  # Of the tablet's files, at the start.
    flushed: int = 0

    def allows(self, size: int) -> bool:
        freed = max(0, self.size + self.flushed - self.tablet.entry.size)
        return self.flushed + size <= _OUTRUN * self.size + _REFILL * freed


class CompactionScheduler:
    """`freed` is called when files may have fallen out of use."""

    def __init__(
        self,
        registry: TabletRegistry,
        operations: TabletOperations,
        compactor: Compactor,
        clock: Clock,
        options: Options,
        world: World,
        idle_for: Callable[[Tablet], float],
        freed: Callable[[], None],
    ) -> None:
        self.task = PeriodicTask("compaction", self.work, min(1.0, options.idle / 2), world)
        self.debt = 0  # Bytes in the compactions that were due at the last look.
        self._registry = registry
        self._operations = operations
        self._compactor = compactor
        self._clock = clock
        self._options = options
        self._world = world
        self._idle_for = idle_for
        self._freed = freed
        self._working = threading.Lock()  # One round at a time. No request takes this.
        self._needs: dict[Tablet, _Needs] = {}
        self._reclaiming: _Reclaiming | None = None

    def before_flush(self, tablet: Tablet) -> None:
        reclaiming = self._reclaiming
        if reclaiming is None or reclaiming.tablet is not tablet:
            return
        while self._reclaiming is reclaiming and not reclaiming.allows(tablet.unflushed):
            time.sleep(_PACING_SECONDS)

    def after_flush(self, tablet: Tablet, size: int) -> None:
        """The flush has written `size` bytes."""
        if (reclaiming := self._reclaiming) and reclaiming.tablet is tablet:
            reclaiming.flushed += size
        self.task.wake()
        if self._options.background:
            self.limit_files(tablet, _TOO_MANY_RUNS, _TOO_MANY_FILES, self._options.tablet_size)

    def after_drop(self, tablet: Tablet) -> None:
        """Each dropped range cuts files in two, and spoils the compactions that are under way."""
        self.task.wake()
        if self._options.background:
            with suppress(Error):  # The rows are dropped all the same.
                self.limit_files(
                    tablet, sys.maxsize, _TOO_MANY_FILES, 2 * self._options.tablet_size
                )

    def limit_files(self, tablet: Tablet, runs: int, files: int, most_bytes: int) -> None:
        """Merge now, if a locality group has that many runs or files and the merge is no larger."""
        for group in {ref.group for ref in tablet.entry.files}:
            if not _is_crowded(tablet, group, runs, files):
                continue
            with tablet.compacting, self._sparing_others(tablet):
                job = policy.pick_merge([sstable.ref for sstable in tablet.sstables(group)])
                if job and job.size <= most_bytes and _is_crowded(tablet, group, runs, files):
                    self._compactor.run(tablet, job, Context())

    def work(self) -> bool:
        """Do the most urgent job, and say whether there was one."""
        with self._working:
            tablets = self._registry.tablets()
            self._needs = {tablet: self._needs_of(tablet) for tablet in tablets}
            needs, now = list(self._needs.values()), self._world.monotonic()
            due = [(t, each) for t, each in zip(tablets, needs, strict=True) if now >= each.until]
            if not due and not any(each.compactions or each.split_key for each in needs):
                self.debt = 0
                return False
            self._assess(due, tablets, now)
            states = [
                TabletState(each.entry, tablet.size, each.split_key, each.compactions)
                for tablet, each in zip(tablets, needs, strict=True)
            ]
            self.debt = sum(job.size for state in states for job in state.compactions)
            job = policy.pick_job(states, self._options)
            if job is None:
                return False
            self._run(job, tablets, needs[job.tablet].entry)
        self._freed()
        return True

    def _assess(self, due: list[tuple[Tablet, _Needs]], tablets: list[Tablet], now: float) -> None:
        referenced = policy.referenced_bytes(ref for each in tablets for ref in each.entry.files)
        for tablet, needs in due:
            needs.until = now + self._options.idle / 3
            with self._sparing_others(tablet):
                too_large = tablet.entry.size > self._options.tablet_size
                needs.split_key = middle_key(tablet.version.sstables) if too_large else None
                groups = {ref.group for ref in tablet.entry.files}
                found = (self._assess_group(tablet, needs, group, referenced) for group in groups)
                needs.compactions = list(filter(None, found))

    def _assess_group(
        self, tablet: Tablet, needs: _Needs, group: int, referenced: Mapping[str, float]
    ) -> Compaction | None:
        served, sstables = self._registry.tables.get(tablet.table), tablet.sstables(group)
        if served is None or not sstables:
            return None
        for at, sstable in enumerate(sstables):
            if sstable.ref not in needs.overlaps:
                needs.overlaps[sstable.ref] = overlap(sstable, sstables[at + 1 :])
        state = GroupState(
            [sstable.ref for sstable in sstables],
            families_of(served.rules.layout, group),
            referenced,
            needs.overlaps,
            self._clock.trusted_now(),
            self._idle_for(tablet) >= self._options.idle,
            round(self._options.idle * 1e6),
        )
        return policy.pick_compaction(state)

    def _run(self, job: policy.Job, tablets: list[Tablet], entry: TabletEntry) -> None:
        """Does nothing if the tablet's entry has changed, for what it needs may have too."""
        tablet = tablets[job.tablet]
        if tablet.entry is not entry:
            return
        # If it fails, say for want of space, the others get their turn before it is tried again.
        self._rest(tablet, self._options.idle / 3)
        with self._sparing_others(tablet):
            if isinstance(job, policy.Compact):
                self._compact(tablet, job.compaction, entry)
                return
            with tablet.lock:
                if tablet.serving and isinstance(job, policy.SplitTablet):
                    self._operations.split(tablet, job.key, False)
                elif tablet.serving:
                    right = tablets[job.tablet + 1]
                    with right.lock:
                        if right.serving and not right.entry.fixed_start:
                            self._operations.merge(tablet, right)

    def _compact(self, tablet: Tablet, job: Compaction, entry: TabletEntry) -> None:
        collection = None
        if job.major:
            collection = self._compactor.before_major(tablet, [job.group], job.bounds, Context())
        with tablet.compacting:
            # Recorded deletions may have caused a flush, and a major compaction finds its inputs.
            if tablet.entry is not entry and collection is None:
                return
            self._reclaiming = _Reclaiming(tablet, entry.size) if job.reclaims else None
            try:
                self._compactor.run(tablet, job, Context(), collection)
            finally:
                self._reclaiming = None

    def _needs_of(self, tablet: Tablet) -> _Needs:
        needs, entry = self._needs.get(tablet), tablet.entry
        if needs is not None and needs.entry is entry:
            return needs
        known = needs.overlaps if needs else {}
        return _Needs(entry, overlaps={ref: known[ref] for ref in entry.files if ref in known})

    def _rest(self, tablet: Tablet, seconds: float) -> None:
        needs = self._needs_of(tablet)
        until = self._world.monotonic() + seconds
        self._needs = self._needs | {tablet: _Needs(needs.entry, until, overlaps=needs.overlaps)}

    @contextmanager
    def _sparing_others(self, tablet: Tablet) -> Iterator[None]:
        """One damaged tablet must not keep the others from being looked after."""
        try:
            yield
        except DataDamaged as error:
            _logger.error("cannot compact or split a tablet: %s", error)
            self._rest(tablet, _DAMAGE_PAUSE_SECONDS)


def _is_crowded(tablet: Tablet, group: int, runs: int, files: int) -> bool:
    own = [run for run in tablet.version.runs if run.group == group]
    return len(own) >= runs or sum(len(run.sstables) for run in own) >= files
