"""A cluster whose store is 40 ms away.

Nodes reach MinIO through a proxy that delays each request, and hangs or fails those that a case
chooses. Round trips are the longest chain of requests for files that came one after another. A
cold node has just been started with an empty cache folder. The large table has 30,000 rows of 1 KB,
and the table of large values 300 rows of 100 KB.
"""

import random
import resource
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain

import ostraca
from bench.clusters import start_cluster
from bench.figures import Reading
from bench.plan import MIB, Plan
from bench.process import Failure
from bench.store_proxy import DELAY, StoreProxy
from ostraca.client.connection import Connection
from ostraca.cluster.rpcs import STATUS
from ostraca.cluster.trial import BUCKET, Process, Trial

FILES = "GET .*/files/"
LOG_PUT = "PUT .*/log/"
KEYS = [b"row%06d" % number for number in range(30_000)]
FEW = KEYS[:300]
TABLETS = 750


def run(plan: Plan) -> Iterator[Reading]:
    for cases in (_reads, _faults, _stopping, _log_costs):
        if plan.wants(cases.__name__.lstrip("_")):
            with (
                start_cluster(plan, 0) as cluster,
                closing(StoreProxy(cluster.minio.port, DELAY)) as proxy,
            ):
                cluster.env |= proxy.env
                yield from cases(plan, cluster, proxy)
                for node in cluster.nodes:
                    node.kill()


def _reads(plan: Plan, cluster: Trial, proxy: StoreProxy) -> Iterator[Reading]:
    (node,) = cluster.add_nodes([0])
    with ostraca.connect(node.address) as db:
        _fill(db)
    some = random.Random(1).sample(KEYS, 100)

    def scan(name: str, keys: list[bytes], db: ostraca.Database) -> bool:
        return [row.key for row in db.table(name).scan()] == keys

    def rows(name: str, keys: list[bytes], db: ostraca.Database) -> bool:
        return len(db.table(name).rows(keys)) == 100

    def add(db: ostraca.Database) -> bool:
        with db.table("t").batch() as batch:
            for key in some:
                batch.add(key, "sum:n", 1)
        return True

    def increment(db: ostraca.Database) -> bool:
        table = db.table("t")
        with ThreadPoolExecutor(100) as pool:
            return set(pool.map(lambda key: table.increment(key, "f:n"), some)) == {1}

    cases: list[tuple[str, Callable[[ostraca.Database], bool], bool, int]] = [
        ("A cold scan of 30 MB", partial(scan, "t", KEYS), True, 19),
        (
            "The same after a restart that keeps the cache folder",
            partial(scan, "t", KEYS),
            False,
            0,
        ),
        ("`rows()` of 100 cold keys", partial(rows, "t", some), True, 11),
        ("A cold scan of 30 MB of large values", partial(scan, "large", FEW), True, 19),
        ("`rows()` of 100 cold large values", partial(rows, "large", FEW[::3]), True, 11),
        ("100 cold adds in a batch", add, True, 15),
        ("100 cold increments at once", increment, True, 15),
    ]
    for claim, case, cold, most in cases:
        with _restarted(cluster, node, cold) as db:
            began = time.monotonic()
            _require(case(db), claim)
            yield Reading(claim, time.monotonic() - began, "s")
            yield Reading(claim, proxy.round_trips(FILES, began), "round trips", at_most=most)

    folder = cluster.folder / "data"
    with ostraca.open(folder) as db:
        _fill(db)
    seconds = {}
    for flag, place in (("--data", str(folder)), ("--server", node.address)):
        command = [str(plan.python), "-m", "ostraca", "check", flag, place]
        seconds[flag] = _timed(partial(subprocess.run, command, check=True, capture_output=True))
        yield Reading(f"`check {flag}` of both tables", seconds[flag], "s")
    ratio = seconds["--server"] / seconds["--data"]
    yield Reading("`check --server` against `--data`", ratio, "x", at_most=3)


