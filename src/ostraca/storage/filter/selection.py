# Compiled by mypyc.
"""Picks cells straight out of a row's stored parts, seeking past those that are not wanted."""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model.layout import FamilyLayout
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.packed_row import (
    BLOB,
    NEW_COLUMN,
    NEW_FAMILY,
    TOMBSTONE,
    PackedRowReader,
    PackedRowWriter,
)
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end, is_single_key
from ostraca.storage.filter.predicates import CellTest
from ostraca.storage.read_options import CELL_COST, ReadOptions
from ostraca.storage.row.merge import RowMerger
from ostraca.storage.row.sources import RowParts

UNLIMITED: Final = 1 << 61


@final
class Span:
    """A range of columns in one family."""

    def __init__(self, family: FamilyLayout, qualifiers: KeyRange) -> None:
        self.family = family
        self.start, self.end = qualifiers
        self.one_column = is_single_key(self.start, self.end)


@final
class Selection:
    """The live cells in `spans`, which are in row order, narrowed by each field in turn."""

    def __init__(self, spans: list[Span], groups: i64) -> None:
        self.spans = spans
        self.oldest: i64 = 0
        self.newest: i64 = MAX_TIMESTAMP
        self.early_tests: list[CellTest] = []
        self.versions: i64 = UNLIMITED
        self.late_tests: list[CellTest] = []
        self.first: i64 = 0  # Of the cells that remain, those from `first` up to `last`.
        self.last: i64 = UNLIMITED
        self.strip = False
        self.pointers = False  # For a compaction: large values are left where they are.

        self.groups = [False] * groups  # Whether each locality group is needed.
        self.needs_clock = False
        self._whole: dict[int, FamilyLayout] = {}
        for span in spans:
            self.groups[span.family.group] = True
            self.needs_clock |= span.family.expires
            if (span.start, span.end) == EVERYTHING:
                self._whole[span.family.id] = span.family

    def has_tests(self) -> bool:
        return len(self.early_tests) + len(self.late_tests) > 0

    def passes_whole(self, packed: bytes, entry: PackedRowReader, now: i64) -> bool:
        """Whether a row that has only this part is its own result. `entry` is for skimming it."""
        if self.early_tests or self.late_tests or self.first > 0 or self.strip:
            return False
        entry.restart(packed)
        family: FamilyLayout | None = None
        newer: i64 = 0
        cells: i64 = 0
        while entry.next():
            if entry.flags & NEW_FAMILY:
                family = self._whole.get(entry.family)
            newer += 1
            if entry.flags & NEW_COLUMN:
                newer = 0
            cells += 1
            if (
                family is None
                or entry.flags & TOMBSTONE
                or newer >= self.versions
                or not self.oldest <= entry.timestamp <= self.newest
                or family.excludes(newer, entry.timestamp, now)
            ):
                return False
        return cells <= self.last

    def select(
        self,
        row: RowParts,
        now: i64,
        out: PackedRowWriter,
        options: ReadOptions,
        most: i64 = UNLIMITED,
    ) -> None:
        """Writes no more than the first `most` cells."""
        last = min(self.last, self.first + most)
        # A delete in one locality group's files says nothing of another's, so each merges alone.
        only = row.merged() if len(self.groups) == 1 else None
        merges: dict[int, RowMerger] | None = None
        count: i64 = 0
        for span in self.spans:
            merge = only
            if merge is None:
                merges = merges or {}
                merge = merges.get(span.family.group)
                if merge is None:
                    parts = row.parts(span.family.group)
                    merge = merges[span.family.group] = RowMerger(parts or [b""])
            count = self._select_span(span, merge, now, count, last, out, options)
            if count >= last:
                return

    def _select_span(
        self,
        span: Span,
        merge: RowMerger,
        now: i64,
        count: i64,
        last: i64,
        out: PackedRowWriter,
        options: ReadOptions,
    ) -> i64:
        family = span.family
        id = family.id
        merge.seek(id, span.start, MAX_TIMESTAMP)
        column = b""
        newer: i64 = 0  # Versions of `column` so far, as its GC rule counts them.
        taken: i64 = 0  # And as `versions` does.
        while True:
            options.spend(CELL_COST)
            top = merge.top()
            if top.family != id or not before_end(top.qualifier, span.end):
                return count
            if top.flags & TOMBSTONE:
                merge.step(top)
                continue
            if top.qualifier != column:
                column, newer, taken = top.qualifier, 0, 0
            timestamp = top.timestamp
            if timestamp >= self.oldest and not family.excludes(newer, timestamp, now):
                newer += 1
                if timestamp > self.newest:
                    if newer >= family.counted_versions:
                        merge.seek(id, column, self.newest)
                    else:
                        merge.step(top)
                    continue
                tested = self.has_tests()
                value = b""
                pointer = top.flags & BLOB if self.pointers else i64(0)
                if tested or not self.strip:
                    options.spend(top.value_end - top.value_start)
                    options.borrow(2 * (top.value_end - top.value_start))
                    value = top.large_value() if top.flags & BLOB > pointer else top.value()
                if not tested or _accept(self.early_tests, id, column, timestamp, value, options):
                    taken += 1
                    if not tested or _accept(
                        self.late_tests, id, column, timestamp, value, options
                    ):
                        if count >= self.first:
                            out.add(id, column, timestamp, b"" if self.strip else value, pointer)
                        count += 1
                        if count >= last:
                            return count
                if taken < self.versions:
                    merge.step(top)
                    continue
            if span.one_column:
                return count
            merge.seek(id, column, -1)


def _accept(
    tests: list[CellTest], family: i64, column: bytes, time: i64, value: bytes, options: ReadOptions
) -> bool:
    for test in tests:
        options.spend(CELL_COST)
        if not test.accepts(family, column, time, value, options):
            return False
    return True
