"""Serves `ostraca.v1`: a `Backend` for our own client and for other nodes. It trusts neither."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec.msgpack import Decoder

from ostraca.backend.admin import TabletStatus
from ostraca.backend.data import WriteRequest
from ostraca.backend.interface import Backend
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableChange, TableEntry
from ostraca.client import backend_rpcs as rpcs
from ostraca.client import placement
from ostraca.client.backend_rpcs import DataRequest, ReadMessage, TableRef
from ostraca.client.methods import Rpc, decode, encode
from ostraca.client.rows import (
    any_transactional,
    check_ranges,
    encode_page,
    encode_written,
    read_request,
    row_writes,
)
from ostraca.model.errors import InvalidArgument
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.limits import KIB
from ostraca.model.mutations import Written
from ostraca.model.names import split_table_path
from ostraca.model.ranges import KeyRange
from ostraca.model.schema import AddFamily, Schema, SetGroup
from ostraca.runtime.future import after
from ostraca.service.access.caller import NODE
from ostraca.service.calls import Access, Call, Method, Reply
from ostraca.service.profile_check import ProfileCheck
from ostraca.service.table_lookup import backend_for, resolve, with_table

Q = TypeVar("Q")
A = TypeVar("A")

INLINE_BUDGET = 128 * KIB
_MAX_FAMILY_ID = 1 << 30
_HEADS = Decoder(DataRequest)


def serve(rpc: Rpc[Q, A], handler: Callable[[Call, Q], A], access: Access = "admin") -> Method:
    """A method whose handler runs on a worker, where it may wait."""
    return Method(
        rpc.path, lambda call: encode(handler(call, rpc.request(call.request))), access=access
    )


def backend_methods(profiles: ProfileCheck) -> list[Method]:
    data = partial(Method, inline=True, locate=locate)
    return [
        Method(rpcs.HELLO.path, lambda call: encode(None), inline=True, access="open"),
        data(rpcs.READ.path, partial(_read, profiles), access="read"),
        data(rpcs.WRITE.path, partial(_write, profiles), access="write"),
        serve(rpcs.DROP_RANGE, _drop_range),
        serve(
            rpcs.DESCRIBE, lambda call, name: backend_for(call, name).admin.describe(name), "read"
        ),
        serve(rpcs.TABLES, lambda call, prefix: call.backend.admin.tables(prefix), "read"),
        serve(rpcs.CREATE_TABLE, lambda call, request: _create_table(call.backend, *request)),
        serve(rpcs.ALTER_TABLE, lambda call, request: call.backend.admin.alter_table(*request)),
        serve(rpcs.DELETE_TABLE, lambda call, request: call.backend.admin.delete_table(*request)),
        serve(rpcs.DELETED_TABLES, lambda call, prefix: call.backend.admin.deleted_tables(prefix)),
        serve(rpcs.UNDELETE_TABLE, lambda call, names: call.backend.admin.undelete_table(*names)),
        serve(rpcs.RENAME_TABLE, lambda call, names: call.backend.admin.rename_table(*names)),
        serve(rpcs.TABLETS, _tablets, "read"),
        serve(rpcs.SPLIT, _split),
        serve(rpcs.FLUSH, lambda call, ref: call.backend.admin.flush(resolve(call.backend, ref))),
        serve(
            rpcs.COMPACT, lambda call, ref: call.backend.admin.compact(resolve(call.backend, ref))
        ),
        serve(
            rpcs.CREATE_SNAPSHOT,
            lambda call, request: call.backend.backups.create_snapshot(*request),
        ),
        serve(rpcs.SNAPSHOTS, lambda call, prefix: call.backend.backups.snapshots(prefix)),
        serve(rpcs.DELETE_SNAPSHOT, lambda call, name: call.backend.backups.delete_snapshot(name)),
        serve(
            rpcs.RESTORE_SNAPSHOT,
            lambda call, request: call.backend.backups.restore_snapshot(*request),
        ),
        serve(
            rpcs.SNAPSHOT_TABLETS, lambda call, name: call.backend.backups.snapshot_tablets(name)
        ),
        serve(rpcs.NOTE_BACKUP, lambda call, request: call.backend.backups.note_backup(*request)),
        serve(rpcs.NOTE_RESTORE, lambda call, request: call.backend.backups.note_restore(*request)),
        serve(rpcs.READ_FILE, lambda call, request: call.backend.backups.read_file(*request)),
        serve(rpcs.UPLOAD, lambda call, request: call.backend.backups.upload(*request)),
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


def locate(request: bytes) -> tuple[str, str]:
    head = decode(_HEADS, request)
    return head.table.name, head.profile


def _read(profiles: ProfileCheck, call: Call) -> Reply:
    message = rpcs.READ.request(call.request)
    check_ranges(message.ranges, message.reverse)
    return with_table(call, partial(_read_page, message), profiles, ref=message.table)


def _read_page(message: ReadMessage, call: Call, table: TableEntry) -> Reply:
    read = partial(call.backend.data.read, read_request(table, message), call)
    return after(call.compute(read) if message.budget > INLINE_BUDGET else read(), encode_page)


def _write(profiles: ProfileCheck, call: Call) -> Reply:
    message = rpcs.WRITE.request(call.request)
    rows = row_writes(message, call.caller is NODE)

    def write(call: Call, table: TableEntry) -> Reply:
        call.note_rows(rows)
        return call.backend.data.write(WriteRequest(table, rows), call).then(answer)

    def answer(written: Written) -> bytes:
        call.failures = written.failures
        return encode_written(written)

    return with_table(call, write, profiles, True, any_transactional(rows), message.table)


def _tablets(call: Call, ref: TableRef) -> list[TabletStatus]:
    backend = backend_for(call, ref.name)
    return backend.admin.tablets(resolve(backend, ref))


def _drop_range(call: Call, request: tuple[TableRef, KeyRange]) -> None:
    check_ranges([request[1]], False)
    backend = backend_for(call, request[0].name)
    backend.admin.drop_range(resolve(backend, request[0]), request[1])


def _create_table(
    backend: Backend, name: str, schema: Schema, splits: list[bytes], changes: list[TableChange]
) -> TableEntry:
    split_table_path(name)
    check_schema(schema)
    starts = [KEY_ORDERS[schema.key_order].stored(key) for key in splits]
    return backend.admin.create_table(name, schema, starts, changes)


def _import_table(
    backend: Backend, table: TableEntry, tablets: list[TabletEntry], changes: list[TableChange]
) -> TableEntry:
    check_schema(table.schema)
    return backend.backups.import_table(table, tablets, changes)


def _split(call: Call, request: tuple[TableRef, bytes]) -> None:
    ref, key = request
    call.backend.admin.split(resolve(call.backend, ref), KEY_ORDERS[ref.key_order].stored(key))


def placement_methods() -> list[Method]:
    """For administrators only: load gives away which rows exist, and who reads."""
    return [
        serve(
            placement.LOAD, lambda c, ref: c.backend.admin.placement().load(resolve(c.backend, ref))
        ),
        serve(
            placement.HISTORY,
            lambda c, ref: c.backend.admin.placement().history(resolve(c.backend, ref)),
        ),
        serve(placement.OVERVIEW, lambda call, _: call.backend.admin.placement().overview()),
        serve(placement.MOVE, _move),
        serve(
            placement.SET_BALANCING,
            lambda call, on: call.backend.admin.placement().set_balancing(on),
        ),
    ]


def _move(call: Call, request: tuple[TableRef, bytes, str]) -> None:
    ref, key, address = request
    call.backend.admin.placement().move(resolve(call.backend, ref), key, address)
