"""100,000 tablets in real etcd.

The entries are made up, with four SSTables each, and belong to 500 members that have no process.
Real nodes join that cluster; the first becomes its master, and is then killed. The takeover
includes the 3 s that the old master's lease takes to run out.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain

import psutil

from bench import made_up_catalog as made_up
from bench.clusters import start_cluster
from bench.figures import Reading
from bench.plan import MIB, Plan
from bench.process import HOST, Failure, cpu_seconds
from ostraca.catalog.catalog import encode, key_of
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.catalog.etcd_lease import Lease
from ostraca.catalog.records import FORMAT_LEVEL, ClockEntry
from ostraca.client.connection import Connection
from ostraca.cluster.records import MemberLevel
from ostraca.cluster.rpcs import STATUS
from ostraca.cluster.trial import Process
from ostraca.model.errors import Unavailable
from ostraca.runtime.world import RealWorld

DEFAULT = False
_PATIENCE = 300
_WATCHED = 40  # Seconds, in which the master writes at least one checkpoint.


def run(plan: Plan) -> Iterator[Reading]:
    tablets = max(plan.scaled(100_000), 1000)
    with start_cluster(plan, 0) as cluster, socket.socket() as refusing:
        refusing.bind((HOST, 0))
        began = time.monotonic()
        size = _fill(cluster.etcd.address, tablets, f"{HOST}:{refusing.getsockname()[1]}")
        yield Reading("Tablets", tablets)
        yield Reading("Writing their entries", time.monotonic() - began, "s")
        yield Reading("An entry", size / tablets, "bytes")
        (database,) = cluster.folder.glob("etcd-0/member/snap/db")
        yield Reading("etcd's database", database.stat().st_size / MIB, "MiB")

        (master,) = cluster.add_nodes([0])
        _await_master(master, tablets)
        began = time.monotonic()
        (node,) = cluster.add_nodes([0])
        yield Reading("Starting a node", time.monotonic() - began, "s")
        before = cpu_seconds(master.child.pid)
        time.sleep(_WATCHED)
        busy = (cpu_seconds(master.child.pid) - before) / _WATCHED
        yield Reading("The master's CPU, with nothing to do", busy, "cores")
        for name, process in {"The master": master, "A node": node, "etcd": cluster.etcd}.items():
            memory = psutil.Process(process.child.pid).memory_info().rss
            yield Reading(f"{name}'s memory", memory / MIB, "MiB")

        master.kill()
        began = time.monotonic()
        _await_master(node, tablets)
        yield Reading(
            "From killing the master to the next one's answer", time.monotonic() - began, "s"
        )
        if "lease" in master.output() + node.output():
            raise Failure(f"a node lost its lease:\n{master.output()}{node.output()}")


def _fill(etcd: str, tablets: int, address: str) -> int:
    members, tables = made_up.members(tablets, address), made_up.tables(tablets)
    levels = [MemberLevel(member.name, FORMAT_LEVEL) for member in members]
    clock = ClockEntry(RealWorld().micros())  # A cluster's first write stores one.
    made = chain([clock], members, levels, tables, made_up.entries(tablets, 4))
    records = {key_of(record): encode(record) for record in made}
    with closing(EtcdClient(EtcdSettings(etcd))) as client:
        lease = Lease(client, RealWorld(), seconds=60)
        lease.keys.commit_in_batches(records)
        lease.revoke()
    return sum(len(key) + len(value) for key, value in records.items())


def _await_master(node: Process, tablets: int) -> None:
    """Until `node` is the master, and knows every tablet's owner."""
    deadline = time.monotonic() + _PATIENCE
    with closing(Connection([node.address], timeout=_PATIENCE)) as connection:
        while time.monotonic() < deadline:
            with suppress(Unavailable):
                status = connection.call(STATUS, None)
                known = sum(member.tablets for member in status.nodes)
                if (status.master, known) == (node.address, tablets):
                    return
            time.sleep(0.1)
    raise Failure(f"no master came to know all tablets:\n{node.output()[-2000:]}")
