"""A node whose clock is far from the others' takes no part, so that its time cannot spread."""

import pytest

from ostraca.model.errors import FailedPrecondition
from tests.support.clusters import InnerCluster
from tests.support.waiting import eventually
from tests.support.world import DAY, FakeWorld

YEAR = 365 * DAY


@pytest.fixture
def cluster(tmp_path):
    with InnerCluster(tmp_path, nodes=1, world=FakeWorld()) as cluster:
        yield cluster


@pytest.mark.parametrize(("skew", "words"), [(YEAR, "ahead of"), (-DAY, "1,440 minutes behind")])
def test_it_does_not_join(cluster, skew, words):
    wrong = FakeWorld(1)
    wrong.wall += skew
    with pytest.raises(FailedPrecondition, match=f"clock is .*{words}.*{cluster.nodes[0].address}"):
        cluster.add_node(wrong)


def test_it_leaves_when_its_clock_jumps_and_returns_when_that_is_put_right(cluster):
    table, world = cluster.db.create_table("t", {"f": "maxage=30d"}), FakeWorld(1)
    table.put("old", {"f:": "kept"})
    node = cluster.add_node(world)
    eventually(lambda: cluster.master.load_poller)
    cluster.db._backend.admin.placement().move(table._entry(), b"old", node.address)
    world.wall += YEAR
    table.put("new", {"f:": "v"})
    table.compact()
    assert table.get("old", "f:") == b"kept"
    assert table.cells("new")[0].timestamp < cluster.world.wall + DAY
    eventually(lambda: "clock" in node.lifecycle.trouble)
    world.wall -= YEAR
    eventually(lambda: len(cluster.nodes[0].session.membership.members) == 2)


def test_a_whole_cluster_that_jumps_goes_on_and_frees_nothing(cluster):
    table = cluster.db.create_table("t", {"f": "maxage=30d"})
    table.put("old", {"f:": "kept"})
    cluster.world.wall += YEAR
    assert table.get("old", "f:") is None
    cluster.nodes[0].crash()
    table.compact()
    cluster.world.wall -= YEAR
    assert table.get("old", "f:") == b"kept"
