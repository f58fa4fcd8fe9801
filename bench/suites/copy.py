"""`ostraca copy`, against a copy through Google's Python client.

Rows have ten 100-byte cells. The other copy reads with `read_rows_stream` and writes with the
client's batcher, between the same two servers. A time is the whole program's, less that of the
same program on a table of one row. CPU is the copying process's alone, and each copy is verified.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack

import ostraca
from bench.figures import OSTRACA, Figure, Target, timing
from bench.plan import DEFAULT_MEMORY, Plan
from bench.process import Failure, children_cpu, environment
from bench.rows import ROW_BYTES, Rows
from bench.servers import start_emulator, start_ostraca
from bench.text import text_file

GOOGLE = "google"
TARGETS = [Target("Copy", 5, peers=[GOOGLE], metric="rate")]

_TIME = 1_700_000_000_000_000
_WORKLOADS = {
    "from-emulator": ("emulator", "other"),
    "to-emulator": ("server", "emulator"),
    "between-servers": ("server", "other"),
}


def run(plan: Plan) -> Iterator[Figure]:
    count = plan.scaled(30_000)
    for workload, (origin, destination) in _WORKLOADS.items():
        if not plan.wants(workload):
            continue
        with ExitStack() as stack:
            folder = stack.enter_context(plan.scratch())
            ends = [
                stack.enter_context(
                    start_emulator(0) if end == "emulator" else start_ostraca(plan, DEFAULT_MEMORY)
                ).address
                for end in (origin, destination)
            ]
            with ostraca.open(folder) as db:
                for name, size in (("one", 1), ("rows", count + 1)):
                    rows = Rows(text_file(plan.folder).read_bytes(), size * ROW_BYTES)
                    with db.create_table(name, ["f"], granularity="millis").batch() as batch:
                        for row in range(size):
                            batch.put(*rows.row(row), timestamp=_TIME)
            ours = [plan.python, "-m", "ostraca", "copy", "--state", folder / "state"]
            _time([*ours, "--from", folder, "--to", ends[0]])
            ours += ["--from", ends[0], "--to", ends[1]]
            commands = {OSTRACA: ours, GOOGLE: [sys.executable, "-m", "bench.google_copy", *ends]}
            for system in filter(plan.includes, commands):
                least, whole = (
                    _time([*commands[system], f"{t}={t}-{system}"]) for t in ("one", "rows")
                )
                _time([*ours, f"rows=rows-{system}", "--verify-only"])
                # If noise hides the difference, the start counts too.
                seconds, cpu = (w - s if w > s else w for w, s in zip(whole, least, strict=True))
                yield Figure(
                    f"{count:,} rows", workload, system, "row", timing(count, [seconds]), cpu
                )


def _time(command: list[object]) -> tuple[float, float]:
    began, before = time.perf_counter(), children_cpu()
    done = subprocess.run(list(map(str, command)), env=environment(), capture_output=True)
    if done.returncode:
        raise Failure(f"a copy failed: {done.stdout.decode()[-500:]}{done.stderr.decode()[-500:]}")
    return time.perf_counter() - began, children_cpu() - before
