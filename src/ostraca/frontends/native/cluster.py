# Compiled by mypyc.
"""What the server of a cluster's node serves besides the usual."""

import heapq
from functools import partial
from typing import Final

from ostraca.backend.admin import TabletStatus
from ostraca.client.backend_rpcs import TableRef
from ostraca.client.methods import SERVICE, encode
from ostraca.cluster import rpcs
from ostraca.cluster.host import ClusterHost
from ostraca.cluster.master.load_poller import REPORT
from ostraca.cluster.records import Member
from ostraca.cluster.routing.batches import read_many, write_many
from ostraca.cluster.rpcs import DIRECT, ClusterStatus, Located, TabletOperation
from ostraca.frontends.native.backend import INLINE_BUDGET, serve
from ostraca.model.errors import NotFound, NotServing, PermissionDenied, Unavailable
from ostraca.model.names import split_rows_path
from ostraca.model.ranges import KeyRange
from ostraca.service.calls import Call, Interceptor, Method, Reply, Workers
from ostraca.service.table_lookup import resolve
from ostraca.sql.distributed import ClusterDistributor

_OURS: Final = f"/{SERVICE}/"


class ClusterService(Interceptor):
    """Also an interceptor, which keeps calls that are meant for this node from being forwarded."""

    def __init__(self, host: ClusterHost) -> None:
        self.host = host
        self.distributor = ClusterDistributor(host)
        self._lifecycle = host.lifecycle
        # The usual workers may all be waiting for a node whose own are waiting for this one.
        self._workers = Workers()

    def methods(self) -> list[Method]:
        return [
            serve(rpcs.LOCATE, self._locate, "read"),
            Method(rpcs.MEMBERS.path, self._members, inline=True, access="read"),
            serve(rpcs.STATUS, self._status),
            serve(rpcs.DRAIN, self._drain),
            Method(rpcs.READ_MANY.path, self._read_many, inline=True, access="node"),
            Method(rpcs.WRITE_MANY.path, self._write_many, inline=True, access="node"),
            serve(rpcs.OPERATE, self._operate, "node"),
            serve(rpcs.OPERATE_ONCE, self._operate, "node"),
            serve(
                REPORT, lambda call, _: self._lifecycle.live().server.load_monitor.report(), "node"
            ),
            Method(rpcs.TIME.path, self._time, inline=True, access="open"),
            serve(rpcs.AWAIT_SCHEMA, self._await_schema, "node"),
            serve(rpcs.UNCOMMITTED, self._uncommitted, "node"),
            serve(rpcs.REACHES_STORE, self._reaches_store, "node"),
        ]

    def begin(self, call: Call) -> None:
        if node := call.header(DIRECT):
            if node != self._lifecycle.session.id:
                raise NotServing(f"the node at {self.host.address} has a new id")
            call.backend = self.host.direct
            call.lane = self._workers
        elif self._lifecycle.is_closing and call.method.path.startswith(_OURS):
            # Our clients then turn to another node, and have no write under way as the port
            # closes. Google's would ask here again, so they are served to the last.
            raise Unavailable(f"node {self.host.address} is shutting down")

    def _locate(self, call: Call, request: tuple[TableRef, bytes, bool]) -> list[Located]:
        ref, key, below = request
        if split_rows_path(ref.name)[1] or not call.caller.rights(ref.name).read.whole:
            raise PermissionDenied("tablets' bounds are for those who may read the whole table")
        table = resolve(call.backend, ref)
        members = self._lifecycle.live().membership.members
        return [
            Located(at.start, at.end, at.node, owner.address if owner and not owner.leaving else "")
            for at in self.host.router.owners.lookup(table, key, below)
            for owner in [members.get(at.node)]
        ]

    def _members(self, call: Call) -> Reply:
        membership = self._lifecycle.live().membership
        known = membership.members
        nodes = [*heapq.nsmallest(rpcs.SPARES, known), *rpcs.MEMBERS.request(call.request)]
        if all(node in known for node in nodes):
            return _addresses([known[node] for node in nodes])
        # The client cuts off its calls to a node that is left out, so a late watch will not do.
        return call.defer(lambda: _addresses(list(filter(None, map(membership.member, nodes)))))

    def _time(self, call: Call) -> bytes:
        return encode(self.host.world.micros())

    def _status(self, call: Call, request: None) -> ClusterStatus:
        session = self._lifecycle.live()
        if session.master is not None:
            return session.master.status()
        if call.backend is self.host.direct:
            raise Unavailable("the master is just taking over")
        return session.ask_master(rpcs.STATUS, None)

    def _drain(self, call: Call, request: tuple[str, bool]) -> None:
        address, draining = request
        session = self._lifecycle.live()
        if address == self.host.address:
            return self._lifecycle.drain(draining)
        for member in session.membership.members.values():
            if member.address == address:
                return session.peers.connection(member.name, 10.0).call(rpcs.DRAIN, request)
        raise NotFound(f"no node has the address {address}")

    def _read_many(self, call: Call) -> Reply:
        requests = rpcs.READ_MANY.request(call.request)
        local = self._lifecycle.session.local
        read = partial(read_many, local.server, local.tables.by_id, requests)
        return call.compute(read) if sum(one.budget for one in requests) > INLINE_BUDGET else read()

    def _write_many(self, call: Call) -> Reply:
        local, requests = self._lifecycle.session.local, rpcs.WRITE_MANY.request(call.request)
        return write_many(local.server, local.tables.by_id, requests, call)

    def _operate(
        self, call: Call, request: tuple[TableRef, TabletOperation, list[KeyRange]]
    ) -> list[TabletStatus]:
        ref, operation, ranges = request
        return self._lifecycle.live().local.operate(resolve(self.host, ref), operation, ranges)

    def _await_schema(self, call: Call, revision: int) -> None:
        self._lifecycle.live().local.tables.wait_for(revision, 4.0)

    def _reaches_store(self, call: Call, request: None) -> bool:
        return not self._lifecycle.stores.are_down() and self._lifecycle.stores.are_reachable()

    def _uncommitted(self, call: Call, request: None) -> list[str]:
        session = self._lifecycle.live()
        if call.header(DIRECT) != session.id:
            raise NotServing(f"the node at {self.host.address} has a new id")
        return [
            name for name in session.server.sstables.pins.names() if name.startswith(session.id)
        ]


def _addresses(members: list[Member]) -> bytes:
    return encode({member.name: member.address for member in members if not member.leaving})
