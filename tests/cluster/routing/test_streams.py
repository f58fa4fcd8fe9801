"""A cluster's stream is one sequence, wherever its tablets are and whatever becomes of nodes."""

import threading

import pytest

from ostraca.cluster.routing.streams import merge_pages
from ostraca.model.changes import ChangePage, position_at
from tests.support.clusters import InnerCluster
from tests.support.followers import Follower, cells_of
from tests.support.waiting import eventually
from tests.support.world import PausableWorld


class Skewed(PausableWorld):
    def micros(self):
        return super().micros() + 300_000


def spread(cluster):
    """A table with a tablet on each of two nodes."""
    table = cluster.db.create_table("t", ["f"], splits=["m"], change_stream="1d")
    move(cluster, table, 0, cluster.nodes[0])
    move(cluster, table, 1, cluster.nodes[1])
    return table


def move(cluster, table, index, node):
    entry = node.host.table(table.path)
    if table.tablets()[index].owner != node.address:
        node.host.admin.placement().move(entry, table.tablets()[index].start, node.address)
    eventually(lambda: table.tablets()[index].owner == node.address)


def test_a_reader_goes_on_across_splits_moves_merges_and_crashes(cluster):
    table, follower = spread(cluster), Follower()

    def write_and_read():
        for key in ("a", "z", "g", "a"):
            table.increment(key, "f:n")
        follower.read(table, 3)

    write_and_read()
    cluster.nodes[0].session.server.split(cluster.nodes[0].host.table(table.path), b"d")
    write_and_read()
    move(cluster, table, 1, cluster.nodes[1])
    write_and_read()
    move(cluster, table, 1, cluster.nodes[0])
    cluster.nodes[0].session.server.merge(cluster.nodes[0].host.table(table.path), b"d")
    write_and_read()
    cluster.nodes[1].crash()
    write_and_read()
    for _ in range(2):
        cluster.master.garbage_collector.collect()
    assert follower.read(table).cells() == cells_of(table)
    assert follower.count == Follower().read(table).count == 20


def test_a_follower_is_told_of_writes_at_any_node(cluster):
    table = spread(cluster)
    changes = table.changes("now", follow=True)
    for key in (b"a", b"z", b"b"):
        threading.Timer(0.02, table.put, (key, {"f:": "v"})).start()
        assert next(changes).key == key


def test_a_node_whose_clock_is_behind_catches_up_with_the_others_commit_times(tmp_path):
    with InnerCluster(tmp_path, nodes=1) as cluster:
        cluster.add_node(Skewed())
        table = spread(cluster)
        for key in "zaz":
            table.put(key, {"f:": "v"})
            last = list(table.changes())[-1]
            assert last.key == key.encode()


def test_a_cluster_restores_a_table_to_a_moment(cluster):
    table = spread(cluster)
    table.put("a", {"f:": "before the base"})
    table.set_change_stream("1d", restorable=True)
    table.put("z", {"f:": "after the base"})
    before = cells_of(table)
    changes = table.changes("now", follow=True)
    table.delete_all_rows()
    restored = cluster.db.restore_table("t", "u", at=next(changes).time)
    assert cells_of(restored) == before != cells_of(table)


@pytest.mark.parametrize("full", [False, True])
def test_merged_pages_end_where_the_shortest_does(full):
    def page(reached, *commits):
        made = ChangePage(7, {}, position_at(reached), reached)
        made.positions = [position_at(time) + b"k" for time in commits]
        made.changes = [b"%d" % time for time in commits]
        return made

    short, long = page(4, 2), page(9, 1, 3, 4, 8)
    short.full = full
    merged = merge_pages([long, short])
    assert merged.changes == [b"1", b"2", b"3"]
    assert (merged.reached, merged.head, merged.full) == (position_at(4), 9, full)
