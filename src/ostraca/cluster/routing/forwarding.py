# Compiled by mypyc.
"""How a node finds the owners of tablets, itself among them."""

from ostraca.backend.data import Data, ReadRequest, WriteRequest
from ostraca.catalog.catalog import decode
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.client.connection import Connection
from ostraca.cluster.member.lifecycle import Lifecycle
from ostraca.cluster.member.session import Session
from ostraca.cluster.routing.locations import Location
from ostraca.cluster.routing.relay import Relay
from ostraca.model.errors import NotServing, Overloaded, TableNotFound, Unavailable
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.model.ranges import KeyRange, intersect
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future


class NodeOwners:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle
        self._relays: dict[Connection, Relay] = {}

    def lookup(self, table: TableEntry, key: bytes, below: bool) -> list[Location]:
        # "g" sorts after every key in hexadecimal.
        entries = _around(self._lifecycle.live(), table, key.hex() if key or not below else "g")
        return [Location(entry.start, entry.end, entry.owner) for entry in entries]

    def data_at(self, node: str) -> Data:
        session = self._lifecycle.session
        if node == session.id:
            return session.server
        if node not in session.membership.members:
            raise NotServing("the tablet's node is gone, or has only just joined")
        connection = connection_to(self._lifecycle.live(), node)
        if (relay := self._relays.get(connection)) is None:
            self._relays = {c: relay for c, relay in self._relays.copy().items() if not c.closed}
            relay = self._relays[connection] = Relay(connection)
        return relay

    def is_misrouted(self, error: BaseException) -> bool:
        return is_misrouted(error) and not self._lifecycle.is_cut_off()


class OwnData:
    """The rows of whichever session is the latest."""

    def __init__(self, lifecycle: Lifecycle) -> None:
        self._lifecycle = lifecycle

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        return self._lifecycle.session.server.read(request, context)

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        return self._lifecycle.session.server.write(request, context)


def is_misrouted(error: BaseException) -> bool:
    return isinstance(error, Unavailable) and not isinstance(error, Overloaded)


def connection_to(session: Session, node: str) -> Connection:
    if (member := session.membership.members.get(node)) and member.leaving:
        raise NotServing(f"node {member.address} is shutting down")
    return session.peers.connection(node)


def entries_in(session: Session, table: TableEntry, bounds: KeyRange) -> list[TabletEntry]:
    """Of the tablets that overlap `bounds`. Reads little more of the catalog than those."""
    near = _around(session, table, bounds[0].hex())
    first = max((entry.start for entry in near if entry.start <= bounds[0]), default=b"")
    _, pairs = session.membership.keys.snapshot(_prefix(table), first.hex(), bounds[1].hex())
    entries = (decode(TabletEntry, value) for _, value in pairs)
    return [entry for entry in entries if intersect(entry.bounds, bounds)]


def _around(session: Session, table: TableEntry, key: str) -> list[TabletEntry]:
    pairs = session.membership.keys.around(_prefix(table), _prefix(table) + key)
    if not pairs or table.id not in session.local.tables.by_id:
        stored = session.membership.catalog.get(TableEntry, table.name)
        if not pairs or stored is None or stored.id != table.id:
            raise TableNotFound(f"table {table.short_name!r} has been deleted")
    return [decode(TabletEntry, value) for _, value in pairs]


def _prefix(table: TableEntry) -> str:
    return f"{TabletEntry.KIND}/{TabletEntry.prefix(table.id)}"
