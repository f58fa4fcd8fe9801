"""Transactions, on SQLite and on etcd."""

import json
from contextlib import closing

import pytest
from msgspec.structs import replace

from ostraca.catalog.catalog import Catalog, in_batches, key_of
from ostraca.catalog.etcd_client import EtcdClient
from ostraca.catalog.etcd_lease import Lease
from ostraca.catalog.records import NamedRecord, TabletEntry
from ostraca.catalog.sqlite import SqliteKeyValues
from ostraca.catalog.tables import SetProtection, TableEntry
from ostraca.model.errors import Conflict, DataDamaged, FailedPrecondition
from ostraca.model.gc import MaxAge, MaxVersions
from ostraca.model.schema import AddFamily, DropFamily, Schema, SetGcRule
from ostraca.runtime.world import RealWorld
from tests.support.clusters import new_etcd_settings

FAMILIES = [AddFamily(name, MaxVersions(1)) for name in "abc"]
TABLE = TableEntry("t", 1, Schema().changed(*FAMILIES), 0, attributes={"gone": b""})
TABLET = TabletEntry(1, b"", b"")


@pytest.fixture(params=["sqlite", "etcd"])
def catalog(request, tmp_path):
    if request.param == "sqlite":
        store = SqliteKeyValues(tmp_path / "catalog.db", create=True)
    else:
        store = Lease(EtcdClient(new_etcd_settings()), RealWorld(), seconds=60).keys
    with closing(store):
        Catalog(store).change(new=[TABLE, TABLET])
        yield Catalog(store)


def stored(catalog, record):
    return json.loads(catalog.store.read([key_of(record)])[0].value)


def before_next_commit(catalog, monkeypatch, act):
    def commit(*transaction):
        monkeypatch.undo()
        act()
        catalog.store.commit(*transaction)

    monkeypatch.setattr(catalog.store, "commit", commit)


@pytest.mark.parametrize("blind", [False, True])
def test_unknown_fields_are_kept_at_every_depth(catalog, blind):
    newer = stored(catalog, TABLE)
    newer["new"] = newer["schema"]["new"] = 2**63 + 1
    for family in newer["schema"]["families"]:
        family["new"] = family["gc"]["new"] = family["name"]
    catalog.store.commit({}, {key_of(TABLE): json.dumps(newer).encode()})
    table = TABLE.changed(DropFamily("a"), SetGcRule("c", MaxAge(1000)), AddFamily("d"))
    table = replace(table, attributes={})
    catalog.put(table) if blind else catalog.change([TABLE], [table])
    assert catalog.get(TableEntry, "t") == table
    after = stored(catalog, TABLE)
    assert after["new"] == after["schema"]["new"] == 2**63 + 1
    families = after["schema"]["families"]
    assert [family.get("new") for family in families] == ["b", "c", None]
    assert [family["gc"].get("new") for family in families[:2]] == ["b", None]


def test_a_change_needs_its_old_records_and_free_keys(catalog):
    later = replace(TABLET, epoch=1)
    for old in ([replace(TABLET, epoch=7)], [TABLET, replace(TABLET, start=b"absent")], []):
        with pytest.raises(Conflict):
            catalog.change(old, [later])
    assert catalog.tablets(1) == [TABLET]


def test_a_table_that_is_relied_on_may_change_its_settings_even_during_the_commit(
    catalog, monkeypatch
):
    protected, later = TABLE.changed(SetProtection(True)), replace(TABLET, position=1)
    before_next_commit(catalog, monkeypatch, lambda: catalog.change([TABLE], [protected]))
    catalog.change([TABLET], [later], unchanged=[TABLE])
    assert catalog.tablets(1) == [later]


@pytest.mark.parametrize("new", [[TABLE.changed(AddFamily("d"))], [replace(TABLE, id=2)], []])
def test_a_table_that_is_relied_on_must_keep_its_id_and_schema(catalog, monkeypatch, new):
    before_next_commit(catalog, monkeypatch, lambda: catalog.change([TABLE], new))
    with pytest.raises(Conflict):
        catalog.change([TABLET], [replace(TABLET, position=1)], unchanged=[TABLE])
    assert catalog.tablets(1) == [TABLET]


@pytest.mark.parametrize("value", [b"{", b"\xff", b"[]", b'{"table":2,"start":"","end":""}'])
def test_an_unreadable_record_is_named_and_left_as_it_is(catalog, value):
    catalog.store.commit({}, {key_of(TABLET): value})
    for attempt in (lambda: catalog.tablets(1), lambda: catalog.change([TABLET], [TABLET])):
        with pytest.raises(DataDamaged, match=key_of(TABLET)):
            attempt()


def test_a_record_above_the_format_level_is_refused(catalog):
    class Newer(NamedRecord, frozen=True):
        KIND = "newer"

        def format_level(self):
            return catalog.format_level + 1

    with pytest.raises(FailedPrecondition, match="upgrade all its nodes"):
        catalog.put(Newer("a"))


def test_batches_of_the_longest_keys_fit_a_transaction(catalog):
    tablets = [TabletEntry(2, bytes([n]) * 4096, bytes([n + 1]) * 4096) for n in range(130)]
    for batch in in_batches(tablets, lambda tablet: tablet):
        catalog.change(new=batch)
        catalog.change(batch, batch)
    assert catalog.tablets(2) == tablets
