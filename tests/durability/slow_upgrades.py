"""What the last release itself has written opens whole, and then gets blob files.

`RELEASED_PYTHON` names an interpreter that has that release. docs/formats.md has the commands.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import pytest

import ostraca
from ostraca.cluster import trial
from ostraca.local.check import check
from ostraca.storage.objects.bucket import Bucket
from tests.durability import released_writer
from tests.durability.released_writer import rows_after
from tests.support.clusters import Cluster
from tests.support.shell import Shell
from tests.support.waiting import eventually

RELEASED = os.environ["RELEASED_PYTHON"]


@pytest.fixture(autouse=True)
def without_this_version_on_the_path(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


class Writer:
    def __init__(self, child, output):
        self._child, self._output = child, output

    def steps(self):
        return self._output.read_bytes().count(b"\n")

    def wait_for(self, more):
        goal = self.steps() + more
        eventually(lambda: self.steps() >= goal or self._child.poll() is not None)
        assert self._child.poll() is None

    def end(self, killed=False):
        """Returns what the table may hold: a step may have been done and not yet reported."""
        if killed:
            self._child.kill()
        self._child.stdin.close()
        assert self._child.wait(120) == 0 or killed
        return [rows_after(self.steps() + more) for more in range(1 + killed)]


@contextmanager
def writing(place):
    command = [RELEASED, "-P", released_writer.__file__, place, "20000"]
    with (
        NamedTemporaryFile() as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output) as child,
    ):
        try:
            yield Writer(child, Path(output.name))
        finally:
            child.kill()


def run_released(*arguments):
    command = [RELEASED, "-m", "ostraca", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def assert_whole(db, expected):
    """Both as it is found, and once its large values have been moved."""
    for _ in range(2):
        assert {row.key: row["f:"] for row in db.table("t").scan()} in expected
        db.table("t").compact()


@contextmanager
def released_cluster(folder):
    with Cluster(folder, nodes=0) as cluster:
        for _ in range(3):
            node = trial.start_node(folder, trial.free_port(), cluster.services, {}, RELEASED)
            cluster.nodes.append(node)
        for node in cluster.nodes:
            node.wait_until_ready()
        with writing(",".join(node.address for node in cluster.nodes)) as writer:
            writer.wait_for(110)
            yield cluster, writer


def start_upgraded(node):
    node.command[0], node.env = sys.executable, {"PYTHONPATH": str(Path(*ostraca.__path__).parent)}
    node.start()
    node.wait_until_ready()


def blob_files(cluster):
    names = Bucket(cluster.store, patience=30).sizes("files")
    return [name for name in names if name.endswith(".blob")]


@pytest.mark.parametrize("killed", [False, True])
def test_a_folder(tmp_path, killed):
    with writing(tmp_path) as writer:
        writer.wait_for(110)
        expected = writer.end(killed)
    assert check(tmp_path).problems == []
    with ostraca.open(tmp_path) as db:
        assert_whole(db, expected)
    assert list(tmp_path.glob("sstables/*.blob"))
    assert check(tmp_path).problems == []
    assert "format 2" in run_released("count", "t", "--data", tmp_path).stderr


def test_a_backup_is_restored_and_then_added_to(tmp_path):
    old, copies = tmp_path / "old", tmp_path / "copies"
    old.mkdir()
    with writing(old) as writer:
        writer.wait_for(110)
        expected = writer.end()
    assert run_released("backup", copies, "--data", old).returncode == 0
    for place in (tmp_path / "first", tmp_path / "second"):
        Shell()(f"restore {copies} --data {place}")
        with ostraca.open(place) as db:
            assert_whole(db, expected)
        Shell()(f"backup {copies} --data {place}")
    assert "format 2" in run_released("restore", copies, "--data", tmp_path / "back").stderr


@pytest.mark.parametrize("killed", [False, True])
def test_a_cluster_that_is_down_for_its_upgrade(tmp_path, killed):
    with released_cluster(tmp_path) as (cluster, writer):
        expected = writer.end()
        for node in cluster.nodes:
            node.child.kill() if killed else node.child.terminate()
        for node in cluster.nodes:
            node.wait()
        for node in cluster.nodes:
            start_upgraded(node)
        cluster.settle()
        with cluster.connect() as db:
            eventually(lambda: assert_whole(db, expected) or blob_files(cluster))
        Shell()(f"check --server {cluster.nodes[0].address}")


@pytest.mark.parametrize("killed", [False, True])
def test_a_rolling_upgrade_under_load(tmp_path, killed):
    with released_cluster(tmp_path) as (cluster, writer):
        for node in cluster.nodes:
            assert not blob_files(cluster)
            node.kill() if killed else node.stop()
            start_upgraded(node)
            cluster.settle()
            writer.wait_for(60)
        eventually(lambda: blob_files(cluster))
        expected = writer.end()
        with cluster.connect() as db:
            assert_whole(db, expected)
        Shell()(f"check --server {cluster.nodes[0].address}")
