# Compiled by mypyc.
"""Reads of rows by key."""

from collections.abc import Iterable

from ostraca.api.arguments import to_bytes, to_column, to_filter
from ostraca.api.row import Row
from ostraca.api.row_stream import RowStream
from ostraca.backend.data import ReadRequest
from ostraca.backend.interface import Backend
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.key_orders import KEY_ORDERS, KeyOrder
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, single_key
from ostraca.runtime.context import BLOCKING


def read_row(backend: Backend, path: str, key: object, filter: Filter) -> Row | None:
    user_key = to_bytes(key, "row key")
    request = row_request(backend.table(path), user_key, filter)
    return only_row(user_key, backend.data.read(request, BLOCKING).result())


def read_value(
    backend: Backend, path: str, key: object, column: object, at: object
) -> bytes | None:
    return only_value(read_row(backend, path, key, value_filter(column, at)))


def row_request(table: TableEntry, key: bytes, filter: Filter) -> ReadRequest:
    return ReadRequest(table, [single_key(KEY_ORDERS[table.schema.key_order].stored(key))], filter)


def only_row(key: bytes, page: Page) -> Row | None:
    return Row(key, page.rows[0], page.families) if page.rows else None


def value_filter(column: object, at: object) -> Filter:
    to_column(column)
    return to_filter(column, 1, None, at, None)


def only_value(row: Row | None) -> bytes | None:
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
