"""A cluster through failures and changes.

Three nodes run on etcd and MinIO, with six tablets. Each tablet has two callers that increment a
row and check every answer. One goes straight to the owner, and the other through any node, as
Google's clients do. A recovery is timed from `kill -9` until the last caller has had a new write
answered. Write latency is measured on an owner through Google's API, and compared with
conditional puts of about a group commit's size, made one at a time to the idle store.
`-w point-write` measures only that, and `-w changes` only the rest.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import ostraca
from bench.clusters import start_cluster
from bench.counters import FAMILY, Counter, counting
from bench.figures import Reading
from bench.plan import Plan
from bench.process import Failure
from bench.write_latency import write_latency
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.cluster.rpcs import DRAIN, STATUS, ClusterStatus
from ostraca.cluster.trial import Process, Trial

DEFAULT = False
_STARTS = "abcdef"
_MOVES = 20
_PATIENCE = 60


def run(plan: Plan) -> Iterator[Reading]:
    if plan.wants("changes"):
        yield from _failures_and_changes(plan)
    if plan.wants("point-write"):
        yield from write_latency(plan)


def _failures_and_changes(plan: Plan) -> Iterator[Reading]:
    with start_cluster(plan, 3) as cluster:
        addresses = [node.address for node in cluster.nodes]
        with (
            ostraca.connect(addresses) as db,
            closing(Connection(addresses, patience=10)) as connection,
        ):
            table = db.create_table("t", {FAMILY: "maxversions=1"}, splits=list(_STARTS[1:]))
            scene = _Scene(cluster, RemoteBackend(connection, "default"), table)
            yield from scene.recoveries(min(plan.scaled(120), 120))
            yield from scene.changes()
            yield from scene.moves()


class _Scene:
    def __init__(self, cluster: Trial, backend: RemoteBackend, table: ostraca.Table) -> None:
        self._cluster = cluster
        self._backend = backend
        self._table = table

    def recoveries(self, seconds: int) -> Iterator[Reading]:
        for master, writing in ((False, 1), (True, 1), (True, seconds)):
            with counting(counters := self._counters()):
                time.sleep(writing)
                status = self._settle()
                of_kind = [n for n in status.nodes if (n.address == status.master) == master]
                chosen = max(of_kind, key=lambda node: node.tablets)
                if not chosen.tablets:
                    raise Failure(f"node {chosen.address} had no tablets to recover")
                node = next(each for each in self._cluster.nodes if each.address == chosen.address)
                killed = time.monotonic()
                node.kill()
                recovered = _all_answered(counters, time.monotonic())
            victim = "The master" if master else "A node"
            claim = f"{victim} is killed after {writing} s of small writes: all tablets serve again"
            yield Reading(claim, recovered - killed, "s", at_most=5)
            self._start(node)

    def changes(self) -> Iterator[Reading]:
        with counting(counters := self._counters(), pause=0.01):
            self._cluster.add_nodes([0])
            self._settle(lambda status: all(node.tablets for node in status.nodes))
            for node in self._cluster.nodes:
                self._drain(node.address)
            for node in self._cluster.nodes:
                node.stop()
                self._start(node)
        claim = "Adding a node, then draining and restarting each in turn"
        calls = [end - start for counter in counters for start, end in counter.calls]
        yield _failures(claim, counters)
        yield Reading(f"{claim}: answered requests", len(calls))
        yield Reading(f"{claim}: slowest request", max(calls), "s")

    def moves(self) -> Iterator[Reading]:
        placement, entry = self._backend.admin.placement(), self._backend.table(self._table.path)
        placement.set_balancing(False)
        waits = []
        with counting(counters := self._counters()[:2]):
            for move in range(_MOVES):
                with self._table.batch() as batch:
                    for row in range(2000):
                        batch.put(f"a/{row}", {f"{FAMILY}:": os.urandom(1000)})
                owner = self._table.tablets()[0].owner
                others = [node.address for node in self._cluster.nodes if node.address != owner]
                began = time.monotonic()
                placement.move(entry, b"a", others[move % len(others)])
                _all_answered(counters, time.monotonic())
                calls = [call for counter in counters for call in counter.calls]
                waits.append(max(end - start for start, end in calls if end > began))
        claim = f"{_MOVES} moves of a tablet with 2 MB unflushed"
        yield Reading(f"{claim}: the longest that any held a request", max(waits), "s", at_most=0.5)
        yield Reading(f"{claim}: the same for the median move", statistics.median(waits), "s")
        yield _failures(claim, counters)

    def _counters(self) -> list[Counter]:
        routes = {"direct": self._table, "any": ostraca.Table(self._backend, self._table.path)}
        return [Counter(routes[name], f"{start}-{name}") for start in _STARTS for name in routes]

    def _drain(self, address: str) -> None:
        self._backend.connection.call(DRAIN, (address, True))
        self._settle(
            lambda status: not any(n.tablets for n in status.nodes if n.address == address)
        )
        self._backend.connection.call(DRAIN, (address, False))

    def _start(self, node: Process) -> None:
        node.start()
        node.wait_until_ready()
        self._settle(lambda status: all(each.tablets for each in status.nodes))

    def _settle(self, wanted: Callable[[ClusterStatus], bool] = bool) -> ClusterStatus:
        for _ in _polling("the cluster did not settle"):
            status = self._backend.connection.call(STATUS, None)
            busy = status.unassigned or any(node.loading for node in status.nodes)
            if not busy and len(status.nodes) == len(self._cluster.nodes) and wanted(status):
                break
        return status


def _failures(claim: str, counters: list[Counter]) -> Reading:
    errors = [error for counter in counters for error in counter.errors]
    for error in errors:
        print(repr(error), file=sys.stderr)
    return Reading(f"{claim}: failed requests", len(errors), at_most=0)


def _all_answered(counters: list[Counter], since: float) -> float:
    """Wait until each has had an answer to a call that began after `since`, and say when."""
    for _ in _polling("some tablets were not served again"):
        if all(counter.calls and counter.calls[-1][0] > since for counter in counters):
            break
    return max(next(end for start, end in each.calls if start > since) for each in counters)


def _polling(complaint: str) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        yield
        time.sleep(0.05)
    raise Failure(f"{complaint} within {_PATIENCE} s")
