"""A cluster's format level rises once every member understands it, and then keeps others out."""

import json
from contextlib import closing, contextmanager

import pytest

from ostraca.catalog.catalog import Catalog, encode, key_of
from ostraca.catalog.etcd_client import EtcdClient
from ostraca.catalog.etcd_lease import Lease
from ostraca.catalog.records import FORMAT_LEVEL
from ostraca.catalog.tables import SetAttribute
from ostraca.cluster.catalog_recovery import checkpoints
from ostraca.cluster.catalog_recovery.repair import repair
from ostraca.cluster.catalog_recovery.rollback_detection import serials
from ostraca.cluster.orders import LoadAction, Order
from ostraca.cluster.records import Identity, Member, MemberLevel
from ostraca.model.errors import FailedPrecondition
from ostraca.runtime.world import RealWorld
from tests.cluster.catalog_recovery.test_repair import wipe
from tests.support.clusters import InnerCluster, InnerNode, eventually, new_etcd_settings
from tests.support.world import hurried


@contextmanager
def first_version_member(etcd):
    """What a node of version 0.1.0 stores as it joins."""
    with closing(EtcdClient(etcd)) as client:
        lease, member = Lease(client, RealWorld()), Member("old", "127.0.0.1:1", draining=True)
        lease.keys.commit({key_of(member): None}, {key_of(member): encode(member)}, ["members/old"])
        yield lease


def test_the_level_rises_when_the_last_older_member_has_gone(tmp_path):
    etcd = new_etcd_settings()
    with first_version_member(etcd) as old:
        old.keys.commit({}, {"identity/": b'{"id":"abc"}'})
        with InnerCluster(tmp_path, etcd=etcd) as cluster:
            host, master = cluster.nodes[0].host, cluster.master
            master.master.catch_up()
            void = Order("gone", 1, b"", 0, LoadAction())  # The master's next round removes it.
            host.catalog.put(void)
            eventually(lambda: old.keys.get(key_of(void)) is None)
            assert (
                host.catalog.format_level,
                master.garbage_collector.checkpointer.save().level,
            ) == (1, 1)
            assert old.keys.get("identity/") == b'{"id":"abc"}'
            # Version 0.1.0 could give no tablet to a member with a field that it does not know.
            own = json.loads(old.keys.get(key_of(master.membership.record)))
            assert own.keys() <= {"name", "address", "version", "secret_digest", "capacity"}

            old.revoke()
            for node in cluster.nodes:
                eventually(lambda node=node: node.host.catalog.format_level == FORMAT_LEVEL)
            assert "id" not in json.loads(old.keys.get("identity/"))  # Without which it stays out.
            assert master.garbage_collector.checkpointer.save().level == FORMAT_LEVEL
            assert not master.ended.is_set()
            cluster.add_node()


def test_blob_files_wait_for_the_last_older_member(tmp_path):
    etcd, value = new_etcd_settings(), bytes(100_000)
    with first_version_member(etcd) as old:
        old.keys.commit({}, {"identity/": b'{"id":"abc"}'})
        with InnerCluster(tmp_path, nodes=1, etcd=etcd) as cluster:
            # The node itself passes for the older member, since tables need every member's answer.
            own = cluster.master.membership
            level = key_of(MemberLevel(own.id, FORMAT_LEVEL))
            stored = own.keys.get(level)
            own.keys.commit({}, {level: None})
            old.revoke()
            table = cluster.db.create_table("t", ["f"])
            table.put("row", {"f:": value})

            def has_blob_file():
                table.compact()
                assert table.get("row", "f:") == value
                return any(name.endswith(".blob") for name in cluster.bucket.sizes("files"))

            assert not has_blob_file()
            own.keys.commit({}, {level: stored}, [level])
            eventually(has_blob_file)


def test_an_older_node_that_joins_as_the_level_rises_loses_its_lease(cluster):
    with first_version_member(cluster.etcd) as old:
        assert old.ended.wait(60)
    cluster.db.create_table("t", ["f"]).put("row", {"f:": "served"})


def test_a_node_refuses_a_cluster_of_a_higher_level(cluster):
    catalog = Catalog(cluster.nodes[0].session.membership.keys)
    catalog.put(catalog.get(Identity, "").at_level(FORMAT_LEVEL + 1))
    with pytest.raises(FailedPrecondition, match="upgrade Ostraca"):
        InnerNode(cluster)


def test_a_repair_restores_the_level_and_records_of_any_size(cluster):
    table, large = cluster.db.create_table("t", ["f"]), bytes(range(256)) * 8192
    table.put("row", {"f:": "kept"})
    cluster.nodes[0].host.admin.alter_table(table.path, [SetAttribute("large", large)])
    cluster.master.garbage_collector.checkpointer.save()
    newest = serials(cluster.bucket, checkpoints.CHECKPOINTS)[-1]
    header = cluster.bucket.get(f"{checkpoints.CHECKPOINTS}/{newest}")[:8]
    assert header == b"OCAT" + FORMAT_LEVEL.to_bytes(4, "little")
    wipe(cluster.etcd)
    hurried(repair, cluster.etcd, cluster.store)
    host = cluster.add_node().host
    assert host.lifecycle.session.membership.identity.level == FORMAT_LEVEL
    assert host.admin.describe(table.path).attributes["large"] == large
    assert table.get("row", "f:") == b"kept"
