"""Tables, as HBase's clients manage them. These handlers may wait."""

import logging
from concurrent.futures import ThreadPoolExecutor

import msgspec

from ostraca.backend.admin import Admin, TabletStatus
from ostraca.catalog.tables import SetAttribute, TableEntry
from ostraca.frontends.thrift.calls import Namespaces, ThriftCall, ended, java_error
from ostraca.frontends.thrift.gc_limits import limits_of, rule_for
from ostraca.frontends.thrift.protocols import (
    BYTE,
    I32,
    I64,
    LIST,
    MAP,
    STRING,
    STRUCT,
    BinaryWriter,
)
from ostraca.model.errors import Error, InvalidArgument, TableNotFound
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.ranges import before_end
from ostraca.model.schema import AddFamily, Schema
from ostraca.rpc.addresses import split_address

# The table's attributes. Other clients can use a disabled table as ever.
_DISABLED = "hbase.disabled"
_OPTIONS = "hbase.options"

_log = logging.getLogger(__name__)


class _FamilyOptions(msgspec.Struct, array_like=True):
    """They change nothing here, and are only given back."""

    compression: str = "NONE"
    bloom_filter: str = "NONE"
    in_memory: bool = False
    block_cache: bool = False


class ThriftTables:
    def __init__(self, namespaces: Namespaces, port: int) -> None:
        self._namespaces = namespaces
        self._port = port
        self._compactor = ThreadPoolExecutor(1, "thrift-compact")
        self._to_compact: set[str] = set()

    def close(self) -> None:
        self._compactor.shutdown(wait=False, cancel_futures=True)

    def names(self, call: ThriftCall) -> bytes:
        tables = call.backend.admin.tables(self._namespaces.prefix)
        out = call.reply()
        out.field(LIST, 0)
        out.items(STRING, len(tables))
        for name in sorted(self._namespaces.name_of(table.name) for table in tables):
            out.string(name)
        return ended(out)

    def create(self, call: ThriftCall) -> bytes:
        families, options = [], {}
        for given in call.arguments().structs(2):
            name = given.text(1).partition(b":")[0].decode("utf-8", "replace")
            families.append(AddFamily(name, rule_for(given.number(2, 3), given.number(9, -1))))
            compression, bloom = (given.text(id)[:20].decode("latin-1") or "NONE" for id in (3, 5))
            flags = bool(given.number(4)), bool(given.number(8))
            options[name] = _FamilyOptions(compression.upper(), bloom.upper(), *flags)
        if not families:
            raise InvalidArgument("a table needs at least one column family")
        schema = Schema(granularity="millis").changed(*families)
        echoed = SetAttribute(_OPTIONS, msgspec.json.encode(options))
        call.backend.admin.create_table(call.table, schema, (), [echoed])
        return call.nothing()

    def families(self, call: ThriftCall) -> bytes:
        table = call.backend.admin.describe(call.table)
        stored = table.attributes.get(_OPTIONS, b"{}")
        options = msgspec.json.decode(stored, type=dict[str, _FamilyOptions])
        out = call.reply()
        out.field(MAP, 0)
        out.pairs(STRING, STRUCT, len(table.schema.families))
        for family in sorted(table.schema.families, key=lambda family: family.name):
            name, own = f"{family.name}:".encode(), options.get(family.name, _FamilyOptions())
            versions, seconds = limits_of(family.gc)
            out.string(name)
            out.string_field(1, name)
            out.integer_field(I32, 2, versions)
            out.string_field(3, own.compression.encode())
            out.bool_field(4, own.in_memory)
            out.string_field(5, own.bloom_filter.encode())
            out.bool_field(8, own.block_cache)
            out.integer_field(I32, 9, seconds)
            out.stop()
        return ended(out)

    def is_enabled(self, call: ThriftCall) -> bytes:
        out = call.reply()
        out.bool_field(0, _DISABLED not in call.backend.admin.describe(call.table).attributes)
        return ended(out)

    def disable(self, call: ThriftCall) -> bytes:
        require_enabled(call.backend.admin.describe(call.table))
        call.backend.admin.alter_table(call.table, [SetAttribute(_DISABLED, b"true")])
        return call.nothing()

    def enable(self, call: ThriftCall) -> bytes:
        _require_disabled(call.backend.admin.describe(call.table))
        call.backend.admin.alter_table(call.table, [SetAttribute(_DISABLED, None)])
        return call.nothing()

    def delete(self, call: ThriftCall) -> bytes:
        _require_disabled(call.backend.admin.describe(call.table))
        call.backend.admin.delete_table(call.table)
        return call.nothing()

    def compact(self, call: ThriftCall) -> bytes:
        """It only starts the work."""
        table = call.backend.admin.describe(call.table)
        if not call.caller.is_root:
            call.caller.rights(table.name).require("admin")
        if table.name not in self._to_compact:
            self._to_compact.add(table.name)
            self._compactor.submit(self._compact, call.backend.admin, table)
        return call.nothing()

    def regions(self, call: ThriftCall) -> bytes:
        out = call.reply()
        out.field(LIST, 0)
        try:
            table = call.backend.admin.describe(call.table)
        except TableNotFound:
            out.items(STRUCT, 0)
            return ended(out)
        tablets = call.backend.admin.tablets(table)
        out.items(STRUCT, len(tablets))
        for tablet in tablets:
            self._write_region(out, table, tablet)
        return ended(out)

    def region(self, call: ThriftCall) -> bytes:
        """It is asked for as a row of HBase's own catalog: `TABLE,KEY,ID`."""
        name, _, rest = call.arguments().text(1).partition(b",")
        table = call.backend.admin.describe(self._namespaces.path_of(name))
        key = KEY_ORDERS[table.schema.key_order].bound(rest.rpartition(b",")[0])
        out = call.reply()
        out.field(STRUCT, 0)
        tablets = call.backend.admin.tablets(table)
        self._write_region(out, table, next(it for it in tablets if before_end(key, it.end)))
        return ended(out)

    def _write_region(self, out: BinaryWriter, table: TableEntry, tablet: TabletStatus) -> None:
        order = KEY_ORDERS[table.schema.key_order]
        start, end = (key and order.decode(key) for key in (tablet.start, tablet.end))
        host, port = split_address(tablet.owner) if tablet.owner else ("localhost", self._port)
        out.string_field(1, start)
        out.string_field(2, end)
        out.integer_field(I64, 3, table.id)
        out.string_field(4, b"%b,%b,%d" % (self._namespaces.name_of(table.name), start, table.id))
        out.integer_field(BYTE, 5, 1)
        out.string_field(6, host.encode())
        out.integer_field(I32, 7, port)
        out.stop()

    def _compact(self, admin: Admin, table: TableEntry) -> None:
        self._to_compact.discard(table.name)
        try:
            admin.compact(table)
        except Error as error:
            _log.warning("cannot compact %s: %s", table.name, error)


def require_enabled(table: TableEntry) -> None:
    if _DISABLED in table.attributes:
        raise java_error("TableNotEnabledException", f"{table.short_name} is disabled")


def _require_disabled(table: TableEntry) -> None:
    if _DISABLED not in table.attributes:
        raise java_error("TableNotDisabledException", table.short_name)
