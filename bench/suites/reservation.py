"""A reserved profile under a batch flood.

One profile reads or writes single rows on a fixed schedule, first alone and then while another
floods the server with scans and bulk writes. The flood's client stands for another machine, so it
runs only when a core has nothing else to do. A call's time counts from when it was due, and
includes the lateness of the client's timer. Quiet and flooded rounds alternate, and each figure is
the median of its rounds. The reads are then measured with no profile configured.
"""

import dataclasses
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from msgspec.structs import replace

from bench.driver import Driver, drive
from bench.figures import OSTRACA, Reading, Timing
from bench.plan import CACHED, DEFAULT_MEMORY, UNTIL_DONE, Plan
from bench.servers import Server, go_program, start_ostraca
from bench.workloads import LOAD, POINT_READ, ROWS, SCAN, Shape, Workload

DEFAULT = False

ROUNDS = 5
LEAD_IN = 0.3  # Seconds of flood before, and after, the calls that are measured.
READS = replace(POINT_READ, profile="serving", rate=2000)
UPDATES = replace(READS, mix={"update": 1}, rate=500)
SCANS = replace(SCAN, profile="batch", callers=4, span=2000)
WRITES = replace(LOAD, profile="batch")
PROFILES = [["serving", "--share", "50%"], ["batch", "--priority", "low"]]
CASES = {
    "reserved-reads": (READS, PROFILES),
    "reserved-writes": (UPDATES, PROFILES),
    "unconfigured-reads": (READS, []),
}


class Flood:
    def __init__(self, driver: Driver, scanned: Shape) -> None:
        self._driver = driver
        self._scanned = _loaded(driver, scanned)
        self._written = replace(ROWS, name="written", rows=1_000_000)  # More than a round writes.
        driver.create(self._written)

    def run(self, seconds: float) -> list[Timing]:
        return self._driver.run((self._scanned, SCANS, seconds), (self._written, WRITES, seconds))

    def subside(self) -> None:
        self._driver.server.settle(self._written.name)


def run(plan: Plan) -> Iterator[Reading]:
    for name, (work, profiles) in CASES.items():
        if plan.includes(OSTRACA) and plan.wants(name):
            with start_ostraca(plan, DEFAULT_MEMORY) as server:
                for settings in profiles:
                    _set_profile(plan, server, settings)
                with server.processes[0].watched(plan.attach, name):
                    label = name.capitalize().replace("-", " ")
                    yield from _measure(plan, server, label, work, bool(profiles))


def _measure(
    plan: Plan, server: Server, name: str, work: Workload, held_to_targets: bool
) -> Iterator[Reading]:
    quiet: list[Timing] = []
    served: list[Timing] = []
    floods: list[list[Timing]] = []
    afar = dataclasses.replace(server, driver=["chrt", "--idle", 0, go_program("driver")])
    with drive(plan, server) as caller, drive(plan, afar) as other, ThreadPoolExecutor() as pool:
        table = ROWS.holding(plan.cached.size)
        own, flood = _loaded(caller, replace(table, name="serving")), Flood(other, table)
        for _ in range(ROUNDS):
            quiet += caller.run((own, work, plan.seconds))
            flooding = pool.submit(flood.run, plan.seconds + 2 * LEAD_IN)
            caller.run((own, work, LEAD_IN))
            served += caller.run((own, work, plan.seconds))
            caller.run((own, work, LEAD_IN))
            floods.append(flooding.result())
            flood.subside()
        alone = flood.run(plan.seconds)

    before, during = median(t.p99 for t in quiet), median(t.p99 for t in served)
    least_rate, most_ratio = (0.99 * work.rate, 2.0) if held_to_targets else (None, None)
    yield Reading(f"{name}: calls a second in the flood", _rate(*served), at_least=least_rate)
    yield Reading(f"{name}: p99 when quiet", before, "s")
    yield Reading(f"{name}: p99 in the flood", during, "s")
    yield Reading(f"{name}: p99 in the flood, against quiet", during / before, "x", most_ratio)
    for job, verb in enumerate(("scanned", "written")):
        rounds = [timings[job] for timings in floods]
        yield Reading(f"{name}: rows {verb} a second by the flood", _rate(*rounds))
        yield Reading(f"{name}: rows {verb} a second by the flood alone", _rate(alone[job]))


def _set_profile(plan: Plan, server: Server, settings: list[str]) -> None:
    command = [plan.python.with_name("ostraca"), "profile", "set", "--server", server.address]
    subprocess.run([*command, *settings], check=True, stdout=subprocess.DEVNULL)


def _loaded(driver: Driver, table: Shape) -> Shape:
    driver.measure(CACHED, table, LOAD, UNTIL_DONE)
    driver.warm(table, POINT_READ)
    return table


def _rate(*timings: Timing) -> float:
    return median(timing.count / timing.seconds for timing in timings)
