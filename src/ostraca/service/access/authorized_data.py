# Compiled by mypyc.
"""The rows that one caller may read and write."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar, final

from ostraca.backend.admin import Admin
from ostraca.backend.data import Data, ReadRequest, WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.model.mutations import Written
from ostraca.model.names import split_rows_path
from ostraca.model.page import Page
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.service.access.caller import Caller
from ostraca.service.access.table_view import TableView

T = TypeVar("T")


def cached_view(admin: Admin, caller: Caller, name: str) -> TableView | None:
    last = caller.last_view
    if last is not None and last.name == name and admin.cached_table(last.path) is last.real:
        return last
    rights = caller.rights(name)
    rights.require_some(rights.see)
    path, view = split_rows_path(name)
    table = admin.cached_table(path)
    if table is None or (view and view not in table.authorized_views):
        return None
    caller.last_view = found = caller.view(table, view)
    return found


@final
class AuthorizedData:
    """`current` finds a table's view when memory has none that is new enough. It may wait."""

    def __init__(
        self, inner: Data, admin: Admin, caller: Caller, current: Callable[[TableEntry], TableView]
    ) -> None:
        self._inner = inner
        self._admin = admin
        self._caller = caller
        self._current = current

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        if (view := self._fresh_view(request.table)) is not None:
            return self._read(request, context, view)
        return self.with_view(request.table, context, partial(self._read, request, context))

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        if (view := self._fresh_view(request.table)) is not None:
            return self._write(request, context, view)
        return self.with_view(request.table, context, partial(self._write, request, context))

    def with_view(
        self, table: TableEntry, context: Context, use: Callable[[TableView], Future[T]]
    ) -> Future[T]:
        if (view := self._fresh_view(table)) is not None:
            return use(view)
        return context.defer(partial(self._current, table)).then(use)

    def _fresh_view(self, table: TableEntry) -> TableView | None:
        view = cached_view(self._admin, self._caller, table.name)
        if view is None or view.real is table:
            return view
        return view if view.real.id == table.id and view.real.version >= table.version else None

    def _read(self, request: ReadRequest, context: Context, view: TableView) -> Future[Page]:
        return view.read(self._inner, request.with_table(view.real), context)

    def _write(self, request: WriteRequest, context: Context, view: TableView) -> Future[Written]:
        return view.write(self._inner, request.rows, context)
