"""Placement on real nodes, through the command line."""

import json
import random
import threading
from contextlib import contextmanager

import pytest

from tests.support.clusters import Cluster, eventually
from tests.support.shell import Shell

sh = Shell()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), nodes=2) as cluster:
        cluster.add_nodes(1, ["--pool", "fast"])
        yield cluster


@pytest.fixture
def cluster(running, monkeypatch):
    """Commands go to a node that is not the master."""
    master = running.settle().master
    monkeypatch.setenv(
        "OSTRACA_SERVER", next(n.address for n in running.living if n.address != master)
    )
    return running


def owners(table):
    return [tablet["owner"] for tablet in json.loads(sh(f"tablets {table} --json"))]


def decisions(table):
    return [d for d in sh.json("balancing")[0]["decisions"] if d["table"].endswith(f"/{table}")]


@contextmanager
def reading(table, keys):
    """Checked reads, until the block ends."""
    stop, wrong = threading.Event(), []

    def read():
        chance = random.Random(1)
        try:
            for key in (chance.choice(keys) for _ in range(1_000_000) if not stop.is_set()):
                assert table.get(key, "f:") == key
        except Exception as error:
            wrong.append(error)

    thread = threading.Thread(target=read)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not wrong


def test_a_hot_tablet_is_split_and_shared_out_with_no_failed_read(cluster):
    keys = [b"row%03d" % number for number in range(200)]
    with cluster.connect() as db:
        table = db.create_table("busy", ["f"])
        with table.batch() as batch:
            for key in keys:
                batch.put(key, {"f:": key})
        with reading(table, keys + [b"row007"] * 30):
            eventually(lambda: len(set(owners("busy"))) == 2)
            eventually(lambda: [row["key"] for row in sh.json("hot busy --count 1")] == ["row007"])
        assert any("cut where its load halves" in d["reason"] for d in decisions("busy"))
        assert "times its share of load" in sh("balancing")
        entry = db._backend.table(table.path)
        assert db._backend.admin.placement().history(entry)[-1].bands
        db.delete_table("busy")


def test_an_operator_pauses_splits_and_moves(cluster):
    first, second, pooled = (node.address for node in cluster.nodes)
    with cluster.connect() as db:
        table = db.create_table("manual", ["f"])
        table.put("n", {"f:": "kept"})
        assert sh("balancing pause") == "Balancing is off.\n"
        sh("split manual m")
        for one, other in [(first, second), (second, first)]:
            sh(f"move manual '' {one}")
            sh(f"move manual z {other}")
            assert owners("manual") == [one, other]
        assert table.get("n", "f:") == b"kept"
    assert decisions("manual")[-1]["reason"] == "an operator asked"
    assert "no node that takes tablets" in sh.run("move manual m 127.0.0.1:1").stderr
    assert "is in pool 'fast'" in sh.run(f"move manual m {pooled}").stderr
    assert sh("balancing resume") == "Balancing is on.\n"


def test_a_table_stays_on_its_pool_and_outlives_it(cluster):
    pooled = cluster.nodes[2]
    with cluster.connect(*cluster.nodes[:2]) as db:
        table = db.create_table("kept", ["f"], splits=["m"])
        assert pooled.address not in owners("kept")
        assert "pool" in sh.run("pool kept 'a b'").stderr
        assert "kept on pool slow: it has no node yet" in sh("pool kept slow")
        assert "no named pool" in sh("pool kept --clear")
        assert pooled.address in sh("pool kept fast")
        eventually(lambda: owners("kept") == [pooled.address] * 2)
        table.put("row", {"f:": "value"})
        pooled.kill()
        assert table.get("row", "f:") == b"value"
