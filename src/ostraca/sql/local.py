"""Queries that run in the process that holds the data, on the caller's thread."""

from collections.abc import Callable

from ostraca.backend.interface import Backend
from ostraca.catalog.records import LogicalViewRecord
from ostraca.host.host import Host
from ostraca.runtime.context import BLOCKING, Context
from ostraca.sql.engine import QueryEngine
from ostraca.sql.execution.run import QueryRun
from ostraca.sql.logical_views import LogicalViews
from ostraca.sql.messages import Batches, Columns, QueryRequest
from ostraca.sql.table_access import QueryAccess


class LocalQueries:
    def __init__(self, host: Host, narrowing: Callable[[], Backend] | None = None) -> None:
        self._narrowing = narrowing
        self._host = host
        self._engine = QueryEngine(host.options.memory)
        self._views = LogicalViews(host)

    def query(self, request: QueryRequest) -> tuple[Columns, Batches]:
        host = self._host
        access = QueryAccess(request.instance, host.catalog, host, host, self._narrowing)
        query = self._engine.open_request(request, access, BLOCKING)
        return query.statement.columns, batches_of(query.run, BLOCKING)

    def views(self, instance: str) -> list[LogicalViewRecord]:
        return self._views.of(instance)

    def put_view(self, view: LogicalViewRecord, replace: bool) -> None:
        self._views.put(view, replace)

    def delete_view(self, name: str) -> None:
        self._views.delete(self._views.get(name))


def batches_of(run: QueryRun, context: Context) -> Batches:
    while not run.done:
        yield run.next_rows(context)
