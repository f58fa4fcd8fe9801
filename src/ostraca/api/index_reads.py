# Compiled by mypyc.
"""Reads of rows through a secondary index."""

from typing import final

from mypy_extensions import i64

from ostraca.api.arguments import to_bytes, to_count
from ostraca.api.row import Row
from ostraca.backend.data import NO_LIMIT, Data, ReadRequest
from ostraca.backend.pager import Pager
from ostraca.catalog.records import TableEntry
from ostraca.model.filters import PASS_ALL, Filter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import unpack_int
from ostraca.model.ordered_keys import SEPARATOR, join_key, key_part, ordered_code, split_key
from ostraca.model.ranges import KeyRange, single_key
from ostraca.runtime.context import BLOCKING


@final
class IndexedColumns:
    """An index's key is the values of these columns, and then the key of their row."""

    def __init__(self, names: list[bytes], counters: list[bool]) -> None:
        self.names = names
        self._counters = counters

    def prefix(self, values: tuple[object, ...]) -> bytes:
        """Of the keys whose first columns have these values."""
        prefix = b""
        for place, value in enumerate(values):
            prefix += key_part(self.encode(place, value)) + SEPARATOR
        return prefix

    def encode(self, place: i64, value: object) -> bytes:
        if self._counters[place]:
            return ordered_code(to_count(value, "a counter's value", -(1 << 63)))
        return to_bytes(value, "value")

    def key_of(self, row: Row) -> bytes:
        parts: list[bytes | None] = []
        for place, name in enumerate(self.names):
            value = row.get(name)
            is_number = value is not None and self._counters[place]
            parts.append(ordered_code(unpack_int(value or b"")) if is_number else value)
        parts.append(row.key)
        return join_key(parts)


@final
class IndexReader:
    """Each entry is checked against its row, so a row that has moved on is never given for it."""

    def __init__(
        self,
        data: Data,
        index: TableEntry,
        table: TableEntry,
        columns: IndexedColumns,
        bounds: KeyRange,
        filter: Filter,
        reverse: bool,
        limit: int,
    ) -> None:
        self._data = data
        self._table = table
        self._order = KEY_ORDERS[table.schema.key_order]
        self._columns = columns
        self._filter = filter
        self._entries = Pager(data, index, [bounds], PASS_ALL, reverse, NO_LIMIT, 64 * 1024)
        self._waiting: list[bytes] = []
        self._left = limit

    def next_rows(self) -> list[Row]:
        """Some more, or none at the end."""
        rows: list[Row] = []
        while not rows and self._left > 0 and (self._waiting or not self._entries.done()):
            if not self._waiting:
                self._waiting = self._entries.next().keys
            count = min(self._left, 256)
            entries, self._waiting = self._waiting[:count], self._waiting[count:]
            keys = [split_key(entry)[-1] or b"" for entry in entries]
            found = self._read(keys)
            for place, key in enumerate(keys):
                row = found.get(key)
                if row is not None and self._columns.key_of(row) == entries[place]:
                    rows.append(row)
        self._left -= len(rows)
        return rows

    def _read(self, keys: list[bytes]) -> dict[bytes, Row]:
        ranges = [single_key(self._order.encode(key)) for key in keys]
        if len(keys) == 1:
            page = self._data.read(
                ReadRequest(self._table, ranges, self._filter), BLOCKING
            ).result()
            return {keys[0]: Row(keys[0], page.rows[0], page.families)} if page.rows else {}
        found: dict[bytes, Row] = {}
        pager = Pager(self._data, self._table, ranges, self._filter)
        while not pager.done():
            page = pager.next()
            for place, stored in enumerate(page.keys):
                key = self._order.decode(stored)
                found[key] = Row(key, page.rows[place], page.families)
        return found
