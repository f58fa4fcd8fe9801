"""A hot range on three real nodes.

First, with balancing paused, four mixes of 5 s each check that load is charged to the right rows.
Then multi-gets of 10 keys out of 600 neighbours run for 30 s, and the master spreads them.

After that, one tablet takes Zipfian reads and updates on 2,000 neighbouring rows, through one
node, with no retries; any failed call fails the run. Then the range jumps, then a fourth node
starts, and then nothing changes. Each phase lasts 30 s. A node's load here is the requests that its
tablets serve.
"""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from msgspec.structs import replace

import ostraca
from bench.clusters import start_cluster
from bench.driver import Driver, drive
from bench.figures import OSTRACA, Reading, Timing
from bench.plan import UNTIL_DONE, Plan
from bench.servers import Server
from bench.workloads import LOAD, Shape, Workload
from ostraca.backend.placement import Band, Overview
from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings

DEFAULT = False
BOUND = 1.25
PHASE = 30
MIX = 5
USERS = 20_000
NEIGHBOURS = range(13_000, 13_600)
TABLE = Shape("hotspot", columns=1, size=1000, rows=50_000)
HOT = Workload("hot", {"read": 98, "update": 2}, "zipfian", "latest", 16, hot=2000, first=10_000)


def run(plan: Plan) -> Iterator[Reading]:
    with start_cluster(plan, 3) as cluster:
        address = cluster.nodes[0].address
        with (
            drive(plan, Server(OSTRACA, address, [])) as driver,
            ostraca.connect(address) as db,
            closing(EtcdClient(EtcdSettings(cluster.etcd.address))) as etcd,
        ):
            overview = db.placement.overview
            db.placement.set_balancing(False)
            yield from _mixes(db)
            yield from _multi_gets(db)
            driver.run((TABLE, LOAD, UNTIL_DONE))
            time.sleep(10)  # For the load of loading to be forgotten.
            db.placement.set_balancing(True)
            earlier = len(overview().decisions)

            def revision() -> int:
                return EtcdKeyValues(etcd).snapshot("master/")[0]

            jumped = replace(HOT, first=40_000)
            yield from _readings("At first", 3, *_phase(driver, HOT, overview))
            yield from _readings("After the jump", 3, *_phase(driver, jumped, overview))
            joined = _phase(driver, jumped, overview, lambda: cluster.add_nodes([0]))
            yield from _readings("With a fourth node", 4, *joined)
            decisions, first_revision = len(overview().decisions), revision()
            yield from _readings("Steady", 4, *_phase(driver, jumped, overview))
            yield Reading("Steady: decisions", len(overview().decisions) - decisions, at_most=0)
            yield Reading("Steady: writes to etcd", revision() - first_revision)
            yield Reading("Decisions in all", len(overview().decisions) - earlier)


def _mixes(db: ostraca.Database) -> Iterator[Reading]:
    tables = [_users(db, name) for name in ("gets", "scans", "apart")]
    gets, scans, apart = tables
    prefixed = db.create_table("prefixed", ["f"])
    time.sleep(10)  # For the load of loading to be forgotten.

    _repeat(MIX, lambda: gets.rows([_user(13_377), *_some(range(USERS), 19)]))
    ranked = [row.key for row in db.placement.load(gets).hot_rows] + [_user(13_377)]
    yield Reading("A key in every multi-get: its rank", ranked.index(_user(13_377)) + 1, at_most=1)

    _repeat(MIX, lambda: list(scans.scan(start=_user(7000), end=_user(7500))))
    load = db.placement.load(scans)
    hottest = 100 * load.hot_rows[0].load / load.load
    yield Reading("A scan of 500 rows: load on its hottest row", hottest, "%", at_most=2)

    read, written = range(2000, 2500), range(16_000, 16_500)

    def read_and_write() -> None:
        apart.rows(_some(read, 10))
        apart.put(_user(random.choice(written)), {"f:v": "y"})

    _repeat(MIX, read_and_write)
    bands = db.placement.history(apart)[-1].bands
    for measure, rows in (("reads", read), ("writes", written)):
        claim = f"One range read, another written: {measure} shown in their own"
        yield Reading(claim, _percent_within(bands, measure, rows), "%", at_least=99)

    _repeat(MIX, lambda: prefixed.rows(b"p" * 108 + key for key in _some(range(USERS), 10)))
    starts = {band.start for band in db.placement.history(prefixed)[-1].bands}
    yield Reading("Keys that share 108 bytes: ranges told apart", len(starts), at_least=32)
    for table in (*tables, prefixed):
        db.delete_table(table.name, purge=True)


def _multi_gets(db: ostraca.Database) -> Iterator[Reading]:
    """The rows that each node serves are counted from the tablets' bounds, not by its meters."""
    table = _users(db, "neighbours")
    time.sleep(5)
    db.placement.set_balancing(True)
    _repeat(PHASE, lambda: table.rows(_some(NEIGHBOURS, 10)))
    db.placement.set_balancing(False)
    tablets = table.tablets()
    owners = Counter([t.owner for t in tablets if t.start <= _user(n)][-1] for n in NEIGHBOURS)
    peak = 3 * max(owners.values()) / len(NEIGHBOURS)
    yield Reading("Multi-gets: rows on the busiest node", peak, "x", at_most=BOUND)
    yield Reading("Multi-gets: splits", len(tablets) - 1, at_most=3)
    db.delete_table(table.name, purge=True)


def _user(number: int) -> bytes:
    return b"user%05d" % number


def _some(rows: range, count: int) -> list[bytes]:
    return [_user(number) for number in random.sample(rows, count)]


def _users(db: ostraca.Database, name: str) -> ostraca.Table:
    table = db.create_table(name, ["f"])
    with table.batch() as batch:
        for number in range(USERS):
            batch.put(_user(number), {"f:v": "x" * 100})
    return table


def _repeat(seconds: float, call: Callable[[], object]) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        call()


def _percent_within(bands: list[Band], measure: str, rows: range) -> float:
    inside = [
        band for band in bands if _user(rows[0]) <= band.start <= band.last <= _user(rows[-1])
    ]
    found, total = (sum(getattr(band, measure) for band in some) for some in (inside, bands))
    return float(100 * found / total)


def _phase(
    driver: Driver,
    workload: Workload,
    overview: Callable[[], Overview],
    meanwhile: Callable[[], object] = lambda: None,
) -> tuple[Timing, list[list[float]]]:
    """The driver's result, and each node's requests at the end of each second."""
    with ThreadPoolExecutor() as pool:
        began = time.monotonic()
        job, other = pool.submit(driver.run, (TABLE, workload, PHASE)), pool.submit(meanwhile)
        samples = []
        for second in range(1, PHASE + 1):
            time.sleep(max(began + second - time.monotonic(), 0))
            samples.append([node.reads + node.writes for node in overview().nodes])
        other.result()
        return job.result()[0], samples


def _readings(
    when: str, nodes: int, timing: Timing, samples: list[list[float]]
) -> Iterator[Reading]:
    peaks = [max(rates) * nodes / sum(rates) if sum(rates) else nodes for rates in samples]
    uneven = [second for second, peak in enumerate(peaks, 1) if peak > BOUND]
    yield Reading(f"{when}: busiest node in the last 5 s", max(peaks[-5:]), "x", at_most=BOUND)
    if uneven:
        yield Reading(f"{when}: within {BOUND} after", uneven[-1] + 1, "s", at_most=PHASE)
    yield Reading(f"{when}: requests", timing.count / timing.seconds, "a second")
    yield Reading(f"{when}: p99", timing.p99, "s")
