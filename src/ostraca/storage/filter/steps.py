# Compiled by mypyc.
"""Any filter at all, as steps that map a list of cells to another. This is the slow way."""

from typing import Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.model import filters as f
from ostraca.model.errors import RowTooLarge
from ostraca.model.packed_row import PackedRowReader, PackedRowWriter, StoredCell
from ostraca.runtime.gil import give_way
from ostraca.storage.filter.columns import chosen_columns, size_of
from ostraca.storage.filter.planning import Planning
from ostraca.storage.filter.predicates import CellTest, InColumns, RowTest, cell_test
from ostraca.storage.read_options import CELL_COST, ReadOptions

Cells: TypeAlias = list[StoredCell]

# Interleaves can double a row at each step of a chain. A row's steps may handle this many
# copies, and a number in proportion to its size, beyond the cells that it really has.
_FREE_COPIES: Final = 1_000_000
_COPIES_PER_CELL: Final = 32
_CELL_BYTES: Final = 160  # Unpacked, beside its qualifier and value.
_COPY_BYTES: Final = 96
_FREED_AT_ONCE: Final = 4096


@final
class RowTrip:
    """One row's way through the steps."""

    def __init__(self, key: bytes, options: ReadOptions) -> None:
        self.key = key
        self.options = options
        self.sunk: list[Cells] = []
        self.cells: i64 = 0  # That the row has.
        self.work: i64 = 0
        self._copies_left: i64 = _FREE_COPIES
        self._pending: i64 = 0  # Cells in lists that wait to be merged.

    def run(self, step: "Step", row: bytes, out: PackedRowWriter) -> None:
        """Add to `out` what `step` makes of a packed row."""
        options, held = self.options, self.options.held
        cells: Cells = []
        kept = cells
        try:
            options.allocate(len(row))
            entry = PackedRowReader(row)
            while entry.next():
                size = entry.value_end - entry.value_start
                options.spend(CELL_COST + size)
                options.allocate(_CELL_BYTES + len(entry.qualifier) + size)
                value = entry.value()
                cells.append(StoredCell(entry.family, entry.qualifier, entry.timestamp, value))
            held = options.held - held
            self.cells = len(cells)
            self._copies_left += _COPIES_PER_CELL * self.cells
            kept = step.apply(cells, self)
            if self.sunk:
                kept = self.merge([*self.sunk, self.set_aside(kept)])
            for cell in kept:
                options.spend(CELL_COST + len(cell.value))
                out.add(cell.family, cell.qualifier, cell.timestamp, cell.value, 0, cell.label)
            options.held -= held
        finally:
            _free(kept)
            _free(cells)

    def count(self, cells: Cells) -> None:
        """A step is about to handle these."""
        size: i64 = len(cells)
        self._allow(size)
        self.work += size
        self._copies_left -= max(0, size - self.cells)
        self.options.spend(CELL_COST + 4 * size)

    def set_aside(self, cells: Cells) -> Cells:
        """They are kept for `merge`."""
        self._pending += len(cells)
        self._allow(self._pending)
        return cells

    def merge(self, lists: list[Cells]) -> Cells:
        """Of equal cells, those of earlier lists come first. Sorting would hold the GIL."""
        for cells in lists:
            self._pending -= len(cells)
        while len(lists) > 1:
            pairs = range(0, len(lists) - 1, 2)
            odd = lists[len(lists) - len(lists) % 2 :]
            lists = [self._merge_two(lists[at], lists[at + 1]) for at in pairs] + odd
        return lists[0] if lists else []

    def _merge_two(self, first: Cells, second: Cells) -> Cells:
        merged: Cells = []
        at: i64 = 0
        for cell in first:
            while at < len(second) and second[at].precedes(cell):
                self.options.spend(CELL_COST)
                merged.append(second[at])
                at += 1
            self.options.spend(CELL_COST)
            merged.append(cell)
        merged.extend(second[at:])
        return merged

    def _allow(self, cells: i64) -> None:
        if cells - self.cells > self._copies_left:
            raise RowTooLarge("the filter makes too many copies of a row's cells", self.key)
        self.options.borrow(_COPY_BYTES * (cells + self._pending))


