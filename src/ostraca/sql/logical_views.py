"""Logical views: stored queries, which other queries read as they would a table."""

from contextlib import suppress

from ostraca.catalog.records import LogicalViewRecord
from ostraca.catalog.tables import TableEntry
from ostraca.host.host import Host
from ostraca.model.errors import (
    AlreadyExists,
    Conflict,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
)
from ostraca.model.names import split_view_path
from ostraca.sql.statement import Statement
from ostraca.sql.table_access import QueryAccess

_MAX_VIEWS = 1000  # In an instance.


class LogicalViews:
    """Callers have checked that whoever asks administers the instance."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._catalog = host.catalog

    def get(self, name: str) -> LogicalViewRecord:
        split_view_path(name)
        if (view := self._catalog.get(LogicalViewRecord, name)) is None:
            raise NotFound(f"logical view {name} not found")
        return view

    def of(self, instance: str) -> list[LogicalViewRecord]:
        return self._catalog.scan(LogicalViewRecord, f"{instance}/logicalViews/")

    def put(self, view: LogicalViewRecord, replace: bool) -> None:
        old = None
        if replace:
            with suppress(NotFound):
                old = self.get(view.name)
        self.change(old, view)

    def change(self, old: LogicalViewRecord | None, view: LogicalViewRecord) -> None:
        """Raises `Conflict` unless `old` is what is stored."""
        instance, id = split_view_path(view.name)
        if old is None:
            if self._catalog.get(TableEntry, f"{instance}/tables/{id}"):
                raise AlreadyExists(f"a table has the name {id!r}")
            if len(self.of(instance)) >= _MAX_VIEWS:
                raise FailedPrecondition(f"an instance has at most {_MAX_VIEWS} logical views")
        if old is None or old.query != view.query:
            self._check(instance, id, view.query)
        try:
            self._catalog.change([old] if old else [], [view])
        except Conflict:
            if old is None:
                raise AlreadyExists(f"logical view {id!r} already exists") from None
            raise

    def delete(self, view: LogicalViewRecord) -> None:
        if view.protected:
            raise FailedPrecondition(f"cannot delete {view.name}: it has deletion protection")
        self._catalog.change([view])

    def _check(self, instance: str, id: str, query: str) -> None:
        access = QueryAccess(instance, self._catalog, self._host, self._host)
        statement = Statement(query, (), access.find, view=id)
        names = [name.lower() for name, _ in statement.columns]
        if statement.explain:
            raise InvalidArgument("a view cannot be an EXPLAIN")
        if any(name.startswith("$") for name in names) or len(set(names)) < len(names):
            raise InvalidArgument("every column of a view needs a name of its own: add AS")
