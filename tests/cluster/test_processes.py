"""A cluster of real processes, as an operator runs it."""

import json
import os
import re
import signal
import subprocess
import sys
import threading

import pytest

import ostraca
from ostraca.cluster import trial
from tests.support.clusters import Cluster, eventually, new_etcd_settings, new_store_url
from tests.support.counting import counting
from tests.support.shell import Shell

SPLITS = [b"%d" % digit for digit in range(1, 6)]
shell = Shell()


def test_tablets_stay_even_as_nodes_are_drained_stopped_added_and_killed(tmp_path):
    def counts():
        return sorted(node.tablets for node in cluster.settle().nodes)

    with Cluster(tmp_path) as cluster, cluster.connect(cluster.nodes[0]) as db:
        first, second, third = cluster.nodes
        table = db.create_table("t", ["f"], splits=SPLITS)
        status = json.loads(shell(f"status --server {second.address} --json"))
        assert {node["address"]: node["tablets"] for node in status["nodes"]} == {
            node.address: 2 for node in cluster.nodes
        }
        assert re.search(f"{status['master']} .* master", shell(f"status --server {third.address}"))

        assert "can be stopped" in shell(f"drain {second.address} --server {third.address}")
        assert counts() == [0, 3, 3]
        shell(f"drain {second.address} --undo")
        first.stop()
        assert first.child.returncode == 0
        first.start()
        first.wait_until_ready()
        eventually(lambda: counts() == [2, 2, 2])

        rows = [(b"%03d" % number, b"x" * 2000) for number in range(600)]
        with table.batch() as batch:
            for key, value in rows:
                batch.put(key, {"f:": value})
        scan = iter(table.scan(columns=["f:"]))
        seen = [next(scan)]
        cluster.node(cluster.status().master).kill()
        assert [(row.key, row["f:"]) for row in (*seen, *scan)] == rows
        assert counts() == [3, 3]


def test_draining_stopping_and_adding_nodes_under_load_fails_no_request(tmp_path):
    """The planner follows this load, so it may cut and place the tablets in any way."""

    def tablets_on(node):
        return next(each.tablets for each in cluster.settle().nodes if each.address == node.address)

    with Cluster(tmp_path) as cluster, cluster.connect(cluster.nodes[0]) as db:
        first, second, third = cluster.nodes
        table = db.create_table("t", ["f"], splits=SPLITS)
        with counting(cluster, table, SPLITS) as counters:
            assert "can be stopped" in shell(f"drain {second.address} --server {third.address}")
            assert tablets_on(second) == 0
            shell(f"drain {second.address} --undo")
            first.stop()
            assert first.child.returncode == 0
            first.start()
            first.wait_until_ready()
            eventually(lambda: all(map(tablets_on, cluster.nodes)))
        assert [error for counter in counters for error in counter.errors] == []


def test_a_trial_cluster_restores_a_folders_backup_and_back(tmp_path):
    with ostraca.open(tmp_path / "folder") as db:
        db.create_table("t", ["f"], splits=["m"]).put("a", {"f:": "from the folder"})
    shell(f"backup {tmp_path}/one --data {tmp_path}/folder")
    command = [sys.executable, "-m", "ostraca", "cluster", "up", "--nodes", "2", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        try:
            line = next(line for line in up.stdout if "OSTRACA_SERVER=" in line)
            server = f"--server {line.split('OSTRACA_SERVER=')[1].strip()}"
            shell(f"restore {tmp_path}/one {server}")
            shell(f"set t z f:=from-the-cluster {server}")
            shell(f"backup {tmp_path}/two {server}")
        finally:
            up.send_signal(signal.SIGINT)
        assert up.wait() == 0
    shell(f"restore {tmp_path}/two --data {tmp_path}/other")
    with ostraca.open(tmp_path / "other") as db:
        assert [row["f:"] for row in db.table("t").scan()] == [
            b"from the folder",
            b"from-the-cluster",
        ]


def test_a_trial_cluster_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(os.environ, "PATH", str(tmp_path))
    with pytest.raises(ostraca.FailedPrecondition, match="conda-forge etcd minio-server"):
        trial.Trial(tmp_path)


def test_wrong_options_are_named_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr("ostraca.cli.serve.stop_on_signals", threading.Event)
    monkeypatch.setattr(sys, "setswitchinterval", lambda seconds: None)
    etcd, store = f"--etcd {new_etcd_settings().endpoints}", f"--store {new_store_url()}"
    cache = f"--cache {tmp_path}/cache"
    ostraca.open(tmp_path / "data").close()
    for options, code, complaint in (
        (f"{etcd} {cache}", 2, "needs both --etcd"),
        (f"{etcd} {store}", 2, "needs --cache"),
        (f"{etcd} {store} --data {tmp_path}/data", 2, "has no data folder"),
        (f"{etcd} {store} --cache {tmp_path}/data", 1, "not a cluster's cache folder"),
        (f"{etcd} --store s3://missing/x {cache}", 5, "bucket does not exist"),
        (f"--etcd nowhere {store} {cache}", 2, "not an etcd address"),
        (f"--data {tmp_path}/cache", 1, "cache"),
    ):
        assert complaint in shell.fails(f"serve --port 0 {options}", code)
