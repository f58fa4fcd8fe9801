"""What the console is given of a running server."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ostraca.host.host import Host
from ostraca.replication.replicator import Replicator
from ostraca.rpc.tls import ServerTls
from ostraca.service.access.authenticator import Authenticator
from ostraca.service.audit import AuditLog
from ostraca.service.queries import QueryService
from ostraca.service.request_stats import RequestStats

if TYPE_CHECKING:
    from ostraca.cluster.member.lifecycle import Lifecycle


@dataclass(frozen=True)
class ServerParts:
    host: Host
    authenticator: Authenticator
    queries: QueryService
    replicator: Replicator
    audit: AuditLog
    requests: RequestStats
    address: str  # Where clients reach gRPC.
    names: tuple[str, ...] = ()  # Host names that the console goes by, besides `localhost`.
    public: bool = False  # Whether other machines can reach it.
    lifecycle: "Lifecycle | None" = None  # In a cluster.
    tls: ServerTls | None = None
    folder: Path | None = None  # For data or, on a cluster's node, for the cache.
