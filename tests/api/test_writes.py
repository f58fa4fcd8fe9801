import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import ostraca
from ostraca import Family
from ostraca import filters as f
from ostraca import mutations as m


def values(table, column, key="r"):
    return [cell.value for cell in table.cells(key, column, versions="all")]


def test_every_put_is_a_new_version_even_in_one_batch(web):
    with web.batch() as batch:
        for n in range(500):
            batch.put("r", {"anchor:x": str(n), "contents:": str(n)})
    assert len(values(web, "anchor:x")) == 500
    assert values(web, "contents:") == [b"499", b"498", b"497"]


def test_a_write_after_a_delete_shows_whatever_its_timestamp(web):
    web.put("r", {"anchor:x": "new"}, timestamp=100)
    web.flush()
    web.delete("r")
    web.put("r", {"anchor:x": "old"}, timestamp=1)
    assert values(web, "anchor:x") == [b"old"]


def test_deleting_the_newest_version_does_not_revive_a_collected_one(web):
    for n in range(1, 6):
        web.put("r", {"contents:": str(n)}, timestamp=n)
    web.delete("r", "contents:", start=5)
    assert values(web, "contents:") == [b"4", b"3"]


def test_a_row_write_that_fails_changes_nothing(web):
    with pytest.raises(ostraca.NotFound, match="nope"):
        web.mutate("r", [m.set_cell("anchor:x", "v"), m.set_cell("nope:x", "v")])
    assert web.row("r") is None


def test_a_batch_reports_the_rows_that_failed_and_writes_the_rest(web):
    rows = {"a": "anchor:x", "b": "nope:x", "": "anchor:x", "c": "anchor:x"}
    with pytest.raises(ostraca.BatchError) as caught, web.batch() as batch:  # noqa: PT012
        for key, column in rows.items():
            batch.put(key, {column: "v"})
    assert {key for key, _ in caught.value.failures} == {b"b", b""}
    assert [row.key for row in web.scan()] == [b"a", b"c"]


def test_a_batch_whose_block_raises_keeps_the_calls_made(web):
    with pytest.raises(KeyError), web.batch() as batch:  # noqa: PT012
        batch.put("a", {"anchor:x": "v"})
        raise KeyError
    assert web.get("a", "anchor:x") == b"v"


def test_concurrent_increments_each_count_once(web):
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda _: web.increment("r", "contents:n"), range(400)))
    assert sorted(seen) == list(range(1, 401))


def test_only_one_of_many_conditional_writes_wins(web):
    def claim(n):
        claimed = f.ColumnRange("anchor")
        return not web.check_and_mutate("r", claimed, otherwise=[m.set_cell("anchor:x", str(n))])

    with ThreadPoolExecutor(8) as pool:
        winners = [n for n, won in enumerate(pool.map(claim, range(40))) if won]
    assert values(web, "anchor:x") == [str(n).encode() for n in winners]
    assert len(winners) == 1


def test_a_row_is_read_whole_across_locality_groups(db):
    table = db.create_table("t", {"a": "maxversions=1", "b": Family(locality_group="other")})
    table.put("r", {"a:": "", "b:": ""})

    def write():
        for n in range(200):
            table.put("r", {"a:": str(n), "b:": str(n)})
            if n % 40 == 0:
                table.compact()

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            row = table.row("r")
            assert row["a:"] == row["b:"]
            time.sleep(0)
        writing.result()


def test_counters_wrap_and_refuse_other_values(web):
    assert web.increment("r", "anchor:n", 2**63 - 1) == 2**63 - 1
    assert web.increment("r", "anchor:n") == -(2**63)
    assert web.append("r", "anchor:s", "a") + web.append("r", "anchor:s", "b") == b"aab"
    with pytest.raises(ostraca.FailedPrecondition, match="8-byte"):
        web.increment("r", "anchor:s")


@pytest.mark.parametrize(("kind", "result"), [("sum", 4), ("min", -3), ("max", 5)])
def test_aggregates_fold_their_inputs(db, kind, result):
    table = db.create_table("t", {"n": Family(aggregate=kind)})
    for amount in (2, -3, 5):
        table.add("r", "n:x", amount)
    assert int.from_bytes(table.get("r", "n:x"), signed=True) == result
    with pytest.raises(ostraca.InvalidArgument, match="type mismatch"):
        table.put("r", {"n:x": "v"})


def test_a_token_makes_an_add_count_once_even_across_a_delete(db):
    table = db.create_table("t", {"n": Family(aggregate="sum")})
    table.add("r", "n:x", 1, token="token-one")
    table.compact()
    table.add("r", "n:x", 1, token="token-one")
    assert int.from_bytes(table.get("r", "n:x")) == 1
    table.delete("r")
    table.add("r", "n:x", 1, token="token-one")
    assert list(table.scan()) == []


def test_a_cell_already_expired_is_refused_unless_allowed(db):
    table = db.create_table("t", {"f": "maxage=1d"})
    with pytest.raises(ostraca.InvalidArgument, match="allow_expired"):
        table.put("r", {"f:": "v"}, timestamp=40)
    table.put("r", {"f:": "v"}, timestamp=40, allow_expired=True)
    assert table.row("r") is None


def test_a_table_of_milliseconds_refuses_finer_times(db):
    table = db.create_table("t", ["f"], granularity="millis")
    table.put("r", {"f:": "v"})
    assert table.cells("r")[0].timestamp % 1000 == 0
    with pytest.raises(ostraca.InvalidArgument, match="granularity"):
        table.put("r", {"f:": "v"}, timestamp=1001)


@pytest.mark.parametrize(
    ("write", "error", "words"),
    [
        (lambda t: t.put("k" * 4097, {"anchor:": ""}), ostraca.InvalidArgument, "4096"),
        (lambda t: t.put("r", {"anchor:" + "q" * 16385: ""}), ostraca.InvalidArgument, "16384"),
        (lambda t: t.put("r", {}), ostraca.InvalidArgument, "at least one"),
        (lambda t: t.put("r", {"anchor:": 1}), TypeError, "to_bytes"),
        (lambda t: t.put("r", {"anchor:": None}), TypeError, "delete"),
        (lambda t: t.put("r", {"anchor:": ""}, timestamp=time.time_ns()), ValueError, "nanosec"),
        (lambda t: t.delete("r", []), ostraca.InvalidArgument, "empty"),
        (lambda t: t.delete("r", "anchor", start=1), ostraca.InvalidArgument, "columns"),
        (lambda t: t.delete_prefix(""), ostraca.InvalidArgument, "delete_all_rows"),
        (lambda t: t.add("r", "anchor:", 1), ostraca.InvalidArgument, "not an aggregate"),
    ],
)
def test_a_bad_write_says_why_and_changes_nothing(web, write, error, words):
    web.put("r", {"anchor:": "before"})
    with pytest.raises(error, match=words):
        write(web)
    assert [row.to_dict() for row in web.scan()] == [{b"anchor:": b"before"}]
