# Compiled by mypyc.
"""Decides how long a group commit waits for callers who are about to write again.

Callers that each await an answer fall into two sets, which take turns: a write waits out the
other set's sync, and then its own. If the next group waits for those who were just answered,
the sets become one, and a write takes one sync. For any other load the wait is a loss, so it is
tried more rarely each time that it does not pay.
"""

from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Final, final

from mypy_extensions import i64

from ostraca.model.limits import KIB

_LONGEST_BREAK: Final = 127  # In groups.
_LONGEST_WAIT: Final = 0.01  # One stalled sync must not lead to a long wait.
# A larger group's sync takes as long as its bytes do, and is better overlapped with the next group.
_LARGE: Final = 256 * KIB


@final
class CommitDelay:
    """`arrive` is for callers, one at a time. The other methods are for the committer."""

    def __init__(self) -> None:
        self._arrivals: i64 = 0
        self._awaited: i64 = 0  # The count of arrivals that ends the wait.
        self._answered: i64 = 0
        self._complete: SimpleQueue[None] = SimpleQueue()  # An `Event` costs as much as a write.
        self._waited = False  # For the group that is now being synced.
        self._break: i64 = 0
        self._break_left: i64 = 0

    def arrive(self) -> None:
        self._arrivals += 1
        if self._arrivals == self._awaited:
            self._complete.put(None)

    def expect(self, answered: i64, queued: i64, size: i64) -> bool:
        """Before the requests of a group of `size` bytes are answered: whether to `wait` after."""
        if self._waited:
            self._waited = False
            self._judge(3 * queued <= answered)  # If the sets are one, few came meanwhile.
        if self._break_left > 0:
            self._break_left -= 1
            return False
        if answered + queued < 2 or size > _LARGE:
            return False
        while not self._complete.empty():
            self._complete.get()
        self._answered = answered
        self._awaited = self._arrivals + answered
        return True

    def wait(self, sync_seconds: float) -> None:
        """No longer than a sync takes, which is the most that waiting can save."""
        with suppress(Empty):
            self._complete.get(timeout=min(sync_seconds, _LONGEST_WAIT))
        self._waited = 3 * (self._awaited - self._arrivals) <= self._answered
        if not self._waited:
            self._judge(False)

    def _judge(self, paid: bool) -> None:
        if paid:
            self._break //= 2
        else:
            self._break_left = self._break
            self._break = min(2 * self._break + 1, _LONGEST_BREAK)
