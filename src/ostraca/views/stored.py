"""The materialized views in a host's catalog."""

from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from ostraca.catalog.tables import SetProtection, TableEntry
from ostraca.host.host import Host
from ostraca.model.changes import LATEST, time_of
from ostraca.model.errors import FailedPrecondition, InvalidArgument, NotFound, TableNotFound
from ostraca.model.limits import MAX_TIMESTAMP
from ostraca.model.names import split_table_path, table_path
from ostraca.model.schema import AddFamily, Schema
from ostraca.model.view_definition import Dependent, ViewDefinition
from ostraca.runtime.context import BLOCKING
from ostraca.runtime.interrupts import uninterrupted
from ostraca.sql.table_access import QueryAccess
from ostraca.views import state as s
from ostraca.views.evaluator import ViewEvaluator
from ostraca.views.interface import NewView, ViewProgress
from ostraca.views.maintainer import changes_from
from ostraca.views.planning import plan_view

_VIEWS_OF_A_TABLE = 10
_VIEWS_OF_AN_INSTANCE = 100
_QUERY_CHARACTERS = 32 * 1024


class StoredViews:
    """A view is three records: its own table, its state table, and a note in its source's entry.

    Its own table is made last and removed first. `remove_leftovers` clears the other two.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self._admin = host.admin

    @uninterrupted
    def create(self, view: NewView) -> None:
        host, admin, (instance, _) = self._host, self._admin, split_table_path(view.name)
        if len(view.query) > _QUERY_CHARACTERS:
            raise InvalidArgument(f"a view's query has at most {_QUERY_CHARACTERS} characters")
        with admin.lock:
            admin.refuse_if_taken(view.name)
            self.remove_leftovers()
            plan = plan_view(
                view.name, view.query, QueryAccess(instance, host.catalog, host, host).find
            )
            ViewEvaluator(plan)  # Which works out the constants that choose cells.
            if len(plan.source.dependents) >= _VIEWS_OF_A_TABLE:
                raise FailedPrecondition(f"a table has at most {_VIEWS_OF_A_TABLE} such views")
            if len(self.of(instance)) >= _VIEWS_OF_AN_INSTANCE:
                raise FailedPrecondition(
                    f"an instance has at most {_VIEWS_OF_AN_INSTANCE} such views"
                )
            writer = host.world.new_id()
            state = table_path(instance, f"_view_state_{writer:016x}")
            definition = ViewDefinition(
                view.query, plan.source.name, state, plan.columns, plan.key, view.indexed
            )
            schema = Schema().changed(*map(AddFamily, plan.families))
            try:
                admin.change_table(plan.source.name, partial(_read_by, view.name, plan.needs))
                admin.create_derived(TableEntry(state, 0, s.SCHEMA, 0, writer=writer))
                table = TableEntry(view.name, 0, schema, 0, view=definition, writer=writer)
                admin.create_derived(table.changed(SetProtection(view.protected)))
            finally:
                self.remove_leftovers()

    @uninterrupted
    def delete(self, name: str) -> None:
        with self._admin.lock:
            view, _ = self.get(name)
            view.refuse_if_protected("delete")
            view.refuse_if_views_protected("delete")
            self._admin.purge(view)
            self.remove_leftovers()

    def get(self, name: str) -> tuple[TableEntry, ViewDefinition]:
        with suppress(TableNotFound):
            if (table := self._admin.describe(name)).view is not None:
                return table, table.view
        raise NotFound(f"materialized view {split_table_path(name)[1]!r} not found")

    def of(self, instance: str) -> list[TableEntry]:
        return [t for t in self._host.catalog.scan(TableEntry, f"{instance}/tables/") if t.view]

    def progress(self, name: str, until: int = 0) -> ViewProgress:
        """From the checkpoint and the stream: any node can tell, and idle views write nothing."""
        host = self._host
        definition = host.table(name).view or self.get(name)[1]
        source, state = host.table(definition.source), host.table(definition.state)
        dependent, stored = source.dependents.get(name), s.read_checkpoint(host.data, state)
        checkpoint = s.decode_checkpoint(stored) if stored else None
        began = checkpoint.scan_began if checkpoint else state.created
        if checkpoint and checkpoint.scan is None:
            if dependent and checkpoint.revision == dependent.revision:
                with suppress(FailedPrecondition):  # Changes that it needs have expired.
                    return self._following(source, state, checkpoint, until)
            began = time_of(checkpoint.position)
        latest = s.ViewCheckpoint(0, LATEST, 0, None, 0)
        now = host.streams.read(changes_from(source, latest), BLOCKING).result().head
        return ViewProgress(now, 0, max(now - began, 0), True)

    def _following(
        self, source: TableEntry, state: TableEntry, checkpoint: s.ViewCheckpoint, until: int
    ) -> ViewProgress:
        request = replace(changes_from(source, checkpoint), until=until)
        page = self._host.streams.read(request, BLOCKING).result()
        timers = s.read_range(self._host.data, state, s.timers_before(page.head), 1)
        waiting = [time_of(each) for each in (*page.positions[:1], *(key[1:] for key in timers))]
        oldest = min(waiting, default=MAX_TIMESTAMP)
        complete, lag = min(oldest, time_of(page.reached)), max(page.head - oldest, 0)
        return ViewProgress(page.head, complete, lag, False, checkpoint.left_out, checkpoint.reason)

    def remove_leftovers(self) -> None:
        with self._admin.lock:
            for table, gone in leftovers(self._host.catalog.scan(TableEntry)):
                if table.writer:
                    self._admin.purge(table)
                else:
                    self._admin.change_table(table.name, partial(_not_read_by, gone))


def leftovers(tables: list[TableEntry]) -> list[tuple[TableEntry, set[str]]]:
    """State tables that have no view, and tables with the views that they wrongly list."""
    views = {table.name: table.view for table in tables if table.view}
    owned = {*views, *(view.state for view in views.values())}
    found = []
    for table in tables:
        gone = {n for n in table.dependents if n not in views or views[n].source != table.name}
        if gone or (table.writer and table.name not in owned):
            found.append((table, gone))
    return found


def _read_by(view: str, needs: tuple[str, ...], table: TableEntry) -> TableEntry:
    dependents = table.dependents | {view: Dependent(needs)}
    return replace(table, dependents=dependents).with_needed_stream()


def _not_read_by(gone: set[str], table: TableEntry) -> TableEntry:
    dependents = {name: each for name, each in table.dependents.items() if name not in gone}
    return replace(table, dependents=dependents).with_needed_stream()
