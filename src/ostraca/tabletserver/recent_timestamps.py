# Compiled by mypyc.
"""Keeps two writes to a row in order, and apart, when one follows the other within a millisecond.

Google's clients round their clocks down to the millisecond. So a write that they stamp can be
dated before one that was answered earlier, and be hidden by it. And in a table of millisecond
granularity, the server's own stamps would be equal, and the second write would replace the first.

Holding every answer until the millisecond is over would mend both, and slow all writes. Instead
the rows whose answers left that soon are remembered, and only their next writes are affected.
"""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model.mutations import APPEND, INCREMENT, NOW, SET, Mutation, RowWrite

MILLISECOND: Final = 1000
_GENERATION: Final = 32_768  # Rows. The last two generations are kept.


@final
class RecentTimestamps:
    """`note` is for one thread. The others are for whoever holds the row's latch."""

    def __init__(self) -> None:
        self._latest: i64 = -1  # The last millisecond noted.
        # By a hash of table and row. Two rows that share one merely have the same millisecond.
        self._young: dict[int, int] = {}
        self._old: dict[int, int] = {}

    def note(self, table: i64, rows: list[RowWrite], time: i64, tick: i64) -> None:
        """A write that was evaluated at `time` is being answered in that same millisecond."""
        millisecond = time - time % MILLISECOND
        for row in rows:
            if _is_stamped_within(row, millisecond, time, tick):
                if len(self._young) >= _GENERATION:
                    self._old, self._young = self._young, {}
                self._young[_hash(table, row)] = self._latest = millisecond

    def would_replace(self, table: i64, row: RowWrite, now: i64) -> bool:
        """Whether a write to a table of milliseconds must wait for the next, to be a version."""
        millisecond = now - now % MILLISECOND
        return (
            self._latest == millisecond
            and self._noted(table, row) == millisecond
            and _is_stamped_within(row, millisecond, now, MILLISECOND)
        )

    def restore_order(self, table: i64, row: RowWrite, now: i64) -> None:
        """Move timestamps that were rounded down past the row's last write, in the millisecond."""
        if self._latest < 0 or (millisecond := self._noted(table, row)) < 0:
            return
        for mutation in _either_branch(row):
            if mutation.kind == SET and mutation.timestamp == millisecond:
                mutation.timestamp = max(millisecond, min(now, millisecond + MILLISECOND - 1))

    def _noted(self, table: i64, row: RowWrite) -> i64:
        key = _hash(table, row)
        noted = self._young.get(key)
        return self._old.get(key, -1) if noted is None else noted


def _either_branch(row: RowWrite) -> list[Mutation]:
    return row.mutations if row.otherwise is None else row.mutations + row.otherwise


def _hash(table: i64, row: RowWrite) -> int:
    return (table ^ i64(hash(row.key))) >> 2


def _is_stamped_within(row: RowWrite, millisecond: i64, now: i64, tick: i64) -> bool:
    """Whether the server stamps a cell, or in a finer table, any cell is after `millisecond`."""
    for mutation in _either_branch(row):
        kind = mutation.kind
        if tick == MILLISECOND:
            if kind == SET and mutation.timestamp == NOW:
                return True
        elif kind == SET and mutation.timestamp != NOW:
            if millisecond < mutation.timestamp <= now:
                return True
        elif (kind == SET or kind == INCREMENT or kind == APPEND) and now > millisecond:
            return True
    return False
