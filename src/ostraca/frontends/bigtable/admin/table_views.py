"""Tables as Google's `Table` message, in each of its views."""

from ostraca.catalog.tables import TableEntry
from ostraca.frontends.bigtable.admin import instance_store
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminCall
from ostraca.frontends.bigtable.admin.families import family_message
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.admin.table_settings import stored_settings
from ostraca.model.errors import InvalidArgument


def schema_view(table: TableEntry) -> Proto:
    message = stored_settings(table)
    message.name = table.name
    micros = table.schema.granularity == "micros"
    message.granularity = pb.Table.MICROS if micros else pb.Table.MILLIS
    for family in table.schema.families:
        message.column_families[family.name].CopyFrom(family_message(table, family))
    if message.HasField("automated_backup_policy"):
        message.effective_automated_backup_policy.CopyFrom(message.automated_backup_policy)
    return message


def views(admin: AdminCall, instance: str, tables: list[TableEntry], view: int) -> list[Proto]:
    """Tables of one instance, with the fields that `view` asks for."""
    if view not in pb.Table.View.values():
        raise InvalidArgument(f"{view} is not a table view")
    with_schema = view in (pb.Table.SCHEMA_VIEW, pb.Table.FULL)
    messages = [schema_view(t) if with_schema else pb.Table(name=t.name) for t in tables]
    state = pb.Table.ClusterState()
    if view in (pb.Table.REPLICATION_VIEW, pb.Table.FULL):
        state.replication_state = state.READY
    if view in (pb.Table.ENCRYPTION_VIEW, pb.Table.FULL):
        state.encryption_info.append(encryption_info())
    if state.ByteSize():
        clusters = instance_store.load(admin, instance).clusters
        for table, message in zip(tables, messages, strict=True):
            ready = admin.consistency.readiness(table) or dict.fromkeys(clusters, True)
            for cluster, is_ready in ready.items():
                message.cluster_states[cluster].CopyFrom(state)
                if state.replication_state and not is_ready:
                    message.cluster_states[cluster].replication_state = state.INITIALIZING
    return messages


def encryption_info() -> Proto:
    """The only value that says that no customer's key is in use."""
    return pb.EncryptionInfo(encryption_type="GOOGLE_DEFAULT_ENCRYPTION", encryption_status={})
