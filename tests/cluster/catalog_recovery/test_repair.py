"""Losing etcd's data does not lose the tables, and a node joins only the right services."""

import shutil
from contextlib import closing
from dataclasses import replace

import pytest
from aetcd import rpc

import ostraca
from ostraca.catalog.etcd_client import EtcdClient
from ostraca.cluster import trial
from ostraca.cluster.catalog_recovery.repair import repair
from ostraca.cluster.catalog_recovery.rollback_detection import CatalogLost
from ostraca.model.errors import FailedPrecondition
from ostraca.model.ranges import with_prefix
from tests.support.clusters import InnerCluster, eventually, new_etcd_settings, new_store_url
from tests.support.world import hurried


def wipe(settings):
    start, end = with_prefix(settings.prefix.encode())
    with closing(EtcdClient(settings)) as client:
        client.call("DeleteRange", rpc.DeleteRangeRequest(key=start, range_end=end))


def test_after_a_wipe_nodes_refuse_until_the_catalog_is_rebuilt(cluster):
    table = cluster.db.create_table("t", ["f"], splits=["m"])
    table.put("a", {"f:": "flushed"})
    table.flush()
    assert hurried(repair, cluster.etcd, cluster.store) is None
    cluster.master.garbage_collector.collect()
    table.put("z", {"f:": "only in the log"})
    stored = cluster.bucket.sizes("files")

    wipe(cluster.etcd)
    for node in cluster.nodes:
        eventually(lambda node=node: "ostraca repair" in node.lifecycle.trouble)
    with pytest.raises(CatalogLost, match="knows nothing"):
        cluster.add_node()
    assert cluster.bucket.sizes("files") == stored

    rebuilt = hurried(repair, cluster.etcd, cluster.store)
    assert (rebuilt.tables, rebuilt.lost_changes) == ([table.path], 0)
    assert [row["f:"] for row in table.scan()] == [b"flushed", b"only in the log"]
    table.put("b", {"f:": "later"})


def test_a_rollback_is_noticed_although_no_node_saw_it(tmp_path):
    (etcd,) = trial.start_etcd(tmp_path)
    data, copy = tmp_path / "etcd-0", tmp_path / "copy"
    try:
        etcd.wait_until_ready()
        settings = replace(new_etcd_settings(), endpoints=etcd.address)
        with InnerCluster(tmp_path, nodes=1, etcd=settings) as cluster:
            table = cluster.db.create_table("early", ["f"])
            shutil.copytree(data, copy)
            table.put("row", {"f:": "kept"})
            cluster.db.create_table("checkpointed", ["f"]).put("row", {"f:": "kept"})
            garbage_collector = cluster.master.garbage_collector
            garbage_collector.stop()
            garbage_collector.checkpointer.save()  # That was its last.
            cluster.db.create_table("late", ["f"])
        etcd.kill()
        shutil.rmtree(data)
        copy.rename(data)
        etcd.start()
        etcd.wait_until_ready()

        with pytest.raises(CatalogLost, match="has been rolled back"):
            cluster.add_node()
        assert hurried(repair, settings, cluster.store).lost_changes > 0
        with closing(cluster.add_node()) as node, ostraca.connect(node.address) as db:
            assert db.tables() == ["checkpointed", "early"]
            assert [db.table(name).get("row", "f:") for name in db.tables()] == [b"kept"] * 2
    finally:
        etcd.kill()


def test_a_store_and_an_etcd_of_different_clusters_are_refused(cluster, tmp_path):
    cluster.db.create_table("t")
    own = cluster.store
    with InnerCluster(tmp_path, nodes=1) as other:
        for cluster.store, complaint in (
            (other.store, "belongs to another cluster"),
            (new_store_url(), "whose files are not in"),
        ):
            with pytest.raises(FailedPrecondition, match=complaint):
                cluster.add_node()
            with pytest.raises(FailedPrecondition, match=complaint):
                hurried(repair, cluster.etcd, cluster.store)
    cluster.store = own
    cluster.add_node()


def test_views_and_followers_start_over_if_the_checkpoint_may_lack_writes(cluster):
    table = cluster.db.create_table("t", ["f"], change_stream="1h")
    for key in ("a", "b"):
        table.put(key, {"f:": "v"})
    query = "SELECT f[''] AS value, COUNT(*) AS n FROM t GROUP BY value"
    cluster.db.create_materialized_view("v", query)
    garbage_collector = cluster.master.garbage_collector
    garbage_collector.stop()
    garbage_collector.checkpointer.save()
    cluster.db.create_table("late")
    token = table.changes("now").token

    wipe(cluster.etcd)
    for node in cluster.nodes:
        eventually(lambda node=node: "ostraca repair" in node.lifecycle.trouble)
    rebuilt = hurried(repair, cluster.etcd, cluster.store)
    assert any("tables/v is emptied" in effect for effect in rebuilt.effects)
    table.put("c", {"f:": "v"})
    cluster.db.materialized_view("v").wait(30)
    assert [row.n for row in cluster.db.sql("SELECT n FROM v")] == [3]
    with pytest.raises(FailedPrecondition, match="repair"):
        table.changes(token)
