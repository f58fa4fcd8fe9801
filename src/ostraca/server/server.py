"""A gRPC server for one host: Google's data and admin APIs, and our own."""

import errno
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ostraca.client.methods import MAX_REQUEST_BYTES
from ostraca.frontends.access_rules import RULES
from ostraca.frontends.audit_rules import DESCRIBERS
from ostraca.frontends.bigtable.admin.app_profiles import routed_cluster
from ostraca.frontends.bigtable.admin.automated_backups import AutomatedBackups
from ostraca.frontends.bigtable.admin.methods import admin_methods
from ostraca.frontends.bigtable.change_streams import change_stream_methods
from ostraca.frontends.bigtable.data import data_methods
from ostraca.frontends.bigtable.execute_query import google_query_methods
from ostraca.frontends.grpc_calls import GrpcCalls
from ostraca.frontends.native.backend import backend_methods, placement_methods
from ostraca.frontends.native.profiles import profile_methods
from ostraca.frontends.native.queries import query_methods
from ostraca.frontends.native.replication import PeerTokens, replication_methods
from ostraca.frontends.native.streams import stream_methods
from ostraca.frontends.native.tokens import token_methods
from ostraca.frontends.native.views import view_methods
from ostraca.frontends.reflection import SERVICE_NAMES, reflection_services
from ostraca.frontends.thrift.port import ThriftPort
from ostraca.host.host import Host
from ostraca.model.errors import FailedPrecondition
from ostraca.replication.replicator import Replicator
from ostraca.rpc.addresses import join_address, listen, listen_at_path
from ostraca.rpc.health import Health
from ostraca.rpc.listener import Listener
from ostraca.rpc.server import Limits
from ostraca.rpc.tls import ServerTls
from ostraca.service.access.authenticator import Authenticator
from ostraca.service.admission.admission import Admission
from ostraca.service.audit import AuditLog
from ostraca.service.calls import Interceptor, Method
from ostraca.service.dispatcher import Dispatcher
from ostraca.service.memory_budget import MemoryBudget
from ostraca.service.peers import ClusterPeers
from ostraca.service.profile_check import ProfileCheck
from ostraca.service.queries import QueryService
from ostraca.views.maintenance_threads import maintained_views

if TYPE_CHECKING:  # A single server need not load the clients of etcd and object stores.
    from ostraca.frontends.native.cluster import ClusterService

_READS_GRACE = 1.0  # Clients resume a longer scan elsewhere.
_LAST_ANSWERS_SECONDS = 1.0


class Server:
    """Binds its port at once, so that the address is known before there is a host to serve.

    With a `path`, it listens on that Unix socket instead.
    """

    # Once started.
    profiles: ProfileCheck
    authenticator: Authenticator
    audit: AuditLog
    admission: Admission
    memory: MemoryBudget
    methods: dict[str, Method]
    queries: QueryService
    replicator: Replicator

    def __init__(
        self,
        interface: str = "127.0.0.1",
        port: int = 0,
        tls: ServerTls | None = None,
        path: Path | None = None,
    ) -> None:
        self._listener = Listener(bind(interface, port, path), tls)
        self._identity = (tls.cert, tls.key) if tls else None
        self._dispatcher: Dispatcher | None = None
        self._thrift: ThriftPort | None = None
        self.port = self._listener.port
        self.address = self._listener.address if path else join_address(interface, self.port)

    def start(
        self,
        host: Host,
        methods: Sequence[Method] = (),
        interceptors: Sequence[Interceptor] = (),
        needs_tokens: bool = False,
        cluster: "ClusterService | None" = None,
        peers: ClusterPeers | None = None,
        thrift: ThriftPort | None = None,
    ) -> None:
        """`methods` are served beside the usual ones, or in place of those with the same paths.

        Interceptors begin in order, before access control and admission, and end in reverse.
        The host's tokens are always enforced. With `needs_tokens`, having none lets nobody in.
        """
        self.audit = AuditLog(DESCRIBERS, host.world)
        interceptors = [*interceptors, self.audit]
        observers = len(interceptors)
        if cluster is not None:
            methods, interceptors = [*cluster.methods(), *methods], [*interceptors, cluster]
            peers = cluster.host
        self.profiles = ProfileCheck(host.catalog, peers, routed_cluster)
        self.authenticator = Authenticator(host.catalog, host.world, RULES, peers, needs_tokens)
        self.memory = MemoryBudget(host.options.request_bytes, host.world.monotonic)
        self.admission = Admission(host, self.memory, peers)
        self.profiles.listeners.append(self.admission.reload)
        self.queries = QueryService(host, self.profiles, cluster.distributor if cluster else None)
        tokens, identity = PeerTokens(self.authenticator, host.world), self._identity
        self.replicator = Replicator(host, cluster.host if cluster else None, tokens, identity)
        served = [
            *google_query_methods(self.queries),
            *query_methods(self.queries),
            *data_methods(host.world, self.profiles),
            *admin_methods(host, self.profiles, self.replicator.consistency),
            *replication_methods(self.replicator),
            *backend_methods(self.profiles),
            *change_stream_methods(self.profiles),
            *stream_methods(self.profiles),
            *view_methods(maintained_views(host)),
            *placement_methods(),
            *token_methods(self.authenticator),
            *profile_methods(host, self.profiles),
            *methods,
        ]
        guarded = [*interceptors, self.authenticator, self.admission]
        self._dispatcher = Dispatcher(host, self.memory, guarded, observers)
        self._backups = AutomatedBackups(host, self.profiles)
        self._health = Health(self._listener.loop, SERVICE_NAMES)
        others = self._health.services() | reflection_services(self._dispatcher.workers)
        calls = GrpcCalls(self._dispatcher, self.authenticator, served, others)
        self.methods = calls.methods
        self._listener.start(calls.accept, Limits(request_bytes=MAX_REQUEST_BYTES))
        self._thrift = thrift
        if thrift is not None:
            thrift.start(self._listener.loop, self._dispatcher, self.authenticator, self.profiles)

    def stop(self, grace: float = 10.0) -> None:
        """Send clients away, and give writes under way `grace` seconds. The host stays open."""
        if self._dispatcher is not None:
            self._health.leave()
            self.replicator.close()
            self._listener.drain()
            self._listener.wait(min(grace, _READS_GRACE))
            self._dispatcher.drain(grace)
            self._dispatcher = None
            if self._thrift is not None:
                self._thrift.close()
            self._backups.close()
            self.admission.close()
            self.audit.close()
        self._listener.close(_LAST_ANSWERS_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def bind(interface: str, port: int, path: Path | None, option: str = "--port") -> socket.socket:
    address, option = (path, "--address") if path else (join_address(interface, port), option)
    try:
        return listen_at_path(path) if path else listen(interface, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise FailedPrecondition(f"{address} is in use: choose another {option}") from error
        raise FailedPrecondition(f"cannot listen on {address}: {error}") from error
