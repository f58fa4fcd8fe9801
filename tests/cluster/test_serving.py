"""Tables that span nodes behave as they do on one server."""

import itertools
import os
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import ostraca
from ostraca.client.backend_rpcs import READ, WRITE
from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from ostraca.cluster.orders import MoveAction, Order
from ostraca.cluster.rpcs import DIRECT
from ostraca.model.errors import Conflict, FamilyNotFound, TableNotFound
from ostraca.model.filters import KEYS_ONLY
from ostraca.model.ranges import single_key
from ostraca.tabletserver import clock
from ostraca.tabletserver.options import Options
from tests.support import requests
from tests.support.clusters import InnerCluster, eventually
from tests.support.google_clients import CLIENTS, aimed_at
from tests.support.histories import History
from tests.support.servers import Running
from tests.support.world import FakeWorld

SPLITS = [b"%d" % digit for digit in range(1, 9)]
KEYS = sorted(b"%d" % number for number in range(300))
_numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with InnerCluster(tmp_path_factory.mktemp("cluster"), nodes=3) as cluster:
        yield cluster


@pytest.fixture
def table(cluster):
    table = cluster.db.create_table(f"t{next(_numbers)}", ["f"], splits=SPLITS)
    with table.batch() as batch:
        for key in KEYS:
            batch.put(key, {"f:": key}, timestamp=1000)
    return table


def through(node):
    """A client that knows one node only, so that the node forwards."""
    return ostraca.Database(RemoteBackend(Connection([node.address])))


def keys(rows):
    return [row.key for row in rows]


def move(cluster, index, table_id):
    """Hand a tablet to some other node, unless the master is busy with it."""
    master = cluster.master.master
    master.catch_up()
    with master.lock:
        tablets = [t for _, t in sorted(master.view.tablets.items()) if t.table == table_id]
        tablet = tablets[index % len(tablets)]
        others = sorted(master.view.members.keys() - {tablet.owner})
    try:
        master.submit(Order.about(tablet, MoveAction(others[index % len(others)])))
    except Conflict:
        return


def test_a_new_table_is_spread_evenly(table):
    assert sorted(Counter(tablet.owner for tablet in table.tablets()).values()) == [3, 3, 3]


def test_every_node_answers_for_every_row(cluster, table):
    for node in cluster.nodes:
        with through(node) as db:
            forwarded = db.table(table.name)
            assert keys(forwarded.scan()) == KEYS
            assert keys(forwarded.scan(start=b"2", end=b"7", reverse=True)) == [
                key for key in KEYS[::-1] if b"2" <= key < b"7"
            ]
            assert [forwarded.get(key, "f:") for key in SPLITS] == SPLITS
            assert keys(forwarded.rows(KEYS[::7])) == KEYS[::7]
            for key in SPLITS:
                forwarded.increment(key, "f:n")
    assert [table.increment(key, "f:n") for key in SPLITS] == [4] * 8


def test_forwarded_requests_that_share_calls_get_their_own_answers(cluster, table):
    def work(key):
        with pytest.raises(FamilyNotFound):
            forwarded.put(key, {"missing:": key})
        forwarded.put(key, {"f:large": key * 30_000})
        return forwarded.append(key, "f:", "!"), forwarded.get(key, "f:large") == key * 30_000

    with through(cluster.nodes[0]) as db, ThreadPoolExecutor(16) as pool:
        forwarded = db.table(table.name)
        assert list(pool.map(work, KEYS[::4])) == [(key + b"!", True) for key in KEYS[::4]]


def test_a_forwarded_read_fetches_what_its_owner_has_not_cached(cluster, table):
    table.flush()
    move(cluster, 1, table._entry().id)
    owner = cluster.owner(table, 1)
    with through(next(node for node in cluster.nodes if node is not owner)) as db:
        assert db.table(table.name).get(b"1", "f:") == b"1"


@pytest.mark.parametrize("kind", CLIENTS)
def test_googles_clients_need_one_address(cluster, table, kind):
    with aimed_at(Running(cluster.nodes[0].address)), closing(kind(table.name)) as client:
        cells = [(key, "f", b"", 1000, key + b"!") for key in KEYS]
        client.write(cells)
        assert client.read() == cells
        assert [client.increment(key, "f") for key in SPLITS] == [1] * 8
        assert [client.claim(key + b"x", "f") for key in SPLITS * 2] == [True] * 8 + [False] * 8


def test_our_client_goes_straight_to_the_owners(cluster, table):
    calls = []
    for node in cluster.nodes:
        node.on_call = lambda call: calls.append((call.method.path, bool(call.header(DIRECT))))
    assert [table.increment(key, "f:n") for key in SPLITS] == [1] * 8
    assert keys(table.scan(reverse=True)) == KEYS[::-1]
    for rpc in (READ, WRITE):
        assert {direct for path, direct in calls if path == rpc.path} == {True}


@pytest.mark.parametrize("size", [1, 40_000])
def test_our_client_asks_several_tablets_for_rows_at_once(cluster, table, size):
    with table.batch() as batch:
        for key in KEYS[150::3]:
            batch.put(key, {"f:large": bytes(size)})
    wanted = sorted([*KEYS[::2], b"3-missing", b"~"])
    assert keys(table.rows(wanted)) == KEYS[::2]
    ranges = [single_key(key) for key in wanted]
    page = requests.read(
        cluster.db._backend.data, table._entry(), ranges, KEYS_ONLY, False, 1000, 2**23
    )
    assert page.keys[-1] >= b"9" or size > 1


