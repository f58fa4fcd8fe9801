# Compiled by mypyc.
"""Reads of rows through a secondary index."""

from typing import final

from mypy_extensions import i64

from ostraca.api.arguments import to_bytes, to_count, to_filter, to_names
from ostraca.api.row import Row
from ostraca.backend.data import NO_LIMIT, Data, ReadRequest
from ostraca.backend.interface import Backend
from ostraca.backend.pager import Pager
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.model.filters import PASS_ALL, Filter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_KEY_BYTES
from ostraca.model.mutations import unpack_int
from ostraca.model.ordered_keys import SEPARATOR, join_key, key_part, ordered_code, split_key
from ostraca.model.ranges import KeyRange, single_key, with_prefix
from ostraca.model.view_definition import ViewDefinition
from ostraca.runtime.context import BLOCKING


@final
class IndexAccess:
    """An index's key is the values of the columns in `names`, and then the key of their row."""

    def __init__(self, backend: Backend, path: str, view: ViewDefinition) -> None:
        self.names: list[bytes] = [family.encode() + b":" + name for family, name in view.indexed]
        self._counters: list[bool] = [column.kind == "INT64" for column in view.columns]
        self._backend = backend
        self._path = path
        self._source: str = view.source
        self._query: str = view.query
        self._readable: TableEntry | None = None  # The index's entry, when it was last checked.

    def lookup(self, values: tuple[object, ...], columns: object, limit: object) -> list[Row]:
        reader = self.reader(with_prefix(self.prefix(values)), columns, False, limit)
        rows: list[Row] = []
        while more := reader.next_rows():
            rows += more
        return rows

    def reader(
        self, bounds: KeyRange, columns: object, reverse: bool, limit: object
    ) -> "IndexReader":
        index = self._backend.table(self._path)
        if index is not self._readable:
            index = self._readable = self._checked(index)
        names = None if columns is None else (*to_names(columns), *self.names)
        filter = to_filter(names, 1, None, None, None)
        count = NO_LIMIT if limit is None else to_count(limit, "limit", 0)
        data, table = self._backend.data, self._backend.table(self._source)
        return IndexReader(data, index, table, self, bounds, filter, reverse, count)

    def _checked(self, index: TableEntry) -> TableEntry:
        if index.view is None or not index.view.filled:
            index = self._backend.admin.describe(self._path)
        if index.view is None or index.view.query != self._query:
            raise NotFound(f"index {index.short_name!r} was deleted, and its name used again")
        index.view.refuse_unless_filled(index.short_name)
        return index

    def prefix(self, values: tuple[object, ...]) -> bytes:
        """Of the keys whose first columns have these values."""
        if len(values) > len(self.names):
            raise InvalidArgument(f"the index has only {len(self.names)} columns")
        prefix = b""
        for place, value in enumerate(values):
            prefix += key_part(self._encode(place, value)) + SEPARATOR
        if len(prefix) > MAX_KEY_BYTES:
            raise InvalidArgument(f"an index holds no values of over {MAX_KEY_BYTES} bytes")
        return prefix

    def _encode(self, place: i64, value: object) -> bytes:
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
        access: IndexAccess,
        bounds: KeyRange,
        filter: Filter,
        reverse: bool,
        limit: int,
    ) -> None:
        self._data = data
        self._table = table
        self._order = KEY_ORDERS[table.schema.key_order]
        self._access = access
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
                if row is not None and self._access.key_of(row) == entries[place]:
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
