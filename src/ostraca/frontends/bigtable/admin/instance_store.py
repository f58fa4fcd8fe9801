"""Reading and changing an instance with its clusters and app profiles.

Tables need no instance. One that nobody created is *implied*: it has a default cluster and
profile, any cluster id is taken to be in it, and it exists while it holds anything.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from msgspec.structs import replace

from ostraca.catalog.catalog import encode
from ostraca.frontends.bigtable.admin import paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import pack
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import Conflict, FailedPrecondition, NotFound
from ostraca.model.limits import KIB
from ostraca.service.instances import (
    DEFAULT_PROFILE,
    AppProfileEntry,
    InstanceRecord,
    Priority,
    Reservation,
)

T = TypeVar("T")

_ATTEMPTS = 100
_MAX_RECORD_BYTES = 640 * KIB  # An etcd transaction carries it twice, within 1.5 MiB.
_PRIORITIES: dict[int, Priority] = {1: "low", 2: "medium", 3: "high"}


@dataclass
class Instance:
    """A working copy of an instance's record."""

    message: Proto
    clusters: dict[str, Proto]
    profiles: dict[str, Proto]
    created: bool
    # By profile. The priority that counts is the one in Google's message.
    reservations: dict[str, Reservation] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return str(self.message.name)

    def cluster(self, id: str) -> Proto:
        if id not in self.clusters:
            raise NotFound(f"cluster {id[:100]!r} does not exist in {self.name}")
        return self.clusters[id]

    def require_cluster(self, id: str) -> None:
        """For a reference to a cluster, which in an implied instance may name any."""
        if self.created:
            self.cluster(id)

    def profile(self, id: str) -> Proto:
        if id not in self.profiles:
            raise NotFound(f"app profile {id[:100]!r} does not exist in {self.name}")
        return self.profiles[id]

    def set_default_profile(self) -> None:
        """As Google does it: transactions work unless the instance starts out replicated."""
        profile = pb.AppProfile(
            name=f"{self.name}/appProfiles/{DEFAULT_PROFILE}",
            description="Default application profile for this instance.",
            standard_isolation={"priority": "PRIORITY_HIGH"},
        )
        if len(self.clusters) == 1:
            profile.single_cluster_routing.cluster_id = next(iter(self.clusters))
            profile.single_cluster_routing.allow_transactional_writes = True
        else:
            profile.multi_cluster_routing_use_any.SetInParent()
        self.profiles[DEFAULT_PROFILE] = profile


def load(admin: AdminContext, name: str) -> Instance:
    """The instance as stored, or else as implied."""
    return _unpack(name, _record(admin, name))


def existing(admin: AdminContext, name: str) -> Instance:
    record = _record(admin, name)
    if record is None and name not in _in_use(admin, f"{name}/"):
        raise NotFound(f"instance {name} does not exist")
    return _unpack(name, record)


def in_project(admin: AdminContext, project: str) -> list[Instance]:
    prefix = f"{paths.checked(project, paths.PROJECT)}/instances/"
    records = {record.name: record for record in admin.host.catalog.scan(InstanceRecord, prefix)}
    names = _in_use(admin, prefix).union(records)
    return [_unpack(name, records.get(name)) for name in sorted(names)]


def listed(admin: AdminContext, parent: str) -> list[Instance]:
    """Those that a list's parent stands for."""
    project, id = paths.split(parent, paths.INSTANCE)
    return in_project(admin, project) if id == paths.ANY else [existing(admin, parent)]


def edit(admin: AdminContext, name: str, change: Callable[[Instance], T]) -> T:
    """Store what `change` makes of the instance. It runs again if another writer came first."""
    for _ in range(_ATTEMPTS):
        record = _record(admin, name)
        instance = _unpack(name, record)
        result = change(instance)
        try:
            admin.host.catalog.change(old=[record] if record else [], new=[_pack(instance)])
        except Conflict:
            continue
        admin.profiles.reload()
        return result
    raise Conflict(f"too many others are changing {name}; try again")


def remove(admin: AdminContext, name: str) -> None:
    if record := _record(admin, name):
        admin.host.catalog.change(old=[record])
        admin.profiles.reload()


def _in_use(admin: AdminContext, prefix: str) -> set[str]:
    """The instances of the tables and backups whose names start with `prefix`."""
    backups = [
        s for s in admin.backend.backups.snapshots(prefix) if paths.fits(s.name, paths.BACKUP)
    ]
    return {
        *(paths.parent_of(table.name) for table in admin.backend.admin.tables(prefix)),
        *(paths.parent_of(paths.parent_of(backup.name)) for backup in backups),
    }


def _record(admin: AdminContext, name: str) -> InstanceRecord | None:
    return admin.host.catalog.get(InstanceRecord, paths.checked(name, paths.INSTANCE))


def _pack(instance: Instance) -> InstanceRecord:
    record = InstanceRecord(
        instance.name,
        pack(instance.message),
        {id: pack(cluster) for id, cluster in instance.clusters.items()},
        {id: _entry(instance, id) for id in instance.profiles},
        instance.created,
    )
    if len(encode(record)) > _MAX_RECORD_BYTES:
        raise FailedPrecondition(
            f"an instance's clusters and app profiles take at most {_MAX_RECORD_BYTES} bytes"
        )
    return record


def _entry(instance: Instance, id: str) -> AppProfileEntry:
    profile = instance.profiles[id]
    priority = _PRIORITIES.get(profile.standard_isolation.priority, "low")
    return AppProfileEntry(
        pack(profile),
        replace(instance.reservations.get(id, Reservation()), priority=priority),
        profile.single_cluster_routing.allow_transactional_writes,
        profile.HasField("data_boost_isolation_read_only"),
    )


def _unpack(name: str, record: InstanceRecord | None) -> Instance:
    if record is None:
        return _implied(name)
    return Instance(
        pb.Instance.FromString(record.instance),
        {id: pb.Cluster.FromString(cluster) for id, cluster in record.clusters.items()},
        {id: pb.AppProfile.FromString(entry.message) for id, entry in record.profiles.items()},
        record.created,
        {id: entry.reservation for id, entry in record.profiles.items()},
    )


def _implied(name: str) -> Instance:
    project, id = paths.split(name, paths.INSTANCE)
    cluster = pb.Cluster(
        name=f"{name}/clusters/{id}-c1",
        location=f"{project}/locations/local",
        state="READY",
        serve_nodes=1,
        default_storage_type="SSD",
    )
    message = pb.Instance(name=name, display_name=id, state="READY", type_="PRODUCTION")
    instance = Instance(message, {f"{id}-c1": cluster}, {}, created=False)
    instance.set_default_profile()
    return instance
