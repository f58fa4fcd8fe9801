"""A cluster, as the server of one of its nodes sees it."""

import copy
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Raw

from ostraca.catalog.catalog import Catalog, encode, key_of
from ostraca.catalog.records import Record, TableChange, TableEntry, TabletEntry
from ostraca.cluster.admin_lock import AdminLock, SessionKeys
from ostraca.cluster.errands import make_all_obey, tend
from ostraca.cluster.forwarding import NodeOwners, OwnRows
from ostraca.cluster.records import Closing
from ostraca.cluster.routing.router import Router, Rows
from ostraca.cluster.settings import NodeSettings
from ostraca.cluster.tenure import Tenure
from ostraca.model.errors import Error
from ostraca.model.ranges import EVERYTHING, KeyRange, single_key
from ostraca.model.world import RealWorld, World
from ostraca.node.backend import TabletStatus
from ostraca.node.host import Host
from ostraca.node.node import Node
from ostraca.node.placement import Placement
from ostraca.wire.rpc import Rpc

_PATIENCE = 15.0  # For which a request waits for its tablet.


def join_cluster(settings: NodeSettings, world: World | None = None) -> "ClusterHost":
    world = world or RealWorld()
    tenure = Tenure(settings, world)
    try:
        host = ClusterHost(tenure, settings, world)
        tenure.join(host)
    except BaseException:
        tenure.close()
        raise
    return host


class ClusterHost(Host):
    """Takes any request, and forwards what other nodes serve."""

    def __init__(self, tenure: Tenure, settings: NodeSettings, world: World) -> None:
        self._lock = AdminLock(tenure)
        super().__init__(Catalog(SessionKeys(self._lock)), tenure.files, settings.options, world)
        self.admin_lock = self._lock
        self.tenure = tenure
        self.address = settings.address
        self.router = Router(NodeOwners(tenure), _PATIENCE)
        # The same, except that rows which this node does not serve give `NotServing`.
        self.direct = copy.copy(self)
        self.direct._take_rows_from(OwnRows(tenure))
        self._take_rows_from(self.router)

    def _take_rows_from(self, rows: Rows) -> None:
        """The two hot calls are bound here, to save a frame."""
        self.read = rows.read  # type: ignore[method-assign]
        self.write = rows.write  # type: ignore[method-assign]

    @property
    def node(self) -> Node:  # type: ignore[override]
        return self.tenure.session.node

    # Data.

    def table(self, name: str) -> TableEntry:
        return self.tenure.session.local.tables.by_name.get(name) or self.describe(name)

    def drop_range(self, table: TableEntry, bounds: KeyRange) -> None:
        tend(self.tenure.live(), table, "drop", bounds)

    def tablets(self, table: TableEntry) -> list[TabletStatus]:
        return tend(self.tenure.live(), table, "report", EVERYTHING)

    def split(self, table: TableEntry, key: bytes) -> None:
        tend(self.tenure.live(), table, "split", single_key(key))

    def flush(self, table: TableEntry) -> None:
        tend(self.tenure.live(), table, "flush", EVERYTHING)

    def compact(self, table: TableEntry) -> None:
        tend(self.tenure.live(), table, "compact", EVERYTHING)

    # A session's files are spared only while it lasts, so its uploads go with it.

    def upload(self, file: str, data: bytes, last: bool) -> str:
        session = self.tenure.live()
        return session.uploads.add(session.node.shelf, file, data, last)

    def import_table(
        self, table: TableEntry, tablets: Sequence[TabletEntry], changes: Sequence[TableChange]
    ) -> TableEntry:
        with self._lock:
            self._refuse_if_taken(table.name)
            session = self._lock.session()
            pins = session.uploads.claim(session.node.shelf, table, tablets)
            created = self._create(table.name, table, session.uploads.on_our_time(tablets), changes)
            del pins  # Not before the catalog refers to the files.
            return created

    def placement(self) -> Placement:
        return self.tenure.live().placement()

    def close(self) -> None:
        self.router.close()
        self.tenure.close()

    # What access control and admission need to know.

    @property
    def node_id(self) -> str:
        return self.tenure.session.id

    def node_count(self) -> int:
        return max(1, len(self.tenure.session.membership.members))

    def secret_digest(self, node_id: str) -> str | None:
        member = self.tenure.live().membership.member(node_id)
        return member.secret_digest if member else None

    def watch(self, prefix: str, changed: Callable[[], None]) -> None:
        self.tenure.watch(prefix, changed)

    def ask_master(self, path: str, request: bytes) -> bytes:
        rpc: Rpc[Raw, Raw] = Rpc(path.rpartition("/")[2], Raw, Raw, repeatable=True)
        return bytes(self.tenure.live().ask_master(rpc, Raw(request), 1.0))

    # The steps of `Admin`.

    def _create(
        self,
        name: str,
        model: TableEntry,
        tablets: list[TabletEntry],
        changes: Sequence[TableChange],
        replacing: Sequence[Record] = (),
    ) -> TableEntry:
        table = super()._create(name, model, tablets, changes, replacing)
        with suppress(Error):  # Requests would wait for the tablets in any case.
            self.tablets(table)
        return table

    def _place(self, table: TableEntry, tablets: list[TabletEntry]) -> list[TabletEntry]:
        return tablets  # The master gives them owners.

    def _serve(self, table: TableEntry) -> None:
        make_all_obey(self._lock.session())

    def _stop(self, table: TableEntry) -> None:
        """Requests resume when the lock is released, if the table is still there."""
        session, key = self._lock.session(), key_of(Closing(table.id))
        session.membership.keys.commit({}, {key: encode(Closing(table.id))}, leased=[key])
        make_all_obey(session)
        self.flush(table)

    def _forget(self, table: TableEntry) -> None:
        make_all_obey(self._lock.session())
