"""Google's backup RPCs. A backup shares its table's files, so none of these copies data."""

from ostraca.catalog.tables import Snapshot, TableChange
from ostraca.frontends.bigtable.admin import iam, instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.backup_query import parse_filter, parse_order, value_of
from ostraca.frontends.bigtable.admin.backup_store import attributes_of, backup_message, find_backup
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import (
    HOUR,
    apply_mask,
    check_span,
    micros_of,
    timestamp,
)
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.admin.table_settings import (
    SETTINGS,
    setting_changes,
    settle,
    stored_settings,
)
from ostraca.frontends.bigtable.admin.table_views import schema_view
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.names import check_id, split_table_path, table_path
from ostraca.model.schema import SetGcRule

# A caller who asks for "six hours from now" has been overtaken by the time the request arrives.
_LATENCY = 60_000_000


def create_backup(admin: AdminContext, request: Proto) -> Proto:
    name, given = _new_name(admin, request), request.backup
    if split_table_path(given.source_table)[0] != paths.parent_of(request.parent):
        raise InvalidArgument("a backup's source_table must be in the instance of its cluster")
    backup = pb.Backup(
        start_time=timestamp(admin.started),
        backup_type=given.backup_type,
        expire_time=given.expire_time,
    )
    if given.HasField("hot_to_standard_time"):
        backup.hot_to_standard_time.CopyFrom(given.hot_to_standard_time)
    expires = _expiry(backup, admin.started)
    snapshot = admin.backend.backups.create_snapshot(
        given.source_table, name, expires, attributes_of(backup)
    )
    metadata = pb.CreateBackupMetadata(name=name, source_table=given.source_table)
    return finished(admin, _message(admin, snapshot), metadata)


def copy_backup(admin: AdminContext, request: Proto) -> Proto:
    name = _new_name(admin, request)
    source = _message(admin, find_backup(admin, request.source_backup))
    if source.source_backup:
        raise FailedPrecondition(f"{source.name} is itself a copy; copy {source.source_backup}")
    backup = pb.Backup(
        source_backup=source.name,
        start_time=source.start_time,
        end_time=source.end_time,
        expire_time=request.expire_time,
    )
    expires = _expiry(backup, admin.started)
    copy = admin.host.backups.copy_snapshot(source.name, name, expires, attributes_of(backup))
    metadata = pb.CopyBackupMetadata(name=name, source_backup_info=_info(source))
    return finished(admin, _message(admin, copy), metadata)


def get_backup(admin: AdminContext, request: Proto) -> Proto:
    return _message(admin, find_backup(admin, request.name))


def list_backups(admin: AdminContext, request: Proto) -> Proto:
    instance, cluster = paths.split(request.parent, paths.CLUSTER)
    wanted, order = parse_filter(request.filter), parse_order(request.order_by)
    prefix = f"{instance}/clusters/"
    if cluster != paths.ANY:
        instance_store.load(admin, instance).require_cluster(cluster)
        prefix += f"{cluster}/backups/"
    request.page_size = max(request.page_size, 0)  # Here alone, a negative size is allowed.
    backups, token = page_of(
        request,
        filter(
            wanted,
            (_message(admin, snapshot) for snapshot in admin.backend.backups.snapshots(prefix)),
        ),
        lambda backup: [value_of(backup, field) for field, _ in order],
        [descends for _, descends in order],
    )
    return pb.ListBackupsResponse(backups=backups, next_page_token=token)


def update_backup(admin: AdminContext, request: Proto) -> Proto:
    snapshot = find_backup(admin, request.backup.name)
    backup = _message(admin, snapshot)
    apply_mask(request.update_mask, ("expire_time", "hot_to_standard_time"), request.backup, backup)
    expires = _expiry(backup, snapshot.created)
    if expires <= admin.started:
        raise InvalidArgument("expire_time has passed; to remove the backup, use DeleteBackup")
    admin.host.backups.update_snapshot(backup.name, expires, attributes_of(backup))
    return backup


def delete_backup(admin: AdminContext, request: Proto) -> Proto:
    admin.backend.backups.delete_snapshot(find_backup(admin, request.name).name)
    iam.drop_policy(admin, request.name)
    return pb.Empty()


def restore_table(admin: AdminContext, request: Proto) -> Proto:
    """As at Google, the table gets the data and families, but no GC rule, policy or protection."""
    name = table_path(paths.checked(request.parent, paths.INSTANCE), request.table_id)
    snapshot = find_backup(admin, request.backup)
    backup = _message(admin, snapshot)
    source = {"source_type": "BACKUP", "backup_info": _info(backup)}
    settings = pb.Table(restore_info=source)
    if (original := stored_settings(snapshot.table)).HasField("row_key_schema"):
        settings.row_key_schema.CopyFrom(original.row_key_schema)
    # Google's client has had this field only in releases later than Apache Beam allows.
    if "update_mask" in request.DESCRIPTOR.fields_by_name and request.update_mask.paths:
        allowed = ("automated_backup_policy", "deletion_protection")
        apply_mask(request.update_mask, allowed, request.table, settings)
        settle(settings, ())
    changes: list[TableChange] = setting_changes(settings, (*SETTINGS, "restore_info"))
    changes += [SetGcRule(family.name, None) for family in snapshot.table.schema.families]
    table = admin.backend.backups.restore_snapshot(snapshot.name, name, changes)
    metadata = pb.RestoreTableMetadata(name=name, **source)
    clusters = instance_store.load(admin, request.parent).clusters.values()
    if backup.backup_type != backup.HOT and any(
        cluster.default_storage_type == pb.StorageType.SSD for cluster in clusters
    ):
        # Here Google starts a second operation, for which scripts wait.
        optimization = finished(admin, pb.Empty(), pb.OptimizeRestoredTableMetadata(name=name))
        metadata.optimize_table_operation_name = optimization.name
    return finished(admin, schema_view(table), metadata)


def _new_name(admin: AdminContext, request: Proto) -> str:
    instance, cluster = paths.split(request.parent, paths.CLUSTER)
    if cluster == paths.ANY:
        raise InvalidArgument("a new backup needs one cluster as its parent, not '-'")
    instance_store.load(admin, instance).require_cluster(cluster)
    return f"{request.parent}/backups/{check_id('backup', request.backup_id)}"


def _expiry(backup: Proto, created: int) -> int:
    """Check the times in a backup made at `created`, and return when it expires."""
    expires = micros_of(backup.expire_time)
    lifetime = expires - created
    if lifetime < 6 * HOUR:
        lifetime += _LATENCY
    if not expires:
        raise InvalidArgument("a backup needs an expire_time")
    most_days = 30 if backup.source_backup else 90
    check_span("the time from a backup's creation to its expire_time", lifetime, 6, most_days)
    if backup.HasField("hot_to_standard_time"):
        if backup.backup_type != backup.HOT:
            raise InvalidArgument("only a HOT backup can have a hot_to_standard_time")
        hot = micros_of(backup.hot_to_standard_time) - created + _LATENCY
        if hot < 24 * HOUR:
            raise InvalidArgument("hot_to_standard_time must be 24 hours or more after creation")
    return expires


def _message(admin: AdminContext, snapshot: Snapshot) -> Proto:
    return backup_message(snapshot, admin.started)


def _info(backup: Proto) -> Proto:
    return pb.BackupInfo(
        backup=backup.name,
        start_time=backup.start_time,
        end_time=backup.end_time,
        source_table=backup.source_table,
        source_backup=backup.source_backup,
    )
