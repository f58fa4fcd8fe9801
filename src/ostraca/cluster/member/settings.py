"""What a node is told when it starts."""

from dataclasses import dataclass, field
from pathlib import Path

from ostraca.catalog.etcd_client import EtcdSettings
from ostraca.client.credentials import Credentials
from ostraca.tabletserver.options import Options


@dataclass(frozen=True)
class NodeSettings:
    etcd: EtcdSettings
    store: str  # A URL.
    cache: Path
    cache_size: int
    address: str  # At which other nodes and clients reach this one.
    options: Options = field(default_factory=Options)
    credentials: Credentials = field(default_factory=Credentials)  # For calling other nodes.
    capacity: float = 1.0
    pool: str = ""
    log_store: str = ""  # A URL, unless the log is kept in `store`.
    trial: bool = False  # Then any version of etcd will do.
    patience: float = 15.0  # The seconds for which a request waits for its tablet.
