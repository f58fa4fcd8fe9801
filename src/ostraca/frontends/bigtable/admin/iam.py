"""IAM policies of instances, tables, views and backups: stored and echoed, never enforced."""

from contextlib import suppress

from ostraca.frontends.bigtable.admin import instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.backup_store import find_backup
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import pack
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.admin.records import PolicyRecord
from ostraca.model.errors import Conflict, InvalidArgument, NotFound
from ostraca.model.names import materialized_table, split_table_path
from ostraca.views.maintenance_threads import maintained_views

_ETAG_OF_NO_POLICY = b"\x00\x20\x01"  # Google's.
_MAX_POLICY_BYTES = 64 * 1024


def get_iam_policy(admin: AdminContext, request: Proto) -> Proto:
    owner = _owner(admin, request.resource)
    return _policy(admin.host.catalog.get(PolicyRecord, request.resource), owner)


def set_iam_policy(admin: AdminContext, request: Proto) -> Proto:
    owner, policy = _owner(admin, request.resource), request.policy
    if policy.ByteSize() > _MAX_POLICY_BYTES:
        raise InvalidArgument(f"an IAM policy has at most {_MAX_POLICY_BYTES} bytes")
    record = admin.host.catalog.get(PolicyRecord, request.resource)
    if policy.etag and policy.etag != _policy(record, owner).etag:
        raise Conflict("the policy has changed since its etag was read; read it again")
    policy.etag = admin.host.world.new_id().to_bytes(8)
    policy.version = 3 if any(binding.HasField("condition") for binding in policy.bindings) else 1
    admin.host.catalog.change(
        old=[record] if record else [], new=[PolicyRecord(request.resource, owner, pack(policy))]
    )
    return policy


def test_iam_permissions(admin: AdminContext, request: Proto) -> Proto:
    """The caller is an administrator, who has every permission on whatever exists."""
    try:
        _owner(admin, request.resource)
    except NotFound:
        return pb.TestIamPermissionsResponse()
    return pb.TestIamPermissionsResponse(permissions=request.permissions)


def drop_policy(admin: AdminContext, resource: str) -> None:
    if record := admin.host.catalog.get(PolicyRecord, resource):
        with suppress(Conflict):
            admin.host.catalog.change(old=[record])


def _policy(record: PolicyRecord | None, owner: int) -> Proto:
    if record is None or record.owner != owner:
        return pb.Policy(etag=_ETAG_OF_NO_POLICY)
    return pb.Policy.FromString(record.policy)


def _owner(admin: AdminContext, resource: str) -> int:
    if paths.fits(resource, paths.INSTANCE):
        instance_store.existing(admin, resource)
        return 0
    if paths.fits(resource, paths.BACKUP):
        return find_backup(admin, resource).id
    if paths.fits(resource, paths.AUTHORIZED_VIEW):
        table = admin.backend.admin.describe(paths.parent_of(resource))
        if paths.id_of(resource) not in table.authorized_views:
            raise NotFound(f"authorized view {resource} not found")
        return table.id
    if paths.fits(resource, paths.MATERIALIZED_VIEW):
        return maintained_views(admin.host).get(materialized_table(resource))[0].id
    split_table_path(resource)
    return admin.backend.admin.describe(resource).id
