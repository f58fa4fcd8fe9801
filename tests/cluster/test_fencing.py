"""A node that has lost its tablets can answer nothing about them."""

import threading

import pytest

from ostraca.cluster.member import lifecycle, order_executor
from ostraca.cluster.orders import MoveAction, Order
from ostraca.cluster.rpcs import STATUS
from ostraca.model.errors import DataDamaged, NotServing, Unavailable
from ostraca.model.filters import KEYS_ONLY
from ostraca.model.mutations import DELETE_ROW, Mutation, RowWrite
from ostraca.model.ranges import EVERYTHING
from tests.support import requests
from tests.support.clusters import eventually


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


def test_a_second_failure_during_recovery_loses_nothing(cluster, table, monkeypatch):
    for _ in range(140):
        table.increment("row", "f:n")
    first = cluster.owner(table)
    (second,) = (node for node in cluster.nodes if node is not first)
    session, reached = second.session, threading.Event()

    def fail(entries, records):
        reached.set()
        session.ended.set()
        raise Unavailable("the node failed")

    monkeypatch.setattr(session.local, "load", fail)
    first.lifecycle.drain(True)  # So that it does not take the tablet back.
    first.crash()
    assert reached.wait(60)
    assert table.increment("row", "f:n") == 141


def test_a_tablet_stays_if_its_new_owner_goes_during_the_move(cluster, table, monkeypatch):
    old = cluster.owner(table)
    target = cluster.add_node()
    eventually(lambda: target.session.id in old.session.membership.members)
    release, (tablet,) = old.session.local.release, old.host.tablet_server.tablets()

    def release_and_lose_the_target(*arguments):
        target.host.close()
        return release(*arguments)

    monkeypatch.setattr(old.session.local, "release", release_and_lose_the_target)
    cluster.master.master.submit(Order.about(tablet.entry, MoveAction(target.session.id)))
    assert cluster.owner(table) is old
    assert table.get("row", "f:") == b"old"


def test_a_handover_that_fails_does_not_leave_the_tablet_unserved(cluster, table, monkeypatch):
    def fail(*arguments):
        raise Unavailable("etcd is away")

    old = cluster.owner(table)
    (new,), (tablet,) = (
        (node for node in cluster.nodes if node is not old),
        old.host.tablet_server.tablets(),
    )
    session = old.session
    monkeypatch.setattr(order_executor, "assign", fail)
    new.host.catalog.put(Order.about(tablet.entry, MoveAction(new.session.id)))
    assert session.ended.wait(60)
    assert table.get("row", "f:") == b"old"


def test_a_node_keeps_trying_to_rejoin_whatever_goes_wrong(cluster, monkeypatch):
    node = cluster.nodes[0]
    monkeypatch.setattr(lifecycle, "Session", None)
    node.session.ended.set()
    eventually(lambda: "TypeError" in node.lifecycle.trouble)
    monkeypatch.undo()
    eventually(
        lambda: (
            node.session.id in cluster.nodes[1].session.membership.members
            and not node.lifecycle.trouble
        )
    )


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
