"""The admin RPCs that are served. The others answer UNIMPLEMENTED."""

from collections.abc import Callable
from typing import TypeAlias

from ostraca.frontends.bigtable.admin import (
    app_profiles,
    authorized_views,
    backups,
    clusters,
    hot_tablets,
    iam,
    instances,
    logical_views,
    materialized_views,
    operations,
    tables,
)
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminCall
from ostraca.frontends.bigtable.admin.fields import pack
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.host.host import Host
from ostraca.replication.consistency import Consistency
from ostraca.service.calls import Access, Call, Method
from ostraca.service.profile_check import ProfileCheck

Handler: TypeAlias = Callable[[AdminCall, Proto], Proto]

_IAM = [iam.get_iam_policy, iam.set_iam_policy, iam.test_iam_permissions]


# An RPC is named after its handler: `get_table` serves GetTable.
_SERVICES: dict[str, list[Handler]] = {
    "google.bigtable.admin.v2.BigtableTableAdmin": [
        tables.create_table,
        tables.get_table,
        tables.list_tables,
        tables.update_table,
        tables.delete_table,
        tables.undelete_table,
        tables.modify_column_families,
        tables.drop_row_range,
        tables.generate_consistency_token,
        tables.check_consistency,
        authorized_views.create_authorized_view,
        authorized_views.get_authorized_view,
        authorized_views.list_authorized_views,
        authorized_views.update_authorized_view,
        authorized_views.delete_authorized_view,
        backups.create_backup,
        backups.copy_backup,
        backups.get_backup,
        backups.list_backups,
        backups.update_backup,
        backups.delete_backup,
        backups.restore_table,
        *_IAM,
    ],
    "google.bigtable.admin.v2.BigtableInstanceAdmin": [
        instances.create_instance,
        instances.get_instance,
        instances.list_instances,
        instances.update_instance,
        instances.partial_update_instance,
        instances.delete_instance,
        clusters.create_cluster,
        clusters.get_cluster,
        clusters.list_clusters,
        clusters.update_cluster,
        clusters.partial_update_cluster,
        clusters.delete_cluster,
        hot_tablets.list_hot_tablets,
        app_profiles.create_app_profile,
        app_profiles.get_app_profile,
        app_profiles.list_app_profiles,
        app_profiles.update_app_profile,
        app_profiles.delete_app_profile,
        materialized_views.create_materialized_view,
        materialized_views.get_materialized_view,
        materialized_views.list_materialized_views,
        materialized_views.update_materialized_view,
        materialized_views.delete_materialized_view,
        logical_views.create_logical_view,
        logical_views.get_logical_view,
        logical_views.list_logical_views,
        logical_views.update_logical_view,
        logical_views.delete_logical_view,
        *_IAM,
    ],
    "google.longrunning.Operations": [
        operations.get_operation,
        operations.list_operations,
        operations.cancel_operation,
        operations.delete_operation,
    ],
}
_ACCESS: dict[str, Access] = {
    "CheckConsistency": "read",
    "GenerateConsistencyToken": "read",
    "GetTable": "read",
    "ListTables": "read",
}


def admin_methods(host: Host, profiles: ProfileCheck, consistency: Consistency) -> list[Method]:
    """`profiles` is the check that data calls use. It learns of changes made here at once."""

    def method(service: str, handler: Handler) -> Method:
        rpc = handler.__name__.title().replace("_", "")

        def handle(call: Call) -> bytes:
            request = pb.parse(pb.request_of(rpc), call.request)
            return pack(
                handler(
                    AdminCall(call.backend, host, profiles, host.world.micros(), consistency),
                    request,
                )
            )

        return Method(f"/{service}/{rpc}", handle, access=_ACCESS.get(rpc, "admin"))

    return [method(service, each) for service, handlers in _SERVICES.items() for each in handlers]
