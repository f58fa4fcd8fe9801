"""Views under steady writes, while the nodes that maintain them are killed or frozen."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

from xxhash import xxh64_intdigest

import ostraca
from tests.support import views
from tests.support.clusters import Cluster
from tests.support.waiting import eventually
from tests.views.test_maintainer import QUERIES, write_some

ROUNDS = int(os.environ.get("OSTRACA_ROUNDS", 4))


def maintaining(cluster, db, name):
    id = db._backend.admin.describe(views.path(name)).id
    nodes = cluster.status().nodes
    return cluster.node(max(nodes, key=lambda n: xxh64_intdigest(n.id.encode(), id)).address)


def test_views_equal_their_queries_after_kills_and_freezes(tmp_path):
    chance, stop = random.Random(0), Event()
    with Cluster(tmp_path, nodes=3) as cluster, cluster.connect(timeout=5, patience=60) as db:
        table = db.create_table("t", ["f"], splits=["k2", "k5", "k7"])
        write_some(table, chance, 500, 500)
        made = [db.create_materialized_view(*each) for each in QUERIES.items()]

        def write():
            batches = 0
            while batches < 5000 and not stop.wait(0.05):
                with suppress(ostraca.Error):
                    write_some(table, random.Random(batches), 20, 500)
                    batches += 1
            return batches

        for round in range(ROUNDS):
            stop.clear()
            with ThreadPoolExecutor(1) as pool:
                writer = pool.submit(write)
                try:
                    victim = maintaining(cluster, db, chance.choice(list(QUERIES)))
                    time.sleep(1 + chance.random())
                    if round % 2:
                        victim.child.send_signal(signal.SIGSTOP)
                        eventually(lambda: len(cluster.status().nodes) == 2)
                        time.sleep(3)
                        victim.child.send_signal(signal.SIGCONT)
                    else:
                        victim.kill()
                        cluster.add_nodes()
                    cluster.settle()
                    time.sleep(1)
                finally:
                    stop.set()
            assert writer.result() > 0
            for view in made:
                view.wait(120)
                assert views.assert_equal_to_query(db, view.name, view.query) > 0
