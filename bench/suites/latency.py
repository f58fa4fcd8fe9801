"""Point reads during a bulk load.

Four callers read one table while four load another. With the small budget, the load flushes and
compacts throughout. Each job has its own driver and connection, or reads would wait for the making
of the load's requests. The CPU time is that of both jobs.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from bench.driver import drive
from bench.figures import OSTRACA, Figure, Target
from bench.plan import LARGE, UNTIL_DONE, Plan
from bench.servers import start_ostraca
from bench.workloads import LOAD, POINT_READ, ROWS

READS = replace(POINT_READ, name="read-during-load", callers=4)

TARGETS = [
    Target(
        "p99 of point reads during a bulk load with compaction",
        0.010,
        [READS.name],
        metric="p99",
    )
]


def run(plan: Plan) -> Iterator[Figure]:
    if not plan.wants(READS.name) or not plan.includes(OSTRACA):
        return
    data, seconds = plan.large, 10 * plan.seconds
    read = ROWS.holding(plan.cached.size)
    loaded = replace(ROWS, name="loaded", rows=round(seconds * 150_000))  # More than is written.
    with (
        start_ostraca(plan, data.memory) as server,
        drive(plan, server) as driver,
        drive(plan, server) as loader,
        ThreadPoolExecutor() as pool,
    ):
        driver.measure(LARGE, read, LOAD, UNTIL_DONE)
        loader.create(loaded)
        with server.processes[0].watched(plan.attach, READS.name):
            before = server.cpu()
            loading = pool.submit(loader.run, (loaded, LOAD, seconds))
            [reads], [load] = driver.run((read, READS, seconds)), loading.result()
            cpu = server.cpu() - before
        yield driver.figure(LARGE, READS, reads, cpu)
        yield driver.figure(LARGE, replace(LOAD, name="load-during-reads"), load, cpu)
