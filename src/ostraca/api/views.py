"""Materialized views, and the secondary indexes that are made of them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, TypeAlias

from ostraca.api.arguments import Text, to_bytes
from ostraca.api.index_reads import IndexAccess
from ostraca.api.row import Row
from ostraca.backend.interface import Backend
from ostraca.catalog.tables import SetProtection
from ostraca.host.host import Host
from ostraca.model.errors import DeadlineExceeded, InvalidArgument, NotFound, TableNotFound
from ostraca.model.names import short_name
from ostraca.model.ordered_keys import escape_zeros
from ostraca.model.ranges import intersect, with_prefix
from ostraca.views.interface import await_writes

if TYPE_CHECKING:
    from ostraca.views.interface import MaterializedViews

IndexValue: TypeAlias = Text | int
Columns: TypeAlias = Text | Iterable[Text]

_WAIT_SECONDS = 60.0


def views_of(backend: Backend) -> "MaterializedViews":
    """They need SQL, which takes a while to import."""
    if isinstance(backend, Host):
        from ostraca.views.maintenance_threads import maintained_views

        return maintained_views(backend)
    from ostraca.client.remote import RemoteBackend
    from ostraca.views.remote import RemoteViews

    assert isinstance(backend, RemoteBackend), "`open` and `connect` make no other kind"
    return RemoteViews(backend.connection)


@dataclass(frozen=True)
class ViewStatus:
    """`lag` is the age, in seconds, of the oldest change that the view lacks.

    While it is `scanning`, it reads its whole table. `left_out` counts the rows and groups on which
    the query fails, and `reason` is the last such failure.
    """

    lag: float
    scanning: bool
    left_out: int
    reason: str


class MaterializedView:
    """The stored result of a query, which follows its table. Read it by its name with `db.sql`."""

    def __init__(self, backend: Backend, path: str) -> None:
        self._backend = backend
        self.path = path
        self.name = short_name(path)
        try:
            entry = backend.admin.describe(path)
        except TableNotFound:
            raise NotFound(f"no materialized view or index is named {self.name!r}") from None
        if entry.view is None:
            raise NotFound(f"{self.name!r} is a table, not a materialized view or index")
        self._defined = entry.view
        self.query = self._defined.query
        self.table = short_name(self._defined.source)

    def __repr__(self) -> str:
        return f"<ostraca.{type(self).__name__} {self.name}>"

    def status(self) -> ViewStatus:
        found = views_of(self._backend).progress(self.path)
        return ViewStatus(found.lag / 1e6, found.scanning, found.left_out, found.reason)

    def wait(self, timeout: float | None = _WAIT_SECONDS) -> None:
        """Return once the view has every write that was acknowledged to anyone before now."""
        patience = math.inf if timeout is None else timeout
        if not await_writes(views_of(self._backend), self.path, patience):
            raise DeadlineExceeded(
                f"{self.name!r} has not caught up with table {self.table!r} in {timeout} seconds"
            )

    def set_deletion_protection(self, protected: bool) -> None:
        self._backend.admin.alter_table(self.path, [SetProtection(bool(protected))])


class Index(MaterializedView):
    """A table's rows by the newest values of some columns. A row that lacks one is not in it.

    A value is bytes or text, or an int for a column of a sum, min or max family. Rows come with the
    newest version of each column, or of `columns` and the indexed ones.

    A row that is given has its values at that moment. One that has just got them may be missing,
    unless `wait` is set, which first waits for all writes so far.
    """

    def __init__(self, backend: Backend, path: str) -> None:
        super().__init__(backend, path)
        view = self._defined
        if not view.indexed:
            raise NotFound(f"{self.name!r} is a materialized view, but not an index")
        self._access = IndexAccess(backend, path, view)
        self.columns = self._access.names.copy()

    def lookup(
        self,
        *values: IndexValue,
        columns: Columns | None = None,
        limit: int | None = None,
        wait: bool = False,
    ) -> list[Row]:
        """The rows whose first indexed columns have these values, in the index's order."""
        if not values:
            raise TypeError("lookup takes a value for at least the first indexed column")
        if wait:
            self.wait()
        return self._access.lookup(values, columns, limit)

    def scan(
        self,
        *values: IndexValue,
        prefix: Text | None = None,
        start: IndexValue | None = None,
        end: IndexValue | None = None,
        columns: Columns | None = None,
        reverse: bool = False,
        limit: int | None = None,
        wait: bool = False,
    ) -> Iterator[Row]:
        """Like `lookup`, for any number of rows. `prefix` and `start <= value < end` are about the
        first column for which no value is given."""
        stem, place = self._access.prefix(values), len(values)
        if place == len(self.columns) and (prefix, start, end) != (None, None, None):
            raise InvalidArgument("every indexed column has a value, so none is left for a range")
        if prefix is not None and self._defined.columns[place].kind == "INT64":
            raise InvalidArgument("a counter has no prefix: use start and end")
        first, last = (
            b"" if edge is None else self._access.prefix((*values, edge)) for edge in (start, end)
        )
        if prefix:
            stem += escape_zeros(to_bytes(prefix, "prefix"))
        if (bounds := intersect(with_prefix(stem), (first, last))) is None:
            return iter(())
        if wait:
            self.wait()
        reader = self._access.reader(bounds, columns, bool(reverse), limit)
        return chain.from_iterable(iter(reader.next_rows, []))
