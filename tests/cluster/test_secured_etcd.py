"""Real nodes on an etcd with mutual TLS and a password."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import trustme

from ostraca.catalog.etcd import EtcdKeyValues
from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.cluster import trial
from ostraca.model.errors import Error
from tests.support.clusters import Cluster, eventually, new_store_url
from tests.support.counting import counting
from tests.support.secured_etcd import SecuredEtcd

KEYS = [b"a", b"m", b"t"]


@pytest.fixture(scope="module")
def etcd(tmp_path_factory):
    with SecuredEtcd(tmp_path_factory.mktemp("etcd")) as etcd:
        yield etcd


@pytest.fixture
def etcd_of_three(tmp_path):
    with SecuredEtcd(tmp_path, members=3) as etcd:
        yield etcd


def test_wrong_credentials_are_named_at_the_start(etcd, tmp_path):
    stranger, store = tmp_path / "stranger.pem", new_store_url()
    trustme.CA().cert_pem.write_to_path(stranger)
    right = {"ca": etcd.ca, "cert": etcd.pair, "key": etcd.pair, "user": "ostraca"}

    def complaint(case):
        changes, password = case
        flags = [f"--etcd-{name}={value}" for name, value in (right | changes).items() if value]
        node = trial.start_node(
            tmp_path,
            trial.free_port(),
            ["--etcd", etcd.endpoints, "--store", store, *flags],
            {"OSTRACA_ETCD_PASSWORD": password},
        )
        node.wait()
        assert node.child.returncode > 0
        return node.output()

    cases = {
        "invalid user ID or password": ({}, "wrong"),
        "its certificate's signer is unknown": ({"ca": stranger}, "secret"),
        f"cannot use {stranger}": ({"ca": None, "cert": stranger}, "secret"),
    }
    with ThreadPoolExecutor(len(cases)) as pool:
        for words, output in zip(cases, pool.map(complaint, cases.values()), strict=True):
            (line,) = output.splitlines()
            assert words in line


def test_the_client_says_which_setting_is_wrong(etcd):
    first = etcd.members[0]
    right = EtcdSettings(
        first.address, "/ostraca/", etcd.ca, etcd.pair, etcd.pair, "ostraca", "secret"
    )
    for changes, words in (
        ({"cert": None, "key": None}, "--etcd-cert"),
        ({"ca": None, "cert": None, "key": None}, "If it serves TLS, give --etcd-ca"),
        ({"endpoints": f"localhost:{first.port}"}, "for another name"),
        ({"endpoints": f"{trial.HOST}:{first.port + 1}"}, "does not serve TLS"),
        ({"user": None}, "give --etcd-user"),
        ({"prefix": "/other/"}, "needs readwrite on /other/"),
    ):
        client = EtcdClient(replace(right, **changes))
        with closing(client), pytest.raises(Error, match=words):
            EtcdKeyValues(client).counted(timeout=30, patience=0)


def test_nodes_serve_on_when_the_leader_is_killed(etcd_of_three, tmp_path, monkeypatch):
    etcd = etcd_of_three
    monkeypatch.setenv("OSTRACA_ETCD_PASSWORD", "secret")
    leader = etcd.leader()
    others = [member for member in etcd.members if member is not leader]
    # The leader comes first, so it is the member that the nodes use.
    settings = EtcdSettings(",".join(member.address for member in (leader, *others)))
    flags = ["--etcd-ca", etcd.ca, "--etcd-cert", etcd.pair, "--etcd-key", etcd.pair]
    flags += ["--etcd-user", "ostraca"]
    with Cluster(tmp_path, 2, flags, settings) as cluster, cluster.connect(patience=60) as db:
        table = db.create_table("t", ["f"], splits=KEYS[1:])
        ids = {node.id for node in cluster.settle().nodes}
        with counting(cluster, table, KEYS) as counters:
            eventually(lambda: all(counter.calls for counter in counters))
            leader.kill()
            # These need commits, and every node's watches.
            table.flush()
            db.create_table("later", ["f"], splits=["m"]).put("row", {"f:": "v"})
            cluster.add_nodes()
            eventually(lambda: all(node.tablets for node in cluster.settle().nodes))
        assert [error for counter in counters for error in counter.errors] == []
        assert ids < {node.id for node in cluster.settle().nodes}
