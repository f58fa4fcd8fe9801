"""Runs the replicas of all of a site's tables, on its one server or on its cluster's master."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar

from ostraca.catalog.replica_records import ReplicaCheckpoint
from ostraca.client.methods import Rpc, encode
from ostraca.client.replication import PROGRESS, STATUS, ReplicationStatus, Sender, SiteProgress
from ostraca.host.host import Host
from ostraca.model.errors import Unavailable
from ostraca.replication.consistency import Consistency
from ostraca.replication.local_site import LocalSite, replication_of
from ostraca.replication.replica import Replica
from ostraca.replication.site_admin import SiteAdmin, SiteTokens
from ostraca.runtime.tasks import PeriodicTask

A = TypeVar("A")

_ROUND_SECONDS = 1.0


class MasterLookup(Protocol):
    """A cluster, as one of its nodes sees it."""

    def is_master(self) -> bool: ...

    def ask_master(self, path: str, request: bytes, /) -> bytes: ...

    def watch(self, prefix: str, changed: Callable[[], None], /) -> None: ...


class Replicator:
    """Any node may be asked for the replicas' state, and passes the question on."""

    def __init__(
        self,
        host: Host,
        cluster: MasterLookup | None,
        tokens: SiteTokens,
        identity: tuple[Path, Path] | None,
    ) -> None:
        self.local = LocalSite(host, identity, self._changed)
        self.consistency = Consistency(self.local, self.progress, self.status)
        self.sites = SiteAdmin(self.local, tokens, self.consistency)
        self._host = host
        self._cluster = cluster
        self._replicas: dict[tuple[str, int], Replica] = {}  # By table and group.
        self._looked = False  # At the catalog, since it last changed.
        self._task = PeriodicTask("replication", self._round, _ROUND_SECONDS, host.world)
        if cluster is not None:
            cluster.watch(f"{ReplicaCheckpoint.KIND}/", self._look_again)
        self._task.start()
        self._task.wake()

    def close(self) -> None:
        self._task.stop()
        self._keep(set())

    def progress(self, sender: Sender) -> SiteProgress:
        if not self.leads():
            return self._ask_master(PROGRESS, sender)
        if (replica := self._replicas.get((sender.table, sender.group))) is None:
            raise Unavailable("the table's replication has not started here")
        return replica.progress()

    def status(self, name: str = "") -> list[ReplicationStatus]:
        """Of one table, or of all that are replicated."""
        if not self.leads():
            return self._ask_master(STATUS, name)
        admin = self._host.admin
        if name:
            replication_of(admin.describe(name))
        return [
            (replica or Replica(self.local, table.name)).status(table)
            for each in ([name] if name else sorted({each for each, _ in self._replicas}))
            if (table := admin.describe(each) if name else admin.cached_table(each))
            and table.replication
            for replica in [self._replicas.get((table.name, table.replication.group))]
        ]

    def _round(self) -> None:
        if not self.leads():
            self._looked = False
            self._keep(set())
            return
        if not self._looked or self._task.failure or self._replicas:
            self._looked = True
            checkpoints = self._host.catalog.scan_readable(ReplicaCheckpoint)[0]
            self._keep({(each.name, each.group) for each in checkpoints if self._goes_on(each)})

    def _goes_on(self, checkpoint: ReplicaCheckpoint) -> bool:
        table = self._host.admin.cached_table(checkpoint.name)
        own = table.replication if table else None
        if own and own.group == checkpoint.group and not own.is_over:
            return True
        return not self.sites.clear_if_over(checkpoint.name)

    def _keep(self, wanted: set[tuple[str, int]]) -> None:
        replicas = dict(self._replicas)
        for key in replicas.keys() - wanted:
            replicas.pop(key).stop()
        for key in wanted - replicas.keys():
            replicas[key] = Replica(self.local, key[0])
            replicas[key].start()
        self._replicas = replicas

    def _changed(self) -> None:
        self._look_again()
        for replica in self._replicas.values():
            replica.wake()

    def _look_again(self) -> None:
        self._looked = False
        self._task.wake()

    def leads(self) -> bool:
        return self._cluster is None or self._cluster.is_master()

    def _ask_master(self, rpc: Rpc[Any, A], request: object) -> A:
        assert self._cluster is not None
        return rpc.answer(self._cluster.ask_master(rpc.path, encode(request)))
