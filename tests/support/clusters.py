"""Real etcd, MinIO and nodes for tests."""

import atexit
import functools
import itertools
import os
import secrets
import shutil
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import ostraca
from bench.store_proxy import IS_DISTANT, StoreProxy, distant_proxy
from ostraca.catalog.etcd_client import EtcdSettings
from ostraca.client.connection import Connection
from ostraca.client.credentials import Credentials
from ostraca.cluster import trial
from ostraca.cluster.host import join_cluster
from ostraca.cluster.master.balancer import BalancingPaused
from ostraca.cluster.member.settings import NodeSettings
from ostraca.cluster.rpcs import STATUS
from ostraca.frontends.native.cluster import ClusterService
from ostraca.server.server import Server
from ostraca.service.calls import Interceptor
from ostraca.storage.objects.bucket import Bucket
from ostraca.tabletserver.options import Options
from tests.support.network import Network
from tests.support.waiting import eventually
from tests.support.world import PausableWorld


def _folder_for_this_run():
    trial.require_programs()
    folder = Path(tempfile.mkdtemp(prefix="ostraca-tests-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def shared_etcd():
    """One etcd for all the tests of this process that do it no harm."""
    (process,) = trial.start_etcd(_folder_for_this_run())
    atexit.register(process.kill)
    process.wait_until_ready()
    return process


@functools.cache
def shared_minio():
    """Likewise. From now on this process's `AWS_*` variables lead to it."""
    process, env = trial.start_minio(_folder_for_this_run())
    atexit.register(process.kill)
    process.wait_until_ready()
    os.environ.update(env)
    if IS_DISTANT:
        os.environ.update(distant_proxy(process.port).env)
    return process


def new_store_url():
    shared_minio()
    return f"s3://{trial.BUCKET}/{secrets.token_hex(6)}"


def new_etcd_settings():
    return EtcdSettings(shared_etcd().address, f"/{secrets.token_hex(6)}/")


@contextmanager
def proxied(**options):
    """A proxy before the shared MinIO, and the URL of a new store that is reached through it."""
    with closing(StoreProxy(shared_minio().port, **options)) as proxy:
        yield proxy, f"{new_store_url()}?endpoint={proxy.url}"


@contextmanager
def proxied_etcd():
    """Settings that lead to the shared etcd through a proxy, and `holding(pattern)`. That is a
    block in which each connection stops at those bytes. Its `held` is set once one has."""
    etcd = shared_etcd()
    with closing(Network([])) as network:
        settings = replace(new_etcd_settings(), endpoints=network.proxy(lambda: etcd))
        yield settings, functools.partial(network.cut, None, [etcd], True)


def new_bucket():
    return Bucket(new_store_url(), patience=30)


class Cluster:
    """Node processes on the shared etcd and MinIO, under a prefix of their own in each.

        with Cluster(tmp_path, nodes=3) as cluster, cluster.connect() as db:
            ...

    A node is a `trial.Process`: `.address`, `.port`, `.kill()`, `.stop()`, `.output()`, `.child`.
    """

    def __init__(self, folder, nodes=3, flags=(), etcd=None, client=None):
        """Every node gets `flags`. `client` has the arguments of `connect` that they call for."""
        self.folder = Path(folder)
        self.etcd = etcd or new_etcd_settings()
        self.store = new_store_url()
        self.services = ["--etcd", self.etcd.endpoints, "--etcd-prefix", self.etcd.prefix]
        self.services += ["--store", self.store]
        self.flags = list(flags)
        self.client = client or {}
        self.nodes = []
        try:
            self.add_nodes(nodes)
        except BaseException:
            self.close()
            raise

    @property
    def living(self):
        return [node for node in self.nodes if node.child.poll() is None]

    def add_nodes(self, count=1, flags=()):
        """Returns them once they have joined."""
        flags = [*self.services, *self.flags, *flags]
        first = len(self.nodes)
        for _ in range(count):
            self.nodes.append(trial.start_node(self.folder, trial.free_port(), flags, {}))
        for node in self.nodes[first:]:
            node.wait_until_ready()
        return self.nodes[first:]

    def node(self, address):
        return next(node for node in self.nodes if node.address == address)

    def connect(self, *nodes, **options):
        addresses = [node.address for node in nodes or self.living]
        return ostraca.connect(addresses, **self.client | options)

    def status(self):
        addresses = [node.address for node in self.living]
        credentials = Credentials.load(**self.client)
        with closing(Connection(addresses, credentials, patience=60, timeout=10)) as connection:
            return connection.call(STATUS, None)

    def settle(self):
        """Wait until just the living nodes are members and serve every tablet. Gives the status."""

        def settled():
            status = self.status()
            members = sorted(node.address for node in status.nodes)
            busy = status.unassigned or any(node.loading for node in status.nodes)
            return members == sorted(node.address for node in self.living) and not busy and status

        return eventually(settled)

    def close(self):
        for node in self.nodes:
            node.kill()
            print(f"--- {node.address}\n{node.log.read_text()[-10_000:]}")  # Shown on a failure.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class InnerNode(Interceptor):
    """A node in this process, for tests that reach into it."""

    def __init__(self, cluster, world=None):
        self.server = Server()
        self.address = self.server.address
        cache = cluster.folder / f"cache-{self.server.port}"
        settings = NodeSettings(
            cluster.etcd,
            cluster.store,
            cache,
            2**28,
            self.address,
            cluster.options,
            **cluster.settings,
        )
        self.world = world or cluster.world or PausableWorld()
        try:
            self.host = join_cluster(settings, self.world)
        except BaseException:
            self.server.stop()
            raise
        self.lifecycle = self.host.lifecycle
        self.on_call = lambda call: None  # It may raise, to refuse the call.
        self.server.start(self.host, interceptors=[self], cluster=ClusterService(self.host))

    @property
    def session(self):
        return self.lifecycle.session

    def begin(self, call):
        self.on_call(call)

    def crash(self):
        """Lose the memtables and the lease, and come back under a new id."""
        session = self.session
        session.ended.set()
        eventually(lambda: self.session is not session and self.session.membership.members)

    def close(self):
        self.host.close()
        self.server.stop()


class InnerCluster:
    """Like `Cluster`, but of `InnerNode`s, which start in a moment. Balancing is paused."""

    def __init__(
        self, folder, nodes=2, options=None, world=None, etcd=None, store=None, **settings
    ):
        self.settings = {"trial": True} | settings
        self.folder = Path(folder)
        self.etcd = etcd or new_etcd_settings()
        self.store = store or new_store_url()
        self.bucket = Bucket(self.store, patience=30)
        self.options = options or Options(memory=2**26)
        self.world = world
        self.nodes = [InnerNode(self) for _ in range(nodes)]
        self.nodes[0].host.catalog.put(BalancingPaused())
        self.db = ostraca.connect([node.address for node in self.nodes])

    @property
    def master(self):
        """The session of the node that is the master."""
        sessions = (node.session for _ in itertools.count() for node in self.nodes)
        return eventually(
            lambda: (s := next(sessions)).garbage_collector and not s.ended.is_set() and s
        )

    def add_node(self, world=None):
        self.nodes.append(InnerNode(self, world))
        return self.nodes[-1]

    def owner(self, table, index=0):
        address = table.tablets()[index].owner
        return next(node for node in self.nodes if node.address == address)

    def close(self):
        self.db.close()
        for node in self.nodes:
            node.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
