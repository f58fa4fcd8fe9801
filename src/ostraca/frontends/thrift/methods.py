# Compiled by mypyc.
"""The table of HBase's Thrift methods. Its numbers are the ids of each one's arguments."""

from collections.abc import Callable
from functools import partial
from typing import Final, final

from ostraca.catalog.tables import TableEntry
from ostraca.frontends.thrift import reads, writes
from ostraca.frontends.thrift.calls import SERVICE, Namespaces, ThriftCall
from ostraca.frontends.thrift.messages import subject
from ostraca.frontends.thrift.scanners import Scanners
from ostraca.frontends.thrift.tables import ThriftTables, require_enabled
from ostraca.model.errors import InvalidArgument
from ostraca.service.calls import Access, Call, Method, Reply
from ostraca.service.profile_check import ProfileCheck
from ostraca.service.table_lookup import with_table

_ATOMIC: Final = ("atomicIncrement", "increment", "append", "checkAndPut")
_WITHOUT_TABLE: Final = ("getTableNames", "getRegionInfo")


@final
class ThriftMethods:
    """Each reaches tables only through its call's backend, which checks the caller's rights."""

    def __init__(self, namespaces: Namespaces, profiles: ProfileCheck, port: int) -> None:
        self.by_name: dict[bytes, Method] = {}
        self._namespaces = namespaces
        self._profiles = profiles
        self._scanners = scanners = Scanners()
        self._tables = tables = ThriftTables(namespaces, port)
        readers: dict[str, Callable[[ThriftCall, TableEntry], Reply]] = {
            # The ids of the number of versions and the timestamp, or 0 for none.
            "get": partial(reads.get_cells, 0, 0),
            "getVer": partial(reads.get_cells, 4, 0),
            "getVerTs": partial(reads.get_cells, 5, 4),
            # Whether there are several keys, and the ids of the columns and the timestamp.
            "getRow": partial(reads.get_rows, False, 0, 0),
            "getRowWithColumns": partial(reads.get_rows, False, 3, 0),
            "getRowTs": partial(reads.get_rows, False, 0, 3),
            "getRowWithColumnsTs": partial(reads.get_rows, False, 3, 4),
            "getRows": partial(reads.get_rows, True, 0, 0),
            "getRowsWithColumns": partial(reads.get_rows, True, 3, 0),
            "getRowsTs": partial(reads.get_rows, True, 0, 3),
            "getRowsWithColumnsTs": partial(reads.get_rows, True, 3, 4),
            # Of the stop row, the columns and the timestamp.
            "scannerOpen": partial(scanners.open_range, 0, 3, 0),
            "scannerOpenTs": partial(scanners.open_range, 0, 3, 4),
            "scannerOpenWithStop": partial(scanners.open_range, 3, 4, 0),
            "scannerOpenWithStopTs": partial(scanners.open_range, 3, 4, 5),
            "scannerOpenWithPrefix": scanners.open_prefix,
            "scannerOpenWithScan": scanners.open_scan,
            "scannerGet": scanners.next_rows,
            "scannerGetList": scanners.next_rows,
        }
        writers: dict[str, Callable[[ThriftCall, TableEntry], Reply]] = {
            # Of the timestamp.
            "mutateRow": partial(writes.mutate_row, 0),
            "mutateRowTs": partial(writes.mutate_row, 4),
            "mutateRows": partial(writes.mutate_rows, 0),
            "mutateRowsTs": partial(writes.mutate_rows, 3),
            # Of the column and the timestamp.
            "deleteAll": partial(writes.delete, 3, 0),
            "deleteAllTs": partial(writes.delete, 3, 4),
            "deleteAllRow": partial(writes.delete, 0, 0),
            "deleteAllRowTs": partial(writes.delete, 0, 3),
            "atomicIncrement": writes.atomic_increment,
            "increment": writes.increment,
            "append": writes.append,
            "checkAndPut": writes.check_and_put,
        }
        for name, handler in readers.items():
            self._add(name, partial(self._on_table, handler, False, False), "read", True)
        for name, handler in writers.items():
            self._add(name, partial(self._on_table, handler, True, name in _ATOMIC), "write", True)
        self._add("scannerClose", scanners.close, "read", True)
        self._add(
            "incrementRows", partial(writes.increment_rows, namespaces, profiles), "write", True
        )
        self._add("getTableNames", tables.names, "read")
        self._add("getColumnDescriptors", tables.families, "read")
        self._add("getTableRegions", tables.regions, "read")
        self._add("getRegionInfo", tables.region, "read")
        self._add("isTableEnabled", tables.is_enabled, "read")
        self._add("createTable", tables.create, "admin")
        self._add("deleteTable", tables.delete, "admin")
        self._add("enableTable", tables.enable, "admin")
        self._add("disableTable", tables.disable, "admin")
        self._add("compact", tables.compact, "admin")
        self._add("majorCompact", tables.compact, "admin")

    def table_of(self, call: ThriftCall, compact: bool) -> str:
        """The full name of the table that a call is about, for admission and for its handler."""
        name = call.method.path[len(SERVICE) :]
        if name in _WITHOUT_TABLE:
            return ""
        about = subject(call.request, compact)
        if isinstance(about, int):
            return self._scanners.table_of(about)
        if not about and name != "incrementRows":
            raise InvalidArgument("the call's first argument must name a table or a scanner")
        return self._namespaces.path_of(about) if about else ""

    def close(self) -> None:
        self._tables.close()

    def _add(
        self,
        name: str,
        handler: Callable[[ThriftCall], Reply],
        access: Access,
        inline: bool = False,
    ) -> None:
        method = Method(SERVICE + name, partial(_handle, handler), False, inline, access)
        self.by_name[name.encode()] = method

    def _on_table(
        self,
        handler: Callable[[ThriftCall, TableEntry], Reply],
        writes: bool,
        atomic: bool,
        call: ThriftCall,
    ) -> Reply:
        return with_table(call, partial(_if_enabled, handler), self._profiles, writes, atomic)


def _handle(handler: Callable[[ThriftCall], Reply], call: Call) -> Reply:
    assert isinstance(call, ThriftCall)
    return handler(call)


def _if_enabled(
    handler: Callable[[ThriftCall, TableEntry], Reply], call: Call, table: TableEntry
) -> Reply:
    assert isinstance(call, ThriftCall)
    require_enabled(table)
    return handler(call, table)
