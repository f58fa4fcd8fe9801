"""Measuring a Python program that uses a store."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from bench.figures import OSTRACA, Figure
from bench.plan import CACHED, CHURNED, STATES, UNTIL_DONE, Dataset, Plan
from bench.process import Process, disk_bytes
from bench.text import text_file
from bench.worker import Work

LOAD, READ, SCAN, PUT, PUT_16 = WORKLOADS = ("batch-load", "row-read", "scan", "put", "put-16")
_STEPS = ("load", "read", "scan", "put_alone", "put_together")


def run_program(
    plan: Plan,
    system: str,
    place: Path | str,
    data: Dataset,
    workloads: Sequence[str] = (LOAD, READ, SCAN),
    pages: Path | None = None,
) -> Iterator[Figure]:
    """`system` is a module of bench.stores, and `place` a folder or a server's address.

    `workloads` name the first of `_STEPS`. With `pages`, each row is a web page from that folder.
    """

    def measure(state: str, workload: str, step: str, seconds: float) -> Figure:
        with worker.watched(plan.attach, f"{workload}-{state}-{system}"):
            before = worker.cpu()
            work = msgspec.json.decode(worker.ask([step, seconds]), type=Work)
            if step not in ("read", "scan"):
                worker.settle()
            cpu = worker.cpu() - before - work.overhead
        disk = disk_bytes(place) if isinstance(place, Path) else 0
        case = (state, workload, system, "row")
        return Figure(*case, work.timing, cpu, worker.memory(), disk)

    if not plan.includes(system) or not any(map(plan.wants, workloads)):
        return
    python = plan.python if system == OSTRACA else sys.executable
    arguments = [system, place, data.memory, pages or text_file(plan.folder), data.size]
    with Process([python, "-m", "bench.worker", *arguments]) as worker:
        worker.read_line()
        for state in data.states:
            figure = measure(
                state, workloads[0], "churn" if state == CHURNED else "load", UNTIL_DONE
            )
            if state in STATES and state not in plan.states:
                continue
            yield figure
            if state == CACHED:
                worker.ask(["warm", UNTIL_DONE])
            for workload, step in zip(workloads[1:], _STEPS[1:], strict=False):
                # Single puts would leave the next state's rows in more files.
                if plan.wants(workload) and (workload not in (PUT, PUT_16) or state == CACHED):
                    yield measure(state, workload, step, plan.seconds)
