# Compiled by mypyc.
"""Slows new writes while the memtables or the log fill up, and holds them once either is full."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Final, final

from mypy_extensions import i64

from ostraca.model.errors import Error, StorageFailed
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.registry import TabletRegistry

_SHORTEST_PAUSE: Final = 0.001
_LONGEST_PAUSE: Final = 0.12
_CAUTION: Final = 10.0
_MEASUREMENTS: Final = 1024  # Of the log, while it fills.


def pause_after(size: i64, used: i64, limit: i64, waited: float) -> float:
    """Seconds without writes, after `size` bytes of them have brought `used` towards `limit`.

    A flush is due from half of the limit, and has been for `waited` seconds. What room is left
    has to last for a multiple of that time, so the slower the flush, the slower the writers.
    """
    pressure = float(2 * used - limit) / float(limit)
    pause = _CAUTION * pressure * waited * float(size) / float(max(limit - used, 1))
    return min(max(pause, 0.0), _LONGEST_PAUSE)


@final
class WriteStall:
    """A held write has no latch and no thread, so nothing that frees room can wait for it.

    `wake` must lead to a call of `lift`. `measure_log` gives the bytes that are still needed.
    """

    def __init__(
        self,
        registry: TabletRegistry,
        options: Options,
        wake: Callable[[], None],
        measure_log: Callable[[], int],
    ) -> None:
        self.stalls: i64 = 0
        self.log_bytes: i64 = 0  # As last measured.
        self.failure = ""  # Why no room can be made, if so.
        self._registry = registry
        self._most_unflushed: i64 = options.memtable_bytes
        self._most_log: i64 = 2 * options.log_bytes if options.background else 1 << 60
        self._wake = wake
        self._measure_log = measure_log
        self._measure_every: i64 = options.log_bytes // _MEASUREMENTS
        self._unmeasured: i64 = 0
        self._held: deque[Callable[[Error | None], None]] = deque()
        self._due_since = 0.0  # Zero while no flush is known to be due.
        self._pausing = False

    def is_needed(self) -> bool:
        return self._pausing or self._is_full()

    def hold(self, resume: Callable[[Error | None], None]) -> None:
        """`resume` is called once there is room, or with the reason why there will be none."""
        self.stalls += 1
        self._held.append(resume)
        self.lift()
        self._wake()

    def lift(self) -> None:
        while self.failure or not self.is_needed():
            try:
                resume = self._held.popleft()
            except IndexError:
                return
            resume(StorageFailed(self.failure) if self.failure and self._is_full() else None)

    def note_growth(self, size: i64) -> None:
        """For the committer, when it has applied `size` bytes."""
        self._unmeasured += size
        if self._unmeasured >= self._measure_every:
            self._unmeasured, self.log_bytes = 0, self._measure_log()
        unflushed, since = self._registry.unflushed, self._due_since
        if 2 * unflushed < self._most_unflushed and 2 * self.log_bytes <= self._most_log:
            self._due_since = 0.0
            return
        self._wake()
        if since == 0.0:
            self._due_since = monotonic()
            return
        waited = monotonic() - since
        pause = max(
            pause_after(size, unflushed, self._most_unflushed, waited),
            pause_after(size, self.log_bytes, self._most_log, waited),
        )
        if pause >= _SHORTEST_PAUSE and not self._pausing:
            self._pause(pause)

    def note_flush(self) -> None:
        self._due_since = 0.0
        self._end_pause()

    def _pause(self, seconds: float) -> None:
        self._pausing = True
        with suppress(RuntimeError):  # The process is ending, and starts no more threads.
            threading.Timer(seconds, self._end_pause).start()
            return
        self._end_pause()

    def _end_pause(self) -> None:
        self._pausing = False
        self.lift()

    def _is_full(self) -> bool:
        return self._registry.unflushed >= self._most_unflushed or self.log_bytes >= self._most_log
