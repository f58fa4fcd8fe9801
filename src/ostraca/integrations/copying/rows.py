# Compiled by mypyc.
"""Rows on their way from one system to another."""

from collections.abc import Iterable, Iterator
from typing import Final, final

from librt.strings import BytesWriter, write_i64_le
from mypy_extensions import i64, mypyc_attr
from xxhash import xxh3_64_intdigest

from ostraca.api.batch import Batch
from ostraca.api.cell import Cell
from ostraca.api.row import Row
from ostraca.integrations.milliseconds import Milliseconds
from ostraca.model.layout import Layout
from ostraca.model.limits import MAX_MUTATIONS, MIB
from ostraca.model.mutations import ADD, DELETE_CELLS, DELETE_ROW, SET, Mutation

BATCH_BYTES: Final = 2 * MIB
CELL_OVERHEAD: Final = 64

# A write stays within these. An aggregate's cell takes two mutations.
_PART_CELLS: Final = MAX_MUTATIONS // 4
_PART_BYTES: Final = 32 * MIB


@final
@mypyc_attr(acyclic=True)
class RowCopy:
    """The versions of each column are together, newest first. Columns come in any order."""

    def __init__(self, key: bytes, cells: list[Cell]) -> None:
        self.key = key
        self.cells = cells

    def size(self) -> i64:
        size: i64 = len(self.key)
        for cell in self.cells:
            size += len(cell.qualifier) + len(cell.value) + CELL_OVERHEAD
        return size


@final
class Batcher:
    """Gathers rows into batches of about `BATCH_BYTES`."""

    def __init__(self) -> None:
        self._rows: list[RowCopy] = []
        self._size: i64 = 0

    def add(self, row: RowCopy) -> None:
        self._rows.append(row)
        self._size += row.size()

    def fill(self, rows: Iterator[Row]) -> list[RowCopy]:
        """The next batch of `rows`, which is empty at their end."""
        for row in rows:
            self.add(RowCopy(row.key, row.cells))
            if self.is_full():
                break
        return self.take()

    def is_full(self) -> bool:
        return self._size >= BATCH_BYTES

    def take(self) -> list[RowCopy]:
        rows, self._rows, self._size = self._rows, [], 0
        return rows


def count_cells(rows: list[RowCopy]) -> int:
    return sum([len(row.cells) for row in rows])


def fit_times(rows: list[RowCopy], milliseconds: Milliseconds) -> None:
    for row in rows:
        row.cells = milliseconds.fit(row.key, row.cells)


def writes(rows: list[RowCopy]) -> list[list[RowCopy]]:
    """The rows in groups that one request can carry. A row that none can is cut into parts."""
    groups: list[list[RowCopy]] = [[]]
    cells: i64 = 0
    size: i64 = 0
    for row in rows:
        start: i64 = 0
        for index in range(len(row.cells)):
            if cells >= _PART_CELLS or size >= _PART_BYTES:
                if index > start:
                    groups[-1].append(RowCopy(row.key, row.cells[start:index]))
                groups.append([])
                start, cells, size = index, 0, 0
            cells += 1
            size += len(row.cells[index].qualifier) + len(row.cells[index].value)
        groups[-1].append(RowCopy(row.key, row.cells[start:]) if start else row)
    return groups


def add_to_batch(
    batch: Batch, rows: list[RowCopy], aggregates: set[str], tick: i64, replacing: bool = False
) -> None:
    for row in rows:
        mutations = [Mutation(DELETE_ROW)] if replacing else []
        for cell in row.cells:
            family, qualifier, time = cell.family, cell.qualifier, cell.timestamp
            if aggregates and family in aggregates:  # Replaced, so that a repeat adds nothing.
                mutations.append(Mutation(DELETE_CELLS, family, qualifier, time, b"", time + tick))
                mutations.append(Mutation(ADD, family, qualifier, time, cell.value))
            else:
                mutations.append(Mutation(SET, family, qualifier, time, cell.value))
        batch.mutate(row.key, mutations, allow_expired=True)


def digests(rows: Iterable[RowCopy], layout: Layout, now: i64) -> list[tuple[bytes, int]]:
    """A hash of each row that has cells which the GC rules keep, whatever its columns' order."""
    kept = {family.name: family for family in layout.families if family.gc}
    found: list[tuple[bytes, int]] = []
    out = BytesWriter()
    for row in rows:
        total: int = 0
        newer: i64 = 0
        last: Cell | None = None
        for cell in row.cells:
            same = last is not None and last.qualifier == cell.qualifier
            newer = newer + 1 if same and last is not None and last.family == cell.family else 0
            last = cell
            rules = kept.get(cell.family)
            if rules is None or not rules.excludes(newer, cell.timestamp, now):
                out.truncate(0)
                write_i64_le(out, cell.timestamp)
                for part in (row.key, cell.family.encode(), cell.qualifier, cell.value):
                    write_i64_le(out, len(part))
                    out.write(part)
                total += xxh3_64_intdigest(out.getvalue()) + 1
        if total:
            found.append((row.key, total & 0xFFFF_FFFF_FFFF_FFFF))
    return found
