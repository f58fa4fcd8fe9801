# Compiled by mypyc.
"""What one run of a query is given, and what it has used."""

from typing import Any, Final, final

from mypy_extensions import i64

from ostraca.model.display import show_size
from ostraca.model.errors import FailedPrecondition
from ostraca.runtime.context import Context
from ostraca.runtime.gil import give_way

# Work is counted in bytes. These stand for work that does not depend on size.
ROW_WORK: Final = 64
STEP_WORK: Final = 512 * 1024
_CHECK_EVERY: Final = 32 * 1024
_CHARGE_UNIT: Final = 256 * 1024

UNSET: Final = object()


@final
class Meter:
    """`slots` has the parameters, and then each constant expression once it has been needed.

    The memory that is charged is the most ever held at once, of what operators keep and of what
    the current step has made. Past `most` bytes, the query fails.
    """

    def __init__(self, slots: list[Any], context: Context, most: i64) -> None:
        self.slots = slots
        self.context = context
        self._most = most
        self.work: i64 = 0  # In this step.
        self._next_check: i64 = _CHECK_EVERY
        self.made: i64 = 0  # In this step. Whoever knows that some of it is gone lowers it.
        self.kept: i64 = 0
        self._charged: i64 = _CHARGE_UNIT  # The first are too few to be worth asking for.

    def begin_step(self) -> None:
        self.work = self.made = 0
        self._next_check = _CHECK_EVERY

    def spend(self, work: i64) -> None:
        self.work += work
        if self.work > self._next_check:
            self._next_check = self.work + _CHECK_EVERY
            self.context.check()
            give_way()

    def step_end(self) -> i64:
        """The count of work at which an operator that starts now should stop for this step."""
        return self.work + STEP_WORK

    def make(self, size: i64) -> None:
        self.made += size
        self.keep(0)
        self.spend(size)

    def keep(self, size: i64) -> None:
        """A negative size lets go."""
        self.kept += size
        short = self.kept + self.made - self._charged
        if short > 0:
            if self.kept + self.made > self._most:
                raise FailedPrecondition(
                    f"the query needs over {show_size(self._most)} of memory: select fewer rows "
                    "or columns, add a LIMIT to its ORDER BY, or give Ostraca more memory"
                )
            self.context.charge(short + _CHARGE_UNIT)
            self._charged += short + _CHARGE_UNIT
