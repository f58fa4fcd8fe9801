"""The query page: the first rows of a SQL query, or its plan."""

from itertools import islice
from threading import Lock
from time import monotonic
from typing import Any

from ostraca.api.query import QueryResult
from ostraca.console.visit import Visit
from ostraca.model import errors
from ostraca.model.names import split_table_path
from ostraca.runtime.context import Context
from ostraca.sql.display import to_text
from ostraca.sql.local import batches_of
from ostraca.sql.messages import Batches, Columns, QueryRequest

_ROWS = 200
_SECONDS = 30
_LONGEST_VALUE = 300
_SHOWN_ERRORS = (
    errors.InvalidArgument,
    errors.OutOfRange,
    errors.FailedPrecondition,
    errors.PermissionDenied,
    errors.Unavailable,
)
_running = Lock()  # No admission counts these queries' memory, so they take turns.


def query(visit: Visit) -> dict[str, Any]:
    tables = [split_table_path(path) for path in visit.db.table_paths()]
    instances = sorted({instance for instance, _ in tables})
    instance = visit.text("instance") or next(iter(instances), "projects/local/instances/local")
    example = next((name for within, name in tables if within == instance), "my_table")
    page: dict[str, Any] = {"instances": instances, "instance": instance, "example": example}
    page |= {"result": None, "error": None}
    if text := visit.text("q"):
        request = QueryRequest(instance, "", text, {}, {}, explain=bool(visit.text("explain")))
        try:
            page |= _run(visit, request)
        except _SHOWN_ERRORS as error:
            page["error"] = error
    return page


def _run(visit: Visit, request: QueryRequest) -> dict[str, Any]:
    service, began = visit.server.queries, monotonic()
    context = Context(began + _SECONDS)

    def start() -> tuple[Columns, Batches]:
        access = service.access(visit.caller, visit.backend, request.instance)
        opened = service.engine.open_request(request, access, context, service.cluster)
        return opened.statement.columns, batches_of(opened.run, context)

    if not _running.acquire(timeout=_SECONDS):
        raise errors.Overloaded("the console is busy with other queries")
    try:
        result = QueryResult(start)
        rows = list(islice(result, _ROWS + 1))
    finally:
        _running.release()
    show: Any = str if result.is_plan else _shortened
    shown = [[None if value is None else show(value) for value in row] for row in rows[:_ROWS]]
    seconds = monotonic() - began
    return {"result": result, "rows": shown, "more": len(rows) > _ROWS, "seconds": seconds}


def _shortened(value: object) -> str:
    text = to_text(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
