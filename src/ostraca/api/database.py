"""A set of tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from ostraca.api.arguments import (
    EPOCH,
    MICROSECOND,
    Text,
    Time,
    to_column,
    to_micros,
    to_name,
    to_names,
)
from ostraca.api.authorized_views import narrowing
from ostraca.api.changes import to_stream_change
from ostraca.api.family import FamilySpec, to_addition
from ostraca.api.placement import PlacementAdmin
from ostraca.api.point_reads import to_keys
from ostraca.api.query import QueryResult, queries_of, to_request
from ostraca.api.table import Table
from ostraca.api.views import Index, MaterializedView, views_of
from ostraca.backend.backups import Backups
from ostraca.backend.interface import Backend
from ostraca.backend.restore_points import restore_to_moment
from ostraca.catalog.records import LogicalViewRecord
from ostraca.catalog.tables import SetProtection
from ostraca.model.errors import AlreadyExists, InvalidArgument
from ostraca.model.gc import clauses
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.names import AUTHORIZED_VIEWS, instance_path, rows_path, table_path, view_path
from ostraca.model.schema import Granularity, KeyOrderName, LocalityGroup, Schema, SetGroup
from ostraca.views.interface import NewView

if TYPE_CHECKING:
    from ostraca.api.replication import ReplicationAdmin
    from ostraca.sql.messages import Queries


@dataclass(frozen=True)
class DeletedTable:
    """A table that can be brought back until it `expires`. Its `size` is in bytes on disk."""

    name: str
    deleted: datetime
    expires: datetime
    size: int


class Database:
    """The tables of one instance, from `open` or `connect`. Safe to use from many threads."""

    def __init__(self, backend: Backend, project: str = "local", instance: str = "local") -> None:
        self._backend = backend
        self.path = instance_path(project, instance)

    def table(self, name: str) -> Table:
        """`"TABLE/VIEW"` gives the part of a table that is in one of its authorized views."""
        return self.table_at(rows_path(self.path, to_name(name, "table")))

    def tables(self) -> list[str]:
        return [table.short_name for table in self._backend.admin.tables(f"{self.path}/tables/")]

    def table_paths(self, prefix: str = "") -> list[str]:
        """The full names that start with `prefix`, of the tables in any instance."""
        return [table.name for table in self._backend.admin.tables(prefix)]

    def table_at(self, path: str) -> Table:
        """The table with this full name, in any instance."""
        backend = narrowing(self._backend) if AUTHORIZED_VIEWS in path else self._backend
        return Table(backend, backend.admin.describe(path).name)

    def create_table(
        self,
        name: str,
        families: Mapping[str, FamilySpec] | Iterable[str] = (),
        *,
        key_order: KeyOrderName = "bytewise",
        granularity: Granularity = "micros",
        locality_groups: Iterable[LocalityGroup] = (),
        splits: Iterable[Text] = (),
        deletion_protection: bool = False,
        change_stream: timedelta | str | None = None,
        exist_ok: bool = False,
    ) -> Table:
        """Each family has a GC policy such as `"maxversions=3"`, None, or a `Family`.

        `change_stream` is a retention, as for `Table.set_change_stream`.
        With `exist_ok`, a table that exists is returned if it has this very schema.
        """
        if not isinstance(families, Mapping):
            families = dict.fromkeys([families] if isinstance(families, str) else families)
        schema = Schema(key_order, granularity).changed(
            *map(SetGroup, locality_groups),
            *(to_addition(family, spec) for family, spec in families.items()),
        )
        path = self._path_of(name)
        starts = [KEY_ORDERS[key_order].stored(key) for key in to_keys(splits)]
        protection = SetProtection(bool(deletion_protection))
        stream = to_stream_change(change_stream)
        try:
            self._backend.admin.create_table(path, schema, starts, [protection, stream])
        except AlreadyExists:
            if not exist_ok:
                raise
            wanted, found = _settings(schema), _settings(self._backend.admin.describe(path).schema)
            if differences := [key for key in wanted | found if wanted.get(key) != found.get(key)]:
                raise AlreadyExists(
                    f"table {name!r} already exists, and differs in: {', '.join(differences)}"
                ) from None
        return Table(self._backend, path)

    def delete_table(self, name: str, *, purge: bool = False) -> None:
        """`undelete_table` works for seven days, unless `purge` frees the space now."""
        self._backend.admin.delete_table(self._path_of(name), bool(purge))

    def deleted_tables(self) -> list[DeletedTable]:
        """Those that can be brought back, the last deleted first. Several may have one name."""
        return [
            DeletedTable(
                one.table.short_name,
                EPOCH + one.created * MICROSECOND,
                EPOCH + one.expires * MICROSECOND,
                one.size,
            )
            for one in self._backend.admin.deleted_tables(f"{self.path}/tables/")
        ]

    def undelete_table(self, name: str, *, new_name: str | None = None) -> Table:
        """Bring back the last deleted table of this name, with deletion protection turned on.

        Each further call, with a `new_name` that is free, brings back the one deleted before it.
        """
        path = self._path_of(name if new_name is None else new_name)
        return Table(
            self._backend, self._backend.admin.undelete_table(self._path_of(name), path).name
        )

    def restore_table(
        self,
        name: str,
        new_name: str,
        *,
        at: Time,
        prefix: Text | None = None,
        start: Text | None = None,
        end: Text | None = None,
    ) -> Table:
        """Make a new table of the rows as they were just before `at`, or of a range of them.

        The table needs `set_change_stream(..., restorable=True)`, and is left as it is.
        """
        table, path = self.table(name), self._path_of(new_name)
        if prefix is not None and not KEY_ORDERS[table.key_order].exact_prefixes:
            raise InvalidArgument(
                f"in the {table.key_order} order a prefix is not a range: give start and end"
            )
        bounds = table._bounds(prefix, start, end)
        restore_to_moment(self._backend, table.path, path, to_micros(at), bounds)
        return Table(self._backend, path)

    def rename_table(self, name: str, new_name: str) -> Table:
        """Copies no rows. A `Table` goes by its name, so use the one that this returns."""
        renamed = self._backend.admin.rename_table(self._path_of(name), self._path_of(new_name))
        return Table(self._backend, renamed.name)

    def sql(
        self,
        query: str,
        /,
        *,
        view_parameters: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> QueryResult:
        """Run a GoogleSQL query, in which `@name` stands for the keyword argument of that name."""
        request = to_request(self.path, query, parameters, view_parameters)
        return QueryResult(partial(self._queries.query, request))

    def explain(
        self,
        query: str,
        /,
        *,
        view_parameters: Mapping[str, str] | None = None,
        **parameters: object,
    ) -> str:
        """The keys and cells that `sql` would read, and what it would do with them."""
        request = to_request(self.path, query, parameters, view_parameters)
        request.explain = True
        return "\n".join(line for rows in self._queries.query(request)[1] for (line,) in rows)

    def views(self) -> dict[str, str]:
        """The query of each logical view, by name."""
        return {view.name.rpartition("/")[2]: view.query for view in self._queries.views(self.path)}

    def create_view(
        self, name: str, query: str, *, deletion_protection: bool = False, replace: bool = False
    ) -> None:
        """Store a query, which other queries can then read as they would a table."""
        path = view_path(self.path, to_name(name, "view"))
        text = to_request(self.path, query, {}, None).text
        self._queries.put_view(
            LogicalViewRecord(path, text, bool(deletion_protection)), bool(replace)
        )

    def delete_view(self, name: str) -> None:
        self._queries.delete_view(view_path(self.path, to_name(name, "view")))

    def materialized_views(self) -> dict[str, str]:
        """The query of each materialized view and index, by name."""
        found = views_of(self._backend).of(self.path)
        return {each.short_name: each.view.query for each in found if each.view}

    def materialized_view(self, name: str) -> MaterializedView:
        return MaterializedView(self._backend, self._path_of(name))

    def create_materialized_view(
        self, name: str, query: str, *, deletion_protection: bool = False, wait: bool = True
    ) -> MaterializedView:
        """Store the result of a query with a GROUP BY or an ORDER BY, and keep it up to date.

        It cannot be read until it has been filled, which goes on in the background without `wait`.
        """
        text = to_request(self.path, query, {}, None).text
        self._create_view(NewView(self._path_of(name), text, bool(deletion_protection)), wait)
        return self.materialized_view(name)

    def delete_materialized_view(self, name: str) -> None:
        """Or an index. No row of its table changes."""
        views_of(self._backend).delete(self._path_of(name))

    def index(self, name: str) -> Index:
        return Index(self._backend, self._path_of(name))

    def create_index(
        self, name: str, table: str, columns: Text | Iterable[Text], *, wait: bool = True
    ) -> Index:
        """Find and sort a table's rows by the newest values of one column, or of several.

        An index is a materialized view, and `wait` is as for one.
        """
        from ostraca.sql.stored_view import index_query

        indexed = tuple(dict.fromkeys(map(to_column, to_names(columns))))
        schema = self._backend.admin.describe(self._path_of(table)).schema
        for family, _ in indexed:
            schema.family(family)
        query = index_query(table, indexed)
        self._create_view(NewView(self._path_of(name), query, indexed=indexed), wait)
        return self.index(name)

    def _create_view(self, view: NewView, wait: bool) -> None:
        views_of(self._backend).create(view)
        if wait:
            MaterializedView(self._backend, view.name).wait(None)

    @cached_property
    def _queries(self) -> "Queries":
        return queries_of(self._backend)

    @property
    def placement(self) -> PlacementAdmin:
        """Load, hot rows and the moving of tablets."""
        return PlacementAdmin(self._backend)

    @property
    def backups(self) -> Backups:
        """Snapshots of tables and their files, which `integrations.backups` copies out and in."""
        return self._backend.backups

    @property
    def replication(self) -> "ReplicationAdmin":
        """Copies of tables at other sites. It needs a connection to a server."""
        from ostraca.api.replication import ReplicationAdmin  # A library need not load gRPC.

        return ReplicationAdmin(self._backend, self.path)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<ostraca.Database {self.path}>"

    def _path_of(self, name: str) -> str:
        return table_path(self.path, to_name(name, "table"))


def _settings(schema: Schema) -> dict[str, object]:
    """What a schema means, without the order in which it was built."""
    settings: dict[str, object] = {"key order": schema.key_order, "granularity": schema.granularity}
    for family in schema.families:
        group = schema.groups[family.group]
        settings[f"family {family.name!r}"] = (clauses(family.gc), family.aggregate, group)
    return settings