def _free(cells: Cells) -> None:
    """All at once, the cells of a wide row would hold the GIL for many milliseconds."""
    while len(cells) > _FREED_AT_ONCE:
        del cells[-_FREED_AT_ONCE:]
        give_way()


class Step:
    """Returns the list that it is given, unaltered, or a new one that is then its caller's."""

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        raise NotImplementedError


@final
class ChainStep(Step):
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        given = cells
        for step in self._steps:
            if not cells:
                break
            row.count(cells)
            before, cells = cells, step.apply(cells, row)
            if before is not given and before is not cells:
                _free(before)
        return cells


@final
class _InterleaveStep(Step):
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        results: list[Cells] = []
        for step in self._steps:
            row.count(cells)
            if result := step.apply(cells, row):
                results.append(row.set_aside(result))
        merged = row.merge(results)
        row.count(merged)
        return merged


@final
class _ConditionStep(Step):
    def __init__(self, predicate: Step, then: Step, otherwise: Step) -> None:
        self._predicate = predicate
        self._then = then
        self._otherwise = otherwise

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        found = self._predicate.apply(cells, row)
        branch = self._then if found else self._otherwise
        if found is not cells:
            _free(found)
        return branch.apply(cells, row)


@final
class _Sink(Step):
    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        row.sunk.append(row.set_aside(cells).copy())
        return []


@final
class _EachCell(Step):
    def __init__(self, test: CellTest) -> None:
        self._test = test

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        kept: Cells = []
        for cell in cells:
            row.options.spend(CELL_COST)
            if self._test.accepts(
                cell.family, cell.qualifier, cell.timestamp, cell.value, row.options
            ):
                kept.append(cell)
        return kept


@final
class _WholeRow(Step):
    def __init__(self, test: RowTest) -> None:
        self._test = test

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        return cells if self._test.accepts(row.key, row.options) else []


@final
class _Slice(Step):
    def __init__(self, start: int, end: int | None) -> None:
        self._slice = slice(start, end)

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        return cells[self._slice]


@final
class _Latest(Step):
    def __init__(self, count: int) -> None:
        self._count = count

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        kept: Cells = []
        newer = 0
        for cell in cells:
            row.options.spend(CELL_COST)
            same = kept and cell.family == kept[-1].family and cell.qualifier == kept[-1].qualifier
            newer = newer + 1 if same else 0
            if newer < self._count:
                kept.append(cell)
        return kept


@final
class _Rewrite(Step):
    """Gives each cell a label or, without one, an empty value."""

    def __init__(self, label: str) -> None:
        self._label = label

    def apply(self, cells: Cells, row: RowTrip) -> Cells:
        made: Cells = []
        for cell in cells:
            row.options.spend(CELL_COST)
            value, label = (cell.value, self._label) if self._label else (b"", cell.label)
            made.append(StoredCell(cell.family, cell.qualifier, cell.timestamp, value, label))
        return made


def to_step(filter: f.Filter, planning: Planning) -> Step:
    """`filter` must have been checked."""
    columns = chosen_columns(filter, planning)
    if columns is not None:
        planning.allocate(2 * size_of(columns))
        return _EachCell(InColumns(columns))
    if (test := cell_test(filter, planning)) is not None:
        return _EachCell(test)
    if isinstance(filter, f.Chain):
        return ChainStep([to_step(member, planning) for member in filter.filters])
    if isinstance(filter, f.Interleave):
        return _InterleaveStep([to_step(member, planning) for member in filter.filters])
    if isinstance(filter, f.Condition):
        then, otherwise = to_step(filter.then, planning), to_step(filter.otherwise, planning)
        return _ConditionStep(to_step(filter.predicate, planning), then, otherwise)
    if isinstance(filter, f.KeyRegex | f.KeyPrefix | f.Sample):
        return _WholeRow(RowTest(filter, planning))
    if isinstance(filter, f.SkipCells):
        return _Slice(filter.count, None)
    if isinstance(filter, f.FirstCells):
        return _Slice(0, filter.count)
    if isinstance(filter, f.Latest):
        return _Latest(filter.count)
    if isinstance(filter, f.Label):
        return _Rewrite(filter.label)
    return _Rewrite("") if isinstance(filter, f.StripValue) else _Sink()