def _faults(plan: Plan, cluster: Trial, proxy: StoreProxy) -> Iterator[Reading]:
    nodes = cluster.add_nodes([0, 0])
    with ostraca.connect([node.address for node in nodes]) as db:
        table, members = _load(db, "t", KEYS[:1000]), _members(nodes[0])
        for size in (100, 3 * MIB):
            proxy.fail_next(LOG_PUT, "hang")
            seconds = _timed(partial(table.put, "new", {"f:": bytes(size)}))
            yield Reading(f"A write of {size:,} bytes whose log put hangs", seconds, "s", at_most=3)

        began = time.monotonic()
        proxy.fail_next("GET .*list-type", "hang")
        db.create_table("checkpointed")
        time.sleep(10)
        _require(proxy.seen("GET .*list-type", began), "a listing by the master")
        left = len(members - _members(nodes[0]))
        yield Reading("Nodes that left for those, or a hung listing", left, at_most=0)

        with proxy.failing("hang"):
            with suppress(ostraca.OutcomeUnknown):
                table.put("new", {"f:": "unanswered"})
            failed = 0
            for key in KEYS[:100]:
                time.sleep(0.1)
                try:
                    failed += table.get(key, "f:") is None
                except ostraca.Unavailable:
                    failed += 1
        yield Reading("Of 100 cached reads with the store down, those failed", failed, at_most=0)
        seconds = _timed(partial(table.put, "new", {"f:": "back"}))
        yield Reading("From the store's return until a write succeeds", seconds, "s")

        for node in nodes:  # No file of theirs can grow past 1 MiB.
            resource.prlimit(node.child.pid, resource.RLIMIT_FSIZE, (MIB, MIB))
        began = time.monotonic()
        _require(sum(1 for _ in _load(db, "full", KEYS).scan()) == len(KEYS), "the load")
        claim = "Loading, compacting and scanning 30 MB with every cache disk full"
        yield Reading(claim, time.monotonic() - began, "s")


def _stopping(plan: Plan, cluster: Trial, proxy: StoreProxy) -> Iterator[Reading]:
    (first,) = cluster.add_nodes([0])
    keys = KEYS[:TABLETS]
    with ostraca.connect(first.address) as db:
        db._backend.admin.placement().set_balancing(False)
        db.create_table("t", ["f"], splits=keys[1:])
    (second,) = cluster.add_nodes([0])
    for node, how in ((first, "which another node takes"), (second, "and no other node")):
        with ostraca.connect(node.address) as db:
            table = db.table("t")
            _require(node is first or table.count() == TABLETS, "the handover")
            with table.batch() as batch:
                for key in keys:
                    batch.put(key, {"f:": key})
        began = time.monotonic()
        claim = f"SIGTERM with {TABLETS} unflushed tablets, {how}"
        yield Reading(claim, _timed(node.stop), "s", at_most=10)
        yield Reading(claim, proxy.round_trips("PUT ", began), "round trips")


def _log_costs(plan: Plan, cluster: Trial, proxy: StoreProxy) -> Iterator[Reading]:
    with closing(StoreProxy(cluster.minio.port, 0.005)) as near:
        for claim, flags in {
            "the log in the store": [],
            "`--log-interval-ms 250`": ["--log-interval-ms", 250],
            "a log store 5 ms away": ["--log-store", f"s3://{BUCKET}/log?endpoint={near.url}"],
        }.items():
            (node,) = cluster.add_nodes([0], flags)
            with ostraca.connect(node.address) as db, ThreadPoolExecutor(8) as pool:
                table, began = db.create_table(f"t{node.port}", ["f"]), time.monotonic()
                waits = sorted(chain(*pool.map(partial(_write_for, 3, table), KEYS[:8])))
                puts = len(proxy.seen(LOG_PUT, began) + near.seen(LOG_PUT, began))
                rate = puts / (time.monotonic() - began)
            yield Reading(
                f"The median write of 8 writers, with {claim}", waits[len(waits) // 2], "s"
            )
            yield Reading(f"Log puts, with {claim}", rate, "a second")
            node.stop()


def _write_for(seconds: float, table: ostraca.Table, key: bytes) -> list[float]:
    waits: list[float] = []
    while sum(waits) < seconds:
        waits.append(_timed(partial(table.put, key, {"f:": key})))
    return waits


def _fill(db: ostraca.Database) -> None:
    _load(db, "t", KEYS)
    _load(db, "large", FEW, 100_000)


def _load(db: ostraca.Database, name: str, keys: list[bytes], size: int = 1000) -> ostraca.Table:
    table = db.create_table(name, {"f": ostraca.Family(), "sum": ostraca.Family(aggregate="sum")})
    chance = random.Random(0)
    with table.batch() as batch:
        for key in keys:
            batch.put(key, {"f:": chance.randbytes(size)})
    table.compact()
    return table


@contextmanager
def _restarted(cluster: Trial, node: Process, cold: bool) -> Iterator[ostraca.Database]:
    node.stop()
    if cold:
        shutil.rmtree(cluster.folder / f"node-{node.port}")
    node.start()
    node.wait_until_ready()
    with ostraca.connect(node.address) as db:
        for name in db.tables():
            db.table(name).tablets()  # Until they are served.
        yield db


def _members(node: Process) -> set[str]:
    with closing(Connection([node.address], patience=30)) as connection:
        return {member.id for member in connection.call(STATUS, None).nodes}


def _timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def _require(right: object, what: str) -> None:
    if not right:
        raise Failure(f"{what} went wrong")
