import pytest
from msgspec.structs import replace

import ostraca
from ostraca.catalog.tables import SetAttribute
from ostraca.local.folder import open_folder
from ostraca.model.filters import PASS_ALL
from ostraca.model.ranges import EVERYTHING
from ostraca.service.access.authorized_backend import authorized
from ostraca.service.access.caller import Caller
from ostraca.tabletserver.options import Options
from tests.support import requests
from tests.support.tokens import INSTANCE, grants

TABLE = f"{INSTANCE}/tables/t"
BACKUP = f"{INSTANCE}/clusters/c/backups/b"
FOREVER = 2**62


@pytest.fixture
def host(tmp_path):
    host = open_folder(tmp_path, Options())
    for name in ("t", "other"):
        ostraca.Database(host).create_table(name, ["a", "b"]).put("r", {"a:": "1", "b:": "2"})
    yield host
    host.close()


def backend(host, *rights):
    return authorized(host, Caller("someone", grants(*rights)))


# With each action, the rights that are just enough for it.
ACTIONS = {
    "get": (lambda db: db.table("t").get("r", "a:"), {"read t:a"}),
    "put": (lambda db: db.table("t").put("r", {"a:": "3"}), {"write t:a"}),
    "put both": (lambda db: db.table("t").put("r", {"a:": "", "b:": ""}), {"write t"}),
    "increment": (lambda db: db.table("t").increment("r", "a:n"), {"read t:a", "write t:a"}),
    "delete column": (lambda db: db.table("t").delete("r", columns=["a:"]), {"write t:a"}),
    "delete row": (lambda db: db.table("t").delete("r"), {"write t"}),
    "delete prefix": (lambda db: db.table("t").delete_prefix("r"), {"write t"}),
    "set policy": (lambda db: db.table("t").set_gc_policy("a", None), {"admin t:a"}),
    "protect": (lambda db: db.table("t").set_deletion_protection(False), {"admin t"}),
    "split": (lambda db: db.table("t").split("m"), {"admin t"}),
    "flush": (lambda db: db.table("t").flush(), {"admin t"}),
    "compact": (lambda db: db.table("t").compact(), {"admin t"}),
    "create": (lambda db: (db.create_table("new"), db.delete_table("new")), {"admin *"}),
    "reserve cache": (lambda db: db.table("t").set_cache_reservation(0), {"root"}),
}
INCLUDES = {
    "read t:a": {"read t:a"},
    "read t:b": set(),
    "read t": {"read t:a"},
    "read *": {"read t:a"},
    "write t:a": {"write t:a"},
    "write t": {"write t:a", "write t"},
    "admin t:a": {"read t:a", "write t:a", "admin t:a"},
    "admin t": {"read t:a", "write t:a", "admin t:a", "write t", "admin t"},
    "admin *": {"read t:a", "write t:a", "admin t:a", "write t", "admin t", "admin *"},
    "admin other": set(),
    "admin projects/local/instances/elsewhere": set(),
}


@pytest.mark.parametrize("right", INCLUDES)
def test_a_right_allows_what_it_includes_and_nothing_else(host, right):
    db, allowed = ostraca.Database(backend(host, right)), set()
    for name, (action, _) in ACTIONS.items():
        try:
            action(db)
            allowed.add(name)
        except ostraca.PermissionDenied:
            pass
    assert allowed == {name for name, (_, needs) in ACTIONS.items() if needs <= INCLUDES[right]}


def test_other_tables_are_not_listed_and_cannot_be_told_from_missing_ones(host):
    db = ostraca.Database(backend(host, "read t:a"))
    assert db.tables() == ["t"]
    for name in ("other", "missing"):
        with pytest.raises(ostraca.PermissionDenied):
            db.table(name)


def test_a_missing_table_is_not_said_to_exist_in_another_instance(host):
    db = ostraca.Database(backend(host, "admin projects/p/instances/i"), "p", "i")
    for attempt in (db.table, db.delete_table, db.undelete_table):
        with pytest.raises(ostraca.NotFound) as failure:
            attempt("other")
        assert "local" not in str(failure.value)


def test_a_table_changes_its_name_only_for_an_admin_of_both_names(host):
    ostraca.Database(host).delete_table("other")
    for right in ("admin t", "admin other", "admin new"):
        db = ostraca.Database(backend(host, right, "write *"))
        assert len(db.deleted_tables()) == (right == "admin other")
        with pytest.raises(ostraca.PermissionDenied):
            db.rename_table("t", "new")
        with pytest.raises(ostraca.PermissionDenied):
            db.undelete_table("other", new_name="new")
    db = ostraca.Database(backend(host, "admin t", "admin other", "admin new"))
    db.rename_table("t", "new")
    db.undelete_table("other", new_name="t")
    assert db.tables() == ["new", "t"]


def test_an_entry_cannot_lend_its_name_to_another_table(host):
    disguised = replace(host.table(f"{INSTANCE}/tables/other"), name=TABLE)
    with pytest.raises(ostraca.NotFound):
        requests.read(backend(host, "read t").data, disguised, [EVERYTHING], PASS_ALL)


def test_a_family_that_is_added_later_is_covered_only_by_name_or_by_the_table(host):
    tables = [ostraca.Database(backend(host, r)).table("t") for r in ("read t:a", "read t:c")]
    assert tables[1].row("r") is None
    full = ostraca.Database(host).table("t")
    full.create_family("c")
    full.put("r", {"c:": "3"})
    assert [[cell.family for cell in table.row("r").cells] for table in tables] == [["a"], ["c"]]


@pytest.mark.parametrize("right", ["read t", "admin t:a", "admin other"])
def test_backups_are_out_of_reach_without_the_admin_right_to_their_table(host, right):
    host.backups.create_snapshot(TABLE, BACKUP, FOREVER, {})
    authorized = backend(host, right, "admin mine")
    assert authorized.backups.snapshots("") == []
    with pytest.raises(ostraca.PermissionDenied):
        authorized.backups.create_snapshot(TABLE, f"{BACKUP}2", FOREVER, {})
    with pytest.raises(ostraca.NotFound):
        authorized.backups.restore_snapshot(BACKUP, f"{INSTANCE}/tables/mine", [])
    with pytest.raises(ostraca.NotFound):
        authorized.backups.delete_snapshot(BACKUP)
    with pytest.raises(ostraca.NotFound):
        authorized.backups.snapshot_tablets(BACKUP)
    file = host.backups.snapshot_tablets(BACKUP)[0].files[0].file.name
    with pytest.raises(ostraca.NotFound):
        authorized.backups.read_file(BACKUP, file, 0, 1)
    mine = replace(host.table(TABLE), name=f"{INSTANCE}/tables/mine")
    with pytest.raises(ostraca.NotFound, match="not been uploaded"):
        authorized.backups.import_table(mine, host.backups.snapshot_tablets(BACKUP), [])


def test_a_table_s_admin_restores_its_backup_only_to_a_table_of_their_own(host):
    authorized = backend(host, "admin t", "admin mine")
    authorized.backups.create_snapshot(TABLE, BACKUP, FOREVER, {})
    with pytest.raises(ostraca.PermissionDenied):
        authorized.backups.restore_snapshot(BACKUP, f"{INSTANCE}/tables/theirs", [])
    with pytest.raises(ostraca.PermissionDenied):
        authorized.backups.restore_snapshot(
            BACKUP, f"{INSTANCE}/tables/mine", [SetAttribute("pool", b"x")]
        )
    authorized.backups.restore_snapshot(BACKUP, f"{INSTANCE}/tables/mine", [])
    assert ostraca.Database(authorized).table("mine").get("r", "b:") == b"2"
