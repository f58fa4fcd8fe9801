# Compiled by mypyc.
"""Works out what a row write changes, as one packed row to put on top of the row."""

from typing import Final, final

from mypy_extensions import i64

from ostraca.model.changes import COLLECTED, TOKEN, TOTAL, ChangeRecorder
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.escapes import escape
from ostraca.model.layout import NOTES, TOKENS, FamilyLayout, Layout, check_value
from ostraca.model.limits import MAX_TIMESTAMP, MAX_WRITE_BYTES
from ostraca.model.mutations import (
    ADD,
    APPEND,
    DELETE_CELLS,
    DELETE_FAMILY,
    DELETE_ROW,
    NOW,
    SET,
    Mutation,
    RowWrite,
    pack_int,
    unpack_int,
)
from ostraca.model.packed_row import (
    RANGE_TOMBSTONE,
    ROW_END,
    TOMBSTONE,
    PackedRowWriter,
    StoredCell,
    pack,
    precedes,
    unpack,
)
from ostraca.model.ranges import EVERYTHING, single_key
from ostraca.model.sketches import add_to_sketch
from ostraca.storage.filter.plan import Plan
from ostraca.storage.filter.selection import UNLIMITED, Selection, Span
from ostraca.storage.memtable.row import MemtableRow, apply_change, flatten
from ostraca.storage.page_reader import PageReader
from ostraca.storage.read_options import ReadOptions
from ostraca.storage.row.notes import RecentChanges
from ostraca.storage.row.sources import ALL_GROUPS, RowParts
from ostraca.storage.version import Version

_RANGE_END: Final = TOMBSTONE | RANGE_TOMBSTONE


def plain_change(row: RowWrite, layout: Layout, now: i64, out: PackedRowWriter) -> bytes | None:
    """The change, if the write only sets cells and lists them in row order, as most do."""
    if row.predicate is not None:
        return None
    family: FamilyLayout | None = None
    last_id: i64 = 0
    last_qualifier = b""
    last_timestamp: i64 = 0
    out.clear()
    for mutation in row.mutations:
        if mutation.kind != SET:
            return None
        if family is None or family.name != mutation.family:
            family = layout.target(mutation)
        qualifier = mutation.qualifier
        timestamp = _timestamp(mutation, family, layout, now, row.refuse_expired)
        if not precedes(last_id, last_qualifier, last_timestamp, family.id, qualifier, timestamp):
            return None
        out.add(family.id, qualifier, timestamp, mutation.value)
        last_id, last_qualifier, last_timestamp = family.id, qualifier, timestamp
    return out.take()


