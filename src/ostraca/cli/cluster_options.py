"""The options that name a cluster's etcd and store, and those of one of its nodes."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec.structs import replace

from ostraca.cli.option_groups import option_group
from ostraca.cli.parameters import Option
from ostraca.model.errors import InvalidArgument
from ostraca.model.names import check_id
from ostraca.tabletserver.options import Options, parse_size

if TYPE_CHECKING:
    from ostraca.catalog.etcd_client import EtcdSettings
    from ostraca.cluster.member.settings import NodeSettings


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, panel="Cluster")


@dataclass(frozen=True)
class Services:
    etcd: Annotated[str | None, _option("HOST:PORT,…", "The members of etcd.")] = None
    store: Annotated[str | None, _option("URL", "Such as s3://BUCKET/PREFIX.")] = None
    etcd_prefix: Annotated[str, _option("TEXT", "Of this cluster's keys in etcd.")] = "/ostraca/"
    etcd_ca: Annotated[Path | None, _option("FILE", "Use TLS to etcd, trusting this CA.")] = None
    etcd_cert: Annotated[Path | None, _option("FILE", "A client certificate for etcd.")] = None
    etcd_key: Annotated[Path | None, _option("FILE", "Its key.")] = None
    etcd_user: Annotated[
        str | None, _option("NAME", "Its password is in OSTRACA_ETCD_PASSWORD.")
    ] = None

    @property
    def given(self) -> bool:
        return self != Services()

    def checked(self) -> "tuple[EtcdSettings, str]":
        """How to reach etcd, and the store's URL."""
        from ostraca.catalog.etcd_client import EtcdSettings
        from ostraca.client.credentials import Credentials

        if not (self.etcd and self.store):
            raise InvalidArgument(
                "a cluster needs both --etcd HOST:PORT and --store s3://BUCKET/DIR"
            )
        password = os.environ.get("OSTRACA_ETCD_PASSWORD", "")
        if self.etcd_user and not password:
            raise InvalidArgument("--etcd-user needs its password in OSTRACA_ETCD_PASSWORD")
        if bool(self.etcd_cert) != bool(self.etcd_key):
            raise InvalidArgument("give both --etcd-cert and --etcd-key, or neither")
        # This names a file that is no good, which gRPC would not.
        Credentials.load(tls_ca=self.etcd_ca, tls_cert=self.etcd_cert, tls_key=self.etcd_key)
        prefix = self.etcd_prefix.rstrip("/") + "/"
        tls = (self.etcd_ca, self.etcd_cert, self.etcd_key)
        return EtcdSettings(self.etcd, prefix, *tls, self.etcd_user, password), self.store


@dataclass(frozen=True)
class NodeOptions:
    cache: Annotated[Path | None, _option("DIR", "For copies of SSTables. It may be lost.")] = None
    cache_size: Annotated[str, _option("SIZE", "The most that it holds.")] = "10GiB"
    log_store: Annotated[str, _option("URL", "Keep the log in a nearer store than --store.")] = ""
    log_interval_ms: Annotated[
        int, _option("MS", "Put to the log at most this often. Writes wait, and cost less.")
    ] = 0
    capacity: Annotated[float, _option("WEIGHT", "The load it takes, against other nodes.")] = 1.0
    pool: Annotated[str, _option("NAME", "Serve the tables that are kept on this pool.")] = ""
    tls_ca: Annotated[Path | None, _option("FILE", "The CA of other nodes' certificates.")] = None

    def settings(
        self,
        services: Services,
        address: str,
        options: Options,
        tls_cert: Path | None,
        tls_key: Path | None,
    ) -> "NodeSettings":
        """A node shows other nodes the certificate with which it serves."""
        from ostraca.client.credentials import Credentials
        from ostraca.cluster.member.settings import NodeSettings
        from ostraca.cluster.trial import TRIAL_VARIABLE

        etcd, store = services.checked()
        if self.cache is None:
            raise InvalidArgument("a cluster's node needs --cache DIR, a folder on a local disk")
        if not 0 < self.capacity < math.inf:
            raise InvalidArgument(f"--capacity must be above 0, not {self.capacity}")
        if self.tls_ca and not tls_cert:
            raise InvalidArgument("--tls-ca needs --tls-cert and --tls-key: all nodes use TLS")
        credentials = Credentials.load(tls_ca=self.tls_ca, tls_cert=tls_cert, tls_key=tls_key)
        pool = self.pool and check_id("pool", self.pool)
        size = parse_size(self.cache_size)
        if not 0 <= self.log_interval_ms <= 1000:
            raise InvalidArgument(f"--log-interval-ms is 0 to 1000, not {self.log_interval_ms}")
        options = replace(options, commit_interval=self.log_interval_ms / 1000)
        given = (etcd, store, self.cache, size, address, options, credentials, self.capacity, pool)
        return NodeSettings(*given, self.log_store, os.environ.get(TRIAL_VARIABLE) == "1")


with_services = option_group(Services)
with_node_options = option_group(NodeOptions)
