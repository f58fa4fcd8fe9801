"""Google-style backups are snapshots, with the rest of their `Backup` message as an attribute."""

from ostraca.catalog.tables import Snapshot
from ostraca.frontends.bigtable.admin import paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import micros_of, pack, timestamp
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.admin.table_views import encryption_info
from ostraca.model.errors import NotFound

_ATTRIBUTE = "google.backup"


def find_backup(admin: AdminContext, name: str) -> Snapshot:
    for snapshot in admin.backend.backups.snapshots(paths.checked(name, paths.BACKUP)):
        if snapshot.name == name:
            return snapshot
    raise NotFound(f"backup {name} does not exist")


def attributes_of(backup: Proto) -> dict[str, bytes]:
    """What a snapshot cannot tell by itself."""
    kept = ("source_backup", "start_time", "end_time", "backup_type", "hot_to_standard_time")
    fields = {field.name: value for field, value in backup.ListFields() if field.name in kept}
    return {_ATTRIBUTE: pack(pb.Backup(**fields))}


def backup_message(snapshot: Snapshot, now: int) -> Proto:
    backup = pb.Backup(
        name=snapshot.name,
        source_table=snapshot.table.name,
        expire_time=timestamp(snapshot.expires),
        size_bytes=snapshot.size,
        state="READY",
        encryption_info=encryption_info(),
        backup_type="STANDARD",
    )
    backup.MergeFromString(snapshot.attributes.get(_ATTRIBUTE, b""))
    for time in ("start_time", "end_time"):
        if not backup.HasField(time):
            getattr(backup, time).CopyFrom(timestamp(snapshot.created))
    if backup.HasField("hot_to_standard_time") and micros_of(backup.hot_to_standard_time) <= now:
        backup.backup_type = backup.STANDARD
        backup.ClearField("hot_to_standard_time")
    return backup