@final
class RowEvaluator:
    """Any write. Each mutation sees those before it, and `pending`: changes not yet synced.

    Cells up to `misdated` may have been stamped by a clock that was ahead. A cell that gets the
    time of its commit is dated after those of its column, or it would be hidden by them.
    """

    def __init__(
        self,
        row: RowWrite,
        layout: Layout,
        version: Version,
        pending: MemtableRow | None,
        now: i64,
        misdated: i64,
        options: ReadOptions,
    ) -> None:
        self.recorder: ChangeRecorder | None = None  # Is told what the mutations came to.
        # In a replicated table, the time before which every site has every change. Else -1.
        self.settled: i64 = -1
        self._resolved = False
        self._unsettled: RecentChanges | None = None
        self._row = row
        self._layout = layout
        self._version = version
        self._pending = pending
        self._now = now
        self._misdated = misdated
        self._options = options
        self._change: MemtableRow | None = None
        self._cells: list[StoredCell] = []  # Set since `_change` was last brought up to date.
        self._modified: list[StoredCell] = []
        self._appended: i64 = 0  # Bytes in the results of appends, each of which is a whole copy.

    def matches(self, predicate: Plan) -> bool:
        parts = self._parts(predicate.selection)
        return parts.count > 0 and bool(
            PageReader(predicate, self._now, self._options).result(parts)
        )

    def apply(self, mutations: list[Mutation]) -> bytes:
        """The change, which is empty if there is none."""
        self._layout.check_schema(mutations)
        if self._row.token and any(mutation.kind == ADD for mutation in mutations):
            if self._read(TOKENS, self._row.token):
                return b""
            self._remember(self._row.token)
        if self.recorder is not None and self._row.collects:
            self.recorder.add(COLLECTED)
        return self._apply_all(mutations)

    def apply_resolved(self, mutations: list[Mutation], token: bytes) -> bytes:
        """Like `apply`, for what another site has worked out. Returns the change so far."""
        self._resolved = True
        if token:
            self._remember(token)
        return self._apply_all(mutations)

    def recent_changes(self, since: i64) -> RecentChanges:
        """From the row's notes."""
        selection = Selection([Span(NOTES, EVERYTHING)], self._layout.groups)
        selection.oldest = since
        return RecentChanges(self._row.key, self._select(selection), self._layout.names)

    def stored_value(self, family: FamilyLayout, qualifier: bytes, time: i64) -> bytes | None:
        """Of one cell, also if a GC rule hides it."""
        found = self._read(family.without_gc(), qualifier, time)
        return found[0].value if found and found[0].timestamp == time else None

    def _remember(self, token: bytes) -> None:
        self._cells.append(StoredCell(TOKENS.id, token, self._now, b""))
        if self.recorder is not None:
            self.recorder.add(TOKEN, TOKENS.id, token, self._now)

    def _apply_all(self, mutations: list[Mutation]) -> bytes:
        for mutation in mutations:
            self._apply(mutation)
            if self.recorder is not None:
                self._record(self.recorder, mutation)
        self._settle()
        return b"" if self._change is None else flatten(self._change)

    def modified(self) -> bytes:
        """A packed row of the cells that increments and appends wrote."""
        return _pack_last(self._modified) if self._modified else b""

    def _apply(self, mutation: Mutation) -> None:
        if mutation.kind == DELETE_ROW:
            self._delete(None, StoredCell(ROW_END, b"", 0, b""))
            return
        family = self._layout.target(mutation)
        if mutation.kind == DELETE_FAMILY:
            before = StoredCell(family.id - 1, b"", 0, b"")
            self._delete(before, StoredCell(family.id + 1, b"", 0, b""))
        elif mutation.kind == DELETE_CELLS:
            self._delete_cells(family, mutation)
        elif mutation.kind == SET or mutation.kind == ADD:
            time = _timestamp(mutation, family, self._layout, self._now, self._row.refuse_expired)
            if mutation.kind == SET:
                if mutation.timestamp == NOW and self._misdated > time:
                    for cell in self._read(family, mutation.qualifier, self._misdated):
                        time = max(time, cell.timestamp + self._layout.tick)
                self._cells.append(StoredCell(family.id, mutation.qualifier, time, mutation.value))
            elif mutation.value:
                self._aggregate(family, mutation.qualifier, time, mutation.value)
        else:
            self._modify(family, mutation)

    def _record(self, recorder: ChangeRecorder, mutation: Mutation) -> None:
        """`_delete_cells` records its own."""
        kind = mutation.kind
        if kind == DELETE_ROW:
            recorder.add(kind)
        elif kind == DELETE_FAMILY:
            recorder.add(kind, self._layout.family(mutation.family).id)
        elif kind != DELETE_CELLS:
            is_input = bool(self._layout.family(mutation.family).aggregate)
            if is_input and not mutation.value:
                return
            cell = self._cells[-1]
            if is_input:
                recorder.add(kind, cell.family, cell.qualifier, cell.timestamp, mutation.value)
            kind = TOTAL if is_input else SET
            recorder.add(kind, cell.family, cell.qualifier, cell.timestamp, cell.value)

    def _aggregate(self, family: FamilyLayout, qualifier: bytes, time: i64, value: bytes) -> None:
        """Hidden cells count too, for another site may not have hidden the same."""
        old = self.stored_value(family, qualifier, time) or b""
        total = aggregated(family.aggregate, old, value)
        self._cells.append(StoredCell(family.id, qualifier, time, total))

    def _modify(self, family: FamilyLayout, mutation: Mutation) -> None:
        found = self._read(family, mutation.qualifier)
        old = found[0].value if found else b""
        if mutation.kind == APPEND:
            value = old + mutation.value
            check_value(value)
            self._appended += len(value)
            if self._appended > MAX_WRITE_BYTES:
                raise InvalidArgument(
                    f"the values that one write's appends make have at most {MAX_WRITE_BYTES} bytes"
                )
        elif found and len(old) != 8:
            column = f"{family.name}:{escape(mutation.qualifier[:100])}"
            raise FailedPrecondition(
                f"cannot increment '{column}': its value has "
                f"{len(old)} bytes, and a counter is an 8-byte big-endian integer"
            )
        else:
            value = pack_int(unpack_int(old) + unpack_int(mutation.value))
        timestamp = self._now - self._now % self._layout.tick
        if found:
            timestamp = max(timestamp, found[0].timestamp)
        cell = StoredCell(family.id, mutation.qualifier, timestamp, value)
        self._cells.append(cell)
        self._modified.append(cell)

    def _delete_cells(self, family: FamilyLayout, mutation: Mutation) -> None:
        qualifier, oldest = mutation.qualifier, mutation.timestamp
        newest: i64 = MAX_TIMESTAMP if mutation.end == 0 else mutation.end - 1
        if newest < oldest:
            return
        if self._row.collects:
            if self.settled < 0:
                self._delete_hidden(family, qualifier, newest)
            else:
                self._collect_settled(family, qualifier, newest)
            return
        if oldest > 0 and family.counted_versions > 0 and not self._resolved:
            # Versions that the GC rule hides would otherwise move up, and show again.
            self._delete_hidden(family, qualifier, MAX_TIMESTAMP)
        self._delete_times(family, qualifier, newest, oldest)

    def _delete_hidden(self, family: FamilyLayout, column: bytes, newest: i64) -> None:
        """Delete the cells up to `newest` that the GC rule hides, if there are any."""
        live = self._read(family, column, MAX_TIMESTAMP, UNLIMITED)
        if live:
            newest = min(newest, live[-1].timestamp - 1)
        elif not self._row.collects:
            return
        if self.settled >= 0:  # Another site may still have some that are collected here.
            if newest >= 0 and any(0 < versions <= len(live) for versions, _ in family.gc):
                self._delete_times(family, column, newest, 0)
            return
        hidden = self._read(family.without_gc(), column, newest) if newest >= 0 else []
        if hidden:
            self._delete_times(family, column, hidden[0].timestamp + self._layout.tick - 1, 0)

    def _collect_settled(self, family: FamilyLayout, column: bytes, newest: i64) -> None:
        """Delete the cells up to `newest` that every site hides. A cell that some site may lack
        stays, and hides no other: that site could have deleted those above it meanwhile."""
        if self._unsettled is None:
            self._unsettled = self.recent_changes(self.settled)
        recent = self._unsettled.timestamps(family.name, column)
        newest = min(newest, i64(min(recent, default=MAX_TIMESTAMP)) - 1)
        newer: i64 = 0
        for cell in self._read(family.without_gc(), column, MAX_TIMESTAMP, UNLIMITED):
            if not family.excludes(newer, cell.timestamp, min(self._now, self.settled)):
                newer += 0 if cell.timestamp in recent else 1
            elif cell.timestamp <= newest:
                self._delete_times(family, column, cell.timestamp + self._layout.tick - 1, 0)
                return

    def _delete_times(self, family: FamilyLayout, column: bytes, newest: i64, oldest: i64) -> None:
        first = StoredCell(family.id, column, newest, b"")
        self._delete(first, StoredCell(family.id, column, oldest, b""))
        if self.recorder is not None:
            end = i64(0) if newest == MAX_TIMESTAMP else newest + 1
            self.recorder.delete_cells(family.id, column, oldest, end)

    def _delete(self, first: StoredCell | None, last: StoredCell) -> None:
        """Delete from one position, or the row's start, to another, both included."""
        self._settle()
        out = PackedRowWriter()
        if first is not None:
            out.add(first.family, first.qualifier, first.timestamp, b"", TOMBSTONE)
        if first is None or first.precedes(last):
            out.add(last.family, last.qualifier, last.timestamp, b"", _RANGE_END)
        self._change = apply_change(out.take(), self._change)

    def _settle(self) -> None:
        if self._cells:
            self._change = apply_change(_pack_last(self._cells), self._change)
            self._cells = []

    def _read(
        self, family: FamilyLayout, column: bytes, at: i64 = MAX_TIMESTAMP, versions: i64 = 1
    ) -> list[StoredCell]:
        """A column's newest live cells; without values, if more than one is asked for."""
        self._settle()
        selection = Selection([Span(family, single_key(column))], self._layout.groups)
        selection.newest = at
        selection.versions = versions
        selection.strip = versions > 1
        return self._select(selection)

    def _select(self, selection: Selection) -> list[StoredCell]:
        parts = self._parts(selection)
        if parts.count == 0:
            return []
        out = PackedRowWriter()
        selection.select(parts, self._now, out, self._options)
        return unpack(out.take())

    def _parts(self, selection: Selection) -> RowParts:
        parts = RowParts()
        parts.key = self._row.key
        if self._change is not None:
            parts.add(self._change, ALL_GROUPS)
        if self._pending is not None:
            parts.add(self._pending, ALL_GROUPS)
        self._version.look_up(parts.key, selection.groups, parts, self._options)
        return parts


