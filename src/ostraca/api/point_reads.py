# Compiled by mypyc.
"""Reads of rows by key."""

from collections.abc import Iterable

from ostraca.api.arguments import to_bytes, to_column, to_filter
from ostraca.api.row import Row
from ostraca.api.row_stream import RowStream
from ostraca.backend.data import ReadRequest
from ostraca.backend.interface import Backend
from ostraca.backend.pager import Pager
from ostraca.catalog.records import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.key_orders import KEY_ORDERS, KeyOrder
from ostraca.model.ranges import KeyRange, single_key
from ostraca.runtime.context import BLOCKING


def read_row(backend: Backend, path: str, key: object, filter: Filter) -> Row | None:
    table = backend.table(path)
    user_key = to_bytes(key, "row key")
    stored = KEY_ORDERS[table.schema.key_order].stored(user_key)
    page = backend.data.read(ReadRequest(table, [single_key(stored)], filter), BLOCKING).result()
    return Row(user_key, page.rows[0], page.families) if page.rows else None


def read_value(
    backend: Backend, path: str, key: object, column: object, at: object
) -> bytes | None:
    to_column(column)
    row = read_row(backend, path, key, to_filter(column, 1, None, at, None))
    return None if row is None else row.cells[0].value


def read_rows(backend: Backend, table: TableEntry, keys: object, filter: Filter) -> list[Row]:
    order = KEY_ORDERS[table.schema.key_order]
    wanted = to_keys(keys)
    pager = Pager(backend.data, table, key_ranges(order, wanted), filter)
    found = {row.key: row for row in RowStream(pager, order)}
    return [found.pop(key) for key in wanted if key in found]


def to_keys(keys: object) -> list[bytes]:
    if isinstance(keys, str | bytes) or not isinstance(keys, Iterable):
        raise TypeError(f"expected a list of row keys: write [{keys!r}]")
    return [to_bytes(key, "row key") for key in keys]


def key_ranges(order: KeyOrder, keys: list[bytes]) -> list[KeyRange]:
    return [single_key(order.stored(key)) for key in keys]
