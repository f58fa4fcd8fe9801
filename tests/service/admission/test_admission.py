import math
import time
from contextlib import closing

import grpc
import pytest
from google.cloud.bigtable_admin_v2 import types as admin
from google.cloud.bigtable_v2.types import MutateRowsRequest, ReadRowsRequest
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

import ostraca
from ostraca.client.connection import Connection
from ostraca.frontends.bigtable.admin.reservations import ReservationChange
from ostraca.frontends.native.profiles import RemoteProfiles
from ostraca.service.instances import Reservation
from tests.support.servers import serve_folder
from tests.support.tokens import INSTANCE, bearer, issue
from tests.support.world import FakeWorld

READ_ROWS = "/google.bigtable.v2.Bigtable/ReadRows"
INSTANCES = "/google.bigtable.admin.v2.BigtableInstanceAdmin"
TABLE = f"{INSTANCE}/tables/t"


@pytest.fixture
def served(tmp_path):
    with serve_folder(tmp_path, world=FakeWorld()) as running:
        with ostraca.Database(running.host).create_table("t", ["f"]).batch() as batch:
            for n in range(100):
                batch.put(f"{n:03}", {"f:": bytes(1000)})
        yield running


@pytest.fixture
def profiles(served):
    with closing(Connection([served.address])) as connection:
        yield RemoteProfiles(connection)


def read(profile="", table=TABLE, **fields):
    request = ReadRowsRequest.pb()(table_name=table, app_profile_id=profile, **fields)
    return request.SerializeToString()


def outrank(served):
    """As if the profiles that have a share were using it, from now on."""
    queue = served.server.admission._queue
    queue.review_due, queue.kept = math.inf, 0.5
    for profile in queue.profiles:
        profile.outranked = not profile.share


def retry_hint(error):
    assert error.code() == grpc.StatusCode.UNAVAILABLE
    hint = RetryInfo()
    details = Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"]).details
    assert any(detail.Unpack(hint) for detail in details)
    return hint.retry_delay.ToTimedelta().total_seconds()


def test_calls_far_past_a_limit_are_refused_with_a_hint_and_others_are_served(served, profiles):
    profiles.set(INSTANCE, "batch", ReservationChange(requests=1))
    with served.channel() as channel:
        call = channel.unary_stream(READ_ROWS)
        with pytest.raises(grpc.RpcError, match="'batch' is over its limit") as refusal:
            [list(call(read("batch", rows_limit=1))) for _ in range(20)]
        assert 0.5 < retry_hint(refusal.value) <= 1
        assert all(list(call(read(rows_limit=1))) for _ in range(20))


def test_a_limit_slows_a_caller_who_waits_for_each_answer(served, profiles):
    profiles.set(INSTANCE, "batch", ReservationChange(requests=100))
    with served.connect(app_profile="batch", patience=0) as db:
        table, start = db.table("t"), time.monotonic()
        assert all(table.get("000", "f:") for _ in range(41))
    assert time.monotonic() - start >= 0.29  # Ten calls may come at once.


@pytest.mark.parametrize("client", ["ours", "google's"])
def test_a_limit_on_bytes_slows_a_scan_in_mid_course(served, profiles, client):
    profiles.set(INSTANCE, "batch", ReservationChange(bytes=200_000))
    start = time.monotonic()
    if client == "ours":
        with served.connect(app_profile="batch") as db:
            assert len(list(db.table("t").scan())) == 100
    else:
        with served.channel() as channel:
            assert sum(map(len, channel.unary_stream(READ_ROWS)(read("batch")))) > 100_000
    assert time.monotonic() - start >= 0.25


def test_written_bytes_count_and_a_refused_write_is_not_applied(served, profiles):
    profiles.set(INSTANCE, "batch", ReservationChange(bytes=100))
    with served.connect(app_profile="batch", patience=0) as db:
        db.table("t").put("first", {"f:": bytes(100_000)})
        with pytest.raises(ostraca.Overloaded):
            db.table("t").put("second", {"f:": ""})
    assert ostraca.Database(served.host).table("t").row("second") is None


