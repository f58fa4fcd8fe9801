"""HBase's Thrift API, through happybase and its generated client."""

from pathlib import Path

import happybase  # noqa: F401  (It loads the module below.)
import Hbase_thrift as api
import pytest
from thriftpy2.thrift import TApplicationException

from tests.support.thrift import hbase_client


def put(column, value):
    return api.Mutation(column=column, value=value)


def delete(column):
    return api.Mutation(isDelete=True, column=column)


def keys(rows):
    return b" ".join(key for key, _ in rows)


@pytest.mark.parametrize("transport", ["buffered", "framed"])
@pytest.mark.parametrize("protocol", ["binary", "compact"])
def test_every_transport_and_protocol_is_recognized(server, transport, protocol):
    values = {b"f:%d" % n: bytes([n]) * n for n in range(20)} | {b"f:": b"x" * 300_000}
    with hbase_client(server.thrift_address, transport=transport, protocol=protocol) as hbase:
        hbase.create_table("t", {"f": {"in_memory": True, "compression": "snappy"}})
        table = hbase.table("t")
        table.put(b"\xff\0", values, timestamp=1 << 50)
        assert dict(table.scan()) == dict(table.scan(sorted_columns=True)) == {b"\xff\0": values}
        assert table.cells(b"\xff\0", b"f:1", include_timestamp=True) == [(b"\1", 1 << 50)]
        for amount in (-(1 << 63), (1 << 63) - 1, -64, 64):
            assert table.counter_inc(b"%d" % amount, b"f:n", amount) == amount
        family = table.families()[b"f"]
    assert (family["in_memory"], family["block_cache_enabled"]) == (True, False)
    assert (family["compression"], family["time_to_live"]) == (b"SNAPPY", 2**31 - 1)


def test_other_clients_see_the_same_tables(server, hbase):
    hbase.create_table("shop:t", {"f": {"max_versions": 2, "time_to_live": 86_400}})
    hbase.create_table("default:u", {"f": {}})
    hbase.table("u").put("k", {"f:q": "v"}, timestamp=5)
    assert hbase.tables() == [b"shop:t", b"u"]
    with server.connect(instance="shop") as db:
        assert db.table("t").families["f"].gc == "maxversions=2 or maxage=1d"
    with server.connect() as db:
        assert [tuple(cell) for cell in db.table("u").row("k")] == [("f", b"q", 5000, b"v")]
        db.table("u").split("m")
    assert [region["start_key"] for region in hbase.table("u").regions()] == [b"", b"m"]
    assert hbase.client.getRegionInfo(b"u,x,99999").startKey == b"m"
    assert hbase.table("missing").regions() == []


def test_a_table_is_disabled_before_it_is_deleted(hbase, table):
    def fails(call, name):
        with pytest.raises(api.IOError) as raised:
            call()
        assert name in str(raised.value.message)

    with pytest.raises(api.AlreadyExists):
        hbase.create_table("t", {"f": {}})
    hbase.compact_table("t", major=True)
    fails(lambda: hbase.delete_table("t"), "TableNotDisabledException")
    fails(lambda: table.put("k", {"nope:q": "v"}), "NoSuchColumnFamilyException")
    fails(lambda: table.row("k", ["nope"]), "NoSuchColumnFamilyException")
    hbase.disable_table("t")
    assert not hbase.is_table_enabled("t")
    fails(lambda: table.row("k"), "TableNotEnabledException")
    hbase.enable_table("t")
    hbase.delete_table("t", disable=True)
    fails(lambda: table.row("k"), "TableNotFoundException")


def test_reads_take_versions_from_before_a_time(table):
    for time in (1, 2, 3):
        table.put("k", {"a:q": str(time)}, timestamp=time)
    table.put("j", {"z:": "j"})
    assert table.cells("k", "a:q", versions=2) == [b"3", b"2"]
    assert table.cells("k", "a", timestamp=3) == [b"2", b"1"]
    assert table.row("k", ["a", "a:q"], timestamp=2) == {b"a:q": b"1"}
    assert table.row("k", timestamp=0) == {}
    assert keys(table.rows(["k", "none", "j", "k"])) == b"k j k"


def test_puts_and_deletes_take_hbases_order(hbase, table):
    both = [put(b"a:q", b"v"), delete(b"a")]
    hbase.client.mutateRow(b"t", b"kept", both, {})
    hbase.client.mutateRowTs(b"t", b"timed", both[::-1], 5, {})
    hbase.client.mutateRows(b"t", [api.BatchMutation(b"batch", [it]) for it in both[::-1]], {})
    assert keys(table.scan()) == b"kept"
    for bad in ([put(b"a", b"v")], 1), ([put(b"a:q", b"v")], 1 << 60):
        with pytest.raises(api.IllegalArgument):
            hbase.client.mutateRowTs(b"t", b"k", *bad, {})


