"""Bytes written, disk space and waits.

Each case runs through the library, in a process of its own, with the large data's `--memory` and
values that do not compress. A load is seven times that memory. Bytes written are all that the
process passes to the kernel until compaction has stopped: log, files and catalog. Overwriting
replaces random rows of a table of twice that memory, four times over, and its disk space leaves
out the log. The floor for 1 MiB values is a loop that only receives, checksums, writes and syncs
them, or reads, checksums and sends them.
"""

import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from xxhash import xxh3_64_digest

from bench.driver import drive
from bench.figures import Reading
from bench.plan import LARGE, MIB, UNTIL_DONE, Plan
from bench.process import HOST, ROOT
from bench.servers import start_ostraca
from bench.workloads import LARGE_VALUES, TABLES

_WRITTEN = "Bytes written for each byte loaded"
_WAIT = "A writer's longest wait"

# For each case: its figures, each with a claim, a unit and a bound.
_CLAIMS = {
    "load-large": [("written", f"{_WRITTEN}: 200 KB values", "x", 2.1)],
    "load-shuffled": [
        ("written", f"{_WRITTEN}: 1 KB values in random order", "x", 3.1),
        ("wait", f"{_WAIT} in that load", "s", 0.2),
    ],
    "load-in-order": [("written", f"{_WRITTEN}: 1 KB values in key order", "x", 2.1)],
    "overwrite-small": [
        ("peak", "Peak disk over live data, overwriting 1 KB values", "x", 2),
        ("wait", f"{_WAIT} meanwhile", "s", 0.2),
    ],
    "overwrite-large": [("peak", "Peak disk over live data, overwriting 200 KB values", "x", 2)],
    "queue-from-its-end": [("growth", "Growth in a job's cost: a queue, from its end", "x", 1.5)],
    "many-queues": [("growth", "Growth in a job's cost: 32 queues in a tablet", "x", 1.5)],
}


def run(plan: Plan) -> Iterator[Reading]:
    for case in filter(plan.wants, _CLAIMS):
        with plan.scratch() as folder:
            command = [plan.python, "-m", "bench.storage", folder, case, plan.large.memory]
            found = json.loads(subprocess.check_output([*map(str, command)], cwd=ROOT))
        for figure, claim, unit, bound in _CLAIMS[case]:
            yield Reading(claim, found[figure], unit, at_most=bound)
    if plan.wants("large-value-floor"):
        yield from _against_the_floor(plan)


def _against_the_floor(plan: Plan) -> Iterator[Reading]:
    shape, (load, read) = LARGE_VALUES.holding(plan.large.size), TABLES[LARGE_VALUES]
    with start_ostraca(plan, plan.large.memory) as server, drive(plan, server) as driver:
        driver.create(shape)
        ours = [driver.measure(LARGE, shape, load, UNTIL_DONE), driver.measure(LARGE, shape, read)]
    for verb, figure, floor in zip(("load", "read"), ours, _floors(plan, shape.rows), strict=True):
        claim = f"The server's CPU time to {verb} 1 MiB values, over the floor"
        yield Reading(claim, figure.cpu_each / floor, "x", at_most=1.5)


def _floors(plan: Plan, count: int) -> list[float]:
    """CPU seconds to take in one value, and to send one."""
    with (
        plan.scratch() as folder,
        (folder / "values").open("x+b", buffering=0) as file,
        socket.create_server((HOST, 0)) as listener,
        socket.create_connection(listener.getsockname()) as caller,
        listener.accept()[0] as server,
        ThreadPoolExecutor(1) as pool,
    ):
        value, callers_value = bytearray(MIB), bytearray(os.urandom(MIB))

        def take_in(_: int) -> None:
            server.recv_into(value, MIB, socket.MSG_WAITALL)
            xxh3_64_digest(value)
            file.write(value)
            os.fsync(file.fileno())

        def send(number: int) -> None:
            os.preadv(file.fileno(), [value], number * MIB)
            xxh3_64_digest(value)
            server.sendall(value)

        def timed(serve: Callable[[int], None], call: Callable[[], object]) -> float:
            calls = pool.submit(lambda: [call() for _ in range(count)])
            began = time.thread_time()
            for number in range(count):
                serve(number)
            calls.result()
            return (time.thread_time() - began) / count

        return [
            timed(take_in, lambda: caller.sendall(callers_value)),
            timed(send, lambda: caller.recv_into(callers_value, MIB, socket.MSG_WAITALL)),
        ]
