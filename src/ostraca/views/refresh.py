# Compiled by mypyc.
"""Works out the writes that make a view right for some rows of its table."""

from typing import Any, Final, final

import xxhash
from msgspec.structs import replace
from mypy_extensions import i64

from ostraca.backend.data import Data
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import Conflict, Error
from ostraca.model.filters import PASS_ALL
from ostraca.model.limits import MIB
from ostraca.model.mutations import DELETE_CELLS, DELETE_ROW, SET, Mutation, RowWrite
from ostraca.model.packed_row import PackedRowReader
from ostraca.model.ranges import single_key
from ostraca.runtime.gil import give_way
from ostraca.views.evaluator import WHOLE_ROW, Cells, Place, ViewEvaluator
from ostraca.views.groups import GroupTrees
from ostraca.views.state import (
    FAMILY,
    LONG_KEY_BYTES,
    SOURCE_ROWS,
    RedoRecord,
    SourceRow,
    ViewCheckpoint,
    ViewWrite,
    decode_source_row,
    digest,
    encode,
    timer_key,
)

_READ_BYTES: Final = 4 * MIB
_WRITE_BYTES: Final = 4 * MIB
_ABSENT: Final = SourceRow([], 0)


@final
class Refresh:
    """It compares what each row gives now with what the state table says that it gave. So a row
    may be refreshed any number of times, and it does not matter what the change to it was."""

    def __init__(self, data: Data, state: TableEntry, evaluator: ViewEvaluator, now: i64) -> None:
        self._data = data
        self._state = state
        self._evaluator = evaluator
        self._now = now
        self._view_writes: list[ViewWrite] = []
        self._state_writes: dict[bytes, bytes] = {}
        self._groups = GroupTrees(evaluator, self._state_writes)
        self._left_out: i64 = 0
        self._reason = ""

    def rows(self, source: TableEntry, keys: list[bytes]) -> int:
        """Refreshes the first of some sorted keys, at least one, and says how many."""
        pager = Pager(self._data, source, [single_key(key) for key in keys], self._evaluator.filter)
        known = {family.id for family in source.schema.families}
        found: dict[bytes, bytes] = {}
        size: i64 = 0
        while not pager.done():
            page = pager.next()
            if not known.issuperset(page.families):
                raise Conflict(f"table {source.short_name!r} has a new family")
            for index, key in enumerate(page.keys):
                found[key] = page.rows[index]
                size += len(page.rows[index])
            if size > _READ_BYTES:
                keys = keys[: keys.index(page.keys[-1]) + 1]
                break
        state_keys = [_state_key(key) for key in keys]
        stored = self._read_state(state_keys)
        for index, key in enumerate(keys):
            old = stored.get(state_keys[index])
            before = _ABSENT if old is None else decode_source_row(old)
            self._row(key, state_keys[index], found.get(key), before)
            give_way()
        return len(keys)

    def record(self, checkpoint: ViewCheckpoint, fired: list[bytes]) -> RedoRecord:
        """Call it once, after `rows`."""
        for group in self._groups.apply(self._read_state):
            root = group.root
            cells: Cells | None = None
            failed = group.states is None and bool(root.members or root.children)
            if group.states is not None:
                try:
                    cells = self._evaluator.finish(root.keys, group.states)
                except Error as error:
                    failed, self._reason = True, str(error)
            self._left_out += int(failed) - int(root.failed)
            root.failed = failed
            self._groups.store(group.place, root)
            self._write(group.place, group.existed, cells)
            give_way()
        left_out = checkpoint.left_out + self._left_out
        reason = self._reason or self._groups.failure or checkpoint.reason
        checkpoint = replace(checkpoint, left_out=left_out, reason=reason[:500] if left_out else "")
        return RedoRecord(self._view_writes, self._state_writes, fired, checkpoint)

    def _row(self, key: bytes, state_key: bytes, packed: bytes | None, old: SourceRow) -> None:
        given: dict[Place, Any] = {}
        failed = False
        timer: i64 = 0
        if packed is not None:
            timer = self._timer(key, packed, old.timer)
            try:
                given = self._evaluator.contributions(key, packed)
            except Error as error:
                failed, self._reason = True, str(error)
        summary = xxhash.xxh3_64_intdigest(encode(list(given.items()))) if given else 0
        long_key = key if len(key) > LONG_KEY_BYTES else b""
        new = SourceRow(list(given), summary, timer, failed, long_key)
        if summary == old.digest and timer == old.timer and failed == old.failed:
            return
        self._state_writes[state_key] = encode(new) if given or timer or failed else b""
        self._left_out += int(failed) - int(old.failed)
        if summary == old.digest:
            return
        changes: dict[Place, Any] = dict.fromkeys(old.places) | given if old.places else given
        if self._evaluator.grouped:
            member = digest(key)
            for place, contribution in changes.items():
                self._groups.put(place, member, contribution)
        else:
            before = set(old.places)
            for place, cells in changes.items():
                self._write(place, place in before, cells)

    def _timer(self, key: bytes, packed: bytes, pending: i64) -> i64:
        """Cells expire without a write. A timer that comes too early only sets the next."""
        due = self._evaluator.next_expiry(packed, self._now)
        if due == 0:
            return 0
        if self._now < pending <= due:
            return pending
        self._state_writes[timer_key(due, key)] = key
        return due

    def _write(self, place: Place, erases: bool, cells: Cells | None) -> None:
        if cells is not None:
            self._view_writes.append(ViewWrite(place[0], place[1], erases, cells[0], cells[1]))
        elif erases:
            self._view_writes.append(ViewWrite(place[0], place[1], True, 0, []))

    def _read_state(self, keys: list[bytes]) -> dict[bytes, bytes]:
        pager = Pager(self._data, self._state, [single_key(key) for key in keys], PASS_ALL)
        values: dict[bytes, bytes] = {}
        cell = PackedRowReader(b"", True)
        while not pager.done():
            page = pager.next()
            for index, key in enumerate(page.keys):
                cell.restart(page.rows[index])
                cell.next()
                values[key] = cell.value()
        return values