def aggregated(kind: str, total: bytes, value: bytes) -> bytes:
    """`total` is empty before the first input."""
    if kind == "hll":
        return add_to_sketch(total, value)
    if not total:
        return value
    a, b = unpack_int(total), unpack_int(value)
    return pack_int(a + b if kind == "sum" else min(a, b) if kind == "min" else max(a, b))


def _timestamp(
    mutation: Mutation, family: FamilyLayout, layout: Layout, now: i64, refuse_expired: bool
) -> i64:
    timestamp = mutation.timestamp
    if timestamp == NOW:
        return now if layout.tick == 1 else now - now % layout.tick
    if refuse_expired and family.excludes(0, timestamp, now):
        raise InvalidArgument(
            f"a cell at {timestamp} is already past the age limit of family {family.name!r}. "
            "Timestamps are microseconds since 1970, not seconds or milliseconds; "
            "to write it anyway, allow expired cells (allow_expired=True)"
        )
    return timestamp


def _pack_last(cells: list[StoredCell]) -> bytes:
    """The cells as a packed row. Of several at one position, the last counts."""
    cells.sort()
    kept: list[StoredCell] = []
    for cell in cells:
        if kept and not kept[-1].precedes(cell):
            kept.pop()
        kept.append(cell)
    return pack(kept)
