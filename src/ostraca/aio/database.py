"""Databases for coroutines."""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, Self

import ostraca
from ostraca.aio.placement import PlacementAdmin
from ostraca.aio.query import QueryResult
from ostraca.aio.table import Table
from ostraca.aio.threads import P, S, T, Wrapper, awaited, run
from ostraca.aio.views import Index, MaterializedView
from ostraca.backend.backups import Backups

if TYPE_CHECKING:
    from ostraca.aio.replication import ReplicationAdmin


def _giving(
    twin: Callable[[S], T], method: Callable[Concatenate[ostraca.Database, P], S]
) -> Callable[Concatenate["Database", P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def call(self: "Database", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return twin(await run(method, self.sync, *args, **kwargs))

    return call


class Database(Wrapper[ostraca.Database]):
    """An `ostraca.Database` whose methods are awaited. It may wrap one that is already open."""

    def __init__(self, sync: ostraca.Database) -> None:
        super().__init__(sync)
        self.path = sync.path

    table = _giving(Table, ostraca.Database.table)
    create_table = _giving(Table, ostraca.Database.create_table)
    undelete_table = _giving(Table, ostraca.Database.undelete_table)
    rename_table = _giving(Table, ostraca.Database.rename_table)
    table_at = _giving(Table, ostraca.Database.table_at)
    table_paths = awaited(ostraca.Database.table_paths)
    restore_table = _giving(Table, ostraca.Database.restore_table)
    tables = awaited(ostraca.Database.tables)
    deleted_tables = awaited(ostraca.Database.deleted_tables)
    delete_table = awaited(ostraca.Database.delete_table)
    explain = awaited(ostraca.Database.explain)
    views = awaited(ostraca.Database.views)
    create_view = awaited(ostraca.Database.create_view)
    delete_view = awaited(ostraca.Database.delete_view)
    materialized_views = awaited(ostraca.Database.materialized_views)
    materialized_view = _giving(MaterializedView, ostraca.Database.materialized_view)
    create_materialized_view = _giving(MaterializedView, ostraca.Database.create_materialized_view)
    delete_materialized_view = awaited(ostraca.Database.delete_materialized_view)
    index = _giving(Index, ostraca.Database.index)
    create_index = _giving(Index, ostraca.Database.create_index)
    close = awaited(ostraca.Database.close)
    sql = _giving(QueryResult, ostraca.Database.sql)

    @property
    def placement(self) -> PlacementAdmin:
        return PlacementAdmin(self.sync.placement)

    @property
    def backups(self) -> Backups:
        """Its calls block, as a whole backup does: run that on a thread."""
        return self.sync.backups

    @property
    def replication(self) -> "ReplicationAdmin":
        from ostraca.aio.replication import ReplicationAdmin

        return ReplicationAdmin(self.sync.replication)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.shield(self.close())


class Opening:
    """A database about to be opened, by `await` or by `async with`."""

    def __init__(self, opener: Callable[[], ostraca.Database]) -> None:
        self._opener = opener

    def __await__(self) -> Generator[Any, None, Database]:
        return self.__aenter__().__await__()

    async def __aenter__(self) -> Database:
        opened = run(self._opener)
        try:
            self._database = Database(await asyncio.shield(opened))
        except asyncio.CancelledError:
            # Nobody else can close it, and a folder would stay locked.
            opened.add_done_callback(lambda done: done.exception() or run(done.result().close))
            raise
        return self._database

    async def __aexit__(self, *_: object) -> None:
        await self._database.__aexit__()


def _opening(opener: Callable[P, ostraca.Database]) -> Callable[P, Opening]:
    @wraps(opener)
    def call(*args: P.args, **kwargs: P.kwargs) -> Opening:
        return Opening(partial(opener, *args, **kwargs))

    return call


open = _opening(ostraca.open)
connect = _opening(ostraca.connect)
