"""The command line, import and export.

Each command runs once on a small table and once on a large one, in a local folder. Its time
includes starting Python. Each exported file is imported again, and the copy is checked.
"""

import csv
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.figures import OSTRACA, Figure, Target, timing
from bench.plan import Plan
from bench.process import Failure, children_cpu, environment
from bench.rows import ROW_BYTES, Rows, key
from bench.stores import COLUMNS, TABLE
from bench.text import text_file

TARGETS = [Target("A command that looks up one row", 0.3, ["lookup"], metric="p50")]

_FORMATS = ["csv", "jsonl", "parquet"]
_FILES = [f"{verb}-{kind}" for verb in ("import", "export") for kind in [*_FORMATS, "wide-csv"]]
_WORKLOADS = ["lookup", "count", "read", *_FILES]


def run(plan: Plan) -> Iterator[Figure]:
    if not plan.includes(OSTRACA) or not any(map(plan.wants, _WORKLOADS)):
        return
    for count in (100, plan.scaled(30_000)):
        with plan.scratch() as folder:
            yield from _commands(
                plan, folder, Rows(text_file(plan.folder).read_bytes(), count * ROW_BYTES)
            )


def _commands(plan: Plan, folder: Path, rows: Rows) -> Iterator[Figure]:
    def measure(name: str, *words: object, prints: str = "") -> Figure:
        command = [plan.python, "-m", "ostraca", *words, "--data", data]
        began, before = time.perf_counter(), children_cpu()
        done = subprocess.run(list(map(str, command)), env=environment(), capture_output=True)
        seconds, cpu = time.perf_counter() - began, children_cpu() - before
        if done.returncode or prints.encode() not in done.stdout:
            raise Failure(f"{name} did not print {prints!r}: {done.stderr.decode()}")
        count, unit = (1, "call") if name == "lookup" else (rows.count, "row")
        return Figure(f"{rows.count:,} rows", name, OSTRACA, unit, timing(count, [seconds]), cpu)

    data, last = folder / "data", key(rows.count - 1).decode()
    source, copy = folder / "source.csv", folder / "copy.csv"
    lines = [[b"key", *COLUMNS], *([key(row), *rows.values(row)] for row in range(rows.count))]
    source.write_bytes(b"".join(b",".join(line) + b"\n" for line in lines))
    expected = [[field.decode() for field in line] for line in lines[1:]]
    yield measure("import-wide-csv", "import", TABLE, source)
    for name, words, prints in [
        ("lookup", [last], "field9"),
        ("count", [], str(rows.count)),
        ("read", [], last),
    ]:
        if plan.wants(name):
            yield measure(name, name, TABLE, *words, prints=prints)
    for kind in _FORMATS:
        if any(plan.wants(name) for name in _FILES if name.endswith(kind)):
            yield measure(f"export-{kind}", "export", TABLE, folder / f"rows.{kind}")
            yield measure(f"import-{kind}", "import", kind, folder / f"rows.{kind}")
            wide = measure("export-wide-csv", "export", kind, copy, "--wide", "--yes")
            if list(csv.reader(copy.read_text("utf-8-sig").splitlines()))[1:] != expected:
                raise Failure(f"the rows changed on their way through {kind}")
            if kind == "csv":
                yield wide
