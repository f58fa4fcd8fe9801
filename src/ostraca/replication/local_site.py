"""This site's records of its replicated tables, and its connections to the other sites."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from ostraca.backend.streams import ChangePager, ChangesRequest
from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.catalog.tables import TableEntry
from ostraca.client.connection import Connection
from ostraca.client.credentials import Credentials
from ostraca.client.methods import Rpc
from ostraca.client.replication import Sender
from ostraca.host.host import Host
from ostraca.model.changes import LATEST
from ostraca.model.errors import FailedPrecondition, Unavailable
from ostraca.model.ranges import EVERYTHING
from ostraca.model.sites import Replication, Site
from ostraca.replication.gossip import adopted
from ostraca.rpc.addresses import host_of, is_loopback
from ostraca.rpc.tls import ClientTls

Q = TypeVar("Q")
A = TypeVar("A")

_ASKING_SECONDS = 5.0


def replication_of(table: TableEntry) -> Replication:
    if table.replication is None:
        raise FailedPrecondition(f"table {table.short_name!r} is not replicated at this site")
    return table.replication


def sender_of(table: TableEntry) -> Sender:
    replication = replication_of(table)
    return Sender(table.name, replication.group, replication.site, replication.origin)


class LocalSite:
    """Any node of a cluster may use it. `identity` is the server's certificate and key, for sites
    that ask their callers for one. `changed` is called after each change that is made here."""

    def __init__(
        self, host: Host, identity: tuple[Path, Path] | None, changed: Callable[[], None]
    ) -> None:
        self.host = host
        self.changed = changed
        self._identity = identity

    def table_for(self, sender: Sender) -> TableEntry:
        table = self.host.admin.describe(sender.table)
        if table.replication is None:  # The sender shows this, so "this site" would mislead.
            raise FailedPrecondition(
                f"the other site no longer replicates {table.short_name!r}. If it should not, "
                "run `ostraca replication end --force`"
            )
        if table.replication.group != sender.group:
            raise FailedPrecondition(f"table {table.short_name!r} is replicated with other sites")
        return table

    def checkpoint(self, table: TableEntry) -> ReplicaCheckpoint:
        stored = self.host.catalog.get(ReplicaCheckpoint, table.name)
        if stored is None or stored.group != replication_of(table).group:
            raise Unavailable("`ostraca replicate` has not finished here: run it again")
        return stored

    def update(self, name: str, change: Callable[[Replication], Replication]) -> TableEntry:
        """Returns once every node obeys it."""
        return self.change_table(name, lambda t: replace(t, replication=change(replication_of(t))))

    def change_table(self, name: str, change: Callable[[TableEntry], TableEntry]) -> TableEntry:
        table = self.host.admin.change_table(name, change)
        self.changed()
        return table

    def adopt(self, theirs: TableEntry) -> TableEntry:
        """Take over what is newer in another site's entry."""
        table = self.host.admin.describe(theirs.name)
        if adopted(table, theirs) == table:
            return table
        return self.change_table(table.name, lambda own: adopted(own, theirs))

    def mark_stale(self, name: str, origin: int) -> None:
        """Stop counting on a copy, which may be this site's own."""

        def marked(replication: Replication) -> Replication:
            sites = (site for site in replication.sites if site.origin == origin)
            return replication.merged(*(replace(site, standing="stale") for site in sites))

        self.update(name, marked)

    def head(self, table: TableEntry) -> int:
        """A commit time such that all earlier writes are applied, and no later one is answered."""
        pager = ChangePager(self.host.streams, ChangesRequest(table, [EVERYTHING], LATEST), False)
        while not pager.done():
            pager.next()
        return pager.request.until

    def ask(self, table: TableEntry, site: Site, rpc: Rpc[Q, A], request: Q) -> A:
        with closing(self.connect(site, self.checkpoint(table).secret, _ASKING_SECONDS)) as peer:
            return peer.call(rpc, request)

    def connect(self, site: Site, secret: str, timeout: float | None) -> Connection:
        """A site that other machines reach without TLS has no tokens, and is not sent ours."""
        addresses = site.address.split(",")
        cert, key = self._identity or (None, None)
        tls = ClientTls(None, cert, key, site.ca) if site.tls else None
        private = site.tls or all(is_loopback(host_of(each)) for each in addresses)
        credentials = Credentials(tls, f"Bearer {secret}" if private else "")
        return Connection(addresses, credentials, timeout=timeout)
