"""The table admin RPCs, apart from backups and IAM."""

import re
from itertools import chain

from ostraca.backend.prefix_deletion import delete_prefix
from ostraca.catalog.tables import AllowLooserGc, TableChange, TableEntry
from ostraca.client.status import Unimplemented
from ostraca.frontends.bigtable.admin import families, iam, instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminCall, AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.admin.table_settings import (
    SETTINGS,
    check_key_schema,
    setting_changes,
    settle,
    stored_settings,
)
from ostraca.frontends.bigtable.admin.table_views import schema_view, views
from ostraca.model.errors import FailedPrecondition, InvalidArgument
from ostraca.model.gc import GcRule, MaxAge
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import MAX_KEY_BYTES
from ostraca.model.names import check_family_id, split_table_path, table_path
from ostraca.model.ranges import EVERYTHING
from ostraca.model.schema import Granularity, Schema
from ostraca.model.sites import MAX_SITES

_TOKEN = re.compile(rf"[0-9a-f]{{16}}((-[0-9a-f]{{16}}){{2}}){{,{MAX_SITES}}}")
_MAX_FAMILY_CHANGES = 2000  # In one request. Each takes time in proportion to the table's families.


def create_table(admin: AdminContext, request: Proto) -> Proto:
    name = table_path(paths.checked(request.parent, paths.INSTANCE), request.table_id)
    table = request.table
    if len(table.column_families) > _MAX_FAMILY_CHANGES:
        raise InvalidArgument(f"CreateTable takes at most {_MAX_FAMILY_CHANGES} column families")
    settle(table, table.column_families)
    granularity: Granularity = "micros" if table.granularity == pb.Table.MICROS else "millis"
    changes = setting_changes(table, SETTINGS)
    # A map has no order, and the order of creation is the order of a row's families.
    for family in sorted(table.column_families):
        changes += families.creation(family, table.column_families[family])
    splits = sorted({KEY_ORDERS["bytewise"].stored(split.key) for split in request.initial_splits})
    schema = Schema(granularity=granularity)
    return schema_view(admin.backend.admin.create_table(name, schema, splits, changes))


def get_table(admin: AdminCall, request: Proto) -> Proto:
    table = _describe(admin, request.name)
    view = request.view or pb.Table.SCHEMA_VIEW
    return views(admin, paths.parent_of(table.name), [table], view)[0]


def list_tables(admin: AdminCall, request: Proto) -> Proto:
    view = request.view or pb.Table.NAME_ONLY
    if view not in (pb.Table.NAME_ONLY, pb.Table.REPLICATION_VIEW):
        raise InvalidArgument("ListTables has only the views NAME_ONLY and REPLICATION_VIEW")
    everything = admin.backend.admin.tables(
        f"{paths.checked(request.parent, paths.INSTANCE)}/tables/"
    )
    tables, token = page_of(request, everything, lambda table: [table.short_name])
    return pb.ListTablesResponse(
        tables=views(admin, request.parent, tables, view), next_page_token=token
    )


def update_table(admin: AdminContext, request: Proto) -> Proto:
    if "column_families" in request.update_mask.paths:
        raise Unimplemented("UpdateTable cannot change column_families; use ModifyColumnFamilies")
    table = _describe(admin, request.table.name)
    before, after = stored_settings(table), stored_settings(table)
    fields = apply_mask(request.update_mask, SETTINGS, request.table, after)
    settle(after, [family.name for family in table.schema.families])
    if before.HasField("row_key_schema") and after.row_key_schema != before.row_key_schema:
        if after.HasField("row_key_schema"):
            raise InvalidArgument("a row_key_schema cannot be changed in place: clear it first")
        if not request.ignore_warnings:
            raise InvalidArgument(
                "clearing a row_key_schema may break queries: set ignore_warnings"
            )
    table = admin.backend.admin.alter_table(table.name, setting_changes(after, fields))
    return finished(admin, schema_view(table), pb.UpdateTableMetadata(name=table.name))


def delete_table(admin: AdminContext, request: Proto) -> Proto:
    admin.backend.admin.delete_table(_describe(admin, request.name).name)
    iam.drop_policy(admin, request.name)
    return pb.Empty()


