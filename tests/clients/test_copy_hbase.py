"""`ostraca copy` to and from a server of HBase's Thrift API."""

import pytest

import ostraca
from tests.support.shell import Shell
from tests.support.thrift import serve_thrift


@pytest.fixture
def hbase(tmp_path):
    with serve_thrift(tmp_path / "server") as running:
        yield f"hbase://{running.thrift_address}?protocol=compact"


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
    there = shell.run(f"copy t=shop:t --from source --to {hbase} --verify")
    assert "same 2 rows" in there.stdout
    assert "'both' keeps more" in there.stderr
    assert "'sums' holds plain 8-byte integers" in there.stderr
    assert "2 rows (14 cells)" in shell(f"copy shop:t=t --from {hbase} --to back")
    shell("copy --from source --to back --verify-only")
    with ostraca.open("back") as db:
        kept = {name: family.gc for name, family in db.table("t").families.items()}
    assert kept == {"all": "never", "few": rules["few"], "both": "never", "sums": "never"}
    assert "not found in HBase" in shell.fails(f"copy u --from {hbase} --to back", 3)
