# Compiled by mypyc.
"""A journal is changes in the order of their positions: first in memory, and then in SSTables."""

from bisect import bisect_left
from collections.abc import Callable
from heapq import heappop, heappush
from typing import Final, cast, final

from mypy_extensions import i64

from ostraca.model.changes import LATEST, TIME_BYTES, ChangePage, key_of, position_at, time_of
from ostraca.model.ranges import EVERYTHING, KeyRange, is_below, locate
from ostraca.storage.memtable.row import MemtableRow
from ostraca.storage.read_options import ROW_COST, ReadOptions
from ostraca.storage.row.merge import PackedRow
from ostraca.storage.row.sources import RowIterator
from ostraca.storage.sstable.writer import SSTableWriter

_CHANGE_OVERHEAD: Final = 100  # Two bytes objects and two list slots.


@final
class JournalBuffer:
    """The changes that made a memtable.

    One thread adds while any number read. Changes arrive only nearly in order, but none arrives
    below a watermark, and readers stay below one. So nothing moves under them.
    """

    def __init__(self, stream: i64) -> None:
        self.stream = stream
        self.positions: list[bytes] = []
        self.changes: list[bytes] = []

    def add(self, position: bytes, change: bytes) -> i64:
        """Returns the memory that this takes, besides the change itself."""
        if len(self.positions) == 0 or is_below(self.positions[-1], position):
            self.changes.append(change)
            self.positions.append(position)
        else:
            at = bisect_left(self.positions, position)
            self.changes.insert(at, change)
            self.positions.insert(at, position)
        return len(position) + _CHANGE_OVERHEAD

    def share(self, rows: dict[bytes, MemtableRow]) -> tuple["JournalBuffer", i64]:
        """The changes to `rows`, and the memory that they take besides those."""
        part = JournalBuffer(self.stream)
        size: i64 = 0
        for position, change in zip(self.positions, self.changes):  # noqa: B905
            row = rows.get(key_of(position))
            if row is not None:
                size += part.add(position, change) + (0 if row is change else len(change))
        return part, size


@final
class _BufferIterator(RowIterator):
    def __init__(self, buffer: JournalBuffer, positions: KeyRange) -> None:
        super().__init__(0)
        self._buffer = buffer
        self._at: i64 = bisect_left(buffer.positions, positions[0]) - 1
        self._end: i64 = bisect_left(buffer.positions, positions[1])

    def advance(self) -> None:
        self._at += 1
        self.key = self._buffer.positions[self._at] if self._at < self._end else b""

    def packed(self) -> PackedRow:
        return self._buffer.changes[self._at]


@final
class JournalIterator:
    """Merges buffers and files, within a range of positions that has an end.

    Each file is its first position, and a function that opens it once the merge gets there.
    A change that is in several sources, as it is around a flush, is given once.
    """

    def __init__(
        self,
        buffers: list[JournalBuffer],
        files: list[tuple[bytes, Callable[[], RowIterator]]],
        positions: KeyRange,
    ) -> None:
        self.position = b""
        self._unopened = sorted(files, key=_first, reverse=True)
        self._heap: list[tuple[bytes, int, RowIterator]] = []
        self._source: RowIterator | None = None
        self._others_from = b""  # No other source has a position below this.
        for buffer in buffers:
            self._step(_BufferIterator(buffer, positions))

    def next(self) -> bool:
        source = self._source
        if source is not None:
            source.advance()
            if len(source.key) > 0 and is_below(source.key, self._others_from):
                self.position = source.key
                return True
            self._queue(source)
        heap, unopened = self._heap, self._unopened
        while True:
            while unopened and (not heap or not is_below(heap[0][0], unopened[-1][0])):
                self._step(unopened.pop()[1]())
            if not heap:
                self._source = None
                return False
            position, _, source = heappop(heap)
            if position != self.position:
                break
            self._step(source)
        self.position, self._source = position, source
        self._others_from = min(
            heap[0][0] if heap else LATEST, unopened[-1][0] if unopened else LATEST
        )
        return True

    def change(self) -> bytes:
        assert self._source is not None
        return cast(bytes, self._source.packed())

    def _step(self, source: RowIterator) -> None:
        source.advance()
        self._queue(source)

    def _queue(self, source: RowIterator) -> None:
        if len(source.key) > 0:
            heappush(self._heap, (source.key, id(source), source))


def _first(file: tuple[bytes, Callable[[], RowIterator]]) -> bytes:
    return file[0]


def fill_page(
    page: ChangePage,
    changes: JournalIterator,
    ranges: list[KeyRange],
    budget: i64,
    options: ReadOptions,
) -> None:
    """Add the changes to the rows of `ranges`.

    If the budget ends the page, it does so between two commit times, so `reached` names no row.
    """
    starts, ends = [start for start, _ in ranges], [end for _, end in ranges]
    everything = ranges == [EVERYTHING]
    time: i64 = 0
    while changes.next():
        position = changes.position
        if budget <= 0 and time_of(position) > time:
            page.reached, page.full = position_at(time_of(position)), True
            return
        time, change = time_of(position), changes.change()
        if everything or locate(starts, ends, position[TIME_BYTES:]) >= 0:
            page.positions.append(position)
            page.changes.append(change)
        cost = len(position) + len(change) + ROW_COST
        options.spend(cost)
        budget -= cost


def copy_changes(changes: JournalIterator, out: SSTableWriter) -> i64:
    """Returns the size of the largest."""
    largest: i64 = 0
    while changes.next():
        change = changes.change()
        out.add_opaque(changes.position, change)
        largest = max(largest, len(change))
    return largest
