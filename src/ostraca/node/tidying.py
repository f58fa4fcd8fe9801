"""Decides when tablets are compacted, and split or merged for their size."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise

from ostraca.catalog.records import TabletEntry
from ostraca.model.errors import DataDamaged, Unavailable
from ostraca.model.world import World
from ostraca.node.chores import Chore
from ostraca.node.clock import Clock
from ostraca.node.compactor import Compactor, sstables_of
from ostraca.node.options import Options
from ostraca.node.reshaper import Reshaper
from ostraca.node.roster import Roster
from ostraca.node.tablet import Tablet
from ostraca.storage.compaction_policy import Compaction, GroupState, choose, crowded
from ostraca.storage.copying import families_of
from ostraca.storage.sampling import middle_key, overlap
from ostraca.storage.sstable import SSTable

_logger = logging.getLogger(__name__)

# With this many files in a locality group, flushing stops to compact, and so writers wait.
_TOO_MANY = 24
_TOO_MANY_PARTS = 200  # And with this many, whoever drops a range does.
# Flushing also waits for a sweep of garbage whose tablet has meanwhile grown by this factor.
# Otherwise overwrites could pile up garbage faster than it is freed.
_OUTRUN = 1.1
_DAMAGE_PAUSE_SECONDS = 600


@dataclass
class _Look:
    """What a tablet needs. That holds until its entry changes, or a time comes."""

    entry: TabletEntry
    until: float = -math.inf
    jobs: dict[int, Compaction] = field(default_factory=dict)  # By locality group.
    overlaps: dict[int, float] = field(default_factory=dict)  # Finding one reads files.


class Tidying:
    def __init__(
        self,
        roster: Roster,
        reshaper: Reshaper,
        compactor: Compactor,
        clock: Clock,
        options: Options,
        world: World,
        idle_for: Callable[[Tablet], float],
        freed: Callable[[], None],
    ) -> None:
        self.chore = Chore("compaction", self.work, min(1.0, options.idle / 2))
        self.debt = 0  # Bytes in the compactions that were due at the last look.
        self._roster = roster
        self._reshaper = reshaper
        self._compactor = compactor
        self._clock = clock
        self._options = options
        self._world = world
        self._idle_for = idle_for
        self._freed = freed
        self._looks: dict[Tablet, _Look] = {}  # Guarded by the compactor's lock.
        # Of the sweep under way: its tablet, the size that it began at, and its end.
        self._sweep: tuple[Tablet, int, threading.Event] | None = None

    def before_flush(self, tablet: Tablet) -> None:
        sweep = self._sweep
        if sweep and sweep[0] is tablet and tablet.size > _OUTRUN * sweep[1]:
            sweep[2].wait()

    def after_flush(self, tablet: Tablet) -> None:
        self.chore.wake()
        if self._options.background:
            self.thin_out(tablet, _TOO_MANY, self._options.tablet_size)

    def after_drop(self, tablet: Tablet) -> None:
        """Each dropped range cuts files in two, and spoils the compactions that are under way."""
        self.chore.wake()
        if self._options.background:
            with suppress(Unavailable):  # The rows are dropped all the same.
                self.thin_out(tablet, _TOO_MANY_PARTS, 2 * self._options.tablet_size)

    def thin_out(self, tablet: Tablet, files: int, most_bytes: int) -> None:
        """Merge files now, if a locality group has that many and the merge is no larger."""
        for group, count in Counter(ref.group for ref in tablet.entry.files).items():
            if count < files:
                continue
            with self._compactor.lock:
                sstables = sstables_of(tablet, group)
                start, end = crowded([sstable.ref.size for sstable in sstables]) or (0, 0)
                if 0 < sum(sstable.ref.size for sstable in sstables[start:end]) <= most_bytes:
                    self._guarded(tablet, self._compactor.merge, tablet, sstables[start:end])

    def work(self) -> bool:
        """Do the most urgent job, and say whether there was one."""
        now = self._world.monotonic()
        tablets = self._roster.tablets()
        with self._compactor.lock:
            self._looks = {tablet: self._look(tablet) for tablet in tablets}
            due = [tablet for tablet, look in self._looks.items() if now >= look.until]
            if not due and not any(look.jobs for look in self._looks.values()):
                self.debt = 0
                return False
            for tablet in due:
                if tablet.entry.size > self._options.tablet_size and self._split(tablet):
                    return True
            worked = self._merge(tablets) or self._compact(tablets, now)
        if worked:
            self._freed()
        return worked

    def _split(self, tablet: Tablet) -> bool:
        def split() -> bool:
            key = middle_key(tablet.view.sstables)
            with self._reshaper.lock:
                if key is None or not tablet.serving:
                    return False
                self._reshaper.split(tablet, key, False)
            return True

        return self._guarded(tablet, split)

    def _merge(self, tablets: list[Tablet]) -> bool:
        if not self._options.merges:
            return False
        for left, right in pairwise(tablets):
            if left.table != right.table or left.end != right.start or right.entry.fixed_start:
                continue
            if left.size + right.size >= self._options.tablet_size // 4:
                continue
            with self._reshaper.lock:
                if left.serving and right.serving and not right.entry.fixed_start:
                    self._reshaper.merge(left, right)
                    return True
        return False

    def _compact(self, tablets: list[Tablet], now: float) -> bool:
        held: Counter[str] = Counter()
        for ref in (ref for tablet in tablets for ref in tablet.entry.files):
            held[ref.file.name] += ref.size
        jobs: list[tuple[Compaction, Tablet, list[SSTable]]] = []
        for tablet in tablets:
            look = self._look(tablet)
            if now >= look.until:
                look.until = now + self._options.idle / 3
                self._guarded(tablet, self._plan, tablet, look, held)
            for group, job in look.jobs.items():
                if inputs := sstables_of(tablet, group)[job.start : job.end]:
                    jobs.append((job, tablet, inputs))
        self.debt = sum(sstable.ref.size for _, _, inputs in jobs for sstable in inputs)
        if not jobs:
            return False
        job, tablet, inputs = max(jobs, key=lambda job: job[0].urgency)
        if not self._look(tablet).jobs:  # It has changed since, and what it needs may have.
            return True
        # If it fails, say for want of space, the others get their turn before it is tried again.
        self._rest(tablet, self._options.idle / 3)
        if job.sweep:
            ended = threading.Event()
            self._sweep = (tablet, tablet.entry.size, ended) if job.reclaims else None
            try:
                self._guarded(tablet, self._compactor.sweep, tablet, inputs[0].group)
            finally:
                self._sweep = None
                ended.set()
        else:
            self._guarded(tablet, self._compactor.merge, tablet, inputs)
        return True

    def _plan(self, tablet: Tablet, look: _Look, held: Counter[str]) -> bool:
        served = self._roster.tables.get(tablet.table)
        now: int = self._clock.now()
        look.jobs = {}
        for group in {ref.group for ref in tablet.entry.files}:
            sstables = sstables_of(tablet, group)
            if served is None or not sstables:
                continue
            if group not in look.overlaps:
                look.overlaps[group] = overlap(sstables)
            refs = [sstable.ref for sstable in sstables]
            last_sweep = refs[-1].file.created if refs[-1].file.swept else 0
            idle = min(self._idle_for(tablet), (now - last_sweep) / 1e6) >= self._options.idle
            families = families_of(served.rules.layout, group)
            if job := choose(GroupState(refs, families, held, look.overlaps[group], now, idle)):
                look.jobs[group] = job
        return bool(look.jobs)

    def _look(self, tablet: Tablet) -> _Look:
        look = self._looks.get(tablet)
        if look is None or look.entry is not tablet.entry:
            look = self._looks[tablet] = _Look(tablet.entry)
        return look

    def _rest(self, tablet: Tablet, seconds: float) -> None:
        look = self._look(tablet)
        look.jobs, look.until = {}, self._world.monotonic() + seconds

    def _guarded(self, tablet: Tablet, action: Callable[..., bool], *arguments: object) -> bool:
        """One damaged tablet must not keep the others from being looked after."""
        try:
            return action(*arguments)
        except DataDamaged as error:
            _logger.error("cannot compact or split a tablet: %s", error)
            self._rest(tablet, _DAMAGE_PAUSE_SECONDS)
            return False
