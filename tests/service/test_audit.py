"""The audit log, as calls through a real server write it."""

import json
import logging
import re
from contextlib import suppress

import pytest
from google.api_core.exceptions import GoogleAPICallError

import ostraca
from ostraca.frontends.audit_rules import DESCRIBERS
from ostraca.service.audit import AuditLog
from tests.support.admin import Cloud
from tests.support.clusters import InnerCluster
from tests.support.servers import serve_folder, serve_process
from tests.support.shell import Shell
from tests.support.tokens import issue
from tests.support.waiting import eventually
from tests.support.world import FakeWorld

TABLES = "projects/local/instances/local/tables"


@pytest.fixture
def running(tmp_path):
    with serve_folder(tmp_path) as running:
        yield running


@pytest.fixture
def logged(caplog):
    """Gives the named fields of the events, once there are `count` of them."""
    caplog.set_level(logging.INFO, "ostraca.audit")

    def events():
        return [vars(record) for record in caplog.records if record.name == "ostraca.audit"]

    def logged(count, *fields):
        eventually(lambda: len(events()) >= count)
        return sorted(tuple(event.get(field) for field in fields) for event in events())

    return logged


def test_it_says_who_emptied_a_table_and_nothing_of_reads_and_writes(running, logged):
    with running.connect() as db:
        db.create_table("t", ["f"])
    issue(running, "root")
    with running.connect(token=issue(running, "admin t", name="cleaner")) as db:
        table = db.table("t")
        table.put("a1", {"f:": "v"})
        assert [row.key for row in table.scan()] == [b"a1"]
        table.delete("a1")
        table.delete_prefix("a")
        table.delete_all_rows()
    assert logged(3, "action", "caller", "resource", "detail")[1:] == [
        ("Ostraca/DropRange", "cleaner", f"{TABLES}/t", "all rows"),
        ("Ostraca/DropRange", "cleaner", f"{TABLES}/t", "rows [a, b)"),
    ]
    assert all(re.fullmatch(r"127.0.0.1:\d+", peer) for (peer,) in logged(3, "peer"))


def test_googles_calls_are_logged_also_when_they_fail(running, logged):
    with running.channel() as channel:
        cloud = Cloud(channel, "p")
        name = cloud.create_table()
        cloud.tables.drop_row_range({"name": name, "row_key_prefix": b"x"})
        with pytest.raises(GoogleAPICallError):
            cloud.modify(name, {"id": "missing", "drop": True})
    assert logged(3, "action", "resource", "outcome")[1:] == [
        ("BigtableTableAdmin/DropRowRange", name, "OK"),
        ("BigtableTableAdmin/ModifyColumnFamilies", name, "NOT_FOUND"),
    ]


def test_batches_that_delete_rows_are_summed(running, logged):
    with running.connect() as db:
        table = db.create_table("t", ["f"])
        for _ in range(5):
            with table.batch() as batch:
                for key in "abc":
                    batch.delete(key)
    running.server.stop()
    *deletes, _ = logged(3, "action", "count")
    assert deletes == [("DeleteRows", 3), ("DeleteRows", 12)]


def test_a_flood_of_refusals_takes_two_lines(running, logged):
    with running.connect() as db:
        db.create_table("t", ["f"])
    issue(running, "root")
    with running.connect(token=issue(running, "read t", name="reader")) as db:
        for _ in range(50):
            with pytest.raises(ostraca.PermissionDenied):
                db.delete_table("t")
    running.server.stop()
    assert logged(3, "action", "caller", "resource", "outcome", "count")[1:] == [
        ("Ostraca/DeleteTable", "reader", f"{TABLES}/t", "PERMISSION_DENIED", count)
        for count in (1, 49)
    ]


def test_strangers_cannot_flood_it_or_crowd_out_a_known_caller(logged):
    audit = AuditLog({}, FakeWorld())
    for number in range(1000):
        audit.note("Read", "", "127.0.0.1:1", f"table-{number}", "UNAUTHENTICATED")
    audit.note("DeleteRows", "cleaner", "127.0.0.1:2", "t", "OK", 7)
    audit.close()
    found = logged(52, "action", "count")
    assert found == [("DeleteRows", 7), *[("Read", 1)] * 50, ("others", 950)]


def test_every_administrative_method_has_a_rule(running):
    methods = running.server.methods
    assert [p for p, it in methods.items() if it.access == "admin" and p not in DESCRIBERS] == []


def test_a_cluster_logs_a_change_once_whichever_nodes_carry_it_out(tmp_path, logged):
    with InnerCluster(tmp_path) as cluster:
        table = cluster.db.create_table("t", ["f"], splits=["m"])
        table.delete_all_rows()
        other = next(node for node in cluster.nodes if node is not cluster.owner(table))
        cluster.db.placement.move(table, "a", other.address)
    actions = [action for action, outcome in logged(3, "action", "outcome") if outcome == "OK"]
    assert actions == ["Ostraca/CreateTable", "Ostraca/DropRange", "Ostraca/MoveTablet"]


def test_the_file_has_tokens_backups_and_restores_but_no_secret_or_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--temporary", "--root-token-file", "root", "--log-level", "error"]
    with serve_process(*flags, "--audit-file", "audit") as server:
        monkeypatch.setenv("OSTRACA_SERVER", server.address)
        monkeypatch.setenv("OSTRACA_TOKEN_FILE", "root")
        shell = Shell()
        shell("createtable t families=f")
        shell("set t row f:c=private")
        shell("token create reader --read t --output reader")
        secrets = [(tmp_path / name).read_text().strip() for name in ("root", "reader")]
        shell.run(f"token revoke {secrets[1]}")
        shell("token revoke reader")
        with suppress(ostraca.Unauthenticated):
            server.connect(token=secrets[1]).tables()
        with server.connect(token=secrets[0]) as db:
            db.create_view("v", "SELECT _key FROM t WHERE f['c'] = 'private'")
        shell("backup copy")
        shell("restore copy --as again")
        shell("restore copy --into t --prefix r --yes")
        server.process.terminate()
        server.process.wait()
    text = (tmp_path / "audit").read_text()
    events = [json.loads(line) for line in text.splitlines()]
    assert {(e["action"].removeprefix("Ostraca/"), e["resource"]) for e in events} >= {
        ("AddToken", "tokens/reader"),
        ("RevokeToken", "tokens/reader"),
        ("NoteBackup", f"{TABLES}/t"),
        ("ImportTable", f"{TABLES}/again"),
        ("NoteRestore", f"{TABLES}/t"),
    }
    assert "UNAUTHENTICATED" in [event["outcome"] for event in events]
    assert [word for word in (*secrets, "private") if word in text] == []
    assert not re.search("[0-9a-f]{64}", text)
    assert (tmp_path / "audit").stat().st_mode & 0o077 == 0
