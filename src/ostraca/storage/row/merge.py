# Compiled by mypyc.
"""Merging the runs that several sources hold for one row."""

from typing import final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.packed_row import RANGE_TOMBSTONE, TOMBSTONE, PackedRowWriter
from ostraca.storage.row.pieces import EXHAUSTED, Cursor, Run


@final
@mypyc_attr(acyclic=True)
class Merge:
    """The entries of some runs, newest run first, without those that a newer run hides.

    There must be at least one run, and the first move must be a `seek`.
    """

    def __init__(self, runs: list[Run]) -> None:
        self.erased = False  # Whether any run erases the gap before the entry from `top`.
        self._cursors: list[Cursor] = []
        self._count: i64 = 0  # The cursors after these are spare.
        for run in runs:
            self.add(run)

    def clear(self) -> None:
        self._count = 0

    def add(self, run: Run) -> None:
        """A run that is older than those before."""
        if not isinstance(run, bytes) and len(run.recent) > 0:
            self.add(run.recent)
        if self._count == len(self._cursors):
            self._cursors.append(Cursor())
        self._cursors[self._count].open(run)
        self._count += 1

    def top(self) -> Cursor:
        """The cursor at the next entry. Its family is `EXHAUSTED` if there is none."""
        best = self._cursors[0]
        eraser = best if best.flags & RANGE_TOMBSTONE else None
        for index in range(1, self._count):
            cursor = self._cursors[index]
            if eraser is not None:
                cursor.seek(eraser.family, eraser.qualifier, eraser.timestamp)
            if cursor.flags & RANGE_TOMBSTONE:
                eraser = cursor
            if cursor.before(best):
                best = cursor
        self.erased = eraser is not None
        return best

    def marks(self, top: Cursor) -> i64:
        """Those that the entry from `top` has in the merged run."""
        if self.erased:
            return top.flags & TOMBSTONE | RANGE_TOMBSTONE
        return top.flags & TOMBSTONE

    def step(self, top: Cursor) -> None:
        """Pass the entry from `top`, and those that it overwrote."""
        for index in range(self._count):
            cursor = self._cursors[index]
            if cursor is not top and cursor.level_with(top):
                cursor.advance()
        top.advance()

    def seek(self, family: i64, qualifier: bytes, timestamp: i64) -> None:
        for index in range(self._count):
            self._cursors[index].seek(family, qualifier, timestamp)


def overlay(runs: list[Run], out: PackedRowWriter) -> None:
    """Write one run that shows what `runs` show, and hides what they hide of older ones."""
    merge = Merge(runs)
    merge.seek(0, b"", MAX_TIMESTAMP)
    # An erasing blank is held back, since it is not needed if the next entry erases too.
    holding = False
    family: i64 = 0
    qualifier = b""
    timestamp: i64 = 0
    while True:
        top = merge.top()
        if holding and not merge.erased:
            out.add(family, qualifier, timestamp, b"", TOMBSTONE | RANGE_TOMBSTONE)
        if top.family == EXHAUSTED:
            return
        marks = merge.marks(top)
        holding = marks == TOMBSTONE | RANGE_TOMBSTONE
        family, qualifier, timestamp = top.family, top.qualifier, top.timestamp
        if not holding:
            out.add(family, qualifier, timestamp, top.value(), marks)
        merge.step(top)


def project(runs: list[Run], families: list[int], out: PackedRowWriter) -> None:
    """Write what `runs` show and hide of some families, whose ids ascend."""
    merge = Merge(runs)
    fence: i64 = 0  # The last position written between two families.
    for number in families:
        family: i64 = number
        merge.seek(family, b"", MAX_TIMESTAMP)
        top = merge.top()
        if merge.erased and fence != family - 1:
            out.add(family - 1, b"", 0, b"", TOMBSTONE)
        while top.family == family:
            out.add(family, top.qualifier, top.timestamp, top.value(), merge.marks(top))
            merge.step(top)
            top = merge.top()
        if merge.erased:
            fence = family + 1
            out.add(fence, b"", 0, b"", TOMBSTONE | RANGE_TOMBSTONE)
