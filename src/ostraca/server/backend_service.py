"""Serves `ostraca.v1`: a `Backend` for our own client and for other nodes. It trusts neither."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.msgpack import Decoder

from ostraca.catalog.records import TableChange, TableEntry, TabletEntry
from ostraca.model.errors import InvalidArgument, TableNotFound
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import KIB, MIB
from ostraca.model.names import split_table_path
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import AddFamily, Schema, SetGroup
from ostraca.node.backend import Backend
from ostraca.node.pager import NO_LIMIT
from ostraca.server.admin.profile_check import ProfileCheck
from ostraca.server.calls import Access, Aside, Call, Later, Method, Reply
from ostraca.wire import backend_rpcs as rpcs
from ostraca.wire.backend_rpcs import DataRequest, ReadRequest, TableRef
from ostraca.wire.rows import (
    any_transactional,
    check_ranges,
    decode_filter,
    encode_page,
    encode_written,
    row_writes,
)
from ostraca.wire.rpc import Rpc, decode, encode

Q = TypeVar("Q")
A = TypeVar("A")

INLINE_BUDGET = 128 * KIB
_MAX_BUDGET = MIB
_MAX_FAMILY_ID = 1 << 30
_HEADS = Decoder(DataRequest)


def serve(rpc: Rpc[Q, A], handler: Callable[[Call, Q], A], access: Access = "admin") -> Method:
    """A method whose handler runs on a worker, where it may wait."""
    return Method(
        rpc.path, lambda call: encode(handler(call, rpc.request(call.request))), access=access
    )


def resolve(backend: Backend, ref: TableRef) -> TableEntry:
    """The table that a request means, which has the key order that its keys are in."""
    if _matches(table := backend.table(ref.name), ref):
        return table
    if _matches(table := backend.describe(ref.name), ref):
        return table
    raise TableNotFound(f"table {table.short_name!r} was deleted, and another now has its name")


def backend_methods(profiles: ProfileCheck) -> list[Method]:
    data = partial(Method, inline=True, locate=_locate)
    return [
        Method(rpcs.HELLO.path, lambda call: encode(None), inline=True, access="open"),
        data(rpcs.READ.path, partial(_read, profiles), access="read"),
        data(rpcs.WRITE.path, partial(_write, profiles), access="write"),
        serve(rpcs.DROP_RANGE, _drop_range),
        serve(rpcs.DESCRIBE, lambda call, name: call.backend.describe(name), "read"),
        serve(rpcs.TABLES, lambda call, prefix: call.backend.tables(prefix), "read"),
        serve(rpcs.CREATE_TABLE, lambda call, request: _create_table(call.backend, *request)),
        serve(rpcs.ALTER_TABLE, lambda call, request: call.backend.alter_table(*request)),
        serve(rpcs.DELETE_TABLE, lambda call, request: call.backend.delete_table(*request)),
        serve(rpcs.DELETED_TABLES, lambda call, prefix: call.backend.deleted_tables(prefix)),
        serve(rpcs.UNDELETE_TABLE, lambda call, names: call.backend.undelete_table(*names)),
        serve(rpcs.RENAME_TABLE, lambda call, names: call.backend.rename_table(*names)),
        serve(rpcs.TABLETS, lambda c, ref: c.backend.tablets(resolve(c.backend, ref)), "read"),
        serve(rpcs.SPLIT, _split),
        serve(rpcs.FLUSH, lambda call, ref: call.backend.flush(resolve(call.backend, ref))),
        serve(rpcs.COMPACT, lambda call, ref: call.backend.compact(resolve(call.backend, ref))),
        serve(rpcs.CREATE_SNAPSHOT, lambda call, request: call.backend.create_snapshot(*request)),
        serve(rpcs.SNAPSHOTS, lambda call, prefix: call.backend.snapshots(prefix)),
        serve(rpcs.DELETE_SNAPSHOT, lambda call, name: call.backend.delete_snapshot(name)),
        serve(rpcs.RESTORE_SNAPSHOT, lambda call, request: call.backend.restore_snapshot(*request)),
        serve(rpcs.SNAPSHOT_TABLETS, lambda call, name: call.backend.snapshot_tablets(name)),
        serve(rpcs.READ_FILE, lambda call, request: call.backend.read_file(*request)),
        serve(rpcs.UPLOAD, lambda call, request: call.backend.upload(*request)),
        serve(rpcs.IMPORT_TABLE, lambda call, request: _import_table(call.backend, *request)),
    ]


def check_schema(schema: Schema) -> None:
    """Raise unless some series of changes could have built `schema`."""
    ids = [0, *(family.id for family in schema.families), schema.last_family_id + 2]
    groups = [group.name for group in schema.groups]
    rebuilt = Schema().changed(*map(SetGroup, schema.groups))
    if (
        ids != sorted({id for id in ids if id % 2 == 0 and id <= _MAX_FAMILY_ID})
        or rebuilt.groups != schema.groups
        or not all(0 <= family.group < len(groups) for family in schema.families)
    ):
        raise InvalidArgument("the schema is malformed: its ids or locality groups do not fit")
    rebuilt.changed(*(AddFamily(each.name, each.gc, each.aggregate) for each in schema.families))


def _matches(table: TableEntry, ref: TableRef) -> bool:
    return ref.id in (0, table.id) and ref.key_order == table.schema.key_order


def _locate(request: bytes) -> tuple[str, str]:
    head = decode(_HEADS, request)
    return head.table.name, head.profile


def _read(profiles: ProfileCheck, call: Call) -> Reply:
    request = rpcs.READ.request(call.request)
    check_ranges(request.ranges, request.reverse)
    table = resolve(call.backend, request.table)
    profiles.check(call.table, call.profile, False)
    if request.budget > INLINE_BUDGET:
        return Aside(partial(_read_page, call.backend, table, request))
    return _read_page(call.backend, table, request)


def _read_page(backend: Backend, table: TableEntry, request: ReadRequest) -> bytes:
    filter = decode_filter(request.filter)
    limit, budget = min(request.limit, NO_LIMIT), min(request.budget, _MAX_BUDGET)
    return encode_page(backend.read(table, request.ranges, filter, request.reverse, limit, budget))


def _write(profiles: ProfileCheck, call: Call) -> Reply:
    request = rpcs.WRITE.request(call.request)
    table = resolve(call.backend, request.table)
    rows = row_writes(request)
    profiles.check(call.table, call.profile, True, any_transactional(rows))
    return Later(call.backend.write(table, rows), encode_written)


def _drop_range(call: Call, request: tuple[TableRef, KeyRange]) -> None:
    check_ranges([request[1]], False)
    call.backend.drop_range(resolve(call.backend, request[0]), request[1])


def _create_table(
    backend: Backend, name: str, schema: Schema, splits: list[bytes], changes: list[TableChange]
) -> TableEntry:
    split_table_path(name)
    check_schema(schema)
    starts = [KEY_ORDERS[schema.key_order].stored(key) for key in splits]
    return backend.create_table(name, schema, starts, changes)


def _import_table(
    backend: Backend, table: TableEntry, tablets: list[TabletEntry], changes: list[TableChange]
) -> TableEntry:
    check_schema(table.schema)
    return backend.import_table(table, tablets, changes)


def _split(call: Call, request: tuple[TableRef, bytes]) -> None:
    ref, key = request
    call.backend.split(resolve(call.backend, ref), KEY_ORDERS[ref.key_order].stored(key))
