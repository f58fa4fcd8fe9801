# Compiled by mypyc.
"""HBase's filters, with the steps of its `Filter` class.

A filter sees a row's key, then each cell, and then the cells that were kept. What a combination
of filters gives follows from those steps, and programs rely on it, so they are HBase's exactly.
"""

from collections.abc import Callable
from typing import Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.frontends.thrift.results import KeyValue
from ostraca.model.ranges import EVERYTHING, KeyRange, intersect, with_prefix

Test: TypeAlias = Callable[[bytes], bool]

# A verdict on a cell is how far to go on, plus INCLUDE if the cell is kept.
SKIP: Final = 0
INCLUDE: Final = 1
NEXT_COLUMN: Final = 2
NEXT_FAMILY: Final = 4  # HBase's NEXT_ROW. It scans each family apart, so this ends only that one.


class HBaseFilter:
    """It serves one scan. This one keeps everything."""

    def __init__(self) -> None:
        self.members: list[HBaseFilter] = []
        self.progress: i64 = 0  # All that it remembers from one row to the next.

    def bounds(self, reverse: bool) -> KeyRange:
        """Called once, before the scan. No row outside these keys can pass."""
        for member in self.members:
            member.bounds(reverse)
        return EVERYTHING

    def done(self) -> bool:
        """Whether nothing more can pass."""
        return False

    def reset(self) -> None:
        """Before each row."""

    def drops_key(self, key: bytes) -> bool:
        return self.done()

    def verdict(self, cell: KeyValue) -> i64:
        return INCLUDE

    def transform(self, cell: KeyValue) -> None:
        """Changes the cell that was just kept."""
        for member in self.members:
            member.transform(cell)

    def trim(self, cells: list[KeyValue]) -> list[KeyValue]:
        return cells

    def drops_row(self) -> bool:
        return False


@final
class ScanFilter:
    """Takes rows through a filter's steps, and keeps the newest version that passes."""

    def __init__(self, root: HBaseFilter) -> None:
        self._root = root
        self._all = [root]
        for each in self._all:
            self._all.extend(each.members)
        self._closed: list[bytes] = []  # Families that were being read when the filter was done.
        self._before: tuple[list[int], int] = [], 0

    def bounds(self, reverse: bool) -> KeyRange:
        bounds = self._root.bounds(reverse)
        # A row outside them could still end the scan.
        return EVERYTHING if any(isinstance(it, While) for it in self._all) else bounds

    def done(self) -> bool:
        return self._root.done()

    def select(self, key: bytes, cells: list[KeyValue], again: bool) -> list[KeyValue]:
        """With `again`, this is the last row once more, for its later parts."""
        if again:
            for index in range(len(self._all)):
                self._all[index].progress = self._before[0][index]
            del self._closed[self._before[1] :]
        self._before = [each.progress for each in self._all], len(self._closed)
        root = self._root
        kept = [] if root.done() or root.drops_key(key) else root.trim(self._kept(cells))
        if kept and root.drops_row():
            kept = []
        for each in self._all:
            each.reset()
        return kept

    def _kept(self, cells: list[KeyValue]) -> list[KeyValue]:
        kept: list[KeyValue] = []
        cursor = _Cursor(self._root)
        for cell in cells:
            if cursor.passes_over(cell) or cell.family in self._closed:
                continue
            if self._root.done():
                self._closed.append(cell.family)
            elif cursor.show(cell) & INCLUDE:
                if kept and kept[-1].in_column_of(cell):
                    cursor.verdict = max(cursor.verdict, NEXT_COLUMN)
                else:
                    self._root.transform(cell)
                    kept.append(cell)
        return kept


@final
class _Cursor:
    """Keeps from a filter the cells that its last verdict went past."""

    def __init__(self, filter: HBaseFilter) -> None:
        self.filter = filter
        self.verdict: i64 = SKIP
        self._last: KeyValue | None = None

    def passes_over(self, cell: KeyValue) -> bool:
        last = self._last
        if last is None or self.verdict < NEXT_COLUMN or last.family != cell.family:
            return False
        return self.verdict >= NEXT_FAMILY or last.qualifier == cell.qualifier

    def show(self, cell: KeyValue) -> i64:
        self._last, self.verdict = cell, self.filter.verdict(cell)
        return self.verdict


# Filters of filters.


class _FilterList(HBaseFilter):
    def __init__(self, members: list[HBaseFilter]) -> None:
        super().__init__()
        self.members = members

    def trim(self, cells: list[KeyValue]) -> list[KeyValue]:
        for member in self.members:
            cells = member.trim(cells)
        return cells

    def _key_votes(self, key: bytes) -> list[bool]:
        return [member.done() or member.drops_key(key) for member in self.members]