def test_every_node_obeys_a_schema_change_at_once(cluster, table):
    with through(cluster.nodes[1]) as db:
        for _ in range(3):
            db.table(table.name).create_family("g")
            assert [table.increment(key, "g:") for key in SPLITS] == [1] * 8
            db.table(table.name).delete_family("g")
            for key in SPLITS:
                with pytest.raises(FamilyNotFound):
                    table.put(key, {"g:": "late"})


def test_range_drops_splits_and_compactions_reach_every_owner(cluster, table):
    table.split(b"15")
    table.delete_prefix(b"1")
    cluster.db._backend.admin.drop_range(table._entry(), (b"25", b"75"))
    table.compact()
    assert [tablet.start for tablet in table.tablets()] == sorted([b"", b"15", *SPLITS])
    assert keys(table.scan()) == [k for k in KEYS if not (k[:1] == b"1" or b"25" <= k < b"75")]


def test_a_table_made_anew_is_found_by_those_who_knew_the_old_one(cluster, table):
    assert table.get(b"7", "f:") == b"7"
    with through(cluster.nodes[2]) as db:
        db.delete_table(table.name, purge=True)
        db.create_table(table.name, ["f"]).put(b"7", {"f:": "new"})
        assert [table.get(b"7", "f:") for _ in range(3)] == [b"new"] * 3
        db.delete_table(table.name)
    for attempt in (lambda: table.get(b"7", "f:"), lambda: table.put(b"7", {"f:": "late"})):
        with pytest.raises(TableNotFound):
            attempt()


@pytest.mark.parametrize("how", ["deleted", "renamed"])
def test_a_table_taken_away_under_load_keeps_all_that_was_acknowledged(cluster, table, how):
    counts = dict.fromkeys(SPLITS, 0)

    def count(key):
        with pytest.raises(TableNotFound):  # noqa: PT012
            for _ in range(100_000):
                counts[key] = table.increment(key, "f:n")

    with ThreadPoolExecutor(8) as pool:
        counting = pool.map(count, SPLITS)
        eventually(lambda: min(counts.values()) > 2)
        if how == "deleted":
            cluster.db.delete_table(table.name)
        else:
            cluster.db.rename_table(table.name, "renamed")
        list(counting)
    if how == "deleted":
        table = cluster.db.undelete_table(table.name)
    else:
        table = cluster.db.rename_table("renamed", table.name)
    assert {key: table.increment(key, "f:n", 0) for key in SPLITS} == counts


def test_one_of_several_nodes_creates_a_table(cluster):
    def create(node):
        with through(node) as db:
            try:
                return bool(db.create_table("contested", ["f"], splits=KEYS[1:100]))
            except ostraca.AlreadyExists:
                return False

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(create, cluster.nodes)) == 1
    assert len(cluster.db.table("contested").tablets()) == 100
    cluster.db.delete_table("contested", purge=True)


def test_moves_fail_no_request_and_repeat_none(cluster, table):
    stop = threading.Event()

    def count(each, key):
        done = 0
        while not stop.is_set() and done < 100_000:
            done += 1
            assert each.increment(key, "f:n") == done
            assert keys(each.scan(limit=150, start=b"0")) == KEYS[:150]

    with through(cluster.nodes[0]) as db, ThreadPoolExecutor(2) as pool:
        counting = [pool.submit(count, table, b"1"), pool.submit(count, db.table(table.name), b"2")]
        try:
            for step in range(8):
                move(cluster, 1 + step % 2, table._entry().id)
        finally:
            stop.set()
        for each in counting:
            each.result()


class ClusterPlace:
    def __init__(self, cluster):
        self.cluster, self.db, self.world = cluster, cluster.db, cluster.world
        self._turns = itertools.count()

    def crash(self):
        self.cluster.nodes[next(self._turns) % 2].crash()
        self._await_tablets()

    def reopen(self):
        move(self.cluster, next(self._turns), self.db.table(self.db.tables()[0])._entry().id)
        self._await_tablets()

    def _await_tablets(self):
        """This clock stands still within a step. A recovery or move that ran into the next would
        use up the very microsecond that the model gives that step's write."""

        def at_rest():
            master = self.cluster.master.master
            master.catch_up()
            return not master.view.orders

        self.db.table(self.db.tables()[0]).tablets()
        eventually(at_rest)

    def tidy(self):
        for node in self.cluster.nodes:
            node.host.tablet_server.catch_up()
            node.host.tablet_server.release_log()
        self.cluster.master.garbage_collector.collect()


@pytest.mark.parametrize("seed", range(int(os.environ.get("OSTRACA_SEEDS", 1))))
def test_a_random_history_agrees_with_the_model(tmp_path, seed, monkeypatch):
    monkeypatch.setattr(clock, "LEAD_MICROS", 0)  # This clock does not run by itself.
    world = FakeWorld(seed)
    world.monotonic = lambda: 0.0
    options = Options(background=False, tablet_size=40_000)
    with InnerCluster(tmp_path, 2, options, world) as cluster:
        History(seed, ClusterPlace(cluster)).run(250)
