"""The backend of `ostraca.connect` when the server turns out to be a cluster."""

import threading
import weakref
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from ostraca.backend.data import Data, ReadRequest, WriteRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.backend_rpcs import TableRef
from ostraca.client.connection import Connection
from ostraca.client.methods import Rpc
from ostraca.client.remote import RemoteAdmin, RemoteBackend
from ostraca.client.status import Unimplemented
from ostraca.cluster import rpcs
from ostraca.cluster.routing.locations import Location
from ostraca.cluster.routing.multi_get import extend_page
from ostraca.cluster.routing.peers import Peers
from ostraca.cluster.routing.router import Router
from ostraca.model.errors import (
    Error,
    NotServing,
    Overloaded,
    PermissionDenied,
    TableNotFound,
    Unauthenticated,
    Unavailable,
)
from ostraca.model.mutations import Written
from ostraca.model.page import Page
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future

Q = TypeVar("Q")
A = TypeVar("A")

_ASKING_SECONDS = 2.0
_CHECK_EVERY = 1.0
_GRACE = 1.0
_ANY = "any"  # In place of a node's id.


def backend_for(connection: Connection, profile: str) -> RemoteBackend:
    """Takes over the connection."""
    try:
        connection.call(rpcs.MEMBERS, [])
    except (Unimplemented, Unauthenticated):  # Its first call will tell the caller of the latter.
        return RemoteBackend(connection, profile, eager=True)
    return ClusterClient(connection, profile)


class ClusterClient(RemoteBackend):
    """Reads and writes go straight to their tablets' owners.

    What an owner refuses, or is out of this client's reach, goes through the connection to any
    node instead, which waits for the tablet and forwards it.
    """

    def __init__(self, connection: Connection, profile: str) -> None:
        super().__init__(connection, profile, eager=True)
        self._owners = _Owners(connection, self.data, self.admin, profile)
        self._router = Router(self._owners, 0.0, self.data)
        self.data = _RoutedData(self._router)
        weakref.finalize(self, self._owners.closed.set)

    def close(self) -> None:
        self._owners.close()
        self._router.close()
        super().close()


class _RoutedData:
    def __init__(self, router: Router) -> None:
        self._router = router

    def read(self, request: ReadRequest, context: Context) -> Future[Page]:
        future = self._router.read(request, context)
        if context.may_wait and not request.reverse and request.limit >= len(request.ranges):
            extend_page(self._router, request, context, future.result())
        return future

    def write(self, request: WriteRequest, context: Context) -> Future[Written]:
        if len(request.rows) > 1:  # Its parts go to their owners together, not one after another.
            context = Context(context.deadline, context.profile)
            context.may_wait = False
        return self._router.write(request, context)


class _Owners:
    def __init__(self, entry: Connection, detour: Data, admin: RemoteAdmin, profile: str) -> None:
        self.closed = threading.Event()
        self._admin = admin
        self._profile = profile
        self._entry = entry
        self._directory = Connection(entry.addresses, entry.credentials, timeout=_ASKING_SECONDS)
        self._addresses: dict[str, str] = {}
        self._spares: dict[str, str] = {}
        self._peers = Peers(entry.credentials, self._address_of)
        self._backends = {_ANY: detour}
        threading.Thread(target=self._follow_members, name="ostraca-peers", daemon=True).start()

    def lookup(self, table: TableEntry, key: bytes, below: bool) -> list[Location]:
        ref = TableRef.of(table)
        try:
            found = self._ask(rpcs.LOCATE, (ref, key, below))
        except TableNotFound:
            self._admin.known.mark_stale(table.name)
            raise
        except PermissionDenied:  # Bounds are row keys, which this caller may not see.
            return [Location(b"", b"", _ANY)]
        self._addresses |= {each.node: each.address for each in found if each.address}
        return [Location(each.start, each.end, each.node) for each in found]

    def data_at(self, node: str) -> Data:
        if (backend := self._backends.get(node)) is None:
            connection = self._peers.connection(node, self._entry.timeout)
            connection.patience = self._entry.patience
            backend = self._backends[node] = RemoteBackend(
                connection, self._profile, eager=True
            ).data
        return backend

    def is_misrouted(self, error: BaseException) -> bool:
        return isinstance(error, Unavailable | TableNotFound) and not isinstance(error, Overloaded)

    def close(self) -> None:
        self.closed.set()
        self._directory.close()
        self._peers.close()

    def _ask(self, rpc: Rpc[Q, A], request: Q) -> A:
        """These calls find out for the others that their node has frozen, or is about to stop."""
        before = self._directory.address
        answer = self._directory.call(rpc, request)
        if self._entry.address == before:
            self._entry.switch_to(self._directory.address)
        return answer

    def _address_of(self, node: str) -> str:
        if self.closed.is_set() or (address := self._addresses.get(node)) is None:
            raise NotServing("the tablet has no owner just now")
        return address

    def _follow_members(self) -> None:
        while not self.closed.is_set():
            with suppress(Error):
                used = self._peers.nodes()
                self._directory.switch_to(self._entry.address)
                living = self._ask(rpcs.MEMBERS, used)
                for node in used - living.keys():
                    self._addresses.pop(node, None)
                    self._backends.pop(node, None)
                    self._peers.forget(node, _GRACE)
                self._choose_spares(dict(islice(living.items(), rpcs.SPARES)))
            self.closed.wait(_CHECK_EVERY)
        self._directory.close()
        self._peers.close()

    def _choose_spares(self, offered: dict[str, str]) -> None:
        """With these, the client outlives the nodes that it was told of."""
        self._addresses |= offered
        self._spares = {
            node: address
            for node, address in offered.items()
            if node in self._spares or self._answers_as_itself(node)
        }
        for connection in (self._entry, self._directory):
            connection.set_spares(list(self._spares.values()))

    def _answers_as_itself(self, node: str) -> bool:
        """Seen through a tunnel, its address may be some other server's."""
        try:
            self._peers.connection(node, _ASKING_SECONDS).call(rpcs.MEMBERS, [])
        except Error:
            return False
        return True
