"""One caller's heavy work leaves the others served. `python -m bench isolation` times the same."""

import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from google.cloud.bigtable_v2.types import MutateRowRequest, ReadRowsRequest

import ostraca
from ostraca.model.limits import MIB
from ostraca.runtime.future import Future
from ostraca.service.calls import Method
from ostraca.storage.disk import RealDisk
from tests.support.data_api import refused
from tests.support.servers import serve_folder
from tests.support.tokens import INSTANCE
from tests.support.waiting import eventually
from tests.support.world import FakeWorld

DATA = "/google.bigtable.v2.Bigtable"
TABLE = f"{INSTANCE}/tables/t"
OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.http2.bdp_probe", 0)]
LIMIT = 2 * MIB
PATIENCE = 60


@pytest.fixture
def served(tmp_path):
    """It has `LIMIT` for requests. Calls of Hold end when `release` is done."""
    release, held = Future(), []

    def hold(call):
        held.append(len(call.request))
        return release.then(bytes)

    methods = [
        Method("/test/Hold", hold, inline=True, locate=lambda request: (TABLE, "")),
        Method("/test/Scan", lambda _: iter(lambda: bytes(200_000), None), True, True, "read"),
    ]
    with serve_folder(tmp_path, methods=methods, world=FakeWorld()) as running:
        running.release, running.held = release, held
        running.budget = running.server.memory
        running.budget.limit = LIMIT
        for name in ("t", "other"):
            families = {"f": None, "n": ostraca.Family(aggregate="sum")}
            ostraca.Database(running.host).create_table(name, families).put("r", {"f:": "v"})
        yield running
        eventually(lambda: running.budget.total == 0 and running.budget.overdrawn is None)


def passing_time(served, condition):
    return eventually(lambda: served.host.world.advance(500_000) or condition())


@pytest.mark.parametrize(("size", "count"), [(10, 600), (100_000, 60)])
def test_stalled_requests_hold_bounded_memory_and_only_their_sender_is_refused(served, size, count):
    held = served.held
    with served.channel(OWN_CONNECTION) as greedy, served.channel(OWN_CONNECTION) as modest:
        calls = [greedy.unary_unary("/test/Hold").future(bytes(size)) for _ in range(count)]
        passing_time(served, lambda: len(held) + sum(call.done() for call in calls) == count)
        refusals = [call.exception().code() for call in calls if call.done()]
        admitted = len(held)
        last = modest.unary_unary("/test/Hold").future(bytes(size // 4))
        eventually(lambda: len(held) > admitted or last.done())
        assert sum(held) <= LIMIT
        served.release.set_result(b"")
        assert last.result() == b""
        assert set(refusals) == {grpc.StatusCode.UNAVAILABLE}
        assert greedy.unary_unary("/test/Hold")(bytes(size)) == b""


def test_writes_larger_than_the_budget_are_read_one_at_a_time(served):
    cell = {"set_cell": {"family_name": "f", "value": bytes(3 * MIB)}}
    requests = [
        MutateRowRequest.serialize({"table_name": TABLE, "row_key": key, "mutations": [cell]})
        for key in (b"a", b"b", b"c")
    ]
    with served.channel() as channel, served.connect(patience=0) as db:
        first = channel.unary_unary("/test/Hold").future(bytes(3 * MIB))
        eventually(lambda: served.held)
        writes = [channel.unary_unary(f"{DATA}/MutateRow").future(each) for each in requests]
        eventually(lambda: len(served.budget.waiting) == 3)
        db.table("other").put("r", {"f:": "meanwhile"})
        assert db.table("t").count() == 1
        served.release.set_result(b"")
        assert [call.result() for call in (first, *writes)] == [b""] * 4
        assert db.table("t").count() == 4


def test_reads_larger_than_the_budget_are_built_one_at_a_time(served):
    ostraca.Database(served.host).table("t").put("r", {"f:": bytes(MIB)})
    copies = {"interleave": {"filters": [{"pass_all_filter": True}] * 10}}
    request = ReadRowsRequest.serialize({"table_name": TABLE, "filter": copies})
    with served.channel(OWN_CONNECTION) as channel, served.connect(patience=0) as db:
        first = channel.unary_stream(f"{DATA}/ReadRows")(request)
        sizes = [len(next(first))]
        others = [channel.unary_stream(f"{DATA}/ReadRows")(request) for _ in range(3)]
        eventually(lambda: len(served.budget.waiting) == 3)
        assert served.budget.total < LIMIT < 10 * MIB < served.budget.overdrawn.size
        assert db.table("other").get("r", "f:") == b"v"
        with ThreadPoolExecutor() as pool:
            first_size, *rest = pool.map(lambda each: sum(map(len, each)), [first, *others])
        assert {(first_size + sizes[0]) // MIB, *(size // MIB for size in rest)} == {10}


def test_paused_scans_give_way_to_others_and_are_told_to_try_again(served):
    def resumable(scan):
        with refused("UNAVAILABLE"):
            list(scan)
        return True

    channels = [served.channel(OWN_CONNECTION) for _ in range(15)]
    scans = [channel.unary_stream("/test/Scan")(b"") for channel in channels]
    eventually(lambda: served.budget.waiting)
    with served.channel() as channel, ThreadPoolExecutor() as pool:
        request = ReadRowsRequest.serialize({"table_name": TABLE})
        other = pool.submit(list, channel.unary_stream(f"{DATA}/ReadRows")(request))
        passing_time(served, lambda: other.done() and any(scan.done() for scan in scans))
        assert other.result()
    assert all(resumable(scan) for scan in scans if scan.done())
    for channel in channels:
        channel.close()


def add_to_rows(table):
    with table.batch() as batch:
        batch.mutate("r", [ostraca.mutations.add_to_cell("n:", 1)])


def delete_prefix(table):
    table.put("kept", {"f:": "v"})  # So that there is something to flush.
    table.delete_prefix("s")


@pytest.mark.parametrize(
    ("heavy", "stuck"), [(add_to_rows, "read"), (delete_prefix, "sync_folder")]
)
def test_a_write_that_waits_for_an_sstable_holds_up_no_other_table(
    served, monkeypatch, heavy, stuck
):
    reached, go_on, real = threading.Event(), threading.Event(), getattr(RealDisk, stuck)

    def wait(disk, *arguments):
        if stuck == "read" or arguments[0].name == "sstables":
            reached.set()
            assert go_on.wait(PATIENCE)
        return real(disk, *arguments)

    with served.connect(patience=0) as db, ThreadPoolExecutor() as pool:
        add_to_rows(db.table("t"))
        db.table("t").flush()
        monkeypatch.setattr(RealDisk, stuck, wait)
        monkeypatch.setattr(RealDisk, "read_cached", lambda *arguments: None)
        running = pool.submit(heavy, db.table("t"))
        assert reached.wait(PATIENCE)
        db.table("other").put("r", {"f:": "meanwhile"})
        assert not running.done()
        go_on.set()
        running.result()
