"""The instance RPCs. An instance's settings are checked and kept, and change nothing else."""

import re2

from ostraca.catalog.records import LogicalViewRecord
from ostraca.frontends.bigtable.admin import iam, instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.clusters import add_cluster
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask, timestamp
from ostraca.frontends.bigtable.admin.instance_store import Instance
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import AlreadyExists, FailedPrecondition, InvalidArgument
from ostraca.views.maintenance_threads import maintained_views

_LABEL_KEY = r"[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]{0,62}"
_LABEL_VALUE = r"[\p{Ll}\p{Lo}\p{N}_-]{0,63}"
_MAX_LABELS = 64


def create_instance(admin: AdminContext, request: Proto) -> Proto:
    """An instance that was only implied keeps its tables and app profiles."""
    project = paths.checked(request.parent, paths.PROJECT)
    name = f"{project}/instances/{paths.check_dns_id('instance', request.instance_id, 33)}"
    given = request.instance
    _check_display_name(given)
    _check_labels(given)
    if not request.clusters:
        raise InvalidArgument("an instance needs at least one cluster")

    def create(instance: Instance) -> Proto:
        if instance.created:
            raise AlreadyExists(f"instance {name} already exists")
        instance.created = True
        instance.message = pb.Instance(
            name=name,
            display_name=given.display_name,
            state="READY",
            type_=given.type_ or "PRODUCTION",
            edition=given.edition or "ENTERPRISE",
            labels=given.labels,
            create_time=timestamp(admin.started),
        )
        instance.clusters = {}
        for id in sorted(request.clusters):
            add_cluster(instance, id, request.clusters[id])
        instance.set_default_profile()
        return instance.message

    message = instance_store.edit(admin, name, create)
    return finished(admin, message, pb.CreateInstanceMetadata(original_request=request))


def get_instance(admin: AdminContext, request: Proto) -> Proto:
    return instance_store.existing(admin, request.name).message


def list_instances(admin: AdminContext, request: Proto) -> Proto:
    instances = instance_store.in_project(admin, request.parent)
    return pb.ListInstancesResponse(instances=[instance.message for instance in instances])


def update_instance(admin: AdminContext, request: Proto) -> Proto:
    partial = pb.PartialUpdateInstanceRequest(
        instance=request, update_mask={"paths": ["display_name", "type"]}
    )
    return _update(admin, partial)


def partial_update_instance(admin: AdminContext, request: Proto) -> Proto:
    message = _update(admin, request)
    return finished(admin, message, pb.UpdateInstanceMetadata(original_request=request))


def delete_instance(admin: AdminContext, request: Proto) -> Proto:
    """Its tables are deleted as by DeleteTable, so they can be brought back for a time."""
    name = instance_store.existing(admin, request.name).name
    tables = admin.backend.admin.tables(f"{name}/tables/")
    materialized = maintained_views(admin.host)
    for table in (*tables, *materialized.of(name)):
        table.refuse_if_protected("delete the instance of table")
        table.refuse_if_streaming("delete the instance of table")
        table.refuse_if_views_protected("delete the instance of table")
    if backups := admin.backend.backups.snapshots(f"{name}/clusters/"):
        raise FailedPrecondition(
            f"cannot delete an instance that has backups: first delete {backups[0].name}"
        )
    views = admin.host.catalog.scan(LogicalViewRecord, f"{name}/logicalViews/")
    if protected := [view.name for view in views if view.protected]:
        raise FailedPrecondition(f"cannot delete an instance that has the protected {protected[0]}")
    for table in materialized.of(name):
        materialized.delete(table.name)
    for view in views:
        admin.host.catalog.change([view])
    for table in tables:
        admin.backend.admin.delete_table(table.name)
        iam.drop_policy(admin, table.name)
    iam.drop_policy(admin, name)
    instance_store.remove(admin, name)
    return pb.Empty()


def _update(admin: AdminContext, request: Proto) -> Proto:
    def update(instance: Instance) -> Proto:
        message, old_type = instance.message, instance.message.type_
        allowed = ("display_name", "edition", "labels", "type", "type_")
        if "display_name" in apply_mask(request.update_mask, allowed, request.instance, message):
            _check_display_name(message)
        _check_labels(message)
        message.type_ = message.type_ or old_type
        if (old_type, message.type_) == (message.PRODUCTION, message.DEVELOPMENT):
            raise InvalidArgument("a PRODUCTION instance cannot become a DEVELOPMENT one")
        return message

    return instance_store.edit(
        admin, instance_store.existing(admin, request.instance.name).name, update
    )


def _check_display_name(instance: Proto) -> None:
    if not 4 <= (length := len(instance.display_name)) <= 30:
        raise InvalidArgument(f"an instance's display_name has 4 to 30 characters, not {length}")


def _check_labels(instance: Proto) -> None:
    if len(instance.labels) > _MAX_LABELS:
        raise InvalidArgument(f"an instance has at most {_MAX_LABELS} labels")
    for key, value in instance.labels.items():
        if not (re2.fullmatch(_LABEL_KEY, key) and re2.fullmatch(_LABEL_VALUE, value)):
            raise InvalidArgument(
                f"label {key[:100]!r} is not valid: keys and values have up to 63 lower-case "
                "letters, digits, '_' and '-', and keys start with a letter"
            )
