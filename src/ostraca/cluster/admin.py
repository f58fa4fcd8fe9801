"""Managing the tables of a cluster, from any of its nodes."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ostraca.backend.admin import TabletStatus
from ostraca.backend.placement import Placement
from ostraca.catalog.catalog import Catalog, encode, key_of
from ostraca.catalog.key_values import Expected, Stored
from ostraca.catalog.records import Record, TabletEntry
from ostraca.catalog.tables import SetReplication, TableChange, TableEntry
from ostraca.cluster.member.lifecycle import Lifecycle
from ostraca.cluster.member.session import Session
from ostraca.cluster.records import ADMIN_LOCK, TableClosing
from ostraca.cluster.routing.tablet_operations import await_schema_agreement, operate_on_tablets
from ostraca.host.admin import CatalogAdmin
from ostraca.model.errors import Conflict, Error, OutcomeUnknown, Unavailable
from ostraca.model.ranges import EVERYTHING, KeyRange, single_key
from ostraca.runtime.backoff import Backoff
from ostraca.runtime.world import World
from ostraca.tabletserver.clock import Clock

_LOCK_PATIENCE = 120.0


class ClusterAdmin(CatalogAdmin):
    lock: "AdminLock"

    def __init__(self, lifecycle: Lifecycle, world: World) -> None:
        lock = AdminLock(lifecycle)
        super().__init__(Catalog(_SessionKeyValues(lock)), world)
        self.lock = lock
        self._lifecycle = lifecycle

    @property
    def clock(self) -> Clock:
        return self._lifecycle.session.server.clock

    def cached_table(self, name: str) -> TableEntry | None:
        return self._lifecycle.session.local.tables.by_name.get(name)

    def cached_tables(self) -> list[TableEntry]:
        return list(self._lifecycle.session.local.tables.by_name.values())

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        table.refuse_if_derived("delete rows of")
        operate_on_tablets(self._lifecycle.live(), table, "drop", bounds)

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        return operate_on_tablets(self._lifecycle.live(), table, "report", EVERYTHING)

    def split(self, table: TableEntry, key: bytes) -> None:
        operate_on_tablets(self._lifecycle.live(), table, "split", single_key(key))

    def flush(self, table: TableEntry) -> None:
        operate_on_tablets(self._lifecycle.live(), table, "flush", EVERYTHING)

    def compact(self, table: TableEntry) -> None:
        operate_on_tablets(self._lifecycle.live(), table, "compact", EVERYTHING)

    def placement(self) -> Placement:
        return self._lifecycle.live().placement()

    def create_like(
        self,
        name: str,
        model: TableEntry,
        tablets: list[TabletEntry],
        changes: Sequence[TableChange | SetReplication],
        replacing: Sequence[Record] = (),
    ) -> TableEntry:
        table = super().create_like(name, model, tablets, changes, replacing)
        with suppress(Error):  # Requests would wait for the tablets in any case.
            self.tablets(table)
        return table

    def _place(self, table: TableEntry, tablets: list[TabletEntry]) -> list[TabletEntry]:
        return tablets  # The master gives them owners.

    def _serve(self, table: TableEntry) -> None:
        await_schema_agreement(self.lock.session())

    def _stop(self, table: TableEntry) -> None:
        """Requests resume when the lock is released, if the table is still there."""
        session, key = self.lock.session(), key_of(TableClosing(table.id))
        session.membership.keys.commit({}, {key: encode(TableClosing(table.id))}, leased=[key])
        await_schema_agreement(session)
        self.flush(table)

    def _forget(self, table: TableEntry) -> None:
        await_schema_agreement(self.lock.session())


class AdminLock:
    """Held to change tables and snapshots, by one thread in the whole cluster.

    Re-entrant. It is a key on the node's lease, so it goes with a node that dies.
    """

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._local = threading.Lock()
        self._depth = 0
        self._holder: tuple[int, Session] | None = None

    def session(self) -> Session:
        """The lock's holder keeps to the session that took it, so it commits nothing without it."""
        holder = self._holder
        return (
            holder[1] if holder and holder[0] == threading.get_ident() else self._lifecycle.live()
        )

    def __enter__(self) -> None:
        if not (self._holder and self._holder[0] == threading.get_ident()):
            self._local.acquire()
            try:
                self._holder = (threading.get_ident(), self._take())
            except BaseException:
                self._local.release()
                raise
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth:
            return
        session = self.session()
        try:
            released = dict.fromkeys([ADMIN_LOCK, key_of(TableClosing(0))])
            session.membership.keys.commit({ADMIN_LOCK: session.id.encode()}, released)
        except Error:
            session.ended.set()  # Then the key goes with the lease.
        finally:
            self._holder = None
            self._local.release()

    def _take(self) -> Session:
        backoff = Backoff(_LOCK_PATIENCE)
        while not backoff.is_spent():
            session = self._lifecycle.live()
            keys = session.membership.keys
            # The read fails soon if etcd is away, whereas a commit would wait.
            with suppress(Conflict, OutcomeUnknown):
                if keys.get(ADMIN_LOCK) is None:
                    keys.commit({ADMIN_LOCK: None}, {ADMIN_LOCK: session.id.encode()}, [ADMIN_LOCK])
                    return session
            backoff.pause()
        raise Unavailable("another change to tables or backups is taking long")


class _SessionKeyValues:
    """`KeyValues` that outlast sessions."""

    def __init__(self, lock: AdminLock) -> None:
        self._lock = lock

    @property
    def format_level(self) -> int:
        return self._lock.session().membership.keys.format_level

    def read(self, keys: Sequence[str]) -> list[Stored | None]:
        return self._lock.session().membership.keys.read(keys)

    def scan(self, prefix: str) -> list[tuple[str, bytes]]:
        return self._lock.session().membership.keys.scan(prefix)

    def commit(self, expected: Expected, changes: Mapping[str, bytes | None]) -> None:
        self._lock.session().membership.catalog.store.commit(expected, changes)

    def close(self) -> None:
        pass
