"""A view in a cluster, whose maintainer's node is lost."""

import random

import pytest

import ostraca
from ostraca.cluster.routing.tablet_operations import await_schema_agreement
from ostraca.model.mutations import DELETE_ROW, Mutation, RowWrite
from tests.support import requests, views
from tests.support.clusters import InnerCluster
from tests.support.waiting import eventually
from tests.views.test_maintainer import QUERIES, write_some


def depose(cluster, view):
    """Crash the view's maintainer and wait for the other node's term. Returns the entry before."""

    def maintainer():
        own = [node for node in cluster.nodes if node.host.upkeep.own()]
        return len(own) == 1 and own[0].host.maintains(old.id) and own[0]

    old = cluster.nodes[0].host.admin.describe(view.path)
    node = eventually(maintainer)
    node.crash()
    node.lifecycle.drain(True)  # Or it might win the view back before the other node had looked.
    eventually(lambda: node.host.admin.describe(view.path).writer != old.writer)
    await_schema_agreement(node.session)  # A term begins only then.
    node.lifecycle.drain(False)
    return old


def test_one_node_maintains_a_view_and_another_takes_over(tmp_path):
    chance = random.Random(0)
    with InnerCluster(tmp_path, nodes=2) as cluster:
        db = cluster.db
        table = db.create_table("t", ["f"], splits=["k15"])
        write_some(table, chance, 50)
        view = db.create_materialized_view("totals", QUERIES["totals"])
        for _ in range(2):
            write_some(table, chance, 50)
            view.wait()
            assert views.assert_equal_to_query(db, "totals", QUERIES["totals"]) == 2
            deposed = depose(cluster, view)
        write_some(table, chance, 50)
        view.wait()
        late = RowWrite(b"a", [Mutation(DELETE_ROW)])
        late.token = deposed.writer.to_bytes(8)
        for node in cluster.nodes:
            with pytest.raises(ostraca.FailedPrecondition):
                requests.write(node.host.data, deposed, [late]).raise_first()
        views.assert_equal_to_query(db, "totals", QUERIES["totals"])
        eventually(lambda: sum(len(node.host.upkeep.own()) for node in cluster.nodes) == 1)
        db.delete_materialized_view("totals")
        db.delete_table("t")
