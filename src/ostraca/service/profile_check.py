# Compiled by mypyc.
"""What a data call's app profile allows."""

import threading
from collections.abc import Callable

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import Error, FailedPrecondition, NotFound, NotPrimary
from ostraca.service.instances import DEFAULT_PROFILE, InstanceRecord
from ostraca.service.peers import ClusterPeers


class ProfileCheck:
    """Holds every instance's record, so that an allowed call never waits for the catalog.

    `routed_cluster` finds in a profile's message the one cluster that it routes to, if any.
    """

    def __init__(
        self,
        catalog: Catalog,
        peers: ClusterPeers | None = None,
        routed_cluster: Callable[[bytes], str] = lambda message: "",
    ) -> None:
        self._catalog = catalog
        self._routed_cluster = routed_cluster
        self._instances: dict[str, InstanceRecord] = {}
        self._loading = threading.Lock()
        self.listeners: list[Callable[[], None]] = []  # Told after each change made here.
        if peers is not None:
            peers.watch(f"{InstanceRecord.KIND}/", self._load)
        self._load()

    def allows(self, table: str, profile: str, writes: bool, transactional: bool = False) -> bool:
        """Whether what is in memory lets a call on the table with this full name through.

        An instance that nobody has configured has every profile, and each allows everything.
        """
        if not self._instances:
            return True
        record = self.instance_of(table)
        return record is None or not _refusal(record, profile, writes, transactional)

    def check(self, table: str, profile: str, writes: bool, transactional: bool = False) -> None:
        """Refuse a call as its profile's rules require. May wait."""
        if self.allows(table, profile, writes, transactional):
            return
        # The profile may just have been made or changed through another node.
        record = self._catalog.get(InstanceRecord, table.rpartition("/tables/")[0])
        if record and (refusal := _refusal(record, profile, writes, transactional)):
            raise refusal

    def check_site(self, table: TableEntry, profile: str) -> None:
        """A call is not forwarded to the site of a replicated table that its profile routes to."""
        replication = table.replication
        record = self.instance_of(table.name)
        entry = None if record is None else record.profiles.get(profile or DEFAULT_PROFILE)
        if replication is not None and entry is not None:
            cluster = self._routed_cluster(entry.message)
            for site in replication.peers:
                if site.name == cluster:
                    raise NotPrimary(
                        f"app profile {profile or DEFAULT_PROFILE!r} routes only to site "
                        f"{cluster}: send its calls to {site.address}"
                    )

    def instance_of(self, table: str) -> InstanceRecord | None:
        """The record of a table's instance, if anybody has configured that."""
        return self._instances.get(table.rpartition("/tables/")[0])

    def reload(self) -> None:
        """Obey a change that was made here."""
        self._load()
        for listener in self.listeners:
            listener()

    def _load(self) -> None:
        with self._loading:
            records, unreadable = self._catalog.scan_readable(InstanceRecord)
            # With no profile, each of their calls reads the record again and gets its error.
            records += [InstanceRecord(name, b"", {}, {}) for name in unreadable]
            self._instances = {each.name: each for each in records}


def _refusal(record: InstanceRecord, id: str, writes: bool, transactional: bool) -> Error | None:
    id = id or DEFAULT_PROFILE
    profile = record.profiles.get(id)
    if profile is None:
        return NotFound(f"app profile {id[:100]!r} does not exist in {record.name}")
    if transactional and not profile.transactional:
        return FailedPrecondition(
            f"Single-row transactions are not allowed by this app profile: {id!r} needs "
            "single-cluster routing with allow_transactional_writes"
        )
    if writes and profile.read_only:
        return FailedPrecondition(f"app profile {id!r} uses Data Boost, and can only read")
    return None
