"""The benchmark runs, and notices wrong data. No time is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import ostraca
from bench import results
from bench.driver import drive
from bench.plan import CACHED, STATES, UNTIL_DONE, Plan
from bench.process import ROOT, Failure
from bench.servers import start_ostraca
from bench.workloads import LOAD, ROWS, SCAN


def bench(tmp_path, *arguments):
    saved = tmp_path / "figures.json"
    small = ["--scale", "0.002", "--seconds", "0.01", "--runs", "1"]
    small += ["--folder", tmp_path, "--json", saved]
    command = [sys.executable, "-m", "bench", *small, *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    figures = [f for suite in json.loads(saved.read_text()).values() for f in suite["figures"]]
    assert all(f["timing"]["count"] and not f["timing"]["error"] for f in figures)
    return done.stdout, {(f["system"], f["state"], f["workload"]) for f in figures}


def test_servers_are_compared_under_one_driver(tmp_path):
    workloads = ["bulk-load", "scan-regex", "scan-reversed", "multi-get", "point-write", "counters"]
    text, cases = bench(tmp_path, "server", "--states", "churned", "-w", ",".join(workloads))
    assert cases == {(s, "churned", w) for s in ("ostraca", "emulator") for w in workloads}
    assert "not measured" not in next(
        line for line in text.splitlines() if "Loading ten-cell" in line
    )


def test_libraries_are_compared_and_the_page_is_updated(tmp_path):
    (tmp_path / "docs").mkdir()
    for page, table in (("README.md", "headlines"), ("docs/performance.md", "claims")):
        (tmp_path / page).write_text(f"<!-- {table} -->\n<!-- /{table} -->\n")
    _, cases = bench(tmp_path, "library", "--write", tmp_path)
    assert {case[:2] for case in cases} == {
        (system, state) for system in ("ostraca", "sqlite", "rocksdb") for state in STATES
    }
    assert len(results.load(tmp_path / "docs/performance.json")["library"].figures) == len(cases)
    assert "| Library |" in (tmp_path / "README.md").read_text()
    assert "put-16" in (tmp_path / "docs/performance.md").read_text()


def test_the_driver_notices_changed_missing_and_extra_cells(tmp_path):
    plan = Plan(tmp_path, Path(sys.executable), 1, 0.01, [CACHED], ["*"], ["*"])
    key = "user100000000007"
    faults = {
        "expected": lambda table, time: table.put(key, {"f:field3": "wrong"}, timestamp=time),
        "is missing": lambda table, time: table.delete("user100000000019"),
        "should not be there": lambda table, time: table.put("user100000000019", {"f:z": ""}),
    }
    with (
        start_ostraca(plan, plan.cached.memory) as server,
        drive(plan, server) as driver,
        ostraca.connect(server.address) as database,
    ):
        shape = ROWS.holding(0)
        driver.create(shape)
        table = database.table(shape.name)
        for complaint, damage in faults.items():
            table.delete_all_rows()
            driver.run((shape, LOAD, UNTIL_DONE))
            driver.run((shape, SCAN, plan.seconds))
            damage(table, table.cells(key, "f:field3")[0].timestamp)
            with pytest.raises(Failure, match=complaint):
                driver.run((shape, SCAN, plan.seconds))
