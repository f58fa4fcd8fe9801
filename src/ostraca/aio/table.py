"""Tables for coroutines."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial, wraps
from typing import Any, Concatenate

import ostraca
from ostraca.aio.batch import Batch
from ostraca.aio.changes import Changes
from ostraca.aio.context import start
from ostraca.aio.scan import Scan
from ostraca.aio.threads import P, Wrapper, awaited, pool, run
from ostraca.api.arguments import Text, Time, Versions, to_bytes, to_filter
from ostraca.api.key_parts import KeyParts
from ostraca.api.mutations import set_cells
from ostraca.api.point_reads import only_row, only_value, row_request, value_filter
from ostraca.api.table import Columns, write_request
from ostraca.catalog.tables import TableEntry
from ostraca.model.filters import Filter
from ostraca.model.schema import Schema


def _deferred(
    scan: Callable[Concatenate[ostraca.Table, P], ostraca.Scan],
) -> Callable[Concatenate["Table", P], Scan]:
    @wraps(scan)
    def call(self: "Table", /, *args: P.args, **kwargs: P.kwargs) -> Scan:
        return Scan(partial(scan, self.sync, *args, **kwargs))

    return call


def _giving_changes(
    method: Callable[Concatenate[ostraca.Table, P], ostraca.Changes],
) -> Callable[Concatenate["Table", P], Changes]:
    @wraps(method)
    def call(self: "Table", /, *args: P.args, **kwargs: P.kwargs) -> Changes:
        return Changes(partial(method, self.sync, *args, **kwargs))

    return call


class Table(Wrapper[ostraca.Table]):
    """An `ostraca.Table` whose methods, and the properties of its schema, are awaited.

    Cancelling a write stops the waiting, not the write: it may still be applied.
    """

    def __init__(self, sync: ostraca.Table) -> None:
        super().__init__(sync)
        self.name = sync.name
        self.path = sync.path

    get_counter = awaited(ostraca.Table.get_counter)
    count_distinct = awaited(ostraca.Table.count_distinct)
    cells = awaited(ostraca.Table.cells)
    rows = awaited(ostraca.Table.rows)
    count = awaited(ostraca.Table.count)
    scan = _deferred(ostraca.Table.scan)

    delete = awaited(ostraca.Table.delete)
    increment = awaited(ostraca.Table.increment)
    append = awaited(ostraca.Table.append)
    add = awaited(ostraca.Table.add)
    add_distinct = awaited(ostraca.Table.add_distinct)
    mutate = awaited(ostraca.Table.mutate)
    check_and_mutate = awaited(ostraca.Table.check_and_mutate)
    compare_and_set = awaited(ostraca.Table.compare_and_set)
    write_frame = awaited(ostraca.Table.write_frame)
    delete_prefix = awaited(ostraca.Table.delete_prefix)
    delete_all_rows = awaited(ostraca.Table.delete_all_rows)

    create_family = awaited(ostraca.Table.create_family)
    set_gc_policy = awaited(ostraca.Table.set_gc_policy)
    delete_family = awaited(ostraca.Table.delete_family)
    set_locality_group = awaited(ostraca.Table.set_locality_group)
    set_key_parts = awaited(ostraca.Table.set_key_parts)
    set_deletion_protection = awaited(ostraca.Table.set_deletion_protection)
    set_cache_reservation = awaited(ostraca.Table.set_cache_reservation)
    authorized_views = awaited(ostraca.Table.authorized_views)
    create_authorized_view = awaited(ostraca.Table.create_authorized_view)
    delete_authorized_view = awaited(ostraca.Table.delete_authorized_view)
    set_change_stream = awaited(ostraca.Table.set_change_stream)
    tablets = awaited(ostraca.Table.tablets)
    split = awaited(ostraca.Table.split)
    flush = awaited(ostraca.Table.flush)
    compact = awaited(ostraca.Table.compact)

    # The most frequent calls need no thread.

    async def get(self, key: Text, column: Text, *, at: Time | None = None) -> bytes | None:
        """The column's newest value, or the newest at or before `at`."""
        return only_value(await self._row(key, value_filter(column, at)))

    async def row(
        self,
        key: Text,
        columns: Columns | None = None,
        *,
        versions: Versions = 1,
        since: Time | None = None,
        at: Time | None = None,
        filter: Filter | None = None,
    ) -> ostraca.Row | None:
        """The row, or None if it has no such cell."""
        return await self._row(key, to_filter(columns, versions, since, at, filter))

    async def put(
        self,
        key: Text,
        values: Mapping[Any, Text],
        *,
        timestamp: Time | None = None,
        allow_expired: bool = False,
    ) -> None:
        """Write a new version of each column in `values`, atomically."""
        cells = set_cells(values, timestamp)
        request = write_request(await self._entry(), key, cells, allow_expired)
        (await start(self.sync._backend.data.write, request, pool())).raise_first()

    async def _row(self, key: Text, filter: Filter) -> ostraca.Row | None:
        user_key = to_bytes(key, "row key")
        request = row_request(await self._entry(), user_key, filter)
        return only_row(user_key, await start(self.sync._backend.data.read, request, pool()))

    async def _entry(self) -> TableEntry:
        return self.sync._backend.admin.cached_table(self.path) or await run(self.sync._entry)

    changes = _giving_changes(ostraca.Table.changes)

    @property
    def change_stream(self) -> Awaitable[ostraca.ChangeStreamInfo | None]:
        return run(lambda: self.sync.change_stream)

    def batch(self) -> Batch:
        return Batch(self.sync)

    @property
    def schema(self) -> Awaitable[Schema]:
        return run(lambda: self.sync.schema)

    @property
    def key_parts(self) -> Awaitable[KeyParts | None]:
        return run(lambda: self.sync.key_parts)

    @property
    def families(self) -> Awaitable[dict[str, ostraca.Family]]:
        return run(lambda: self.sync.families)

    @property
    def locality_groups(self) -> Awaitable[list[ostraca.LocalityGroup]]:
        return run(lambda: self.sync.locality_groups)

    @property
    def key_order(self) -> Awaitable[str]:
        return run(lambda: self.sync.key_order)

    @property
    def granularity(self) -> Awaitable[str]:
        return run(lambda: self.sync.granularity)

    @property
    def deletion_protection(self) -> Awaitable[bool]:
        return run(lambda: self.sync.deletion_protection)

    @property
    def cache_reservation(self) -> Awaitable[int]:
        return run(lambda: self.sync.cache_reservation)
