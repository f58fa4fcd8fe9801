"""Increments show every lost call, since Google's clients never send one again."""

import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from ostraca.model.mutations import unpack_int
from tests.support.clusters import Cluster
from tests.support.google_clients import DataSync, aimed_at
from tests.support.servers import Running
from tests.support.waiting import eventually

SPLITS = ["1", "2", "3"]

pytestmark = pytest.mark.timeout(600)


@contextmanager
def counting_in_python(addresses, keys, sums):
    def count(key):
        while not stop.is_set():
            sums[key] = sums.get(key, 0) + 1
            assert client.increment(key, "f") == sums[key]

    stop = threading.Event()
    with (
        aimed_at(Running(f"ipv4:{addresses}")),
        closing(DataSync("t")) as client,
        ThreadPoolExecutor(len(keys)) as pool,
    ):
        counters = pool.map(count, keys)
        try:
            yield
        finally:
            stop.set()
            list(counters)


@contextmanager
def counting_in_go(addresses, keys, sums):
    with subprocess.Popen(
        ["go", "run", "./count", *keys],
        cwd=Path(__file__).parent / "go",
        env=os.environ | {"NODES": addresses, "BIGTABLE_EMULATOR_HOST": addresses.split(",")[0]},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as program:
        yield
        lines = program.communicate()[0].splitlines()
    assert program.returncode == 0
    sums |= {key: int(total) for key, total in map(str.split, lines)}


def test_googles_clients_lose_no_call_as_each_node_is_restarted(tmp_path):
    def stored():
        return {row.key.decode(): unpack_int(row["f:n"]) for row in table.scan()}

    def await_progress():
        before = stored()
        eventually(lambda: all(stored().get(key, 0) > before.get(key, 0) for key in python + go))

    python, go = ([f"{start}{name}" for start in ["0", *SPLITS]] for name in ("python", "go"))
    sums = {}
    with Cluster(tmp_path) as cluster, cluster.connect() as db:
        table = db.create_table("t", {"f": "maxversions=1"}, splits=SPLITS)
        addresses = ",".join(node.address for node in cluster.nodes)
        with counting_in_python(addresses, python, sums), counting_in_go(addresses, go, sums):
            for node in cluster.nodes * 2:
                await_progress()
                node.stop()
                assert node.child.returncode == 0
                node.start()
                node.wait_until_ready()
            await_progress()
        assert stored() == sums
