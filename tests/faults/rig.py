"""A cluster with an etcd and a MinIO of its own, whose every link can be cut."""

import shutil
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ostraca
from bench.store_proxy import IS_DISTANT, distant_proxy
from ostraca.api.table import Table
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.cluster import trial
from ostraca.cluster.rpcs import STATUS
from ostraca.model.errors import AlreadyExists, NotFound, OutcomeUnknown, Unavailable
from tests.faults.history import FAMILIES
from tests.support.network import Network
from tests.support.waiting import eventually

PATIENCE = 120  # For healing. It takes seconds, unless the machine is very busy.


class Client(NamedTuple):
    name: str
    table: Table


class Rig(ExitStack):
    def __init__(self, folder, nodes, splits, without=None):
        """`without` names a safeguard that unsafe_node.py takes out of every node."""
        super().__init__()
        self.folder = folder
        self.nodes = []
        self.advertised = {}
        self._down = set()
        try:
            self._start(nodes, without)
            self.db = self.enter_context(ostraca.connect([node.address for node in self.nodes]))
            self.path = eventually(partial(self._create_table, splits), PATIENCE).path
        except BaseException:
            self.close()
            raise

    @property
    def living(self):
        return [node for node in self.nodes if node not in self._down]

    def others(self, node):
        return [other for other in self.living if other is not node]

    def client(self, timeout):
        """One that goes straight to the owners of rows."""
        addresses = [node.address for node in self.nodes]
        db = self.enter_context(ostraca.connect(addresses, patience=1, timeout=timeout))
        return Client("direct", eventually(lambda: attempt(db.table, "t"), PATIENCE))

    def backend_at(self, node, timeout):
        return RemoteBackend(self._connect(node, timeout), "default")

    def client_at(self, node, timeout):
        """One that sends everything to a single node, as Google's clients do."""
        return Client(node.address, Table(self.backend_at(node, timeout), self.path))

    def kill(self, *nodes):
        """With their disks."""
        for node in nodes:
            node.child.kill()
        for node in nodes:
            node.kill()
            self._down.add(node)
            shutil.rmtree(self.folder / f"node-{node.port}")

    def revive(self):
        for node in self._down:
            node.start()
        while self._down:
            _wait_for(self._down.pop())

    def settle(self, nodes=None):
        """Wait until `nodes` are the members, and serve every tablet. Gives the status."""
        nodes = nodes or self.living
        wanted = sorted(self.advertised[node] for node in nodes)

        def settled():
            for node in self.living:
                assert node.child.poll() is None, f"node {node.address} ended by itself"
            with closing(Connection([nodes[0].address], timeout=1)) as connection:
                status = attempt(connection.call, STATUS, None)
            if status and not status.unassigned and not any(n.loading for n in status.nodes):
                return sorted(node.address for node in status.nodes) == wanted and status
            return None

        return eventually(settled, PATIENCE)

    def master(self):
        return self._node(self.settle().master)

    def owner(self, key):
        tablets = eventually(lambda: attempt(lambda: self.db.table("t").tablets()), PATIENCE)
        return self._node([t for t in tablets if t.start <= key.encode()][-1].owner)

    def _node(self, address):
        return next(node for node in self.nodes if self.advertised[node] == address)

    def _connect(self, node, timeout):
        return self.enter_context(closing(Connection([node.address], timeout=timeout)))

    def _create_table(self, splits):
        try:
            return attempt(self.db.create_table, "t", FAMILIES, splits=splits)
        except AlreadyExists:
            return attempt(self.db.table, "t")

    def _start(self, count, without):
        trial.require_programs()
        (self.etcd,) = trial.start_etcd(self.folder)
        self.callback(self.etcd.kill)
        self.store, env = trial.start_minio(self.folder)
        self.callback(self.store.kill)
        self.network = self.enter_context(closing(Network(self.nodes)))
        distant = IS_DISTANT and self.enter_context(closing(distant_proxy(self.store.port)))
        via = distant.server_port if distant else None
        flags = ["--store", f"s3://{trial.BUCKET}", "--slow-ms", 60_000]
        flags += ["--memory", "16MiB"]  # So little that flushes are frequent.
        program = [Path(__file__).with_name("unsafe_node.py"), without] if without else []
        self.etcd.wait_until_ready()
        self.store.wait_until_ready()
        for index in range(count):
            this = partial(self.nodes.__getitem__, index)
            address = self.network.proxy(this)
            endpoint = f"http://{self.network.proxy(lambda: self.store, via, this)}"
            env |= {"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": endpoint}
            port = trial.free_port()
            cache = self.folder / f"node-{port}"
            command = [sys.executable, *(program or ["-m", "ostraca"]), "serve", *flags]
            command += ["--port", port, "--advertise", address, "--cache", cache]
            command += ["--etcd", self.network.proxy(lambda: self.etcd, source=this)]
            node = trial.Process(command, port, cache.with_suffix(".log"), env)
            self.callback(node.kill)
            node.ready_line = "Ostraca is serving"
            self.advertised[node] = address
            self.nodes.append(node)
        for node in self.nodes:
            _wait_for(node)


def attempt(call, *arguments, **options):
    """None if it fails in a way that a fault explains. A node that is rejoining is not found."""
    try:
        return call(*arguments, **options)
    except (Unavailable, OutcomeUnknown, NotFound):
        return None


def _wait_for(node):
    """On a busy machine a node may lose its lease while it starts. systemd would try again too."""
    try:
        node.wait_until_ready()
    except ostraca.FailedPrecondition as error:
        print(error)
        node.kill()
        node.start()
        node.wait_until_ready()
