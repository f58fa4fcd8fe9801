"""Which methods a caller without the root right may call. Any that is not here is refused."""

from operator import attrgetter

from ostraca.client.methods import SERVICE
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.service.access.authenticator import AccessRule
from ostraca.service.access.caller import Caller
from ostraca.service.calls import Call

_DATA = "/google.bigtable.v2.Bigtable"
_TABLES = "/google.bigtable.admin.v2.BigtableTableAdmin"
_INSTANCES = "/google.bigtable.admin.v2.BigtableInstanceAdmin"
_OPERATIONS = "/google.longrunning.Operations"

# These reach tables only through `Call.backend`, which does the checking.
_AUTHORIZED = {
    _DATA: """ReadRows SampleRowKeys MutateRow MutateRows CheckAndMutateRow ReadModifyWriteRow
        PrepareQuery ExecuteQuery GenerateInitialChangeStreamPartitions ReadChangeStream""",
    _TABLES: """CreateTable GetTable ListTables UpdateTable DeleteTable UndeleteTable
        ModifyColumnFamilies DropRowRange GenerateConsistencyToken CheckConsistency
        CreateBackup GetBackup ListBackups UpdateBackup DeleteBackup RestoreTable""",
    "/Hbase": """get getVer getVerTs getRow getRowWithColumns getRowTs getRowWithColumnsTs getRows
        getRowsWithColumns getRowsTs getRowsWithColumnsTs scannerOpen scannerOpenTs
        scannerOpenWithStop scannerOpenWithStopTs scannerOpenWithPrefix
        scannerOpenWithScan scannerGet scannerGetList mutateRow mutateRowTs mutateRows
        mutateRowsTs deleteAll deleteAllTs deleteAllRow deleteAllRowTs atomicIncrement
        increment append checkAndPut scannerClose incrementRows getTableNames
        getColumnDescriptors getTableRegions getRegionInfo isTableEnabled createTable
        deleteTable enableTable disableTable compact majorCompact""",
    f"/{SERVICE}": """Read Write DropRange Describe Tables CreateTable AlterTable DeleteTable
        DeletedTables UndeleteTable RenameTable Tablets Split Flush Compact
        NoteBackup NoteRestore CreateSnapshot Snapshots DeleteSnapshot
        RestoreSnapshot SnapshotTablets ReadFile Upload ImportTable Locate Members
        ReadChanges AwaitChanges Query Views PutView DeleteView
        CreateMaterializedView DeleteMaterializedView MaterializedViews ViewProgress""",
}

# The handlers of these check for themselves.
_REPLICATION = """PullChanges SiteProgress SiteHead SeedSite ReadSeed HandOver EndSite
    PauseReplication PromoteSite EndReplication ReplicationStatus ReplicationHeads SitesBehind"""

# These need the admin right to the resource that a field of the request names.
_IAM = dict.fromkeys(("GetIamPolicy", "SetIamPolicy", "TestIamPermissions"), "resource")
_MANAGED = {
    _TABLES: {
        "CopyBackup": "parent",
        "CreateAuthorizedView": "parent",
        "GetAuthorizedView": "name",
        "ListAuthorizedViews": "parent",
        "UpdateAuthorizedView": "authorized_view.name",
        "DeleteAuthorizedView": "name",
        **_IAM,
    },
    _INSTANCES: {
        "GetInstance": "name",
        "UpdateInstance": "name",
        "PartialUpdateInstance": "instance.name",
        "DeleteInstance": "name",
        "CreateCluster": "parent",
        "GetCluster": "name",
        "ListClusters": "parent",
        "UpdateCluster": "name",
        "PartialUpdateCluster": "cluster.name",
        "DeleteCluster": "name",
        "ListHotTablets": "parent",
        "CreateAppProfile": "parent",
        "GetAppProfile": "name",
        "ListAppProfiles": "parent",
        "UpdateAppProfile": "app_profile.name",
        "DeleteAppProfile": "name",
        "CreateMaterializedView": "parent",
        "GetMaterializedView": "name",
        "ListMaterializedViews": "parent",
        "UpdateMaterializedView": "materialized_view.name",
        "DeleteMaterializedView": "name",
        "CreateLogicalView": "parent",
        "GetLogicalView": "name",
        "ListLogicalViews": "parent",
        "UpdateLogicalView": "logical_view.name",
        "DeleteLogicalView": "name",
        **_IAM,
    },
    _OPERATIONS: {"GetOperation": "name", "CancelOperation": "name", "DeleteOperation": "name"},
}


def _left_to_backend(caller: Caller, call: Call) -> None:
    pass


def _managed(rpc: str, field: str) -> AccessRule:
    def check(caller: Caller, call: Call) -> None:
        request = pb.parse(pb.request_of(rpc), call.request)
        # An operation's name has that of its resource within it.
        caller.require_admin(attrgetter(field)(request).removeprefix("operations/"))

    return check


def _create_instance(caller: Caller, call: Call) -> None:
    request = pb.parse(pb.CreateInstanceRequest, call.request)
    caller.require_admin(f"{request.parent}/instances/{request.instance_id}")


RULES: dict[str, AccessRule] = {
    **{
        f"{service}/{rpc}": _left_to_backend
        for service, rpcs in _AUTHORIZED.items()
        for rpc in rpcs.split()
    },
    **{
        f"{service}/{rpc}": _managed(rpc, field)
        for service, fields in _MANAGED.items()
        for rpc, field in fields.items()
    },
    **{f"/{SERVICE}/{rpc}": _left_to_backend for rpc in _REPLICATION.split()},
    f"{_INSTANCES}/CreateInstance": _create_instance,
}
