"""A node that has lost its tablets can answer nothing about them."""

from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial

import pytest
from aetcd import rpc

from ostraca.catalog.etcd_client import EtcdClient
from ostraca.cluster.orders import MoveAction, Order
from ostraca.cluster.rpcs import STATUS
from ostraca.model.errors import DataDamaged, NotServing, StorageFailed, Unavailable
from ostraca.model.filters import KEYS_ONLY
from ostraca.model.mutations import DELETE_ROW, Mutation, RowWrite
from ostraca.model.ranges import EVERYTHING
from tests.support import requests
from tests.support.clusters import (
    InnerCluster,
    eventually,
    new_etcd_settings,
    proxied_etcd,
    shared_etcd,
)
from tests.support.world import PausableWorld


@pytest.fixture
def table(cluster):
    table = cluster.db.create_table("t", ["f"])
    table.put("row", {"f:": "old"})
    return table


def test_the_seal_stops_a_write_that_the_lease_did_not(cluster, table):
    old, entry = cluster.owner(table), table._entry()
    (new,) = (node for node in cluster.nodes if node is not old)
    with old.world.paused():  # By its own clock, its lease holds.
        eventually(new.host.tablet_server.tablets)
        with pytest.raises(Unavailable, match="sealed"):
            requests.write(old.session.server, entry, [RowWrite(b"row", [Mutation(DELETE_ROW)])])
    assert table.get("row", "f:") == b"old"


def test_a_node_that_others_no_longer_know_asks_its_callers_to_try_again(cluster, table):
    master = cluster.master
    (old,) = (node for node in cluster.nodes if node.session is not master)
    with old.world.paused():
        eventually(lambda: old.session.id not in master.membership.members)
        with pytest.raises(NotServing, match="refused this node"):
            old.session.ask_master(STATUS, None)


def test_answers_that_log_nothing_need_the_lease(cluster, table):
    owner = cluster.owner(table)
    session, entry = owner.session, table._entry()
    unmatched = RowWrite(b"other", [Mutation(DELETE_ROW)])
    unmatched.predicate = KEYS_ONLY
    for attempt in (
        lambda: requests.read(session.server, entry, [EVERYTHING], KEYS_ONLY),
        lambda: requests.write(session.server, entry, [unmatched]),
        lambda: session.local.operate(entry, "flush", [EVERYTHING]),
    ):
        with owner.world.paused(after=60), pytest.raises(NotServing, match="lost touch with etcd"):
            attempt()


def test_a_second_failure_during_recovery_loses_nothing(distant):
    table = distant.db.create_table("t", ["f"])
    for _ in range(140):
        table.increment("row", "f:n")
    with distant.proxy.failing("hang", "PUT .*/files/"):
        distant.owner(table).crash()
        flush, *_ = eventually(lambda: distant.proxy.seen("PUT .*/files/"))
        (heir,) = (node.session for node in distant.nodes if node.session.id in flush.line)
        heir.membership.lease.revoke()
    assert table.increment("row", "f:n") == 141


def test_a_tablet_stays_if_its_new_owner_goes_during_the_move(distant):
    table = distant.db.create_table("t", ["f"])
    table.put("row", {"f:": "old"})
    old, target = distant.owner(table), distant.add_node()
    eventually(lambda: target.session.id in old.session.membership.members)
    (tablet,) = old.host.tablet_server.tablets()
    with distant.proxy.failing("slow down", "PUT .*/files/"):
        old.host.catalog.put(Order.about(tablet.entry, MoveAction(target.session.id)))
        eventually(lambda: distant.proxy.seen("PUT .*/files/"))
        target.host.close()
    eventually(lambda: not old.host.catalog.scan(Order))
    assert distant.owner(table) is old
    assert table.get("row", "f:") == b"old"


@contextmanager
def etcd_full():
    with closing(EtcdClient(new_etcd_settings())) as client:
        member = client.call("Status", rpc.StatusRequest()).header.member_id
        alarm = partial(rpc.AlarmRequest, memberID=member, alarm="NOSPACE")
        client.call("Alarm", alarm(action="ACTIVATE"))
        try:
            yield
        finally:
            client.call("Alarm", alarm(action="DEACTIVATE"))


def test_a_write_that_needs_a_full_etcd_says_so_and_changes_nothing(cluster):
    table = cluster.db.create_table("t", ["f"])
    with etcd_full(), pytest.raises(StorageFailed, match="NOSPACE"):
        table.put("row", {"f:": "lost"})
    table.put("other", {"f:": "kept"})
    assert [row.key for row in table.scan()] == [b"other"]


def test_a_handover_that_fails_does_not_leave_the_tablet_unserved(tmp_path):
    with proxied_etcd() as (etcd, holding), InnerCluster(tmp_path, 1, etcd=etcd) as cluster:
        table, old = cluster.db.create_table("t", ["f"]), cluster.nodes[0].session
        table.put("row", {"f:": "old"})
        cluster.etcd = replace(etcd, endpoints=shared_etcd().address)
        new, (tablet,) = cluster.add_node(), old.server.tablets()
        with ExitStack() as later:
            with holding(f"{Order.KIND}/{new.session.id}/".encode()) as handover:
                new.host.catalog.put(Order.about(tablet.entry, MoveAction(new.session.id)))
                assert handover.held.wait(60)
                later.enter_context(etcd_full())
            assert old.ended.wait(60)
        assert table.get("row", "f:") == b"old"


def test_a_node_keeps_trying_to_rejoin_whatever_goes_wrong(cluster):
    class World(PausableWorld):
        broken = False

        def micros(self):
            if self.broken:
                raise TypeError
            return super().micros()

    node = cluster.add_node(World())
    node.world.broken = True
    node.session.ended.set()
    eventually(lambda: "TypeError" in node.lifecycle.trouble)
    node.world.broken = False
    members = cluster.nodes[1].session.membership
    eventually(lambda: node.session.id in members.members and not node.lifecycle.trouble)


def test_a_damaged_log_is_reported_and_not_skipped(cluster, table):
    table.put("row", {"f:": "new"})
    owner = cluster.owner(table)
    name = f"log/{owner.session.id}/0"
    sound = cluster.bucket.get(name)
    cluster.bucket.put(name, sound + b"!")
    owner.crash()
    with pytest.raises(DataDamaged, match=name):
        table.get("row", "f:")
    with pytest.raises(DataDamaged, match=name):
        table.put("row", {"f:": "refused"})
    assert any(name in fault for node in cluster.nodes for fault in node.session.faults())
    cluster.bucket.put(name, sound)
    eventually(lambda: not any(node.session.local.damaged for node in cluster.nodes))
    assert table.get("row", "f:") == b"new"