def _state_key(key: bytes) -> bytes:
    return SOURCE_ROWS + (key if len(key) <= LONG_KEY_BYTES else key[:LONG_KEY_BYTES] + digest(key))


def view_rows(writes: list[ViewWrite], columns: list[tuple[str, bytes]]) -> list[RowWrite]:
    """`columns` are all those in which a version of a row may have a cell."""
    rows: list[RowWrite] = []
    for write in writes:
        mutations: list[Mutation] = []
        version, timestamp = write.version, write.timestamp
        if write.erases and version == WHOLE_ROW:
            mutations.append(Mutation(DELETE_ROW))
        elif write.erases:
            end = version + 1
            mutations += [Mutation(DELETE_CELLS, f, q, version, b"", end) for f, q in columns]
        for family, qualifier, value in write.cells:
            mutations.append(Mutation(SET, family, qualifier, timestamp, value))
        rows.append(RowWrite(write.key, mutations))
    return rows


def state_rows(writes: dict[bytes, bytes]) -> list[RowWrite]:
    return [
        RowWrite(key, [Mutation(SET, FAMILY, b"", 0, value) if value else Mutation(DELETE_ROW)])
        for key, value in writes.items()
    ]


def in_requests(rows: list[RowWrite], token: bytes) -> list[list[RowWrite]]:
    """Gives each row the maintainer's token, and cuts the list into parts of a few megabytes."""
    parts: list[list[RowWrite]] = []
    size: i64 = _WRITE_BYTES
    for row in rows:
        if size >= _WRITE_BYTES:
            parts.append([])
            size = 0
        row.token = token
        parts[-1].append(row)
        size += row.size()
    return parts
