"""A gRPC server for one host: Google's data and admin APIs, and our own."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

from ostraca.host.host import Host
from ostraca.model.errors import FailedPrecondition
from ostraca.server.access.gate import Gate
from ostraca.server.access.service import token_methods
from ostraca.server.admin.automated_backups import AutomatedBackups
from ostraca.server.admin.methods import admin_methods
from ostraca.server.admin.profile_check import ProfileCheck
from ostraca.server.admin.reflection import add_reflection
from ostraca.server.admission.admission import Admission
from ostraca.server.admission.service import profile_methods
from ostraca.server.backend_service import backend_methods
from ostraca.server.calls import Interceptor, Method
from ostraca.server.data_service import data_methods
from ostraca.server.dispatcher import Dispatcher
from ostraca.server.peers import Peers
from ostraca.server.placement_service import placement_methods
from ostraca.server.transports.native import NativeTransport
from ostraca.server.transports.tls import Tls
from ostraca.wire.addresses import is_loopback, join_address

if TYPE_CHECKING:  # A single server need not load the clients of etcd and object stores.
    from ostraca.server.cluster_service import ClusterService


class Server:
    """Binds its port at once, so that the address is known before there is a host to serve.

    Requests are bounded as they arrive unless the port is plain, on loopback and not `guarded`.
    """

    # Once started.
    profiles: ProfileCheck
    gate: Gate
    admission: Admission

    def __init__(
        self,
        interface: str = "127.0.0.1",
        port: int = 0,
        tls: Tls | None = None,
        guarded: bool = False,
    ) -> None:
        guarded = guarded or not is_loopback(interface)
        try:
            self._transport = NativeTransport(interface, port, tls, guarded)
        except OSError as error:
            address = join_address(interface, port)
            if "in use" in str(error):  # The transport's errors have no numbers.
                raise FailedPrecondition(f"{address} is in use: choose another --port") from error
            raise FailedPrecondition(f"cannot listen on {address}: {error}") from error
        self._dispatcher: Dispatcher | None = None
        self.interface = interface
        self.port = self._transport.port
        self.address = join_address(interface, self.port)

    def start(
        self,
        host: Host,
        methods: Sequence[Method] = (),
        interceptors: Sequence[Interceptor] = (),
        needs_tokens: bool = False,
        cluster: "ClusterService | None" = None,
        peers: Peers | None = None,
    ) -> None:
        """`methods` are served beside the usual ones, or in place of those with the same paths.

        Interceptors begin in order, before access control and admission, and end in reverse.
        The host's tokens are always enforced. With `needs_tokens`, having none lets nobody in.
        """
        if cluster is not None:
            methods, interceptors = [*cluster.methods(), *methods], [*interceptors, cluster]
            peers = cluster.host
        self.profiles = ProfileCheck(host.catalog, peers)
        self.gate = Gate(host.catalog, host.world, peers, needs_tokens)
        self.admission = Admission(host.catalog, host.options.request_bytes, peers)
        self.profiles.listeners.append(self.admission.reload)
        served = [
            *data_methods(host.world, self.profiles),
            *admin_methods(host, self.profiles),
            *backend_methods(self.profiles),
            *placement_methods(),
            *token_methods(self.gate),
            *profile_methods(host, self.profiles),
            *methods,
        ]
        by_path = {method.path: method for method in served}
        guarded = [*interceptors, self.gate, self.admission]
        self._dispatcher = Dispatcher(host, list(by_path.values()), guarded)
        self._backups = AutomatedBackups(host, self.profiles)
        self._transport.start(self._dispatcher, add_reflection)

    def stop(self, grace: float = 10.0) -> None:
        """Writes under way get `grace` seconds to be answered. The host stays open."""
        if self._dispatcher is not None:
            self._dispatcher.drain(grace)
            self._dispatcher = None
            self._backups.close()
            self.admission.close()
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
