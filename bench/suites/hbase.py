"""The server, against HBase standalone.

HBase runs with its defaults, which write the log but do not sync it, and a 2 GiB heap. It is
driven by its own Java client. Everything is done twice first, on other tables, to warm the JIT
compiler. This suite needs Java 17 and Maven.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from bench.driver import drive
from bench.figures import OSTRACA, Figure, Target
from bench.plan import CACHED, UNTIL_DONE, Plan
from bench.process import HOST, ROOT, Process, free_port
from bench.servers import Server, start_ostraca
from bench.workloads import LOAD, ROWS, TABLES

DEFAULT = False
HBASE = "hbase"
TARGETS = [Target("Each workload", 3, peers=[HBASE])]

_WORKLOADS = ["scan", "point-read", "multi-get", "short-range", "point-write"]
_OPENED = ["java.lang", "java.lang.reflect", "java.nio", "java.util", "sun.nio.ch"]


def run(plan: Plan) -> Iterator[Figure]:
    workloads = [w for w in TABLES[ROWS] if w.name in _WORKLOADS and plan.wants(w.name)]
    servers = {OSTRACA: start_ostraca(plan, plan.cached.memory), HBASE: start_hbase(plan)}
    for name in filter(plan.includes, servers):
        with servers[name] as server, drive(plan, server) as driver:
            for turn in range(3 if name == HBASE else 1):
                shape = replace(ROWS, name=f"rows{turn}").holding(5 * plan.cached.size)
                driver.create(shape)
                figures = [driver.measure(CACHED, shape, LOAD, UNTIL_DONE)]
                driver.warm(shape, LOAD)
                figures += [driver.measure(CACHED, shape, w, 5 * plan.seconds) for w in workloads]
            yield from figures


@contextmanager
def start_hbase(plan: Plan) -> Iterator[Server]:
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
            yield Server(HBASE, "", [process], folder / "data", driver=driver)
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
    )
    return port
