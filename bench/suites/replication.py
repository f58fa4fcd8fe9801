"""Replication between two servers, 50 ms apart each way.

The driver writes single rows of ten cells to one site, 5,000 a second, before the table is
replicated and after. CPU is that site's, and includes sending. The lag is the time from the answer
to a write until a reader at the other site finds it. Seeding is timed from the command until the
new site is ready, against a backup of the same table to a folder on this machine.
"""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from statistics import quantiles

import ostraca
from bench.distance import Distance
from bench.driver import drive
from bench.figures import OSTRACA, Reading
from bench.plan import CACHED, DEFAULT_MEMORY, MIB, UNTIL_DONE, Plan
from bench.process import Failure, environment
from bench.servers import start_ostraca
from bench.workloads import LOAD, ROWS, Workload

DEFAULT = False

DELAY = 0.05
WRITES = Workload("steady-writes", {"insert": 1}, rate=5000)


def run(plan: Plan) -> Iterator[Reading]:
    if not plan.includes(OSTRACA):
        return
    with ExitStack() as stack:
        servers = [stack.enter_context(start_ostraca(plan, DEFAULT_MEMORY)) for _ in "ab"]
        here, there = (stack.enter_context(ostraca.connect(each.address)) for each in servers)
        ways = [Distance(int(each.address.rpartition(":")[2]), DELAY) for each in servers]
        for way in ways:
            stack.enter_context(closing(way))
        driver = stack.enter_context(drive(plan, servers[0]))
        shape, seconds = ROWS.holding(plan.scaled(1024 * MIB)), 3 * plan.seconds
        driver.measure(CACHED, shape, LOAD, UNTIL_DONE)
        alone = driver.measure(CACHED, shape, WRITES, seconds)

        with plan.scratch() as folder:
            backup = ["backup", folder / "backup", shape.name, "--server", servers[0].address]
            began = time.monotonic()
            command = [plan.python, "-m", "ostraca", *backup]
            subprocess.run(command, check=True, env=environment(), capture_output=True)
            backing_up = time.monotonic() - began
        began = time.monotonic()
        here.replication.add(shape.name, there, addresses=(ways[0].address, ways[1].address))
        while there.replication.status(shape.name).state != "ready":
            if time.monotonic() > began + UNTIL_DONE:
                raise Failure("the seeding did not end")
            time.sleep(0.05)
        rate = backing_up / (time.monotonic() - began)
        yield Reading("Seeding's rate, against a backup's", rate, "x", at_least=0.5)

        shared = driver.measure(CACHED, shape, WRITES, seconds)
        slower = shared.p50 / alone.p50  # It should be unchanged; a tenth is allowed for noise.
        yield Reading("Median local write, against no replication", slower, "x", at_most=1.1)
        yield Reading("Its CPU, likewise", shared.cpu_each / alone.cpu_each, "x", at_most=1.6)
        with ThreadPoolExecutor(1) as pool:
            writing = pool.submit(driver.run, (shape, WRITES, 3 * seconds))
            lags = _lags(here.table(shape.name), there.table(shape.name), 3 * seconds)
            [timing] = writing.result()
        yield Reading("Writes a second meanwhile", timing.count / timing.seconds, at_least=4900)
        percentiles = quantiles(lags, n=100)
        yield Reading("Median lag", percentiles[49], "s")
        yield Reading("p99 of the lag", percentiles[98], "s", at_most=0.25)


def _lags(here: ostraca.Table, there: ostraca.Table, seconds: float) -> list[float]:
    """A probe is written every 10 ms, whether or not the earlier ones have arrived."""
    family, end = next(iter(here.families)), time.monotonic() + seconds
    sent: list[float] = []
    lags: list[float] = []
    while time.monotonic() < end or len(lags) < len(sent):
        if time.monotonic() < end:
            here.put("~probe", {f"{family}:": str(len(sent))}, timestamp=0, allow_expired=True)
            sent.append(time.monotonic())
        elif time.monotonic() > end + 60:
            raise Failure("a write did not arrive")
        for _ in range(2):
            time.sleep(0.005)
            arrived, now = int(there.get("~probe", f"{family}:") or -1), time.monotonic()
            lags += [now - time for time in sent[len(lags) : arrived + 1]]
    return lags
