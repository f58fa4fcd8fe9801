import queue
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace

import grpc
import pytest
from aetcd import rpc

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings, is_faulty
from ostraca.catalog.etcd_lease import Lease
from ostraca.catalog.etcd_watch import Watch
from ostraca.catalog.tables import TableEntry
from ostraca.cluster import trial
from ostraca.model.errors import (
    Conflict,
    DataDamaged,
    FailedPrecondition,
    InvalidArgument,
    Unauthenticated,
    Unavailable,
)
from ostraca.model.ranges import with_prefix
from ostraca.model.schema import Schema
from ostraca.runtime.world import RealWorld
from tests.support.clusters import new_etcd_settings
from tests.support.secured_etcd import SecuredEtcd
from tests.support.waiting import eventually


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def connect(stack, settings, world=None):
    client = stack.enter_context(closing(EtcdClient(settings)))
    return Lease(client, world or RealWorld(), seconds=60)


def own_etcd(stack, folder, **options):
    members = trial.start_etcd(folder, **options)
    for member in members:
        stack.callback(member.kill)
    for member in members:
        member.wait_until_ready()
    return members


@pytest.fixture
def lease(stack):
    return connect(stack, new_etcd_settings())


@pytest.fixture
def keys(lease):
    return lease.keys


def test_a_commit_needs_all_that_it_expects(keys):
    keys.commit({"a": None}, {"a": b"1", "b": b"2"})
    for expected in ({"a": None}, {"a": b"2"}, {"a": b"1", "c": b""}):
        with pytest.raises(Conflict):
            keys.commit(expected, {"b": None})
    with pytest.raises(Conflict):
        keys.guarded({"a": b"other"}).commit({}, {"b": None})
    keys.commit({"a": b"1"}, {"a": None})
    assert keys.scan("") == [("b", b"2")]


def test_a_commit_that_is_too_large_is_refused(keys):
    with pytest.raises(FailedPrecondition, match="too many operations"):
        keys.commit({}, {str(n): b"" for n in range(200)})


@pytest.mark.parametrize("succeeds", [True, False])
def test_a_commit_whose_answer_is_lost_happens_once(keys, monkeypatch, succeeds):
    keys.commit({}, {"a": b"old" if succeeds else b"other"})

    def lose_the_answer(*call):
        monkeypatch.undo()
        keys.client.call(*call)
        keys.commit({}, {"a": b"old"})  # Now a plain repeat would succeed.
        raise Unavailable("timed out")

    monkeypatch.setattr(keys.client, "call", lose_the_answer)
    with ExitStack() if succeeds else pytest.raises(Conflict):
        keys.commit({"a": b"old"}, {"a": b"new"})
    assert keys.get("a") == b"old"


def test_nothing_commits_once_the_lease_is_gone(lease, keys):
    keys.commit({}, {"mine": b"1", "kept": b"2"}, leased=["mine"])
    lease.revoke()
    for _ in range(2):
        with pytest.raises(Unavailable, match="lease"):
            keys.commit({}, {"late": b"3"})
    assert keys.scan("") == [("kept", b"2")]


def test_a_lease_lapses_on_its_holders_clock_before_etcd_lets_it_go(stack):
    world = RealWorld()
    now = [0.0]
    world.monotonic = lambda: now[0]
    lease = connect(stack, new_etcd_settings(), world)
    assert lease.holds()
    lease._renew = lambda: None
    now[0] = lease.seconds * 0.95
    assert not lease.holds()


def test_long_scans_and_neighbours(keys):
    chance = random.Random(1)
    names = sorted({f"t/{(b'user%d' % chance.randrange(10**6)).hex()}" for _ in range(4500)})
    for at in range(0, len(names), 100):
        keys.commit({}, dict.fromkeys(names[at : at + 100], b"x"))
    assert [key for key, _ in keys.scan("t/")] == names
    for probe in [*chance.sample(names, 5), names[0], names[2000] + "00", names[99][:-1], "t/ff"]:
        found = [key for key, _ in keys.around("t/", probe)]
        assert max(name for name in names if name <= probe) in found
        assert found == names[names.index(found[0]) :][: min(len(found), 64)]


def test_a_watch_gives_the_keys_and_then_whole_transactions(stack, keys):
    keys.commit({}, {"w/a": b"1", "x": b"0"})
    seen = queue.Queue()
    stack.callback(Watch(keys, "w/", lambda _, changes: seen.put(changes)).stop)
    assert seen.get(timeout=30) == {"w/a": b"1"}
    keys.commit({}, {"w/a": None, "w/b": b"2", "x": None})
    assert seen.get(timeout=30) == {"w/a": None, "w/b": b"2"}


def test_a_watch_reports_what_it_cannot_apply_and_skips_nothing(stack, keys, caplog):
    seen, refusing = queue.Queue(), threading.Event()

    def apply(revision, changes):
        if refusing.is_set():
            raise DataDamaged("cannot take it")
        seen.put(changes)

    keys.commit({}, {"a": b"1"})
    watch = Watch(keys, "", apply)
    stack.callback(watch.stop)
    assert seen.get(timeout=30) == {"a": b"1"}
    refusing.set()
    keys.commit({}, {"a": None})
    eventually(lambda: "cannot take it" in watch.failure)
    refusing.clear()
    assert seen.get(timeout=30) == {"a": None}
    eventually(lambda: not watch.failure)
    assert caplog.text.count("cannot take it") == 1


