"""A view in a cluster, whose maintainer's node is lost."""

import random

from tests.support import views
from tests.support.clusters import InnerCluster
from tests.support.waiting import eventually
from tests.views.test_maintainer import QUERIES, write_some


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
            own = eventually(lambda: [node for node in cluster.nodes if node.host.upkeep.own()])
            write_some(table, chance, 50)
            own[0].crash()
        view.wait()
        views.assert_equal_to_query(db, "totals", QUERIES["totals"])
        eventually(lambda: sum(len(node.host.upkeep.own()) for node in cluster.nodes) == 1)
        db.delete_materialized_view("totals")
        db.delete_table("t")
