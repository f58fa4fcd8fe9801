# Compiled by mypyc.
"""Notes: what a row of a replicated table remembers of its recent changes.

Every change has a *stamp*: its commit time and the origin that made it. Each site must end as if
it had applied all changes in stamp order, whatever their order of arrival. So a change leaves a
cell in a hidden family, with the origin for its qualifier, the time for its timestamp, and for its
value the packed change without the values that it set. A note goes once its time is settled.
"""

from typing import Final, TypeAlias, final

from mypy_extensions import i64

from ostraca.model.changes import mutations_of, without_values
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.mutations import ADD, DELETE_CELLS, DELETE_FAMILY, DELETE_ROW, SET, Mutation
from ostraca.model.packed_row import NOTE_FAMILY, PackedRowReader, PackedRowWriter, StoredCell

_Scope: TypeAlias = tuple[str, bytes | None]  # A column, a family or, with no family, the row.
_Stamped: TypeAlias = list[tuple[int, Mutation]]  # The latest first.
_ROW: Final[_Scope] = ("", None)


def origin_column(origin: int) -> bytes:
    return origin.to_bytes(8, "big")


def stamp(time: i64, origin: bytes) -> int:
    """Numbers that sort as the stamps do."""
    return int(time) << 64 | int.from_bytes(origin, "big")


def note(change: bytes, time: i64, origin: bytes, out: PackedRowWriter) -> bytes:
    """A packed row, which may be appended to any other."""
    out.clear()
    out.add(NOTE_FAMILY, origin, time, without_values(change, True))
    return out.take()


def without_notes(packed: bytes, settled: i64) -> bytes:
    """A stored row without its notes, if all are from before `settled`, or else as it is."""
    entry = PackedRowReader(packed, True)
    end: i64 = 0
    while entry.next():
        if entry.family != NOTE_FAMILY:
            end = entry.value_end
        elif entry.timestamp >= settled:
            return packed
    return packed[:end]


@final
class RecentChanges:
    """Some of a row's notes, arranged by the cells that they concern."""

    def __init__(self, key: bytes, notes: list[StoredCell], families: dict[int, str]) -> None:
        self.key = key
        self.stamps: set[int] = set()
        self._deletes: dict[_Scope, _Stamped] = {}
        self._writes: dict[_Scope, dict[int, _Stamped]] = {}  # By column and timestamp.
        stamped = [(stamp(each.timestamp, each.qualifier), each.value) for each in notes]
        for at, change in sorted(stamped, reverse=True):
            self.stamps.add(at)
            for mutation in mutations_of(change, families):
                if is_delete(mutation):
                    self._deletes.setdefault(_scope_of(mutation), []).append((at, mutation))
                else:
                    column = self._writes.setdefault(_scope_of(mutation), {})
                    column.setdefault(mutation.timestamp, []).append((at, mutation))

    def overrules(self, at: int, mutation: Mutation) -> bool:
        """Whether changes after the stamp `at` leave nothing of a mutation's effect."""
        if mutation.kind == SET:
            column = self._writes.get(_scope_of(mutation))
            sets = None if column is None else column.get(mutation.timestamp)
            if sets and sets[0][0] > at:
                return True
        for scope in (_ROW, (mutation.family, None), _scope_of(mutation)):
            for later, delete in self._deletes.get(scope, []):
                if later <= at:
                    break
                if _covers_times(delete, mutation):
                    return True
        return False

    def written_after(self, at: int, deletes: list[Mutation]) -> list[list[Mutation]]:
        """For each cell that one of `deletes` reaches, the later sets of it or inputs to it."""
        cells: dict[tuple[_Scope, int], list[Mutation]] = {}
        for delete in deletes:
            columns = [_scope_of(delete)] if delete.kind == DELETE_CELLS else list(self._writes)
            for column in columns:
                if delete.kind == DELETE_ROW or delete.family == column[0]:
                    for timestamp, writes in self._writes.get(column, {}).items():
                        if writes[0][0] > at and _covers_times(delete, writes[0][1]):
                            cells[column, timestamp] = [m for later, m in writes if later > at]
        return list(cells.values())

    def timestamps(self, family: str, qualifier: bytes) -> set[int]:
        """Of the cells that were written in a column."""
        return set(self._writes.get((family, qualifier), {}))


def is_delete(mutation: Mutation) -> bool:
    return mutation.kind != SET and mutation.kind != ADD


def _scope_of(mutation: Mutation) -> _Scope:
    whole = mutation.kind == DELETE_ROW or mutation.kind == DELETE_FAMILY
    return (mutation.family, None if whole else mutation.qualifier)


def _covers_times(delete: Mutation, other: Mutation) -> bool:
    return delete.timestamp <= other.timestamp and _newest(other) <= _newest(delete)


def _newest(mutation: Mutation) -> i64:
    if not is_delete(mutation):
        return mutation.timestamp
    return MAX_TIMESTAMP if mutation.end == 0 else mutation.end - 1
