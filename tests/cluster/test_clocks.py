"""A tablet's clock does not go back when it comes to a node whose wall clock is behind."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from ostraca import mutations
from ostraca.catalog.catalog import decode, encode, key_of
from ostraca.cluster.records import LogMark
from ostraca.model.errors import NotServing
from ostraca.model.filters import KEYS_ONLY
from ostraca.model.ranges import EVERYTHING
from tests.support import requests
from tests.support.clusters import InnerCluster, eventually, proxied_etcd
from tests.support.world import DAY, FakeWorld


@contextmanager
def just_expired(folder, etcd=None):
    """One node. Time has just passed the age limit of the one cell in table t."""
    with InnerCluster(folder, nodes=1, world=FakeWorld(), etcd=etcd) as cluster:
        table = cluster.db.create_table("t", {"f": "maxage=1d"})
        table.put("row", {"f:": "brief"})
        table.flush()
        cluster.world.advance(2 * DAY)
        yield cluster


@pytest.fixture
def cluster(tmp_path):
    with just_expired(tmp_path) as cluster:
        yield cluster


def restart_behind(cluster):
    cluster.world.wall -= 3 * DAY
    cluster.nodes[0].crash()


def read(table):
    return table.get("row", "f:") is not None


def condition(table):
    return table.check_and_mutate("row", then=[mutations.delete_row()])


@pytest.mark.parametrize("finds_cell", [read, condition])
def test_a_cell_that_an_answer_found_expired_stays_so_after_a_crash(cluster, finds_cell):
    table = cluster.db.table("t")
    assert not finds_cell(table)
    restart_behind(cluster)
    assert not read(table)
    cluster.nodes[0].crash()
    assert not read(table)


def test_and_after_its_table_is_deleted_and_brought_back(cluster):
    assert not read(cluster.db.table("t"))
    cluster.db.delete_table("t")
    restart_behind(cluster)
    cluster.db.undelete_table("t")
    assert not read(cluster.db.table("t"))


def test_timestamps_go_on_rising_and_not_from_far_ahead(cluster):
    table, seen = cluster.db.table("t"), cluster.world.wall
    assert not read(table)
    restart_behind(cluster)
    table.put("row", {"f:": "new"})
    (cell,) = table.cells("row", versions="all")
    assert seen < cell.timestamp < seen + 1_100_000


def test_etcd_is_written_once_a_second_at_most_and_only_as_cells_expire(cluster):
    table, membership = cluster.db.table("t"), cluster.nodes[0].session.membership
    for n in range(50):
        table.put("row", {f"f:{n}": "v"}, timestamp=cluster.world.wall - DAY + n * 100_000 + 10)
    horizons = set()
    for _ in range(100):
        cluster.world.wall += 100_000
        table.row("row")
        horizons.add(membership.published.horizon)
    assert table.row("row") is None
    assert len(horizons) == 5


def test_no_cell_is_hidden_while_the_horizon_cannot_be_stored(tmp_path):
    with proxied_etcd() as (etcd, holding), just_expired(tmp_path, etcd) as cluster:
        session, entry = cluster.nodes[0].session, cluster.db.table("t")._entry()
        eventually(session.membership.lease.holds)
        with (
            ThreadPoolExecutor() as pool,
            holding(key_of(session.membership.published).encode()) as cut,
        ):
            reading = pool.submit(requests.read, session.server, entry, [EVERYTHING], KEYS_ONLY)
            assert cut.held.wait(60)
            cluster.world.advance(3_000_000)
            with pytest.raises(NotServing, match="lost touch with etcd"):
                reading.result()
        assert not read(cluster.db.table("t"))
        assert session.membership.published.horizon > cluster.world.wall - 3_000_000


def test_a_stored_mark_keeps_its_meaning_and_its_bytes():
    stored = b'{"name":"n","mark":{},"clock":5000000}'
    assert decode(LogMark, stored).horizon == 7_000_000
    assert encode(decode(LogMark, stored)) == stored
