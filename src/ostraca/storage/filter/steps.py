# Compiled by mypyc.
"""Any filter at all, as steps that map a list of cells to another. This is the slow way."""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model import filters as f
from ostraca.model.errors import RowTooLarge
from ostraca.model.layout import Layout
from ostraca.model.packed_row import StoredCell
from ostraca.runtime.gil import give_way
from ostraca.storage.filter.columns import chosen_columns
from ostraca.storage.filter.predicates import CellTest, InColumns, RowTest, cell_test

# Interleaves can double a row at each step of a chain. A row's steps may handle this many
# copies, and a number in proportion to its size, beyond the cells that it really has.
_FREE_COPIES: Final = 1_000_000
_COPIES_PER_CELL: Final = 32
_CELLS_PER_PAUSE: Final = 256


@final
class Context:
    """One row's trip through the steps."""

    def __init__(self, key: bytes, cells: i64) -> None:
        self.key = key
        self.sunk: list[StoredCell] = []
        self.work: i64 = 0
        self._cells = cells
        self._copies_left = _FREE_COPIES + _COPIES_PER_CELL * cells

    def charge(self, cells: i64) -> None:
        self.work += cells
        self.allow(cells)
        self._copies_left -= max(0, cells - self._cells)
        if cells > _CELLS_PER_PAUSE:
            give_way()

    def allow(self, cells: i64) -> None:
        """Raise if a list that is still growing is too long already."""
        if cells - self._cells > self._copies_left:
            raise RowTooLarge("the filter makes too many copies of a row's cells", self.key)


class Step:
    """Never alters the list that it is given."""

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        raise NotImplementedError


@final
class Sequence(Step):
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        for step in self._steps:
            if not cells:
                break
            row.charge(len(cells))
            cells = step.apply(cells, row)
        return cells


@final
class _SideBySide(Step):
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        merged: list[StoredCell] = []
        for step in self._steps:
            row.charge(len(cells))
            merged.extend(step.apply(cells, row))
            row.allow(len(merged))
        row.charge(len(merged))
        merged.sort()
        return merged


@final
class _Choice(Step):
    def __init__(self, predicate: Step, then: Step, otherwise: Step) -> None:
        self._predicate = predicate
        self._then = then
        self._otherwise = otherwise

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        branch = self._then if self._predicate.apply(cells, row) else self._otherwise
        return branch.apply(cells, row)


@final
class _Sink(Step):
    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        row.sunk.extend(cells)
        row.allow(len(row.sunk))
        return []


@final
class _EachCell(Step):
    def __init__(self, test: CellTest) -> None:
        self._test = test

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        return [c for c in cells if self._test.accepts(c.family, c.qualifier, c.timestamp, c.value)]


@final
class _WholeRow(Step):
    def __init__(self, test: RowTest) -> None:
        self._test = test

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        return cells if self._test.accepts(row.key) else []


@final
class _Slice(Step):
    def __init__(self, start: int, end: int | None) -> None:
        self._slice = slice(start, end)

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        return cells[self._slice]


@final
class _Latest(Step):
    def __init__(self, count: int) -> None:
        self._count = count

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        kept: list[StoredCell] = []
        newer = 0
        for cell in cells:
            same = kept and cell.family == kept[-1].family and cell.qualifier == kept[-1].qualifier
            newer = newer + 1 if same else 0
            if newer < self._count:
                kept.append(cell)
        return kept


@final
class _Strip(Step):
    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        return [StoredCell(c.family, c.qualifier, c.timestamp, b"", c.label) for c in cells]


@final
class _Label(Step):
    def __init__(self, label: str) -> None:
        self._label = label

    def apply(self, cells: list[StoredCell], row: Context) -> list[StoredCell]:
        return [StoredCell(c.family, c.qualifier, c.timestamp, c.value, self._label) for c in cells]


def to_step(filter: f.Filter, layout: Layout) -> Step:
    """`filter` must have been checked."""
    columns = chosen_columns(filter, layout)
    test = cell_test(filter) if columns is None else InColumns(columns)
    if test is not None:
        return _EachCell(test)
    if isinstance(filter, f.Chain):
        return Sequence([to_step(member, layout) for member in filter.filters])
    if isinstance(filter, f.Interleave):
        return _SideBySide([to_step(member, layout) for member in filter.filters])
    if isinstance(filter, f.Condition):
        then, otherwise = to_step(filter.then, layout), to_step(filter.otherwise, layout)
        return _Choice(to_step(filter.predicate, layout), then, otherwise)
    if isinstance(filter, f.KeyRegex | f.KeyPrefix | f.Sample):
        return _WholeRow(RowTest(filter, layout))
    if isinstance(filter, f.SkipCells):
        return _Slice(filter.count, None)
    if isinstance(filter, f.FirstCells):
        return _Slice(0, filter.count)
    if isinstance(filter, f.Latest):
        return _Latest(filter.count)
    if isinstance(filter, f.Label):
        return _Label(filter.label)
    return _Strip() if isinstance(filter, f.StripValue) else _Sink()