def test_a_token_that_is_tied_to_a_profile_cannot_choose_another(served, profiles):
    profiles.set(INSTANCE, "batch", ReservationChange(bytes=100))
    issue(served, "root")
    with served.connect(token=issue(served, "write t", profile="batch"), patience=0) as db:
        db.table("t").put("first", {"f:": bytes(100_000)})
        with pytest.raises(ostraca.Overloaded):
            db.table("t").put("second", {"f:": ""})


def test_an_outranked_profile_gets_the_same_answers(served, profiles):
    profiles.set(INSTANCE, "serving", ReservationChange(share=0.9))
    profiles.set(INSTANCE, "batch", ReservationChange("low"))
    outrank(served)
    with served.connect(app_profile="batch") as db:
        for reverse in (False, True, False):
            keys = [row.key for row in db.table("t").scan(reverse=reverse, end="100")]
            assert keys == sorted((b"%03d" % n for n in range(100)), reverse=reverse)
            db.table("t").increment("count", "f:n")
        assert db.table("t").increment("count", "f:n") == 4


def test_settings_are_shared_with_google_s_app_profiles_and_die_with_them(served, profiles):
    profiles.set(INSTANCE, "p", ReservationChange("low", share=0.25))
    name = f"{INSTANCE}/appProfiles/p"
    with served.channel() as channel:

        def call(rpc, **fields):
            request = getattr(admin, f"{rpc}Request").serialize(fields)
            return channel.unary_unary(f"{INSTANCES}/{rpc}")(request)

        profile = admin.AppProfile.deserialize(call("GetAppProfile", name=name))
        assert profile.standard_isolation.priority.name == "PRIORITY_LOW"
        profile.standard_isolation.priority = "PRIORITY_MEDIUM"
        call("UpdateAppProfile", app_profile=profile, update_mask={"paths": ["standard_isolation"]})
        assert profiles.all(INSTANCE)["p"] == Reservation("medium", 0.25)
        call("DeleteAppProfile", name=name, ignore_warnings=True)
    assert profiles.set(INSTANCE, "p", ReservationChange()) == Reservation()


def test_shares_of_all_instances_cannot_add_up_to_a_whole_node(profiles):
    profiles.set(INSTANCE, "a", ReservationChange(share=0.6))
    with pytest.raises(ostraca.FailedPrecondition, match="100%"):
        profiles.set("projects/p/instances/i", "b", ReservationChange(share=0.4))
    assert profiles.set(INSTANCE, "a", ReservationChange(share=0.9)).share == 0.9


def test_an_outranked_batch_is_judged_whole_and_committed_in_chunks(served, profiles):
    profiles.set(INSTANCE, "serving", ReservationChange(share=0.5))
    issue(served, "root")
    full = ostraca.Database(served.host).table("t")
    full.create_family("forbidden")
    outrank(served)

    def load(last_column):
        entries = [
            {"row_key": b"new%02d" % n, "mutations": [{"set_cell": {"family_name": family} | cell}]}
            for n, family in enumerate(["f"] * 29 + [last_column])
        ]
        request = MutateRowsRequest.serialize({"table_name": TABLE, "entries": entries})
        with served.channel() as channel:
            call = channel.unary_stream("/google.bigtable.v2.Bigtable/MutateRows")
            return list(call(request, metadata=bearer(issue(served, "write t:f", "read t"))))

    cell, syncs = {"value": bytes(10_000)}, served.host.tablet_server.stats().syncs
    with pytest.raises(grpc.RpcError, match="forbidden"):
        load("forbidden")
    assert full.count(prefix="new") == 0
    load("f")
    assert full.count(prefix="new") == 30
    assert served.host.tablet_server.stats().syncs - syncs == 5
