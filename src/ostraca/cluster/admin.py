"""Managing the tables of a cluster, from any of its nodes."""

from collections.abc import Sequence
from contextlib import suppress

from ostraca.backend.admin import TabletStatus
from ostraca.backend.placement import Placement
from ostraca.catalog.catalog import Catalog, encode, key_of
from ostraca.catalog.records import Record, TableChange, TableEntry, TabletEntry
from ostraca.cluster.admin_lock import AdminLock, SessionKeys
from ostraca.cluster.member.lifecycle import Lifecycle
from ostraca.cluster.records import Closing
from ostraca.cluster.tablet_operations import make_all_obey, tend
from ostraca.host.admin import CatalogAdmin
from ostraca.model.errors import Error
from ostraca.model.ranges import EVERYTHING, KeyRange, single_key
from ostraca.runtime.world import World
from ostraca.tabletserver.clock import Clock


class ClusterAdmin(CatalogAdmin):
    lock: AdminLock

    def __init__(self, lifecycle: Lifecycle, world: World) -> None:
        lock = AdminLock(lifecycle)
        super().__init__(Catalog(SessionKeys(lock)), world)
        self.lock = lock
        self._lifecycle = lifecycle

    @property
    def clock(self) -> Clock:
        return self._lifecycle.session.server.clock

    def cached_table(self, name: str) -> TableEntry | None:
        return self._lifecycle.session.local.tables.by_name.get(name)

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        tend(self._lifecycle.live(), table, "drop", bounds)

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        return tend(self._lifecycle.live(), table, "report", EVERYTHING)

    def split(self, table: TableEntry, key: bytes) -> None:
        tend(self._lifecycle.live(), table, "split", single_key(key))

    def flush(self, table: TableEntry) -> None:
        tend(self._lifecycle.live(), table, "flush", EVERYTHING)

    def compact(self, table: TableEntry) -> None:
        tend(self._lifecycle.live(), table, "compact", EVERYTHING)

    def placement(self) -> Placement:
        return self._lifecycle.live().placement()

    def create_like(
        self,
        name: str,
        model: TableEntry,
        tablets: list[TabletEntry],
        changes: Sequence[TableChange],
        replacing: Sequence[Record] = (),
    ) -> TableEntry:
        table = super().create_like(name, model, tablets, changes, replacing)
        with suppress(Error):  # Requests would wait for the tablets in any case.
            self.tablets(table)
        return table

    def _place(self, table: TableEntry, tablets: list[TabletEntry]) -> list[TabletEntry]:
        return tablets  # The master gives them owners.

    def _serve(self, table: TableEntry) -> None:
        make_all_obey(self.lock.session())

    def _stop(self, table: TableEntry) -> None:
        """Requests resume when the lock is released, if the table is still there."""
        session, key = self.lock.session(), key_of(Closing(table.id))
        session.membership.keys.commit({}, {key: encode(Closing(table.id))}, leased=[key])
        make_all_obey(session)
        self.flush(table)

    def _forget(self, table: TableEntry) -> None:
        make_all_obey(self.lock.session())