@final
class MustPassAll(_FilterList):
    """A member does not see a cell that an earlier one dropped."""

    def bounds(self, reverse: bool) -> KeyRange:
        bounds = EVERYTHING
        for member in self.members:
            bounds = intersect(bounds, member.bounds(reverse)) or bounds
        return bounds

    def done(self) -> bool:
        return any(member.done() for member in self.members)

    def drops_key(self, key: bytes) -> bool:
        return any(self._key_votes(key))

    def verdict(self, cell: KeyValue) -> i64:
        furthest: i64 = SKIP
        for member in self.members:
            verdict = NEXT_FAMILY if member.done() else member.verdict(cell)
            furthest = max(furthest, verdict & ~INCLUDE)
            if not verdict & INCLUDE:
                return furthest
        return furthest | INCLUDE

    def drops_row(self) -> bool:
        return any(member.drops_row() for member in self.members)


@final
class MustPassOne(_FilterList):
    def __init__(self, members: list[HBaseFilter]) -> None:
        super().__init__(members)
        self._cursors = [_Cursor(member) for member in members]
        self._keeping: list[HBaseFilter] = []  # The members that kept the last cell.

    def done(self) -> bool:
        return all(member.done() for member in self.members)

    def reset(self) -> None:
        for cursor in self._cursors:
            cursor.verdict = SKIP

    def drops_key(self, key: bytes) -> bool:
        return all(self._key_votes(key))

    def verdict(self, cell: KeyValue) -> i64:
        nearest: i64 = NEXT_FAMILY
        self._keeping.clear()
        for cursor in self._cursors:
            if cursor.filter.done():
                continue
            if not cursor.passes_over(cell) and cursor.show(cell) & INCLUDE:
                self._keeping.append(cursor.filter)
            nearest = min(nearest, cursor.verdict & ~INCLUDE)
        return nearest | INCLUDE if self._keeping else nearest

    def transform(self, cell: KeyValue) -> None:
        for member in self._keeping:
            member.transform(cell)

    def drops_row(self) -> bool:
        return all(member.drops_row() for member in self.members)


@final
class Skip(HBaseFilter):
    """Drops the row if `inner` does anything but keep each cell."""

    def __init__(self, inner: HBaseFilter) -> None:
        super().__init__()
        self.members = [inner]
        self._failed = False

    def reset(self) -> None:
        self._failed = False

    def verdict(self, cell: KeyValue) -> i64:
        verdict = self.members[0].verdict(cell)
        self._failed = self._failed or verdict != INCLUDE
        return verdict

    def drops_row(self) -> bool:
        return self._failed


@final
class While(HBaseFilter):
    """Ends the scan at the first thing that `inner` does not simply keep."""

    def __init__(self, inner: HBaseFilter) -> None:
        super().__init__()
        self.members = [inner]

    def done(self) -> bool:
        return self.progress > 0 or self.members[0].done()

    def drops_key(self, key: bytes) -> bool:
        return self.done() or self._ends_if(self.members[0].drops_key(key))

    def verdict(self, cell: KeyValue) -> i64:
        verdict = self.members[0].verdict(cell)
        self._ends_if(verdict != INCLUDE)
        return verdict

    def drops_row(self) -> bool:
        return self._ends_if(self.members[0].drops_row())

    def _ends_if(self, failed: bool) -> bool:
        if failed:
            self.progress = 1
        return failed


# Filters of keys and rows.


class ByKey(HBaseFilter):
    def __init__(self, test: Test) -> None:
        super().__init__()
        self._test = test
        self._dropped = False

    def reset(self) -> None:
        self._dropped = False

    def drops_key(self, key: bytes) -> bool:
        self._dropped = not self._test(key)
        return self._dropped

    def verdict(self, cell: KeyValue) -> i64:
        return NEXT_FAMILY if self._dropped else INCLUDE

    def drops_row(self) -> bool:
        return self._dropped


@final
class ByPrefix(ByKey):
    def __init__(self, prefix: bytes) -> None:
        super().__init__(lambda key: key.startswith(prefix))
        self._prefix = prefix
        self._reverse = False

    def bounds(self, reverse: bool) -> KeyRange:
        self._reverse = reverse
        return with_prefix(self._prefix)

    def done(self) -> bool:
        return self.progress > 0

    def drops_key(self, key: bytes) -> bool:
        dropped = super().drops_key(key)
        if dropped and (key < self._prefix) == self._reverse:
            self.progress = 1
        return dropped


@final
class UpToKey(HBaseFilter):
    def __init__(self, last: bytes) -> None:
        super().__init__()
        self._last = last
        self._reverse = False

    def bounds(self, reverse: bool) -> KeyRange:
        self._reverse = reverse
        return (self._last, b"") if reverse else (b"", self._last + b"\0")

    def done(self) -> bool:
        return self.progress > 0

    def drops_key(self, key: bytes) -> bool:
        if key < self._last if self._reverse else key > self._last:
            self.progress = 1
        return self.done()


@final
class FirstRows(HBaseFilter):
    """HBase counts in each region. This counts in the whole scan."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def done(self) -> bool:
        return int(self.progress) >= self._count

    def drops_row(self) -> bool:
        self.progress += 1
        return int(self.progress) > self._count
