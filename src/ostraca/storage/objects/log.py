"""A node's commit log in an object store."""

import threading
from bisect import bisect_right
from collections.abc import Callable

from ostraca.model.errors import OutcomeUnknown, StorageFailed, Unavailable
from ostraca.model.limits import KIB, MIB
from ostraca.runtime.tasks import PeriodicTask
from ostraca.runtime.world import World
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log_format import Mark, Span, object_name, pack

_FOLD_BYTES = 4 * MIB
_LARGE = 256 * KIB  # Slots of this size, on average, replay fast enough as they are.
# Counted for each record besides its bytes, so that many small ones also lead to a flush.
_RECORD_COST = 4 * KIB


class ObjectLog:
    """A `Log` with one object for each record, created only if it is absent.

    Whoever creates the next slot first wins. If that is a seal, the log has ended for good.
    """

    def __init__(
        self,
        bucket: Bucket,
        name: str,
        publish: Callable[[Mark], None],
        world: World,
        fold_slots: int = 128,
    ) -> None:
        """`publish` must record a mark only while nobody can have begun to seal the log, and
        raise otherwise."""
        self.name = name
        self.position = 0
        self.failure: str | None = None  # Why no more can be appended.
        self._bucket = bucket
        self._publish = publish
        self._fold_slots = fold_slots
        self._lock = threading.Lock()  # Guards what follows.
        self._mark = Mark()
        self._released = 0
        self._tail: list[bytes] = []  # The records from the mark's first live slot on.
        self._tail_bytes = 0
        self._cost = 0
        self._costs = [(0, 0)]  # The cost so far, at some of the positions not yet released.
        self._task = PeriodicTask("folding the log", self._fold_if_due, 5.0, world)
        self._task.start()

    def append(self, record: bytes) -> None:
        if self.failure:
            raise Unavailable(self.failure)
        name = object_name(self.name, (self.position, self.position + 1))
        data = pack(name, [record])
        try:
            stored = self._bucket.claim(name, data)
        except StorageFailed as error:
            # The put may yet arrive, so the slot can never be given to another record.
            self.failure = f"this node cannot write its log: {error}"
            raise OutcomeUnknown(self.failure) from error
        if stored != data:
            self.failure = "this node's log has been sealed, and its tablets have moved"
            raise Unavailable(self.failure)
        with self._lock:
            self.position += 1
            self._tail.append(record)
            self._tail_bytes += len(record)
            self._cost += len(record) + _RECORD_COST
            if self._cost - self._costs[-1][1] >= _LARGE:
                self._costs.append((self.position, self._cost))
            if self._fold_is_due():
                self._task.wake()

    def rest(self) -> None:
        pass

    def bytes_from(self, position: int) -> int:
        with self._lock:
            return self._cost - self._costs[self._cost_index(position)][1]

    def release(self, position: int) -> None:
        with self._lock:
            self._released = max(self._released, position)
            del self._costs[: self._cost_index(position)]

    def close(self) -> None:
        self.failure = self.failure or "this node's log is closed"
        self._task.stop(wait=False)

    def _cost_index(self, position: int) -> int:
        return max(0, bisect_right(self._costs, position, key=lambda cost: cost[0]) - 1)

    def _fold_is_due(self) -> bool:
        return len(self._tail) >= self._fold_slots or self._tail_bytes >= _FOLD_BYTES

    def _fold_if_due(self) -> None:
        with self._lock:
            records = self._tail.copy() if self._fold_is_due() else []
        if not self.failure and (records or self._released > self._mark.released):
            self._fold(records)

    def _fold(self, records: list[bytes]) -> None:
        """Released records are folded too: the catalog's last checkpoint may still need them."""
        mark, size = self._mark, sum(map(len, records))
        span = (mark.live, mark.live + len(records))
        folded: tuple[Span, ...] = (span,) if len(records) > max(1, size // _LARGE) else ()
        if folded:
            name = object_name(self.name, span)
            self._bucket.put(name, pack(name, records))
        released = self._released
        folds = tuple(fold for fold in mark.folds + folded if fold[1] > released)
        mark = Mark(released, folds, live=span[1])
        self._publish(mark)
        with self._lock:
            self._mark = mark
            del self._tail[: len(records)]
            self._tail_bytes -= size
        if folded:
            self._bucket.delete([object_name(self.name, (at, at + 1)) for at in range(*span)])
