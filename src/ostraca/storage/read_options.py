# Compiled by mypyc.
"""How far one read may go: whether it may wait, and for how long it may compute."""

from time import monotonic
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.limits import KIB, MIB
from ostraca.runtime.context import BLOCKING, Context
from ostraca.runtime.gil import give_way

# Work is counted as so many bytes looked at, of about 2 ns each. These do not depend on size.
CELL_COST: Final = 64
ROW_COST: Final = 128

_STRETCH: Final = 64 * KIB  # Of work, between two looks at the clock.
_LARGEST_QUICK_STEP: Final = 2 * MIB
_LATE_SECONDS: Final = 0.002
_TOO_LATE_SECONDS: Final = 0.004


class Incomplete(Exception):
    """A quick read needs a disk or the network, or more time. It has changed nothing."""


@final
@mypyc_attr(acyclic=True)
class ReadOptions:
    """A `quick` read uses only what is in memory, for a few milliseconds, or is `Incomplete`.

    Any other read shares the GIL as it goes, and stops when its context says so.
    """

    def __init__(self, context: Context, quick: bool = False, fill_cache: bool = True) -> None:
        self.context = context
        self.quick = quick
        self.fill_cache = fill_cache
        self.late = False  # A quick read had better end before its next row.
        self._left: i64 = _STRETCH
        self._began = 0.0

    def spend(self, work: i64) -> None:
        """Call this before each step of work, with the most that the step can cost."""
        self._left -= work
        if self._left < 0:
            self._end_stretch(work)

    def allocate(self, size: i64) -> None:
        """Call this before a read comes to hold a further large amount of memory."""
        if self.quick:
            raise Incomplete
        self.context.charge(size)

    def _end_stretch(self, work: i64) -> None:
        self._left = _STRETCH
        give_way()
        if not self.quick:
            self.context.check()
            return
        now = monotonic()
        self._began = self._began or now
        self.late = now - self._began > _LATE_SECONDS
        if work > _LARGEST_QUICK_STEP or now - self._began > _TOO_LATE_SECONDS:
            raise Incomplete


def uncached(context: Context = BLOCKING) -> ReadOptions:
    """For reading whole files, which would only push useful blocks out of the cache."""
    return ReadOptions(context, False, False)
