"""Deleting the rows with a prefix, in any key order."""

from collections.abc import Iterator

from ostraca.backend.data import WriteRequest
from ostraca.backend.interface import Backend
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import PARTLY_DROPPED, run_steps
from ostraca.model.filters import KEYS_ONLY, KeyPrefix, chain
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_KEY_BYTES
from ostraca.model.mutations import DELETE_ROW, Mutation, RowWrite
from ostraca.runtime.context import BLOCKING


def delete_prefix(backend: Backend, table: TableEntry, prefix: bytes) -> None:
    """Drop the prefix's range or, where other keys lie between its rows, delete them singly."""
    if len(prefix) > MAX_KEY_BYTES:
        return
    order = KEY_ORDERS[table.schema.key_order]
    if order.exact_prefixes:
        backend.admin.drop_range(table, order.cover(prefix))
        return
    pager = Pager(backend.data, table, [order.cover(prefix)], chain(KeyPrefix(prefix), KEYS_ONLY))

    def batches() -> Iterator[None]:
        while not pager.done():
            if rows := [RowWrite(key, [Mutation(DELETE_ROW)]) for key in pager.next().keys]:
                written = backend.data.write(WriteRequest(table, rows), BLOCKING).result()
                if len(written.failures) < len(rows):
                    yield
                written.raise_first()

    run_steps(batches(), PARTLY_DROPPED)
