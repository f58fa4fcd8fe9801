"""What the master deletes, and what it must not."""

import pytest

from ostraca.catalog.records import TabletEntry
from ostraca.cluster.records import LogMark
from tests.support.clusters import eventually

FOR_EVER = 2**62


@pytest.fixture
def table(cluster):
    table = cluster.db.create_table("t", ["f"])
    for value in ("first", "second"):
        table.put(value, {"f:": value})
        table.flush()
    return table


def files(cluster):
    return set(cluster.bucket.sizes("files"))


def collect_twice(cluster):
    for _ in range(2):
        cluster.master.garbage_collector.collect()


def test_files_go_once_no_table_or_backup_needs_them(cluster, table):
    host, flushed = cluster.nodes[0].host, files(cluster)
    host.backups.create_snapshot(table.path, "backup", FOR_EVER, {})
    table.put("third", {"f:": "third"})
    table.compact()
    collect_twice(cluster)
    assert flushed < files(cluster)
    host.backups.restore_snapshot("backup", f"{table.path}-restored", [])
    assert [row.key for row in cluster.db.table("t-restored").scan()] == [b"first", b"second"]

    host.backups.delete_snapshot("backup")
    for name in cluster.db.tables():
        cluster.db.delete_table(name, purge=True)
    eventually(lambda: not any(node.session.server.sstables.pins.names() for node in cluster.nodes))
    collect_twice(cluster)
    assert not files(cluster)


def test_a_file_that_may_yet_be_committed_is_spared_while_its_node_lives(cluster):
    node = cluster.nodes[1]
    name = node.host.backups.upload("", b"not in the catalog", True)
    collect_twice(cluster)
    assert files(cluster) == {name}
    node.crash()
    collect_twice(cluster)
    assert files(cluster) == set()


def test_a_log_shrinks_once_it_is_flushed_and_ends_as_its_seal(cluster, table):
    owner = cluster.owner(table)
    log = owner.session.id
    for _ in range(130):
        table.increment("row", "f:n")
    eventually(lambda: owner.session.membership.published.mark.folds)
    collect_twice(cluster)
    owner.crash()
    assert table.increment("row", "f:n") == 131
    collect_twice(cluster)
    assert list(cluster.bucket.sizes(f"log/{log}")) == ["132"]
    assert owner.host.catalog.get(LogMark, log) is None


def test_tablets_that_an_interrupted_change_left_are_removed(cluster, table):
    catalog = cluster.nodes[0].host.catalog
    catalog.change(new=[TabletEntry(7, b"", b"")])
    cluster.master.garbage_collector.collect()
    assert [tablet.table for tablet in catalog.scan(TabletEntry)] == [table._entry().id]
