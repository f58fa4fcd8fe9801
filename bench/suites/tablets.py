"""One real node with 1,000 tablets.

The node is a cluster's only one, with `--memory 256MiB`. It takes that much in 1,000
tablets, then random updates and reads on all of them, and is then killed and replaced. Memory is
its highest resident size, less that of the same node with one empty table.
"""

import time
from collections.abc import Iterator

import ostraca
from bench.clusters import start_cluster
from bench.driver import drive
from bench.figures import OSTRACA, Reading
from bench.plan import MIB, UNTIL_DONE, Plan
from bench.process import Failure, peak_memory
from bench.servers import Server
from bench.workloads import LOAD, ROWS, Workload

DEFAULT = False
MEMORY = 256 * MIB
TABLETS = 1000
MIXED = Workload("mixed", {"read": 50, "update": 50}, select="latest")
EVERY_ROW = Workload("every-row", {"warm": 1}, select="latest", callers=2, unit="row")


def run(plan: Plan) -> Iterator[Reading]:
    shape = ROWS.holding(plan.scaled(MEMORY))
    with start_cluster(plan, 1, ["--memory", MEMORY]) as cluster:
        (node,) = cluster.nodes
        with drive(plan, Server(OSTRACA, node.address, [])) as driver:
            driver.create(shape)
            empty = peak_memory(node.child.pid)
            with ostraca.connect(node.address) as db:
                table = db.table(shape.name)
                for number in range(1, TABLETS):
                    table.split(b"user%d" % (10**11 + number * shape.rows // TABLETS))
                if len(table.tablets()) != TABLETS:
                    raise Failure(f"the table has {len(table.tablets())} tablets")
            driver.run((shape, LOAD, UNTIL_DONE))
            [mixed] = driver.run((shape, MIXED, 10))
            driver.run((shape, EVERY_ROW, UNTIL_DONE))
            yield Reading("Random updates and reads", mixed.count / mixed.seconds, "a second")
            yield Reading("Memory with one empty table", empty / MIB, "MiB")
            used = (peak_memory(node.child.pid) - empty) / MIB
            yield Reading("Memory beyond that", used, "MiB", at_most=MEMORY / MIB)

            node.kill()
            began = time.monotonic()
            node.start()
            node.wait_until_ready()
            with ostraca.connect(node.address) as db:
                keys = [tablet.start or b"user" for tablet in db.table(shape.name).tablets()]
                db.table(shape.name).rows(keys)
            yield Reading("From a kill until all are served again", time.monotonic() - began, "s")
            driver.run((shape, EVERY_ROW, UNTIL_DONE))
