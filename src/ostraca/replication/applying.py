# Compiled by mypyc.
"""Writes the changes that have come from another site. The rows' notes settle all conflicts."""

from typing import Final

from ostraca.backend.data import WriteRequest
from ostraca.backend.interface import Backend
from ostraca.catalog.tables import TableEntry
from ostraca.model.mutations import ARRIVAL, Mutation, RowWrite
from ostraca.runtime.context import BLOCKING

_ROWS: Final = 1000  # In one write, which holds their latches.


def apply_changes(
    backend: Backend,
    table: TableEntry,
    changes: list[tuple[bytes, int, int, bytes]],
    received: dict[int, int],
) -> None:
    """Each has a key, a time, an origin and a packed change. After an error, repeat them all.

    A row's changes go in one write and in stamp order, so that its notes are read only once.
    """
    rows: list[RowWrite] = []
    for key, time, origin, change in sorted(changes):
        if time < received.get(origin, 0):  # It has come by another way.
            continue
        if len(rows) >= _ROWS and rows[-1].key != key:
            _write(backend, table, rows)
            rows = []
        row = RowWrite(key, [Mutation(ARRIVAL, "", b"", time, change, origin)])
        row.shape_checked = True
        rows.append(row)
    if rows:
        _write(backend, table, rows)


def _write(backend: Backend, table: TableEntry, rows: list[RowWrite]) -> None:
    backend.data.write(WriteRequest(table, rows), BLOCKING).result().raise_first()
