# Compiled by mypyc.
"""Walking the rows of memtables and SSTables, and of several side by side."""

from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.model.ranges import is_below
from ostraca.storage.row.merge import Merge
from ostraca.storage.row.pieces import Run

ALL_GROUPS: Final = -1  # The locality group of a memtable's runs.


@final
@mypyc_attr(acyclic=True)
class RowParts:
    """What the sources hold of one row: runs, newest first, and the locality group of each."""

    def __init__(self) -> None:
        self.key = b""
        self.count: i64 = 0
        self.size: i64 = 0  # Of the runs that are not long.
        # Most rows have one run, which needs no list.
        self.newest: Run = b""
        self._newest_group: i64 = 0
        self._older: list[tuple[Run, i64]] | None = None
        self._merge: Merge | None = None

    def reset(self, key: bytes) -> None:
        self.key = key
        self.count = self.size = 0
        self._older = None

    def add(self, run: Run, group: i64) -> None:
        if self.count == 0:
            self.newest, self._newest_group = run, group
        elif self._older is None:
            self._older = [(run, group)]
        else:
            self._older.append((run, group))
        self.count += 1
        if isinstance(run, bytes):
            self.size += len(run)

    def only_run(self, longest: i64) -> bytes | None:
        """The row's one run, if that is all it has, and is no longer."""
        run = self.newest
        return run if self.count == 1 and isinstance(run, bytes) and len(run) <= longest else None

    def merged(self) -> Merge:
        """Of all the runs. It is good until the next call, which uses it again."""
        if self._merge is None:
            self._merge = Merge([])
        merge = self._merge
        merge.clear()
        merge.add(self.newest)
        if self._older is not None:
            for run, _ in self._older:
                merge.add(run)
        return merge

    def runs(self, group: i64 = ALL_GROUPS) -> list[Run]:
        runs: list[Run] = []
        if self.count and _overlap(group, self._newest_group):
            runs.append(self.newest)
        if self._older is not None:
            for run, own in self._older:
                if _overlap(group, own):
                    runs.append(run)
        return runs


def _overlap(group: i64, other: i64) -> bool:
    return group == other or group == ALL_GROUPS or other == ALL_GROUPS


class Rows:
    """One source's rows within some bounds, in either direction."""

    def __init__(self, group: i64) -> None:
        self.group = group
        self.key = b""  # Empty before the first row and after the last.
        self.due = True  # Whether to advance before `key` is looked at again.

    def advance(self) -> None:
        raise NotImplementedError

    def run(self) -> Run:
        raise NotImplementedError


def next_row(sources: list[Rows], reverse: bool, row: RowParts) -> bool:
    """Fill `row` with the next row of `sources`, which are newest first."""
    key = b""
    for source in sources:
        if source.due:
            source.advance()
            source.due = False
        own = source.key
        if len(own) > 0 and (len(key) == 0 or is_below(own, key) != reverse):
            key = own
    if not key:
        return False
    row.reset(key)
    for source in sources:
        if source.key is key or source.key == key:
            row.add(source.run(), source.group)
            source.due = True
    return True
