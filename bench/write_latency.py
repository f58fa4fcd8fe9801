"""How long a cluster's write takes, against a put to its store."""

import os
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from unittest.mock import patch

from bench.clusters import start_cluster
from bench.driver import drive
from bench.figures import OSTRACA, Reading
from bench.plan import UNTIL_DONE, Plan
from bench.servers import Server
from bench.workloads import LOAD, Shape, Workload
from ostraca.cluster.trial import BUCKET, HOST, Process
from ostraca.storage.objects.bucket import Bucket


def write_latency(plan: Plan) -> Iterator[Reading]:
    writers = Workload("point-write", {"insert": 1}, callers=32)
    with start_cluster(plan, 1) as cluster:
        (node,) = cluster.nodes
        with patch.dict(os.environ, cluster.env):
            bucket = Bucket(f"s3://{BUCKET}/puts")
        with drive(plan, Server(OSTRACA, node.address, [])) as driver:
            for columns, kib in ((1, 4), (10, 32)):  # About what 32 such writes log together.
                shape = Shape(f"columns-{columns}", columns, size=100, rows=100)
                driver.run((shape, LOAD, UNTIL_DONE))
                puts = _time_puts(bucket, kib)
                count, seconds = _log_puts(node)
                [timing] = driver.run((shape, writers, 3))
                later_count, later_seconds = _log_puts(node)
                busy_put = (later_seconds - seconds) / (later_count - count)
                put = statistics.median(puts + _time_puts(bucket, kib))
                claim = f"The median write of {columns * 100:,} bytes, with 32 writers"
                yield Reading(f"The store's median put of {kib} KiB", put, "s")
                yield Reading(claim, timing.p50, "s")
                yield Reading(f"{claim}, in such puts", timing.p50 / put, "x", at_most=3)
                yield Reading(f"{claim}, in the log's puts meanwhile", timing.p50 / busy_put, "x")


def _time_puts(bucket: Bucket, kib: int) -> list[float]:
    seconds = []
    for _ in range(150):
        name, data = os.urandom(8).hex(), os.urandom(kib * 1024)
        began = time.monotonic()
        bucket.claim(name, data)
        seconds.append(time.monotonic() - began)
    return seconds


def _log_puts(node: Process) -> tuple[float, float]:
    """How many the node has made, and the seconds that they took."""
    with closing(HTTPConnection(HOST, node.port + 1)) as console:
        console.request("GET", "/metrics")
        lines = console.getresponse().read().decode().splitlines()
    values = dict(line.rsplit(" ", 1) for line in lines)
    return float(values["ostraca_syncs_total"]), float(values["ostraca_sync_seconds_total"])
