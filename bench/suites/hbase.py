"""The server, against HBase standalone.

HBase runs with its defaults, which write the log but do not sync it, and a 2 GiB heap. It is
driven by its own Java client. The workloads first run on other tables for over a minute, to warm
the JIT compiler. This suite needs Java 17 and Maven.
"""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from bench.driver import Driver, drive
from bench.figures import OSTRACA, Figure, Target
from bench.plan import CACHED, UNTIL_DONE, Plan
from bench.process import HOST, ROOT, Process, free_port
from bench.servers import Server, start_ostraca
from bench.workloads import LOAD, ROWS, TABLES, Shape, Workload

DEFAULT = False
HBASE = "hbase"
TARGETS = [Target("Each workload", 3, peers=[HBASE])]
# As multiples of --seconds: the length of each workload, and of HBase's warming.
LENGTH, _WARMING = 2, 32

_WORKLOADS = ["scan", "point-read", "multi-get", "short-range", "point-write"]
_OPENED = ["java.lang", "java.lang.reflect", "java.nio", "java.util", "sun.nio.ch"]


def run(plan: Plan) -> Iterator[Figure]:
    workloads = [w for w in TABLES[ROWS] if w.name in _WORKLOADS and plan.wants(w.name)]
    shape = ROWS.holding(5 * plan.cached.size)
    if plan.includes(OSTRACA):
        with start_ostraca(plan, plan.cached.memory) as server, drive(plan, server) as driver:
            yield from _exercise(driver, shape, workloads, LENGTH * plan.seconds)
    yield from measure_hbase(plan, shape, workloads)


def measure_hbase(plan: Plan, shape: Shape, workloads: list[Workload]) -> Iterator[Figure]:
    if plan.includes(HBASE):
        with _start_hbase(plan) as server, drive(plan, server) as driver:
            warm = time.monotonic() + _WARMING * plan.seconds
            while time.monotonic() < warm:
                other = replace(shape, name=f"warming{time.monotonic_ns()}")
                list(_exercise(driver, other, workloads, plan.seconds))
            yield from _exercise(driver, shape, workloads, LENGTH * plan.seconds)


def _exercise(
    driver: Driver, shape: Shape, workloads: list[Workload], seconds: float
) -> Iterator[Figure]:
    driver.create(shape)
    yield driver.measure(CACHED, shape, LOAD, UNTIL_DONE)
    driver.warm(shape, LOAD)
    for workload in workloads:
        yield driver.measure(CACHED, shape, workload, seconds)


@contextmanager
def _start_hbase(plan: Plan) -> Iterator[Server]:
    with plan.scratch() as folder:
        port = _configure(folder)
        listing = folder / "classpath"
        maven = ["mvn", "-q", "dependency:build-classpath", f"-Dmdep.outputFile={listing}"]
        subprocess.run(maven, cwd=ROOT / "bench/hbase", stdout=2, check=True)
        java: list[object] = ["java", "-Xmx2g", "-cp", f"{folder}:{listing.read_text()}"]
        java += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in _OPENED]
        with Process([*java, "org.apache.hadoop.hbase.master.HMaster", "start"]) as process:
            process.await_port(port)
            driver = [*java, ROOT / "bench/hbase/Driver.java"]
            # Its disk use is left out, as it would include the tables that warmed it.
            yield Server(HBASE, "", [process], driver=driver)
            process.kill()  # Asked to stop, it waits half a minute for its own ZooKeeper.


def _configure(folder: Path) -> int:
    """Keep every listener on loopback, and return the region server's port."""
    port = free_port()
    settings = {
        "hbase.tmp.dir": folder / "data",
        "hbase.unsafe.stream.capability.enforce": "false",
        "hbase.wal.provider": "filesystem",
        "hbase.zookeeper.quorum": HOST,
        "hbase.zookeeper.property.clientPort": free_port(),
        "hbase.zookeeper.property.clientPortAddress": HOST,
        "hbase.master.hostname": "localhost",
        "hbase.master.ipc.address": HOST,
        "hbase.master.port": free_port(),
        "hbase.master.info.port": -1,
        "hbase.unsafe.regionserver.hostname": "localhost",
        "hbase.regionserver.ipc.address": HOST,
        "hbase.regionserver.port": port,
        "hbase.regionserver.info.port": -1,
        "hbase.localcluster.assign.random.ports": "false",
    }
    properties = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in settings.items()
    )
    (folder / "hbase-site.xml").write_text(f"<configuration>{properties}</configuration>")
    (folder / "log4j.properties").write_text(
        "log4j.rootLogger=ERROR,out\n"
        "log4j.appender.out=org.apache.log4j.ConsoleAppender\n"
        "log4j.appender.out.target=System.err\n"
        "log4j.appender.out.layout=org.apache.log4j.SimpleLayout\n"
        # It reports a flush that was asked for during another, which the master then retries.
        "log4j.logger.org.apache.hadoop.hbase.regionserver.handler.RSProcedureHandler=OFF\n"
    )
    return port