def test_a_value_of_any_size_is_read_whole_in_every_way(stack, keys):
    large, seen = random.Random(0).randbytes(3 * 2**20), queue.Queue()
    with pytest.raises(FailedPrecondition):  # An older node could not read its parts.
        keys.commit({}, {"t/a": large})
    keys.note_format_level(2)
    stack.callback(Watch(keys, "t/", lambda _, changes: seen.put(changes)).stop)
    assert seen.get(timeout=30) == {}
    both = {"t/a": large, "t/b": large[::-1]}
    keys.commit({"t/a": None}, both)
    assert keys.get("t/a") == large
    assert dict(keys.scan("t/")) == dict(keys.around("t/", "t/a")) == seen.get(timeout=30) == both


def parts(keys):
    start, end = with_prefix(f"{keys.client.settings.prefix}parts/".encode())
    request = rpc.RangeRequest(key=start, range_end=end, keys_only=True)
    return [pair.key for pair in keys.client.call("Range", request).kvs]


def test_parts_go_once_they_are_unused_and_not_while_they_are_staged(keys, monkeypatch):
    keys.note_format_level(2)
    keys.commit({}, {"a": b"1" * 10**5, "b": b"2" * 10**5})
    with pytest.raises(Conflict):
        keys.commit({"a": None}, {"a": b"3" * 10**5})

    def sweep_first(*transaction):
        monkeypatch.undo()
        keys.delete_unused_parts()
        return keys._once(*transaction)

    monkeypatch.setattr(keys, "_once", sweep_first)
    keys.commit({}, {"a": b"4" * 10**5, "b": None})
    keys.delete_unused_parts()
    assert len(parts(keys)) == 1
    assert keys.scan("") == [("a", b"4" * 10**5)]


def test_a_lost_part_makes_only_its_own_record_unreadable(keys):
    keys.note_format_level(2)
    catalog = Catalog(keys)
    large = TableEntry("large", 1, Schema(), 0, attributes={"a": bytes(10**5)})
    catalog.change(new=[large, TableEntry("small", 2, Schema(), 0)])
    keys.client.call("DeleteRange", rpc.DeleteRangeRequest(key=parts(keys)[0]))
    assert len(keys.scan("")) == 2
    with pytest.raises(DataDamaged, match="tables/large"):
        catalog.get(TableEntry, "large")


def test_a_wrong_address_is_named(stack):
    with pytest.raises(InvalidArgument, match="not an etcd address"):
        EtcdClient(EtcdSettings("localhost"))
    address = f"127.0.0.1:{trial.free_port()}"
    client = stack.enter_context(closing(EtcdClient(EtcdSettings(address))))
    with pytest.raises(Unavailable, match=f"cannot reach etcd at {address}"):
        EtcdKeyValues(client).counted(patience=0)


def test_one_member_of_three_may_be_lost(stack, tmp_path):
    members = own_etcd(stack, tmp_path, members=3)
    lease = connect(stack, EtcdSettings(",".join(member.address for member in members)))
    seen = queue.Queue()
    stack.callback(Watch(lease.keys, "", lambda _, changes: seen.put(changes)).stop)
    assert seen.get(timeout=30) == {}
    members[0].kill()
    lease.keys.commit({"a": None}, {"a": b"1"})
    assert seen.get(timeout=30) == {"a": b"1"}
    assert lease.holds()


def test_a_client_logs_in_again_when_etcd_has_forgotten_its_token(stack, tmp_path):
    etcd = stack.enter_context(SecuredEtcd(tmp_path))
    (member,), pair = etcd.members, etcd.pair
    settings = EtcdSettings(member.address, "/ostraca/", etcd.ca, pair, pair, "ostraca", "secret")
    keys = connect(stack, settings).keys
    keys.commit({"a": None}, {"a": b"1"})
    member.kill()
    member.start()
    keys.counted(patience=60)
    assert keys.get("a") == b"1"
    with pytest.raises(Unauthenticated, match="authentication failed"):
        connect(stack, replace(settings, password="wrong"))
    with pytest.raises(Unauthenticated, match="--etcd-user"):
        connect(stack, replace(settings, user=None)).keys.get("a")


def test_versions_that_can_renew_a_revoked_lease_are_known():
    assert all(map(is_faulty, ["3.3.27", "3.4.16", "3.4.37", "3.5.22", "3.6.4", "3.6.0-rc.1"]))
    assert not any(map(is_faulty, ["3.4.38", "3.5.23", "3.6.5", "3.7.0", "4.0.0"]))


@pytest.mark.parametrize("version", ["3.5.22", "3.5.23"])
def test_an_etcd_is_refused_for_the_version_of_any_member(stack, version):
    class Member(rpc.rpc_pb2_grpc.MaintenanceServicer):
        def Status(self, request, context):
            return rpc.rpc_pb2.StatusResponse(version=version)

    server = grpc.server(ThreadPoolExecutor(1))
    rpc.rpc_pb2_grpc.add_MaintenanceServicer_to_server(Member(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    stack.callback(server.stop, 0)
    client = EtcdClient(EtcdSettings(f"127.0.0.1:{trial.free_port()},127.0.0.1:{port}"))
    refusal = pytest.raises(FailedPrecondition, match=f"has version {version}")
    with closing(client), refusal if is_faulty(version) else nullcontext():
        client.check_versions()


def test_a_full_etcd_is_reported_with_the_remedy(stack, tmp_path):
    (member,) = own_etcd(stack, tmp_path, flags=["--quota-backend-bytes", 2**20])
    keys = connect(stack, EtcdSettings(member.address)).keys
    with pytest.raises(FailedPrecondition, match="etcdctl alarm disarm"):  # noqa: PT012
        for _ in range(1000):
            keys.commit({}, {"a": bytes(60_000)})
