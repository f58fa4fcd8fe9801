"""The library, against SQLite and RocksDB."""

from collections.abc import Iterator

from bench.figures import OSTRACA, Figure, Target
from bench.plan import Plan
from bench.programs import WORKLOADS, run_program

PEERS = ["sqlite", "rocksdb"]

TARGETS = [Target(f"Against the better of the two: {name}", 2, [name], PEERS) for name in WORKLOADS]


def run(plan: Plan) -> Iterator[Figure]:
    for data in plan.datasets():
        for system in [OSTRACA, *PEERS]:
            with plan.scratch() as folder:
                yield from run_program(plan, system, folder, data, WORKLOADS)
