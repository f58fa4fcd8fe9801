"""What the audit log says of each administrative method. Of any other, it gives the name."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar

from google.protobuf.text_format import MessageToString
from msgspec.structs import asdict

from ostraca.client import backend_rpcs as rpcs
from ostraca.client import placement, replication
from ostraca.client.backend_rpcs import TableRef
from ostraca.client.methods import SERVICE, Rpc
from ostraca.cluster.rpcs import DRAIN
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.native import profiles, tokens
from ostraca.model.display import show_time
from ostraca.model.escapes import escape
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.ranges import EVERYTHING, KeyRange
from ostraca.service.access.tokens import Token
from ostraca.service.audit import Describer
from ostraca.sql import remote
from ostraca.views import remote as views

Q = TypeVar("Q")

_TABLES = "/google.bigtable.admin.v2.BigtableTableAdmin"
_INSTANCES = "/google.bigtable.admin.v2.BigtableInstanceAdmin"

# These change nothing, or are the parts of a backup or restore whose start or end is logged.
_SILENT = {
    _TABLES: """GetBackup ListBackups GetIamPolicy TestIamPermissions GetAuthorizedView
        ListAuthorizedViews""",
    _INSTANCES: """GetInstance ListInstances GetCluster ListClusters GetAppProfile ListAppProfiles
        GetLogicalView ListLogicalViews GetMaterializedView ListMaterializedViews
        ListHotTablets GetIamPolicy TestIamPermissions""",
    "/google.longrunning.Operations": "GetOperation ListOperations CancelOperation DeleteOperation",
    f"/{SERVICE}": """DeletedTables Snapshots ReadFile Upload Load LoadHistory Overview
        ClusterStatus Tokens Profiles""",
}

# By the field of the request that names the resource.
_GOOGLE = {
    _TABLES: {
        "parent": "CreateTable CreateBackup CopyBackup RestoreTable CreateAuthorizedView",
        "name": """DeleteTable UndeleteTable ModifyColumnFamilies DropRowRange DeleteBackup
            DeleteAuthorizedView""",
        "authorized_view.name": "UpdateAuthorizedView",
        "table.name": "UpdateTable",
        "backup.name": "UpdateBackup",
        "resource": "SetIamPolicy",
    },
    _INSTANCES: {
        "parent": """CreateInstance CreateCluster CreateAppProfile CreateLogicalView
            CreateMaterializedView""",
        "name": """UpdateInstance DeleteInstance UpdateCluster DeleteCluster DeleteAppProfile
            DeleteLogicalView DeleteMaterializedView""",
        "instance.name": "PartialUpdateInstance",
        "cluster.name": "PartialUpdateCluster",
        "app_profile.name": "UpdateAppProfile",
        "materialized_view.name": "UpdateMaterializedView",
        "logical_view.name": "UpdateLogicalView",
        "resource": "SetIamPolicy",
    },
}


def _google(rpc: str, field: str) -> Describer:
    def describe(message: bytes, succeeded: bool) -> tuple[str, str]:
        request = pb.parse(pb.request_of(rpc), message)
        resource = attrgetter(field)(request)
        if "." not in field:
            request.ClearField(field)
        for view in {"logical_view", "materialized_view"} & {*request.DESCRIPTOR.fields_by_name}:
            getattr(request, view).ClearField("query")  # Its literals may be values.
        return resource, MessageToString(request, as_one_line=True)

    return describe


def _ours(rpc: Rpc[Q, Any], say: Callable[[Q], tuple[str, object]]) -> tuple[str, Describer]:
    def describe(message: bytes, succeeded: bool) -> tuple[str, str]:
        resource, detail = say(rpc.request(message))
        return resource, str(detail)

    return rpc.path, describe


def _dropped(request: tuple[TableRef, KeyRange]) -> tuple[str, object]:
    table, bounds = request
    start, end = (_key(table, bound) for bound in bounds)
    return table.name, "all rows" if bounds == EVERYTHING else f"rows [{start}, {end})"


def _key(table: TableRef, stored: bytes) -> str:
    return escape(KEY_ORDERS[table.key_order].row_key(stored) or stored)


def _added(token: Token) -> tuple[str, object]:
    told = {name: value for name, value in asdict(token).items() if value}
    return f"tokens/{token.name}", {k: v for k, v in told.items() if k not in ("name", "digest")}


def _revoked(message: bytes, succeeded: bool) -> tuple[str, str]:
    """What was given for a name, and matched none, may be a secret."""
    return f"tokens/{tokens.REVOKE.request(message) if succeeded else '?'}", ""


DESCRIBERS: dict[str, Describer | None] = {
    **{f"{service}/{rpc}": None for service, names in _SILENT.items() for rpc in names.split()},
    **{
        f"{service}/{rpc}": _google(rpc, field)
        for service, fields in _GOOGLE.items()
        for field, names in fields.items()
        for rpc in names.split()
    },
    **dict(
        [
            _ours(rpcs.CREATE_TABLE, lambda r: (r[0], [family.name for family in r[1].families])),
            _ours(rpcs.ALTER_TABLE, lambda r: r),
            _ours(rpcs.DELETE_TABLE, lambda r: (r[0], "purged" if r[1] else "")),
            _ours(rpcs.UNDELETE_TABLE, lambda r: (r[0], f"as {r[1]}")),
            _ours(rpcs.RENAME_TABLE, lambda r: (r[0], f"to {r[1]}")),
            _ours(rpcs.DROP_RANGE, _dropped),
            _ours(rpcs.SPLIT, lambda r: (r[0].name, f"at {escape(r[1])}")),
            _ours(rpcs.FLUSH, lambda table: (table.name, "")),
            _ours(rpcs.COMPACT, lambda table: (table.name, "")),
            _ours(rpcs.CREATE_SNAPSHOT, lambda r: (r[0], f"as {r[1]}")),
            _ours(rpcs.SNAPSHOT_TABLETS, lambda name: (name, "")),
            _ours(rpcs.NOTE_BACKUP, lambda r: (r[0], "")),
            _ours(rpcs.NOTE_RESTORE, lambda r: (r[0], f"{r[2]} rows as of {show_time(r[1])}")),
            _ours(rpcs.DELETE_SNAPSHOT, lambda name: (name, "")),
            _ours(rpcs.RESTORE_SNAPSHOT, lambda r: (r[1], f"from {r[0]}")),
            _ours(rpcs.IMPORT_TABLE, lambda r: (r[0].name, "")),
            _ours(placement.MOVE, lambda r: (r[0].name, f"row {_key(r[0], r[1])} to {r[2]}")),
            _ours(placement.SET_BALANCING, lambda on: ("", "on" if on else "off")),
            _ours(DRAIN, lambda r: (r[0], "" if r[1] else "undone")),
            _ours(replication.INVITE, lambda r: (r[0], f"site at {r[2].address}")),
            _ours(replication.JOIN, lambda r: (r[0].table.name, f"as site at {r[1].address}")),
            _ours(replication.LIST, lambda r: (r[0], r[1].name)),
            _ours(replication.SEED, lambda r: (r[0].table, f"site at {r[1].address}")),
            _ours(replication.HAND_OVER, lambda sender: (sender.table, f"to {sender.site}")),
            _ours(replication.END_SITE, lambda r: (r[0].table, r[1])),
            _ours(replication.PAUSE, lambda r: (r[0], "" if r[1] else "resumed")),
            _ours(replication.PROMOTE, lambda r: (r[0], "forced" if r[1] else "")),
            _ours(replication.END, lambda r: (r[0], r[1] + " forced" * r[2])),
            _ours(tokens.ADD, _added),
            _ours(tokens.DISABLE, lambda _: ("tokens", "")),
            _ours(profiles.SET, lambda r: (f"{r[0]}/appProfiles/{r[1]}", r[2])),
            _ours(profiles.DELETE, lambda r: (f"{r[0]}/appProfiles/{r[1]}", "")),
            _ours(views.CREATE, lambda view: (view.name, "")),
            _ours(views.DELETE, lambda name: (name, "")),
            _ours(remote.PUT_VIEW, lambda r: (r[0].name, "")),
            _ours(remote.DELETE_VIEW, lambda name: (name, "")),
        ]
    ),
    tokens.REVOKE.path: _revoked,
}
