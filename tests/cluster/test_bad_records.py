"""A record that is large, newer or unreadable holds up nothing but what it describes."""

import json
import random

import pytest

import ostraca
from ostraca.catalog.catalog import key_of
from ostraca.cluster.master import master as mastering
from ostraca.model.errors import DataDamaged, FailedPrecondition
from ostraca.service.instances import stored_reservations
from ostraca.service.profile_check import ProfileCheck
from tests.support.clusters import eventually


def filled(cluster, name):
    table = cluster.db.create_table(name, ["f"])
    table.put("row", {"f:": name})
    return table


def tablet_key(cluster, table):
    (entry,) = cluster.nodes[0].host.catalog.tablets(table._entry().id)
    return key_of(entry)


def store(cluster, key, value):
    cluster.nodes[0].session.membership.keys.commit({}, {key: value})


def stored(cluster, key):
    return cluster.nodes[0].session.membership.keys.get(key)


def crash_all(cluster):
    for node in cluster.nodes:
        node.crash()


def faults(cluster):
    return " ".join(fault for node in cluster.nodes for fault in node.session.faults())


def test_unknown_fields_outlast_changes_flushes_and_recovery(cluster):
    table = filled(cluster, "t")
    keys = [key_of(table._entry()), tablet_key(cluster, table)]
    for key in keys:
        store(cluster, key, json.dumps(json.loads(stored(cluster, key)) | {"new": 7}).encode())
    table.create_family("g")
    table.flush()
    crash_all(cluster)
    assert table.get("row", "f:") == b"t"
    assert [json.loads(stored(cluster, key))["new"] for key in keys] == [7, 7]


def test_a_tablet_whose_entry_outgrows_a_request_is_flushed_recovered_and_collected(cluster):
    chance, other = random.Random(0), filled(cluster, "other")
    families = {f"f{n}": ostraca.Family(locality_group=f"g{n}") for n in range(24)}
    table = cluster.db.create_table("wide", families)
    for _ in range(3):
        for family in families:
            table.put(chance.randbytes(4096), {f"{family}:": "v"})
        table.flush()
    table.put("last", {"f0:": "only in the log"})
    assert len(stored(cluster, tablet_key(cluster, table))) > 1.5 * 2**20
    crash_all(cluster)
    assert other.get("row", "f:") == b"other"
    for _ in range(2):
        cluster.master.garbage_collector.collect()
    assert table.count() == 73
    eventually(lambda: not faults(cluster))


@pytest.mark.parametrize("kind", ["tables", "tablets"])
def test_an_unreadable_record_is_reported_and_costs_no_other_table_and_no_file(cluster, kind):
    bad, good = filled(cluster, "bad"), filled(cluster, "good")
    bad.flush()
    key = key_of(bad._entry()) if kind == "tables" else tablet_key(cluster, bad)
    sound, files = stored(cluster, key), set(cluster.bucket.sizes("files"))
    store(cluster, key, b"{")
    crash_all(cluster)
    assert good.get("row", "f:") == b"good"
    good.create_family("g")
    assert filled(cluster, "later").get("row", "f:") == b"later"
    eventually(lambda: key in faults(cluster))
    for _ in range(2):
        with pytest.raises(DataDamaged, match=key):
            cluster.master.garbage_collector.collect()
    assert files <= set(cluster.bucket.sizes("files"))

    store(cluster, key, sound)
    assert bad.get("row", "f:") == b"bad"
    cluster.master.master.catch_up()
    assert not cluster.master.master.faults()


def test_an_unreadable_instance_refuses_its_own_calls_and_keeps_no_node_from_starting(cluster):
    table, instance = filled(cluster, "t"), "projects/p/instances/bad"
    store(cluster, f"instances/{instance}", b"{")
    catalog = cluster.add_node().host.catalog
    assert table.get("row", "f:") == b"t"
    assert stored_reservations(catalog) == {}
    profiles = ProfileCheck(catalog)
    profiles.check(table.path, "", writes=True)
    with pytest.raises(DataDamaged, match=instance):
        profiles.check(f"{instance}/tables/t", "", writes=True)


def test_a_node_whose_record_is_unreadable_keeps_its_tablets(cluster):
    table = filled(cluster, "t")
    owner, view = cluster.owner(table).session, cluster.master.master.view
    key = key_of(owner.membership.record)
    owner.membership.keys.commit({}, {key: b"{"}, leased=[key])
    newcomer = type(view)()
    newcomer.apply(1, dict(owner.membership.keys.scan("")))
    assert key in newcomer.unreadable
    assert newcomer.orphans() == []


def test_a_tablet_that_cannot_be_assigned_holds_up_no_other(cluster, monkeypatch):
    tables = [filled(cluster, name) for name in "abc"]
    refused, assign = tables[1]._entry().id, mastering.assign

    def refuse(catalog, owners):
        if any(tablet.table == refused for tablet, _ in owners):
            raise FailedPrecondition("request is too large")
        assign(catalog, owners)

    monkeypatch.setattr(mastering, "assign", refuse)
    crash_all(cluster)
    assert [table.get("row", "f:") for table in tables[::2]] == [b"a", b"c"]
    eventually(lambda: "too large" in faults(cluster))
    monkeypatch.undo()
    assert tables[1].get("row", "f:") == b"b"
    eventually(lambda: not faults(cluster))
