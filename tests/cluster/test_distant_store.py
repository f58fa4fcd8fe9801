"""A store that is slow, fails requests or is down, and a log that is kept in another."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import ostraca
from ostraca.cluster.catalog_recovery.repair import repair
from ostraca.model.errors import DataDamaged, FailedPrecondition, OutcomeUnknown
from ostraca.model.filters import KEYS_ONLY
from ostraca.storage.objects.bucket import Bucket
from ostraca.tabletserver.options import Options
from tests.cluster.catalog_recovery.test_repair import wipe
from tests.support.clusters import InnerCluster, eventually, new_store_url, proxied
from tests.support.world import hurried


def ids(cluster):
    return [node.session.id for node in cluster.nodes]


def made_cold(cluster, table):
    """Move it to a node that has none of it cached, and slow the store. Gives the time."""
    table.flush()
    (cold,) = (node for node in cluster.nodes if node is not cluster.owner(table))
    cluster.master.placement().move(table._entry(), b"", cold.address)
    cluster.proxy.delay = 0.1
    return time.monotonic()


def test_a_put_or_a_listing_that_hangs_costs_no_node_its_place(distant):
    table, before = distant.db.create_table("t", ["f"]), ids(distant)
    distant.proxy.fail_next("PUT .*/log/", "hang after")
    assert table.increment("row", "f:n") == 1
    distant.proxy.fail_next("GET .*prefix=.*checkpoints", "hang")
    distant.master.garbage_collector.collect()
    assert table.increment("row", "f:n") == 2
    assert ids(distant) == before


def test_cached_rows_are_read_while_the_store_is_down_for_every_node(distant):
    table = distant.db.create_table("t", ["f"], splits=["m"])
    for key in "az":
        table.put(key, {"f:": key})
    table.flush()
    before = ids(distant)
    with distant.proxy.failing("slow down"):
        with pytest.raises(OutcomeUnknown):
            table.put("b", {"f:": "perhaps"})
        failures = (bucket := distant.owner(table).lifecycle.stores.main).failures
        eventually(lambda: bucket.failures > failures + 25)  # Past a whole check of the store.
        assert [table.get(key, "f:") for key in "az"] == [b"a", b"z"]
        assert ids(distant) == before
    table.put("b", {"f:": "again"})
    assert [row["f:"] for row in table.scan()] == [b"a", b"again", b"z"]


def test_a_node_that_alone_cannot_reach_the_store_gives_its_tablets_up(cluster):
    with proxied() as (proxy, _):
        cluster.store += f"?endpoint={proxy.url}"
        cut_off = cluster.add_node()
        table = cluster.db.create_table("t", ["f"])
        cluster.master.placement().move(table._entry(), b"", cut_off.address)
        assert table.increment("row", "f:n") == 1
        with proxy.failing("reset"):
            with pytest.raises(OutcomeUnknown):
                table.increment("row", "f:n")
            assert table.increment("row", "f:n") == 2
            assert cluster.owner(table) is not cut_off


@pytest.mark.parametrize("how", ["read", "add"])
def test_cold_rows_are_fetched_side_by_side(distant, how):
    chance, keys = random.Random(0), [b"%04d" % number for number in range(3000)]
    table = distant.db.create_table(
        "t", {"f": "maxversions=1", "sum": ostraca.Family(aggregate="sum")}
    )
    with table.batch() as batch:
        for key in keys:
            batch.put(key, {"f:": chance.randbytes(4000)})
    began, wanted = made_cold(distant, table), keys[::100]
    if how == "read":
        assert [row.key for row in table.rows(wanted)] == wanted
    else:
        with table.batch() as batch:
            for key in wanted:
                batch.add(key, "sum:n", 1)
    assert 0 < distant.proxy.round_trips("GET .*/files/", began) < 12


@pytest.mark.parametrize("how", ["scan", "rows", "keys"])
def test_large_values_are_fetched_ahead_and_only_if_they_are_wanted(distant, how):
    chance = random.Random(0)
    values = {b"%03d" % number: chance.randbytes(60_000) for number in range(400)}
    table = distant.db.create_table("t", ["f"])
    with table.batch() as batch:
        for key, value in values.items():
            batch.put(key, {"f:": value})
    began, wanted = made_cold(distant, table), list(values)[:: 1 if how == "scan" else 16]
    if how == "keys":
        assert [row.key for row in table.rows(wanted, filter=KEYS_ONLY)] == wanted
    else:
        rows = table.scan() if how == "scan" else table.rows(wanted)
        assert [row["f:"] for row in rows] == [values[key] for key in wanted]
    round_trips = distant.proxy.round_trips(r"GET .*\.blob", began)
    assert round_trips == 0 if how == "keys" else 0 < round_trips < 15


def test_a_stopping_node_hands_its_tablets_over_side_by_side(distant):
    keys = [b"%03d" % number for number in range(120)]
    table = distant.db.create_table("t", ["f"], splits=keys[1:])
    with table.batch() as batch:
        for key in keys:
            batch.put(key, {"f:": key})
    distant.proxy.delay, began = 0.1, time.monotonic()
    distant.nodes[1].lifecycle.hand_over()
    assert {tablet.owner for tablet in table.tablets()} == {distant.nodes[0].address}
    assert distant.proxy.round_trips("PUT .*/files/", began) < 30
    assert [row["f:"] for row in table.scan()] == keys


def test_an_interval_between_puts_makes_writes_share_them(tmp_path):
    options = Options(memory=2**26, commit_interval=0.2)
    with InnerCluster(tmp_path, 1, options) as cluster, ThreadPoolExecutor(4) as pool:
        table, began = cluster.db.create_table("t", ["f"]), time.monotonic()
        assert max(pool.map(lambda _: table.increment("row", "f:n"), range(16))) == 16
        puts = cluster.nodes[0].host.tablet_server.stats().syncs
        assert puts <= 1 + (time.monotonic() - began) / 0.2


def test_a_log_in_another_store_is_recovered_by_a_node_that_was_not_told_of_it(tmp_path):
    logs = Bucket(new_store_url())
    with InnerCluster(tmp_path, nodes=1, log_store=logs.url) as cluster:
        cluster.db.create_table("t", ["f"]).put("row", {"f:": "only in the log"})
        log = f"log/{cluster.nodes[0].session.id}"
        assert (list(logs.sizes(log)), cluster.bucket.sizes("log")) == (["0"], {})
        cluster.master.garbage_collector.checkpointer.save()
    wipe(cluster.etcd)
    hurried(repair, cluster.etcd, cluster.store)
    del cluster.settings["log_store"]
    with closing(cluster.add_node()) as heir, ostraca.connect(heir.address) as db:
        assert db.table("t").get("row", "f:") == b"only in the log"
        eventually(lambda: heir.session.garbage_collector).collect()
        assert list(logs.sizes(log)) == ["1"]


def test_an_emptied_log_store_is_not_taken_for_empty_logs(tmp_path):
    logs = Bucket(new_store_url())
    with InnerCluster(tmp_path, nodes=1, log_store=logs.url) as cluster:
        cluster.db.create_table("t", ["f"]).put("row", {"f:": "only in the log"})
    kept = {name: logs.get(name) for name in ["identity", *(f"log/{n}" for n in logs.sizes("log"))]}
    logs.delete(list(kept))
    with pytest.raises(DataDamaged, match="lost its data"):
        cluster.add_node()
    del cluster.settings["log_store"]
    with closing(cluster.add_node()) as heir, ostraca.connect(heir.address) as db:
        eventually(lambda: "lost its data" in " ".join(heir.session.faults()))
        for name, data in reversed(kept.items()):
            logs.put(name, data)
        assert db.table("t").get("row", "f:") == b"only in the log"


def test_two_clusters_cannot_share_a_log_store(tmp_path):
    logs = new_store_url()
    with (
        InnerCluster(tmp_path, nodes=1, log_store=logs),
        pytest.raises(FailedPrecondition, match="another cluster"),
    ):
        InnerCluster(tmp_path, nodes=1, log_store=logs)
