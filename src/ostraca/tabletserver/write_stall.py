# Compiled by mypyc.
"""Holds new writes back while the memtables or the log are full."""

from collections import deque
from collections.abc import Callable
from typing import final

from mypy_extensions import i64

from ostraca.model.errors import Error, StorageFailed
from ostraca.tabletserver.options import Options
from ostraca.tabletserver.registry import TabletRegistry


@final
class WriteStall:
    """A held write has no latch and no thread, so nothing that frees room can wait for it.

    `wake` must lead to a call of `lift`.
    """

    def __init__(
        self, registry: TabletRegistry, options: Options, wake: Callable[[], None]
    ) -> None:
        self.stalls: i64 = 0
        self.log_bytes: i64 = 0  # As last measured.
        self.failure = ""  # Why no room can be made, if so.
        self._registry = registry
        self._most_unflushed: i64 = options.memtable_bytes
        self._most_log: i64 = 2 * options.log_bytes if options.background else 1 << 62
        self._wake = wake
        self._held: deque[Callable[[Error | None], None]] = deque()

    def is_needed(self) -> bool:
        return self._registry.unflushed >= self._most_unflushed or self.log_bytes >= self._most_log

    def hold(self, resume: Callable[[Error | None], None]) -> None:
        """`resume` is called once there is room, or with the reason why there will be none."""
        self.stalls += 1
        self._held.append(resume)
        if self.failure:
            self.lift()
        self._wake()

    def lift(self) -> None:
        while self.failure or not self.is_needed():
            try:
                resume = self._held.popleft()
            except IndexError:
                return
            resume(StorageFailed(self.failure) if self.failure and self.is_needed() else None)
