# Compiled by mypyc.
"""Those of HBase's filters that look at cells, and remember nothing from one row to the next."""

from collections.abc import Callable
from typing import final

from mypy_extensions import i64

from ostraca.frontends.thrift.filters import (
    INCLUDE,
    NEXT_COLUMN,
    NEXT_FAMILY,
    SKIP,
    HBaseFilter,
    Test,
)
from ostraca.frontends.thrift.results import KeyValue


@final
class ByCell(HBaseFilter):
    def __init__(self, judge: Callable[[KeyValue], int]) -> None:
        super().__init__()
        self._judge = judge

    def verdict(self, cell: KeyValue) -> i64:
        return self._judge(cell)


@final
class KeyOnly(HBaseFilter):
    def __init__(self, with_lengths: bool) -> None:
        super().__init__()
        self._with_lengths = with_lengths

    def transform(self, cell: KeyValue) -> None:
        cell.value = len(cell.value).to_bytes(4, "big") if self._with_lengths else b""


class _Counting(HBaseFilter):
    def __init__(self) -> None:
        super().__init__()
        self.seen = 0

    def reset(self) -> None:
        self.seen = 0


@final
class FirstKey(_Counting):
    def verdict(self, cell: KeyValue) -> i64:
        self.seen += 1
        return INCLUDE if self.seen == 1 else NEXT_FAMILY


@final
class ColumnPage(_Counting):
    def __init__(self, limit: int, offset: int) -> None:
        super().__init__()
        self._offset = offset
        self._end = offset + limit

    def verdict(self, cell: KeyValue) -> i64:
        self.seen += 1
        if self.seen > self._end:
            return NEXT_FAMILY
        return NEXT_COLUMN | INCLUDE if self.seen > self._offset else NEXT_COLUMN


@final
class ColumnCount(_Counting):
    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit

    def done(self) -> bool:
        return self.seen > self._limit

    def verdict(self, cell: KeyValue) -> i64:
        self.seen += 1
        return NEXT_COLUMN if self.done() else NEXT_COLUMN | INCLUDE


class _OfColumn(HBaseFilter):
    def __init__(self, column: KeyValue, test: Test) -> None:
        super().__init__()
        self.column = column
        self.test = test
        self.found = False

    def reset(self) -> None:
        self.found = False


@final
class ColumnValueFilter(_OfColumn):
    """Only the cells that pass."""

    def verdict(self, cell: KeyValue) -> i64:
        if not cell.in_column_of(self.column):
            return NEXT_FAMILY if self.found else NEXT_COLUMN
        self.found = True
        return INCLUDE if self.test(cell.value) else SKIP


@final
class SingleColumnValue(_OfColumn):
    """Whole rows. One that lacks the column is dropped only `if_missing`."""

    def __init__(
        self, column: KeyValue, test: Test, if_missing: bool, latest_only: bool, without_it: bool
    ) -> None:
        super().__init__(column, test)
        self._if_missing = if_missing
        self._latest_only = latest_only
        self._without_it = without_it
        self._matched = False

    def reset(self) -> None:
        self.found = self._matched = False

    def verdict(self, cell: KeyValue) -> i64:
        settled = self._matched or (self.found and self._latest_only)
        if not settled and cell.in_column_of(self.column):
            self.found, self._matched = True, self.test(cell.value)
        return NEXT_FAMILY if self.found and self._latest_only and not self._matched else INCLUDE

    def trim(self, cells: list[KeyValue]) -> list[KeyValue]:
        if not self._without_it:
            return cells
        return [cell for cell in cells if not cell.in_column_of(self.column)]

    def drops_row(self) -> bool:
        return not self._matched if self.found else self._if_missing


@final
class DependentColumn(_OfColumn):
    """Cells with the timestamp of a cell of the column that passes the test."""

    def __init__(self, column: KeyValue, test: Test, without_it: bool) -> None:
        super().__init__(column, test)
        self._without_it = without_it
        self._times: set[int] = set()

    def reset(self) -> None:
        self._times.clear()

    def verdict(self, cell: KeyValue) -> i64:
        if not cell.in_column_of(self.column):
            return INCLUDE
        if not self.test(cell.value):
            return SKIP
        self._times.add(cell.time)
        return SKIP if self._without_it else INCLUDE

    def trim(self, cells: list[KeyValue]) -> list[KeyValue]:
        return [cell for cell in cells if cell.time in self._times]
