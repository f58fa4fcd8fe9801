# Compiled by mypyc.
"""How far one read may go: whether it may wait, how long it may compute, and what it may hold."""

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
# Room for an ordinary page and its answer. Only as many reads as there are threads use it at once.
_UNCHARGED: Final = 3 * MIB


class Incomplete(Exception):
    """A quick read needs a disk, the network, more time or more memory. It has changed nothing."""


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
        self.held: i64 = 0  # Bytes allocated. Whoever frees some lowers it.
        self.charged: i64 = 0  # To the context, for the most that was held at once.
        self._left: i64 = _STRETCH
        self._began = 0.0

    def spend(self, work: i64) -> None:
        """Call this before each step of work, with the most that the step can cost."""
        self._left -= work
        if self._left < 0:
            self._end_stretch(work)

    def allocate(self, size: i64) -> None:
        """Call this before the read comes to hold `size` more bytes."""
        self.borrow(size)
        self.held += size

    def borrow(self, size: i64) -> None:
        """Like `allocate`, for bytes that are freed before anything else is allocated."""
        if self.held + size > self.charged + _UNCHARGED:
            self._charge(self.held + size - self.charged)

    def _charge(self, size: i64) -> None:
        if self.quick:
            raise Incomplete
        self.context.charge(size)
        self.charged += size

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