def undelete_table(admin: AdminContext, request: Proto) -> Proto:
    split_table_path(request.name)
    table = admin.backend.admin.undelete_table(request.name, request.name)
    iam.drop_policy(admin, table.name)
    return finished(admin, schema_view(table), pb.UndeleteTableMetadata(name=table.name))


def modify_column_families(admin: AdminContext, request: Proto) -> Proto:
    if not 1 <= len(request.modifications) <= _MAX_FAMILY_CHANGES:
        raise InvalidArgument(
            f"ModifyColumnFamilies takes 1 to {_MAX_FAMILY_CHANGES} modifications"
        )
    # Each modification is read against a draft that has the earlier ones.
    draft = _describe(admin, request.name)
    changes: list[TableChange] = []
    for modification in request.modifications:
        name, step = check_family_id(modification.id), list[TableChange]()
        if modification.HasField("create"):
            step = families.creation(name, modification.create)
        elif modification.HasField("update"):
            current = draft.schema.family(name)
            step = families.update(current, modification.update, modification.update_mask)
            if request.ignore_warnings:
                step.append(AllowLooserGc())
            else:
                rule = draft.changed(*step).schema.family(name).gc
                _refuse_to_relax(admin, draft, name, rule)
        elif modification.drop:
            step = families.removal(name)
        else:
            raise InvalidArgument(
                f"the modification of {name[:100]!r} is no create, update or drop"
            )
        draft = draft.changed(*step)
        changes += step
    if (settings := stored_settings(draft)).HasField("row_key_schema"):
        check_key_schema(settings.row_key_schema, [family.name for family in draft.schema.families])
    return schema_view(admin.backend.admin.alter_table(draft.name, changes))


def drop_row_range(admin: AdminContext, request: Proto) -> Proto:
    table = _describe(admin, request.name)
    if request.delete_all_data_from_table:
        admin.backend.admin.drop_range(table, EVERYTHING)
    elif 0 < len(request.row_key_prefix) <= MAX_KEY_BYTES:
        delete_prefix(admin.backend, table, request.row_key_prefix)
    elif not request.HasField("delete_all_data_from_table"):
        raise InvalidArgument(
            f"DropRowRange needs a row_key_prefix of 1 to {MAX_KEY_BYTES} bytes, "
            "or delete_all_data_from_table"
        )
    return pb.Empty()


def generate_consistency_token(admin: AdminCall, request: Proto) -> Proto:
    """It has the table's identity and, if that is replicated, each site's origin and head."""
    table = _describe(admin, request.name)
    numbers = [_identity(table), *chain(*admin.consistency.heads(table).items())]
    token = "-".join(f"{number:016x}" for number in numbers)
    return pb.GenerateConsistencyTokenResponse(consistency_token=token)


def check_consistency(admin: AdminCall, request: Proto) -> Proto:
    table, token = _describe(admin, request.name), request.consistency_token
    numbers = [int(part, 16) for part in token.split("-")] if _TOKEN.fullmatch(token) else [0]
    if numbers[0] not in (table.id, _identity(table)):
        raise InvalidArgument(f"consistency_token was not generated for {request.name}")
    heads = dict(zip(numbers[1::2], numbers[2::2], strict=True))
    return pb.CheckConsistencyResponse(consistent=not admin.consistency.behind(table, heads))


def _identity(table: TableEntry) -> int:
    return table.replication.group if table.replication else table.id


def _describe(admin: AdminContext, name: str) -> TableEntry:
    split_table_path(name)
    return admin.backend.admin.describe(name)


def _refuse_to_relax(
    admin: AdminContext, table: TableEntry, family: str, rule: GcRule | None
) -> None:
    """Google's replicas would disagree about cells that only some of them have collected."""
    old = table.schema.family(family).gc
    if not isinstance(old, MaxAge) or (isinstance(rule, MaxAge) and rule.micros <= old.micros):
        return
    if len(instance_store.load(admin, paths.parent_of(table.name)).clusters) > 1:
        raise FailedPrecondition(
            f"Cannot relax pure age-based GC for a replicated family ({family}) "
            "unless ignore_warnings is set"
        )
