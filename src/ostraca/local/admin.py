"""Managing the tables of a folder, whose one tablet server has every tablet."""

from collections.abc import Callable

from msgspec.structs import replace

from ostraca.backend.admin import TabletStatus
from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.host.admin import CatalogAdmin
from ostraca.local.placement import SingleServerPlacement
from ostraca.model.errors import PARTLY_DROPPED, Error, FailedPrecondition, TableNotFound, run_steps
from ostraca.model.ranges import EVERYTHING, KeyRange
from ostraca.runtime.interrupts import InterruptsDeferred, uninterrupted
from ostraca.runtime.world import World
from ostraca.tabletserver.clock import Clock
from ostraca.tabletserver.server import TabletServer


class FolderAdmin(CatalogAdmin):
    """`freed` is told when files may have fallen out of use, and whether to delete them at once."""

    def __init__(
        self, catalog: Catalog, server: TabletServer, world: World, freed: Callable[[bool], None]
    ) -> None:
        super().__init__(catalog, world)
        self.closed = ""  # Once it is: why.
        self._server = server
        self._freed = freed
        self._placement = SingleServerPlacement(server, world)
        # Not the catalog's entries, which are there before their tables are served.
        self._served: dict[str, TableEntry] = {}

    @property
    def clock(self) -> Clock:
        return self._server.clock

    def start(self, tables: list[TableEntry]) -> None:
        self._served = {table.name: table for table in tables}

    def close(self, reason: str) -> None:
        self.closed, self._served = reason, {}

    def missing(self, table: TableEntry) -> Error:
        if self.closed:
            return FailedPrecondition(self.closed)
        return TableNotFound(f"table {table.short_name!r} has been deleted")

    def cached_table(self, name: str) -> TableEntry | None:
        return self._served.get(name)

    def cached_tables(self) -> list[TableEntry]:
        return list(self._served.values())

    def describe(self, name: str) -> TableEntry:
        self._refuse_if_closed()
        if table := self._served.get(name):
            return table
        raise self._not_found(name)

    def tables(self, prefix: str = "") -> list[TableEntry]:
        self._refuse_if_closed()
        return super().tables(prefix)

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        if not (tablets := self._server.tablets(table.id)):
            raise self.missing(table)
        return [
            TabletStatus(t.start, t.end, t.size, len(t.entry.files), "", t.entry.fixed_start)
            for t in tablets
        ]

    @uninterrupted
    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        table.refuse_if_derived("delete rows of")
        run_steps(self._server.drop_range(table, bounds), PARTLY_DROPPED)

    @uninterrupted
    def split(self, table: TableEntry, key: bytes) -> None:
        self._server.split(table, key, fixed=True)

    @uninterrupted
    def flush(self, table: TableEntry) -> None:
        self._server.flush(table)

    def compact(self, table: TableEntry) -> None:
        with InterruptsDeferred() as context:
            self._server.compact(table, EVERYTHING, context)
            self._server.release_log()
            self._freed(True)

    def placement(self) -> SingleServerPlacement:
        return self._placement

    def refuse_if_taken(self, name: str) -> None:
        self._refuse_if_closed()
        super().refuse_if_taken(name)

    def _place(self, table: TableEntry, tablets: list[TabletEntry]) -> list[TabletEntry]:
        log, position = self._server.log.name, self._server.position
        return [replace(tablet, log=log, position=position) for tablet in tablets]

    def _serve(self, table: TableEntry) -> None:
        self._server.set_table(table)
        if not self._is_served(table):
            loaded = {tablet.start for tablet in self._server.tablets(table.id)}
            self._server.load(t for t in self.catalog.tablets(table.id) if t.start not in loaded)
        self._served[table.name] = table

    def _stop(self, table: TableEntry) -> None:
        del self._served[table.name]
        while tablets := self._server.tablets(table.id):
            self._server.release(table, tablets[-1].start, leave_log=False)

    def _forget(self, table: TableEntry) -> None:
        if self._is_served(table):
            del self._served[table.name]
        self._server.forget(table.id)

    def _is_served(self, table: TableEntry) -> bool:
        return table.name in self._served and self._served[table.name].id == table.id

    def _remove_tablets(self, id: int) -> None:
        super()._remove_tablets(id)
        self._records_removed()

    def _records_removed(self) -> None:
        self._freed(False)

    def _refuse_if_closed(self) -> None:
        if self.closed:
            raise FailedPrecondition(self.closed)
