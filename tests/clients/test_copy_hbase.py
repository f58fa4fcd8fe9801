"""`ostraca copy` to and from a server of HBase's Thrift API."""

import socket
import threading
from collections import defaultdict
from contextlib import suppress

import happybase  # noqa: F401  (It loads the module below.)
import Hbase_thrift as api
import pytest
from thriftpy2.protocol import TBinaryProtocol
from thriftpy2.thrift import TProcessor
from thriftpy2.transport import TBufferedTransport, TSocket, TTransportException

import ostraca
from tests.support.shell import Shell


class Gateway:
    """The calls that a copy makes, on tables in memory."""

    def __init__(self):
        self.families, self.scanners = {}, []
        self.cells = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))

    def getTableNames(self):
        return list(self.families)

    def createTable(self, table, families):
        self.families[table] = {family.name: family for family in families}

    def getColumnDescriptors(self, table):
        return self.families[table]

    def getTableRegions(self, table):
        return [api.TRegionInfo(b"", b"b"), api.TRegionInfo(b"b", b"")]

    def mutateRowsTs(self, table, rows, time, attributes):
        for row in rows:
            for mutation in row.mutations:
                self.cells[table][row.row][mutation.column][time] = mutation.value

    def getVer(self, table, key, column, count, attributes):
        versions = sorted(self.cells[table][key][column].items(), reverse=True)
        return [api.TCell(value, time) for time, value in versions[:count]]

    def scannerOpenWithScan(self, table, scan, attributes):
        rows = [
            api.TRowResult(key, {name: self.getVer(table, key, name, 1, {})[0] for name in columns})
            for key, columns in sorted(self.cells[table].items())
            if (scan.startRow or b"") <= key < (scan.stopRow or b"\xff")
        ]
        self.scanners.append(rows)
        return next(at for at, each in enumerate(self.scanners) if each is rows)

    def scannerGetList(self, scanner, count):
        rows, self.scanners[scanner] = (
            self.scanners[scanner][:count],
            self.scanners[scanner][count:],
        )
        return rows

    def scannerClose(self, scanner):
        pass


@pytest.fixture
def hbase():
    processor = TProcessor(api.Hbase, Gateway())

    def serve(connection):
        protocol = TBinaryProtocol(
            TBufferedTransport(TSocket(sock=connection)), decode_response=False
        )
        with connection, suppress(TTransportException):
            while True:
                processor.process(protocol, protocol)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=serve, args=listener.accept()[:1], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"hbase://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


def test_tables_go_to_hbase_and_come_back(hbase, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shell, time = Shell(), 4_000_000_000_000_000
    rules = {
        "all": None,
        "few": "maxversions=2 or maxage=30d",
        "both": "maxversions=1 and maxage=1d",
    }
    with ostraca.open("source") as db:
        table = db.create_table("t", rules | {"sums": ostraca.Family(aggregate="sum")})
        for key in [b"a", b"b\xfe"]:
            table.add(key, "sums:n", -3)
            for version in range(2):
                values = {"all:": b"\xff", "few:q:r": str(version), "both:\0": ""}
                table.put(key, values, timestamp=time + 1000 * version)
    there = shell.run(f"copy --from source --to {hbase} --verify")
    assert "same 2 rows" in there.stdout
    assert "'both' keeps more" in there.stderr
    assert "'sums' holds plain 8-byte integers" in there.stderr
    assert "2 rows (14 cells)" in shell(f"copy --from {hbase} --to back")
    shell("copy --from source --to back --verify-only")
    with ostraca.open("back") as db:
        kept = {name: family.gc for name, family in db.table("t").families.items()}
    assert kept == {"all": "never", "few": rules["few"], "both": "never", "sums": "never"}
    assert "not found in HBase" in shell.fails(f"copy u --from {hbase} --to back", 3)
