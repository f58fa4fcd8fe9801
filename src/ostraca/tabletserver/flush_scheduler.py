"""Runs the flushes that the policy picks, and lets the log go of what they have saved."""

import logging
from collections.abc import Callable

from ostraca.model.errors import DataDamaged
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.log.interface import Log
from ostraca.tabletserver.flush import Flusher
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.policy import MemtableState, pick_flushes
from ostraca.tabletserver.registry import TabletRegistry
from ostraca.tabletserver.tablet import Tablet
from ostraca.tabletserver.write_stall import WriteStall

_logger = logging.getLogger(__name__)

_DAMAGE_PAUSE_SECONDS = 30
_LOCK_SECONDS = 0.05  # A tablet that is locked for longer is passed over for a round.


class FlushScheduler:
    """`before` and `after` are called around each tablet's flush, and may take their time."""

    def __init__(
        self,
        registry: TabletRegistry,
        flusher: Flusher,
        log: Log,
        options: Options,
        world: World,
        before: Callable[[Tablet], None],
        after: Callable[[Tablet, int], None],
    ) -> None:
        self.task = PeriodicTask("flush", self._work, min(1.0, options.idle / 2), world)
        self.stall = WriteStall(registry, options, self.task.wake, self._log_bytes)
        self._registry = registry
        self._flusher = flusher
        self._log = log
        self._options = options
        self._world = world
        self._before = before
        self._after = after
        self._measured_from = 0
        self._locked: set[Tablet] = set()
        # Those whose records in the catalog are unreadable, and when to try each again. They
        # pin the log, but must not stop other tables' writes.
        self._damaged: dict[Tablet, float] = {}
        self._activity: dict[Tablet, tuple[int, float]] = {}  # A count of writes, and since when.

    def idle_for(self, tablet: Tablet) -> float:
        writes, since = self._activity.get(tablet, (-1, 0.0))
        return self._world.monotonic() - since if writes == tablet.writes else 0.0

    def release_log(self) -> None:
        """Let the log drop the records that no tablet needs."""
        position = self._registry.first_needed()
        if not self._registry.disowned:  # Or else tablets that are no longer listed need it.
            self._log.release(position)
            self._measured_from = self._registry.position if self._damaged else position
            self.stall.log_bytes = self._log_bytes()

    def _log_bytes(self) -> int:
        return self._log.bytes_from(self._measured_from)

    def _work(self) -> bool:
        try:
            worked = self._flush_due()
            self.stall.failure = ""
        except Exception as error:
            self.stall.failure = f"memory or the log is full, and flushing fails: {error}"
            raise
        finally:
            self.stall.lift()
        return worked

    def _flush_due(self) -> bool:
        now = self._world.monotonic()
        tablets = self._registry.tablets()
        self._activity = {t: (t.writes, now - self.idle_for(t)) for t in tablets}
        self._damaged = {t: retry for t, retry in self._damaged.items() if t.serving}
        sound = [tablet for tablet in tablets if self._damaged.get(tablet, now) <= now]
        dirty = [(t, position) for t in sound if (position := t.first_unflushed()) is not None]
        states = [
            MemtableState(tablet.unflushed, position, self.idle_for(tablet), tablet in self._locked)
            for tablet, position in dirty
        ]
        log_bytes = self._log.bytes_from(min(state.position for state in states)) if states else 0
        due = [dirty[index][0] for index in pick_flushes(states, log_bytes, self._options)]
        again, self._locked = bool(due or self._locked), set()
        for tablet in due:
            self._flush(tablet)
        if self._options.background or due:
            self.release_log()
        return again

    def _flush(self, tablet: Tablet) -> None:
        self._before(tablet)
        if not tablet.lock.acquire(timeout=_LOCK_SECONDS):
            self._locked.add(tablet)
            return
        before = tablet.entry.size
        try:
            if tablet.serving:
                self._flusher.flush(tablet)
            self._damaged.pop(tablet, None)
        except DataDamaged as error:
            _logger.error("cannot flush a tablet: %s", error)
            self._damaged[tablet] = self._world.monotonic() + _DAMAGE_PAUSE_SECONDS
        finally:
            written = tablet.entry.size - before
            tablet.lock.release()
        self.stall.note_flush()
        self._after(tablet, written)
