"""Reading and writing one table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ostraca.api.arguments import (
    Text,
    Time,
    Versions,
    split_name,
    to_bytes,
    to_column,
    to_count,
    to_filter,
    to_names,
)
from ostraca.api.batch import Batch
from ostraca.api.cell import Cell, to_counter
from ostraca.api.changes import Changes
from ostraca.api.filters import equals
from ostraca.api.mutations import add_distinct, add_to_cell, delete_columns, set_cells, to_mutations
from ostraca.api.point_reads import key_ranges, read_row, read_rows, read_value, to_keys
from ostraca.api.row import Row
from ostraca.api.scan import FrameLayout, FrameTypes, Scan
from ostraca.api.table_admin import TableAdmin
from ostraca.backend.data import NO_LIMIT, WriteRequest
from ostraca.backend.prefix_deletion import delete_prefix
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import KEYS_ONLY, PASS_ALL, Filter, KeyPrefix, chain
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import (
    APPEND,
    INCREMENT,
    Mutation,
    RowWrite,
    Written,
    pack_int,
    unpack_int,
)
from ostraca.model.packed_row import unpack
from ostraca.model.ranges import EVERYTHING, KeyRange, before_end, intersect
from ostraca.model.sketches import estimate
from ostraca.runtime.context import BLOCKING

Columns = Text | Iterable[Text]


class Table(TableAdmin):
    """A sorted map from row key, column and timestamp to bytes. Safe to use from many threads.

    Keys, qualifiers and values are bytes; a `str` means its UTF-8. In `columns`, `"anchor"` is a
    family and `"anchor:x"` a column. Reads take cells with `since <= timestamp <= at`, keep the
    newest `versions` of each column, and then apply `filter`, whose predicates also see the cells
    that `columns` and `since` leave out. A write is durable when it returns.
    """

    def get(self, key: Text, column: Text, *, at: Time | None = None) -> bytes | None:
        """The column's newest value, or the newest at or before `at`."""
        return read_value(self._backend, self.path, key, column, at)

    def get_counter(self, key: Text, column: Text, *, at: Time | None = None) -> int:
        """The number that `increment` or `add` left in the column's newest cell, or else 0."""
        return to_counter(self.get(key, column, at=at), column)

    def count_distinct(self, key: Text, column: Text, *, at: Time | None = None) -> int:
        """About how many distinct values the newest cell of a column in an hll family has seen."""
        return estimate(self.get(key, column, at=at) or b"")

    def cells(
        self,
        key: Text,
        column: Columns | None = None,
        *,
        versions: Versions = 1,
        since: Time | None = None,
        at: Time | None = None,
        filter: Filter | None = None,
    ) -> list[Cell]:
        """A column's or family's cells, newest first."""
        row = self.row(key, column, versions=versions, since=since, at=at, filter=filter)
        return [] if row is None else row.cells

    def row(
        self,
        key: Text,
        columns: Columns | None = None,
        *,
        versions: Versions = 1,
        since: Time | None = None,
        at: Time | None = None,
        filter: Filter | None = None,
    ) -> Row | None:
        """The row, or None if it has no such cell."""
        return read_row(
            self._backend, self.path, key, to_filter(columns, versions, since, at, filter)
        )

    def rows(
        self,
        keys: Iterable[Text],
        columns: Columns | None = None,
        *,
        versions: Versions = 1,
        since: Time | None = None,
        at: Time | None = None,
        filter: Filter | None = None,
    ) -> list[Row]:
        """The rows that exist, each once, in the order of `keys`."""
        selection = to_filter(columns, versions, since, at, filter)
        return read_rows(self._backend, self._entry(), keys, selection)

    def scan(
        self,
        *,
        prefix: Text | None = None,
        start: Text | None = None,
        end: Text | None = None,
        site: Text | None = None,
        keys: Iterable[Text] | None = None,
        columns: Columns | None = None,
        versions: Versions = 1,
        since: Time | None = None,
        at: Time | None = None,
        filter: Filter | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> Scan:
        """The rows that meet all of `prefix`, `start <= key < end`, `site` and `keys`.

        `start` comes before `end` in the table's order, also in reverse.
        """
        table = self._entry()
        order = KEY_ORDERS[table.schema.key_order]
        names: tuple[Any, ...] = () if columns is None else to_names(columns)
        selection = to_filter(names or None, versions, since, at, filter)
        first = b"" if start is None else order.bound(to_bytes(start, "start key"))
        last = b"" if end is None else order.bound(to_bytes(end, "end key"))
        if first != last and not before_end(first, last):
            raise InvalidArgument(
                f"start {start!r} must come before end {end!r} in the table's "
                f"{table.schema.key_order} order, also in reverse"
            )
        bounds = [(first, last)]
        if site is not None:
            bounds.append(order.site(to_bytes(site, "site")))
        if prefix is not None:
            stem = to_bytes(prefix, "prefix")
            bounds.append(order.cover(stem))
            if not order.exact_prefixes:
                selection = chain(KeyPrefix(stem), selection)
        ranges = [EVERYTHING] if keys is None else key_ranges(order, to_keys(keys))
        for bound in bounds:
            ranges = [part for whole in ranges if (part := intersect(whole, bound))]
        count = NO_LIMIT if limit is None else to_count(limit, "limit", 0)
        named = [split_name(name) for name in names]
        return Scan(self._backend, table, ranges, selection, bool(reverse), count, named)

    def count(self, /, *, filter: Filter | None = None, **where: Any) -> int:
        """The number of rows that `scan` would give for the same arguments."""
        scan = self.scan(filter=chain(filter or PASS_ALL, KEYS_ONLY), **where)
        return sum(len(page.keys) for page in scan._pages())

    def changes(
        self,
        since: Time | str | None = None,
        *,
        until: Time | None = None,
        follow: bool = False,
        prefix: Text | None = None,
        start: Text | None = None,
        end: Text | None = None,
    ) -> Changes:
        """The writes to the table, or to the rows that `scan` would select, in commit order.

        `since` is a time, a saved token, `"now"`, or None for the oldest change that is kept. They
        end with the writes made so far, unless they `follow` new ones, and in any case after the
        time `until`. The table needs `set_change_stream`.
        """
        ranges = [self._bounds(prefix, start, end)]
        stem = to_bytes(b"" if prefix is None else prefix, "prefix")
        return Changes(self._backend.streams, self._entry(), ranges, stem, since, until, follow)

    def put(
        self,
        key: Text,
        values: Mapping[Any, Text],
        *,
        timestamp: Time | None = None,
        allow_expired: bool = False,
    ) -> None:
        """Write a new version of each column in `values`, atomically."""
        self._write(key, set_cells(values, timestamp), allow_expired)

    def delete(
        self,
        key: Text,
        columns: Columns | None = None,
        *,
        start: Time | None = None,
        end: Time | None = None,
    ) -> None:
        """Delete the row, some families and columns, or cells with `start <= timestamp < end`."""
        self._write(key, delete_columns(columns, start, end))

    def increment(self, key: Text, column: Text, amount: int = 1) -> int:
        """Add to an 8-byte counter, which starts at 0, and return its new value."""
        value = pack_int(to_count(amount, "the amount", -(1 << 63)))
        return unpack_int(self._modify(key, INCREMENT, column, value))

    def append(self, key: Text, column: Text, value: Text) -> bytes:
        """Add to the end of the newest value, and return the whole."""
        return self._modify(key, APPEND, column, to_bytes(value, "value"))

    def add(
        self,
        key: Text,
        column: Text,
        amount: int,
        *,
        timestamp: Time = 0,
        token: Text = b"",
        allow_expired: bool = False,
    ) -> None:
        """Fold `amount` into a cell of a sum, min or max family.

        A repeat with the same `token` within 15 minutes does nothing.
        """
        self._write(key, [add_to_cell(column, amount, timestamp)], allow_expired, token)

    def add_distinct(
        self,
        key: Text,
        column: Text,
        values: int | Text | Iterable[int] | Iterable[Text],
        *,
        timestamp: Time = 0,
        allow_expired: bool = False,
    ) -> None:
        """Count a value, or each of several, in a cell of an hll family."""
        self._write(key, [add_distinct(column, values, timestamp)], allow_expired, b"")

    def mutate(
        self,
        key: Text,
        mutations: Iterable[Mutation],
        *,
        token: Text = b"",
        allow_expired: bool = False,
    ) -> None:
        """Apply `ostraca.mutations` to one row, in order, all or none."""
        self._write(key, to_mutations(mutations), allow_expired, token)

    def check_and_mutate(
        self,
        key: Text,
        predicate: Filter = PASS_ALL,
        *,
        then: Iterable[Mutation] = (),
        otherwise: Iterable[Mutation] = (),
        allow_expired: bool = False,
    ) -> bool:
        """Atomically apply `then` if `predicate` yields a cell, else `otherwise`, and say which.

        Like the `filter` of a read, the predicate sees the newest version of each column.
        """
        newest = to_filter(None, 1, None, None, predicate)
        branch = (newest, to_mutations(otherwise))
        return self._write(key, to_mutations(then), allow_expired, branch=branch).matched

    def compare_and_set(self, key: Text, column: Text, expected: Text | None, value: Text) -> bool:
        """Atomically write `value` if the column's newest value is `expected`, and say whether.

        An `expected` of None means that the column has no cell.
        """
        write = set_cells({column: value})
        if expected is None:
            present = to_filter(column, 1, None, None, None)
            return not self._write(key, [], branch=(present, write)).matched
        return self._write(key, write, branch=(equals(column, expected).predicate, [])).matched

    def batch(self) -> Batch:
        """A context in which many rows are written with few syncs."""
        return Batch(self._backend, self._entry())

    def write_frame(
        self,
        frame: object,
        layout: FrameLayout = "wide",
        *,
        key: str | Sequence[str] | None = None,
        family: str | None = None,
        types: FrameTypes = None,
        timestamp: Time | str | None = None,
        allow_expired: bool = False,
    ) -> int:
        """Write a pandas, Polars, Arrow or DuckDB table as a batch, and count the cells.

        Columns are named `family:qualifier`, or belong to `family`. Nulls write nothing, and
        numbers are written as text unless `types` says `"counter"`. `timestamp` may name a column.
        `key` is a column, or several that are joined as the parts of `set_key_parts` are.
        """
        from ostraca.api.frames.writing import FrameWriter, to_reader

        reader = to_reader(frame)
        writer = FrameWriter(self, reader.schema.names, layout, key, family, types, timestamp)
        return writer.write(reader, self.batch(), lambda: not self.count(limit=1), allow_expired)

    def delete_prefix(self, prefix: Text) -> None:
        """Delete every row whose key starts with `prefix`."""
        stem = to_bytes(prefix, "prefix")
        if not stem:
            raise InvalidArgument("the prefix is empty: to delete every row, use delete_all_rows()")
        delete_prefix(self._backend, self._entry(), stem)

    def delete_all_rows(self) -> None:
        self._backend.admin.drop_range(self._entry(), EVERYTHING)

    def _bounds(self, prefix: Text | None, start: Text | None, end: Text | None) -> KeyRange:
        if not (ranges := self.scan(prefix=prefix, start=start, end=end)._ranges):
            raise InvalidArgument("no key has the prefix and lies from start up to end")
        return ranges[0]

    def _modify(self, key: Text, kind: int, column: Text, value: bytes) -> bytes:
        family, qualifier = to_column(column)
        written = self._write(key, [Mutation(kind, family, qualifier, 0, value)])
        return unpack(written.changed)[0].value

    def _write(
        self,
        key: Text,
        mutations: list[Mutation],
        allow_expired: bool = False,
        token: Text = b"",
        branch: tuple[Filter, list[Mutation]] | None = None,
    ) -> Written:
        request = write_request(self._entry(), key, mutations, allow_expired, token)
        if branch is not None:
            request.rows[0].predicate, request.rows[0].otherwise = branch
        request.awaited = True
        return self._backend.data.write(request, BLOCKING).result().raise_first()


def write_request(
    table: TableEntry, key: Text, mutations: list[Mutation], allow_expired: bool, token: Text = b""
) -> WriteRequest:
    row = RowWrite(KEY_ORDERS[table.schema.key_order].stored(to_bytes(key, "row key")), mutations)
    row.refuse_expired = not allow_expired
    row.token = to_bytes(token, "token")
    return WriteRequest(table, [row])
