"""Keeping a table at several sites, each of which is a server or a cluster."""

import re
from typing import Protocol

from ostraca.api.arguments import to_name
from ostraca.backend.interface import Backend
from ostraca.client import replication as rpcs
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.client.replication import ReplicationStatus
from ostraca.model.errors import Error, FailedPrecondition, InvalidArgument, Unavailable
from ostraca.model.names import table_path
from ostraca.model.sites import Site
from ostraca.rpc.addresses import host_of, is_loopback
from ostraca.runtime.backoff import Backoff
from ostraca.tabletserver.options import parse_size

# A PEM file may also hold a key, which no other site is to be sent.
_CERTIFICATE = re.compile("-+BEGIN CERTIFICATE-+[^-]+-+END CERTIFICATE-+\n?")


class ReplicationAdmin:
    """The replication of a database's tables, as the site that it is connected to knows it."""

    def __init__(self, backend: Backend, instance: str) -> None:
        if not isinstance(backend, RemoteBackend):
            raise FailedPrecondition("only servers replicate: serve the folder, and connect to it")
        self._connection = backend.connection
        self._instance = instance

    def add(
        self,
        table: str,
        other: "_Connected",
        *,
        one_way: bool | None = None,
        addresses: tuple[str | None, str | None] = (None, None),
        names: tuple[str | None, str | None] = (None, None),
        max_backlog: int | str | None = None,
    ) -> None:
        """Create the table at the `other` site, which is then seeded, and kept in step.

        `addresses` are those at which this site and the other reach each other, if not the ones
        that were connected to. With `one_way`, the other site takes no writes. A site that falls
        `max_backlog` behind is seeded again. Call it again to change any of these; the last two
        stay as they are unless they are given.
        """
        path, remote = self._path(table), other.replication
        if remote._instance != self._instance:
            raise InvalidArgument("a table has the same project and instance at all its sites")
        here = _site(self._connection, addresses[0], names[0], False)
        if one_way is None:
            one_way = any(s.read_only for s in remote.statuses() if s.table == path)
        there = _site(remote._connection, addresses[1], names[1], one_way)
        _check_reachable(here, there)
        limit = 0 if max_backlog is None else max(1, parse_size(max_backlog))
        invitation = self._connection.call(rpcs.INVITE, (path, here, there, limit))
        try:
            joined = remote._connection.call(rpcs.JOIN, (invitation, there))
        except Error:
            if not self.status(table).peers:
                self.end(table, force=True)
            raise
        self._connection.call(rpcs.LIST, (path, joined))

    def status(self, table: str) -> ReplicationStatus:
        """This site's state, and each peer's lag, backlog and last error."""
        return self._connection.call(rpcs.STATUS, self._path(table))[0]

    def statuses(self) -> list[ReplicationStatus]:
        """Of every replicated table in the instance."""
        found = self._connection.call(rpcs.STATUS, "")
        return [each for each in found if each.table.startswith(f"{self._instance}/")]

    def wait(self, table: str, timeout: float = 60.0) -> None:
        """Return once every site has every write that any site had acknowledged before the call.

        Raises `Unavailable`, with the reason, if that takes longer than `timeout` seconds.
        """
        path, backoff = self._path(table), Backoff(timeout, shortest=0.02, longest=0.5)
        heads = self._connection.call(rpcs.HEADS, path)
        while reason := self._connection.call(rpcs.BEHIND, (path, heads)):
            if not backoff.pause():
                raise Unavailable(f"the sites are not in step after {timeout:g} s: {reason}")

    def pause(self, table: str) -> None:
        """Neither send nor receive changes at this site. It goes on serving the table."""
        self._connection.call(rpcs.PAUSE, (self._path(table), True))

    def resume(self, table: str) -> None:
        self._connection.call(rpcs.PAUSE, (self._path(table), False))

    def promote(self, table: str, *, force: bool = False) -> None:
        """Make this site the primary, which takes conditions, increments and schema changes.

        With `force` the present primary is not asked. Use that only if it is dead.
        """
        self._connection.call(rpcs.PROMOTE, (self._path(table), bool(force)))

    def end(self, table: str, *, site: str | None = None, force: bool = False) -> None:
        """Take a site out of the table's replication. Every site keeps its table.

        Without `site` it is this one, which first waits to be in step, unless `force` is given.
        """
        self._connection.call(rpcs.END, (self._path(table), site or "", bool(force)))

    def _path(self, table: str) -> str:
        return table_path(self._instance, to_name(table, "table"))


class _Connected(Protocol):
    """A `Database`."""

    @property
    def replication(self) -> ReplicationAdmin: ...


def _site(connection: Connection, address: str | None, name: str | None, read_only: bool) -> Site:
    tls = connection.credentials.tls
    addresses = [each.strip() for each in address.split(",")] if address else connection.addresses
    ca = "".join(_CERTIFICATE.findall(tls.ca.read_text())) if tls and tls.ca else ""
    return Site(name or "", ",".join(addresses), tls is not None, ca, bool(read_only))


def _check_reachable(*sites: Site) -> None:
    local = [site for site in sites if is_loopback(host_of(site.address.split(",")[0]))]
    if len(local) == 1:
        raise InvalidArgument(
            f"the other site cannot reach {local[0].address}: give the address that other "
            "machines use (addresses=; on the command line, --advertise or --with-advertise)"
        )
