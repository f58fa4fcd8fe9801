"""Callers are elsewhere by the time that a stopping node closes its port."""

from contextlib import closing

import ostraca
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.cluster.rpcs import MEMBERS
from tests.support.clusters import eventually


def test_our_clients_turn_away_while_the_port_is_still_open(cluster):
    leaving, staying = cluster.nodes
    table = cluster.db.create_table("t", ["f"], splits=["m"])
    entry = cluster.db._backend.connection
    with closing(Connection([leaving.address, staying.address])) as plain:
        forwarded = ostraca.Table(RemoteBackend(plain, ""), table.path)
        assert forwarded.increment("a", "f:n") == 1
        assert plain.address == entry.address == leaving.address
        leaving.lifecycle.hand_over()
        eventually(lambda: entry.address == staying.address)  # Though it is idle.
        assert forwarded.increment("a", "f:n") == 2
        assert plain.address == staying.address


def test_a_node_whose_watch_is_late_does_not_tell_clients_that_another_is_gone(cluster):
    asked, other = cluster.nodes
    membership = asked.session.membership
    eventually(lambda: other.session.id in membership.members)
    membership.members = {membership.id: membership.record}
    with closing(Connection([asked.address])) as connection:
        living = connection.call(MEMBERS, [other.session.id, "0123456789abcdef"])
    assert living == {node.session.id: node.address for node in cluster.nodes}
