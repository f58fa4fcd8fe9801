# Compiled by mypyc.
"""Gathers records into chunks, each of which is checked whole and then written at once."""

import re
import time
from collections.abc import Iterator
from typing import Final, final

from mypy_extensions import i64, mypyc_attr

from ostraca.integrations.files.records import FilePosition, ImportedRow
from ostraca.model.errors import InvalidArgument
from ostraca.model.layout import Layout
from ostraca.model.limits import MAX_MUTATIONS, MIB
from ostraca.model.mutations import ADD, DELETE_CELLS, NOW, SET, Mutation, RowWrite, pack_int
from ostraca.model.names import check_id

CHUNK_BYTES: Final = 2 * MIB

_CELL_OVERHEAD: Final = 64
# A row beyond these is written in parts.
_PART_CELLS: Final = MAX_MUTATIONS // 4
_PART_BYTES: Final = 32 * MIB
_WHOLE_NUMBER: Final = re.compile(rb"[-+]?[0-9]{1,19}")


@final
@mypyc_attr(acyclic=True)
class ChunkRow:
    def __init__(self, key: bytes, line: i64) -> None:
        self.key = key
        self.line = line  # On which it starts.
        self.mutations: list[Mutation] = []


@final
class Chunk:
    def __init__(self) -> None:
        self.rows: list[ChunkRow] = []
        self.passed_keys: list[bytes] = []  # Of the records before the first line to import.
        # For each record.
        self.identities: list[int] = []
        self.keys: list[bytes] = []
        self.lines: list[int] = []
        self.families: dict[str, None] = {}  # In the order of their first use.
        self.empty_lines: list[int] = []  # With a key and no value.
        self.new_rows: i64 = 0  # The parts of a large row count once.
        self.cells: i64 = 0
        self.size: i64 = 0


@final
class Chunker:
    """Raises `InvalidArgument` for a record that cannot be written, while `place` is at it."""

    def __init__(
        self,
        records: Iterator[ImportedRow],
        place: FilePosition,
        layout: Layout,
        first_line: i64,
        allow_expired: bool,
        replacing: bool,
    ) -> None:
        """When `replacing` rows, one with no cells is still a row, and passed keys are noted."""
        self._replacing = replacing
        self._records = records
        self._place = place
        self._layout = layout
        self._first_line = first_line
        self._allow_expired = allow_expired
        self._aggregates = {each.name: each.aggregate for each in layout.families if each.aggregate}
        self._held: ImportedRow | None = None
        self._last_key = b""
        self._probe = RowWrite(b"", [Mutation(SET)])
        self._now: i64 = time.time_ns() // 1000
        self._aging = {family.name: family for family in layout.families if family.gc}

    def next(self) -> Chunk | None:
        chunk = Chunk()
        family: str | None = None
        room: i64 = 0  # Bytes that the last row may still take.
        record = self._held or next(self._records, None)
        while record is not None:
            if self._place.number < self._first_line:
                if chunk.size >= CHUNK_BYTES:
                    break
                if self._replacing:
                    chunk.passed_keys.append(record.key)
                    chunk.size += len(record.key) + _CELL_OVERHEAD
                record = next(self._records, None)
                continue
            starts_row = not record.partial or record.key != self._last_key
            if starts_row:
                room = 0
            if room <= 0 and chunk.size >= CHUNK_BYTES:
                break
            self._note(record, chunk)
            if starts_row and record.cells:
                chunk.new_rows += 1
            for cell in record.cells:
                if room <= 0 or len(chunk.rows[-1].mutations) >= _PART_CELLS:
                    self._start_row(record.key, chunk)
                    room = _PART_BYTES
                if cell.family != family:
                    family = cell.family
                    if family not in chunk.families:
                        chunk.families[check_id("family", family, 64)] = None
                size: i64 = len(cell.qualifier) + len(cell.value) + _CELL_OVERHEAD
                room -= size
                chunk.size += size
                self._add(cell, chunk.rows[-1].mutations)
            self._last_key = record.key
            record = next(self._records, None)
        self._held = record
        return chunk if chunk.size else None

    def _note(self, record: ImportedRow, chunk: Chunk) -> None:
        line = self._place.number
        chunk.size += len(record.key) + 1
        if not record.cells:
            chunk.empty_lines.append(line)
            if self._replacing:
                self._start_row(record.key, chunk)
            return
        chunk.cells += len(record.cells)
        chunk.identities.append(record.identity)
        chunk.keys.append(record.key)
        chunk.lines.append(line)

    def _start_row(self, key: bytes, chunk: Chunk) -> None:
        self._layout.order.stored(key)  # Which checks it.
        chunk.rows.append(ChunkRow(key, self._place.number))

    def _check(self, cell: Mutation) -> None:
        """The engine checks too, but by then it has taken the rest of the chunk."""
        self._probe.mutations[0] = cell
        self._layout.check_shape(self._probe)
        if self._aging and cell.timestamp != NOW and not self._allow_expired:
            family = self._aging.get(cell.family)
            if family is not None and family.excludes(0, cell.timestamp, self._now):
                raise InvalidArgument(
                    f"the timestamp {cell.timestamp} is past the age limit of {cell.family!r}. "
                    "Timestamps are microseconds; to write it anyway, add --allow-expired"
                )

    def _add(self, cell: Mutation, mutations: list[Mutation]) -> None:
        if self._aggregates and cell.family in self._aggregates:
            # The file's number replaces the cell, so that a second import does not double a sum.
            if cell.kind != ADD and self._aggregates[cell.family] != "hll":
                cell.value = _packed(cell)
            cell.kind = ADD
            if cell.timestamp == NOW:
                cell.timestamp = 0
            end = cell.timestamp + self._layout.tick
            mutations.append(
                Mutation(DELETE_CELLS, cell.family, cell.qualifier, cell.timestamp, b"", end)
            )
        else:
            cell.kind = SET
        self._check(cell)
        mutations.append(cell)


def _packed(cell: Mutation) -> bytes:
    if not _WHOLE_NUMBER.fullmatch(cell.value) or not -(1 << 63) <= int(cell.value) < 1 << 63:
        raise InvalidArgument(
            f"the family {cell.family!r} holds whole numbers of 64 bits, "
            f"and {cell.value[:50].decode('utf-8', 'replace')!r} is not one"
        )
    return pack_int(int(cell.value))
