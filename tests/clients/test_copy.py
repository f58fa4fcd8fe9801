"""`ostraca copy`, between Ostraca and other servers of Google's API."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import google.auth
import pytest
from google.cloud.bigtable_v2.types import ReadRowsResponse
from google.oauth2.credentials import Credentials

import ostraca
from ostraca.integrations.copying import ranges
from ostraca.integrations.copying.bigtable import BigtablePlace
from ostraca.integrations.copying.bigtable_rows import ChunkMerger
from ostraca.integrations.copying.rows import Batcher
from tests.support.servers import serve_folder
from tests.support.shell import Shell

T = 1_700_000_000_000_000
FAMILIES = {
    "all": None,
    "few": "maxversions=2 and maxage=30d",
    "sums": ostraca.Family(aggregate="sum"),
}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BIGTABLE_EMULATOR_HOST", raising=False)
    with ostraca.open("source") as db:
        table = db.create_table("t", FAMILIES, splits=["k3", "k6"])
        with table.batch() as batch:
            for number in range(10):
                key = f"k{number}"
                batch.put(key, {"all:": b"", "all:\0": b"\xff" * number}, timestamp=0)
                for version in range(2):
                    batch.put(key, {"few:q": str(version)}, timestamp=T + 1000 * version)
                batch.add(key, "sums:n", number - 5, timestamp=T)
    return Shell()


def contents(folder, name="t"):
    with ostraca.open(folder) as db:
        table = db.table(name)
        rows = [(row.key, sorted(map(tuple, row))) for row in table.scan(versions="all")]
        return table.families, rows


def change(folder, edit):
    with ostraca.open(folder) as db:
        edit(db.table("t"))


def test_tables_go_to_googles_emulator_and_come_back(shell, emulator):
    change("source", lambda table: table.put("big", {"all:": b"x" * (5 << 20)}, timestamp=T))
    assert "same 11 rows" in shell(f"copy --from source --to {emulator} --verify")
    assert "11 rows (51 cells)" in shell(f"copy --from {emulator} --to back")
    assert contents("back") == contents("source")
    assert sorted(path.name for path in Path().iterdir()) == ["back", "source"]


def test_googles_api_is_reached_over_tls_with_the_users_credentials(shell, tmp_path, monkeypatch):
    monkeypatch.setattr(google.auth, "default", lambda scopes: (Credentials("token"), None))
    change("source", lambda table: table.put("fine", {"all:": b"x" * (3 << 20)}, timestamp=T + 1))
    change("source", lambda table: table.set_key_parts(["a", "b"]))
    with serve_folder(tmp_path / "server", "tls") as server:
        trust = f"tls-ca={server.authority.ca}"
        cloud = f"bigtable://p/i?endpoint={server.address}&{trust}"
        shell(f"copy --from source --to {cloud} --verify")
        shell(f"copy --from {cloud} --to back")
        shell(f"copy --from {server.address}?project=p&instance=i&{trust} --to native")
    assert contents("back") == contents("native") == contents("source")
    shell("copy t=u --from back --to back")
    with ostraca.open("back") as db:
        assert db.table("u").key_parts.names == ["a", "b"]


def test_a_millisecond_table_never_loses_a_version_silently(shell, emulator):
    with ostraca.open("empty") as db:
        db.create_table("t", FAMILIES, granularity="millis")
    shell(f"copy --from empty --to {emulator}")
    change("source", lambda table: table.put("k7", {"all:": "a"}, timestamp=T + 100))
    change("source", lambda table: table.put("k7", {"all:": "b"}, timestamp=T + 200))
    line = f"copy --from source --to {emulator} --verify --workers 1"
    assert "in row 'k7', the column all: has two versions" in shell.fails(line, 1)
    done = shell.run(f"{line} --same-millisecond shift")
    assert "going on from an earlier run" in done.stdout
    assert "1 cell moved to an earlier millisecond" in done.stderr
    shell(f"copy --from {emulator} --to back")
    with ostraca.open("back") as db:
        cells = db.table("t").cells("k7", "all:", versions=2)
    assert [(cell.timestamp, cell.value) for cell in cells] == [(T, b"b"), (T - 1000, b"a")]


def test_verify_names_the_rows_that_differ_in_any_key_order(shell):
    with ostraca.open("copy") as db:
        db.create_table("t", FAMILIES, key_order="descending")
    assert "descending order" in shell.run("copy --from source --to copy --verify").stderr
    change("copy", lambda table: table.delete("k1"))
    change("copy", lambda table: table.delete("k2", "few:q", start=T, end=T + 1))
    change("copy", lambda table: table.put("z", {"all:": ""}))
    result = shell.run("copy --from source --to copy --verify-only")
    assert result.exit_code == 1
    assert result.stdout.split("\n")[:3] == [
        "missing    t  k1",
        "different  t  k2",
        "extra      t  z",
    ]


def test_cells_that_a_rule_excludes_but_a_server_still_shows_do_not_differ(shell, emulator):
    shell(f"copy --from source --to {emulator}")
    with ostraca.open("older") as db:
        db.create_table("t", FAMILIES).put("k1", {"few:q": "old"}, timestamp=T - 1000)
    shell(f"copy --from older --to {emulator} --merge")
    assert "same 10 rows" in shell(f"copy --from {emulator} --to source --verify-only")


def test_what_the_destination_has_is_not_put_at_risk(shell):
    shell("copy --from source --to copy")
    assert "--merge" in shell.fails("copy --from source --to copy", 4)
    shell("copy --from source --to copy --merge")
    assert contents("copy") == contents("source")  # No sum is doubled.
    change("copy", lambda table: table.set_gc_policy("all", "maxversions=1"))
    assert "'all' would drop cells" in shell.fails("copy --from source --to copy --merge", 1)


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("--from source --to ./source", 2, "are the same"),
        ("--from source --to s3://bucket", 2, "is not a place"),
        ("--from source?tls=true --to copy", 2, "no option 'tls'"),
        ("--from source?instance=other --to copy", 1, "has no tables"),
        ("--from missing --to copy", 3, "missing"),
        ("nothing --from source --to copy", 3, "nothing"),
        ("ns:t --from source --to copy", 2, "ns:t=ns.t"),
    ],
)
def test_a_mistake_is_named(shell, line, code, words):
    assert words in shell.fails(f"copy {line}", code)


def test_the_real_service_is_not_confused_with_an_emulator(shell, monkeypatch, emulator):
    monkeypatch.setenv("BIGTABLE_EMULATOR_HOST", emulator)
    monkeypatch.setattr(google.auth, "default", lambda scopes: pytest.fail("it went on"))
    assert "BIGTABLE_EMULATOR_HOST is set" in shell.fails("copy --from bigtable://p/i --to x", 2)


def test_a_write_whose_answer_is_lost_is_repeated_without_harm(shell, emulator, monkeypatch):
    write, failures = BigtablePlace.write, [ostraca.OutcomeUnknown(), ostraca.Unavailable()]

    def unreliable(*arguments):
        write(*arguments)
        if failures:
            raise failures.pop()

    monkeypatch.setattr(BigtablePlace, "write", unreliable)
    assert "same 10 rows" in shell(f"copy --from source --to {emulator} --verify --workers 1")
    monkeypatch.setattr(ranges, "_PATIENCE", 0)
    failures.append(ostraca.Unavailable("away"))
    assert "Run it again" in shell.fails(f"copy t=u --from source --to {emulator}", 5)


def test_a_killed_copy_goes_on_where_it_was(shell):
    with ostraca.open("source") as db, db.table("t").batch() as batch:
        for number in range(300):
            batch.put(f"k{number:03}", {"all:": bytes([number % 256]) * 50_000}, timestamp=T)
    stalling = (
        "import itertools, threading; from ostraca.cli.main import main;"
        "from ostraca.integrations.copying.ostraca_place import OstracaPlace as P; w = P.write;"
        "n = itertools.count(); stall = threading.Event().wait;"
        "P.write = lambda *a: (w(*a), next(n) < 2 or stall());"
        "main()"
    )
    line = "copy --from source --to copy --state state.json --workers 1"
    with subprocess.Popen([sys.executable, "-c", stalling, *line.split()]) as process:
        try:
            for _ in range(1200):
                state = Path("state.json")
                if state.exists() and json.loads(state.read_text())["t=t"][0]["rows"] > 50:
                    break
                time.sleep(0.05)
        finally:
            process.send_signal(signal.SIGKILL)
    change("source", lambda table: table.put("k000", {"all:late": "not copied again"}))
    assert "310 rows (350 cells) of 't', going on" in shell(line)
    differing = shell.run(f"{line} --verify-only --json").stdout
    assert json.loads(differing)["differences"] == [{"key": "k000", "is": "different"}]


def test_noted_progress_is_not_believed_of_a_table_that_was_emptied(shell):
    done = {"start": "", "end": "", "last": "azk=", "done": True, "rows": 10}
    Path("state.json").write_text(json.dumps({"t=t": [done]}))
    shell("copy --from source --to copy --state state.json")
    assert contents("copy") == contents("source")


def test_chunks_may_split_a_value_and_start_a_row_again():
    start = {"row_key": b"k", "family_name": "f", "qualifier": b"", "timestamp_micros": 7}
    chunks = [
        start | {"value": b"abandoned"},
        {"reset_row": True},
        start | {"value": b"a", "value_size": 2},
        {"value": b"b"},
        {"timestamp_micros": 0, "value": b"c", "commit_row": True},
        start,
    ]
    merger = ChunkMerger(rows := Batcher())
    for chunk in chunks:
        merger.add(ReadRowsResponse.serialize(ReadRowsResponse(chunks=[chunk])))
    assert [list(map(tuple, row.cells)) for row in rows.take()] == [
        [("f", b"", 7, b"ab"), ("f", b"", 0, b"c")]
    ]
    with pytest.raises(ostraca.Unavailable, match="ended within"):
        merger.finish()