def test_a_timed_delete_includes_its_time(hbase, table):
    for time in (1, 2, 3):
        table.put("k", {"a:q": str(time), f"z:{time}": "v"}, timestamp=time)
    hbase.client.deleteAllTs(b"t", b"k", b"z", 1, {})
    assert table.row("k").keys() == {b"a:q", b"z:2", b"z:3"}
    hbase.client.deleteAllRowTs(b"t", b"k", 2, {})
    assert (table.cells("k", "a:q"), table.row("k", ["z"])) == ([b"3"], {b"z:3": b"v"})
    hbase.client.deleteAllRow(b"t", b"k", {})
    hbase.client.deleteAllRowTs(b"t", b"k", 2, {})
    assert table.row("k") == {}


def test_atomic_changes(hbase, table):
    client = hbase.client
    assert not client.checkAndPut(b"t", b"k", b"a:q", b"x", put(b"a:q", b"no"), {})
    assert client.checkAndPut(b"t", b"k", b"a:q", None, put(b"a:q", b""), {})
    assert client.checkAndPut(b"t", b"k", b"a:q", b"", put(b"a:q", b"x"), {})
    assert not client.checkAndPut(b"t", b"k", b"a:q", b"", put(b"a:q", b"no"), {})
    assert client.checkAndPut(b"t", b"k", b"a:q", b"x", put(b"a:q", b"y"), {})
    appended = client.append(api.TAppend(b"t", b"k", [b"z:q", b"a:q"], [b"1", b"2"]))
    assert [cell.value for cell in appended] == [b"y2", b"1"]
    client.increment(api.TIncrement(b"t", b"k", b"a:n", 2))
    client.incrementRows([api.TIncrement(b"t", b"k", b"a:n", 3)] * 2)
    client.incrementRows([])
    assert table.counter_get("k", "a:n") == 8
    with pytest.raises(api.IOError):
        table.counter_inc("k", "a:q")


def test_scanners_keep_their_bounds_in_both_directions(hbase, table):
    for key in "abcde":
        table.put(key, {"a:q": key})
    assert keys(table.scan("b", "d", batch_size=1)) == b"b c"
    assert keys(table.scan("d", "b", reverse=True, batch_size=1)) == b"d c"
    assert keys(table.scan("d", "b")) == b""
    client = hbase.client
    for scanner, expected in [
        (client.scannerOpen(b"t", b"d", [], {}), [b"d", b"e"]),
        (client.scannerOpenWithStop(b"t", b"", b"b", [b"a"], {}), [b"a"]),
        (client.scannerOpenWithPrefix(b"t", b"c", [b"a:q"], {}), [b"c"]),
        (client.scannerOpenTs(b"t", b"", [], 1, {}), []),
        (client.scannerOpenWithStopTs(b"t", b"a", b"b", [], 1 << 62, {}), [b"a"]),
    ]:
        assert [rows[0].row for rows in iter(lambda: client.scannerGet(scanner), [])] == expected  # noqa: B023


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("filter", [None, "PageFilter(2)"])
def test_rows_are_cut_into_parts_with_families_by_name(table, reverse, filter):
    for key in "jk":
        table.put(key, dict.fromkeys(["z:1", "z:2", "a:1", "a:2", "a:3"], "v"))
    options = {"scan_batching": 2, "batch_size": 2, "sorted_columns": True}
    parts = [(key, *part) for key, part in table.scan(reverse=reverse, filter=filter, **options)]
    columns = [(b"a:1", b"a:2"), (b"a:3", b"z:1"), (b"z:2",)]
    assert parts == [(k, *each) for k in [b"j", b"k"][:: -1 if reverse else 1] for each in columns]


def test_a_scanner_works_on_any_connection_until_it_is_closed(server, hbase, table):
    table.put("k", {"a:q": "v"})
    scanner = hbase.client.scannerOpen(b"t", b"", [], {})
    with hbase_client(server.thrift_address) as other:
        assert len(other.client.scannerGetList(scanner, 5)) == 1
        other.client.scannerClose(scanner)
    with pytest.raises(api.IllegalArgument):
        hbase.client.scannerGet(scanner)


def test_scanners_are_limited(hbase, table):
    columns = [b"a:" + b"x" * 15_000] * 4
    with pytest.raises(api.IOError) as raised:  # noqa: PT012
        for _ in range(40):
            hbase.client.scannerOpen(b"t", b"", columns, {})
    assert "too many scanners" in str(raised.value.message)
    with pytest.raises(TApplicationException):
        hbase.client.scannerOpen(b"t", b"", columns * 2, {})


def test_an_unknown_method_leaves_the_connection_open(hbase, table):
    with pytest.raises(TApplicationException) as raised:
        hbase.client.getRowOrBefore(b"t", b"k", b"a")
    assert raised.value.type == TApplicationException.UNKNOWN_METHOD
    assert hbase.tables() == [b"t"]


def test_the_manuals_example_runs(server, hbase):
    page = (Path(__file__).parents[3] / "docs/thrift.md").read_text()
    code = page.split("```python\n")[1].partition("```")[0]
    exec(code.replace("9090", server.thrift_address.split(":")[1]), {})
    assert hbase.tables() == [b"users"]
