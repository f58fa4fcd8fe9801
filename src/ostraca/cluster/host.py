"""A cluster, as the server of one of its nodes sees it."""

from collections.abc import Callable

from msgspec import Raw
from xxhash import xxh64_intdigest

from ostraca.client.methods import Rpc
from ostraca.cluster.admin import ClusterAdmin
from ostraca.cluster.member.lifecycle import Lifecycle
from ostraca.cluster.member.settings import NodeSettings
from ostraca.cluster.routing.forwarding import NodeOwners, OwnData
from ostraca.cluster.routing.router import Router
from ostraca.cluster.routing.streams import ClusterStreams, OwnStreams
from ostraca.host.host import Host
from ostraca.host.snapshots import Snapshots
from ostraca.runtime.world import RealWorld, World
from ostraca.storage.objects.files import ObjectFiles
from ostraca.tabletserver.server import TabletServer


def join_cluster(settings: NodeSettings, world: World | None = None) -> "ClusterHost":
    world = world or RealWorld()
    lifecycle = Lifecycle(settings, world)
    try:
        host = ClusterHost(lifecycle, settings, world)
        lifecycle.join(host.admin)
    except BaseException:
        lifecycle.close()
        raise
    return host


class ClusterHost(Host):
    """Has a tablet server for its own tablets, and a router that forwards requests for others."""

    admin: ClusterAdmin

    def __init__(self, lifecycle: Lifecycle, settings: NodeSettings, world: World) -> None:
        admin = ClusterAdmin(lifecycle, world)
        self.catalog = admin.catalog
        self.files = lifecycle.files
        self.options = settings.options
        self.world = world
        self.lifecycle = lifecycle
        self.address = settings.address
        self.router = Router(NodeOwners(lifecycle), settings.patience)
        # A session's files are spared only while it lasts, so its uploads go with it.
        # Checks and backups read what the store has, and would only churn the cache.
        backups = Snapshots(
            admin, ObjectFiles(self.files.bucket), lambda: admin.lock.session().uploads
        )
        super().__init__(self.router, admin, backups, ClusterStreams(lifecycle, self.router))
        # The same, except that rows which this node does not serve give `NotServing`.
        self.direct = self.with_data(OwnData(lifecycle), OwnStreams(lifecycle))

    @property
    def tablet_server(self) -> TabletServer:
        return self.lifecycle.session.server

    def maintains(self, view: int) -> bool:
        """By rendezvous hashing, so that a node that comes or goes moves only its own share."""
        session = self.lifecycle.session
        members = list(session.membership.members.values())
        willing = [each for each in members if not (each.draining or each.leaving)] or members
        scores = [(xxh64_intdigest(each.name.encode(), view), each.name) for each in willing]
        return max(scores, default=(0, ""))[1] == session.id and session.membership.lease.holds()

    def close(self) -> None:
        if self.upkeep is not None:
            self.upkeep.stop(0.0)
        self.router.close()
        self.lifecycle.close()

    # What access control and admission need to know.

    @property
    def node_id(self) -> str:
        return self.lifecycle.session.id

    def node_count(self) -> int:
        return max(1, len(self.lifecycle.session.membership.members))

    def secret_digest(self, node_id: str, may_wait: bool) -> str | None:
        membership = self.lifecycle.live().membership
        member = membership.member(node_id) if may_wait else membership.members.get(node_id)
        return member.secret_digest if member else None

    def watch(self, prefix: str, changed: Callable[[], None]) -> None:
        self.lifecycle.watch(prefix, changed)

    def is_master(self) -> bool:
        session = self.lifecycle.session
        return session.master is not None and not session.ended.is_set()

    def ask_master(self, path: str, request: bytes) -> bytes:
        rpc: Rpc[Raw, Raw] = Rpc(path.rpartition("/")[2], Raw, Raw, repeatable=True)
        return bytes(self.lifecycle.live().ask_master(rpc, Raw(request), 1.0))
