import random
import shutil
import time
from pathlib import Path

import pytest

import ostraca
from ostraca.integrations.backups.media import open_medium
from ostraca.integrations.backups.saving import Saver, temporary_snapshot
from tests.support.clusters import Cluster, new_store_url
from tests.support.servers import serve_folder

HOUR = 3_600_000_000


def state(db, name="t"):
    table = db.table(name)
    return (
        [(row.key, row.cells) for row in table.scan(versions="all")],
        (table.families, table.locality_groups, table.key_order, table.deletion_protection),
        [tablet.start for tablet in table.tablets()],
    )


def state_in(folder, name="t", **where):
    with ostraca.open(folder, **where) as db:
        return state(db, name)


@pytest.fixture
def original(shell):
    """A table with split, dropped and unflushed parts, two groups and a long row."""
    families = {"f": "maxversions=2", "n": ostraca.Family(aggregate="sum", locality_group="hot")}
    with ostraca.open("data") as db:
        table = db.create_table("t", families, key_order="descending", deletion_protection=True)
        with table.batch() as batch:
            for number in range(200):
                batch.put(f"k{number:03}", {"f:a": random.Random(number).randbytes(300)})
            batch.put("long", {f"f:{number}": b"x" * 100 for number in range(500)})
        table.flush()
        table.split("k100")
        table.delete_prefix("k05")
        table.delete("k001")
        table.add("k002", "n:", 7)
        return state(db)


def flip_a_bit(path, at=0.5):
    data = bytearray(path.read_bytes())
    data[int(at * (len(data) - 1))] ^= 1
    path.write_bytes(data)


def largest(folder):
    return max(Path(folder).iterdir(), key=lambda path: path.stat().st_size)


@pytest.mark.parametrize("place", [lambda: "deep/copy", new_store_url], ids=["folder", "bucket"])
def test_a_backup_outlives_the_disk_and_a_repeat_copies_only_what_is_new(shell, original, place):
    place = place()
    (first,) = shell.json(f"backup {place}")
    assert first["copied"] == first["size"] > 50_000
    assert shell.json(f"backup {place}")[0]["copied"] == 0
    shell("set t new f:a=1")
    assert 0 < shell.json(f"backup {place} --keep 2")[0]["copied"] < 2000
    latest = state_in("data")
    shutil.rmtree("data")
    shell(f"restore {place}")
    assert state_in("data") == latest
    earlier, _ = shell.json(f"restore {place} --list")
    shell(f"restore {place} t --as before --at {earlier['taken']}")
    assert state_in("data", "before") == original


def test_from_a_server_into_another(shell, original, tmp_path):
    with serve_folder(tmp_path) as server:
        shell(f"backup copy --server {server.address}")
        assert server.host.backups.snapshots("") == []
    with serve_folder(tmp_path / "other") as server, server.connect() as db:
        shell(f"restore copy --server {server.address}")
        assert state(db) == original
        db.table("t").put("k003", {"f:a": "newer"})
        db.table("t").compact()
        assert db.table("t").get("k003", "f:a") == b"newer"


def test_from_a_folder_into_a_cluster_and_back(shell, original, tmp_path):
    shell("backup copy")
    with Cluster(tmp_path, nodes=2) as cluster, cluster.connect() as db:
        first, second = (node.address for node in cluster.nodes)
        shell(f"restore copy --server {first}")
        shell(f"restore copy --as twin --server {second}")
        db.table("t").put("k003", {"f:a": "newer"})
        latest = state(db)
        shell(f"backup again t --server {second}")
        shell(f"backup again twin --server {first}")
    shell("restore again --data other")
    assert (state_in("other"), state_in("other", "twin")) == (latest, original)


def test_a_table_may_change_while_it_is_copied(shell, original):
    with ostraca.open("data") as db:
        table = db.table("t")

        def disturb(_):
            table.delete_all_rows()
            table.compact()

        with temporary_snapshot(db, table.path) as snapshot:
            Saver(db, open_medium("copy")).save(snapshot, disturb)
    shell("restore copy --data other")
    assert state_in("other") == original


def test_an_interrupted_backup_restores_nothing_and_its_work_is_kept(shell, original):
    calls = []

    def interrupt(size):
        calls.append(size)
        if len(calls) == 2:
            raise KeyboardInterrupt

    with (
        ostraca.open("data") as db,
        temporary_snapshot(db, db.table("t").path) as snapshot,
    ):
        saver = Saver(db, open_medium("copy"))
        with pytest.raises(KeyboardInterrupt):
            saver.save(snapshot, interrupt)
    assert "no backup" in shell.fails("restore copy --data other", 3)
    assert list(Path("copy/drafts").iterdir()) == []
    (saved,) = shell.json("backup copy")
    assert saved["copied"] == saved["size"] - calls[0]


def test_every_instance_is_backed_up(shell):
    shell("createtable a")
    shell("createtable a families=f --project p --instance i")
    shell("backup copy")
    shell("restore copy --data other")
    assert shell("ls --data other --project p --instance i") == shell("ls --data other") == "a\n"
    shell("restore copy projects/p/instances/i/tables/a --as b")
    assert list(shell.json("ls b")[0]["families"]) == ["f"]
    assert "only of: a, projects/p/instances/i/tables/a" in shell.fails("restore copy c", 3)
    assert "say which" in shell.fails("restore copy --as c", 2)


def test_restore_overwrites_nothing(shell, original):
    shell("createtable a")
    shell("backup copy")
    shell("deletetable a --yes")
    assert "--as" in shell.fails("restore copy", 4)
    assert shell("ls") == "t\n"


@pytest.mark.parametrize("harm", [flip_a_bit, Path.unlink, lambda path: path.write_bytes(b"")])
def test_damage_to_a_backup_is_found_and_the_next_run_mends_it(shell, original, harm):
    shell("backup copy")
    victim = largest("copy/sstables")
    harm(victim)
    assert victim.name in shell.fails("restore copy --verify", 7)
    assert victim.name in shell.fails("restore copy --data other", 7)
    assert shell("ls --data other") == ""
    shell("backup copy")
    shell("restore copy --data other")
    assert state_in("other") == original


def test_a_damaged_manifest_leads_to_the_copy_before(shell, original):
    shell("backup copy")
    shell("backup copy")
    flip_a_bit(max(Path("copy/manifests").iterdir()))
    said = shell.fails("restore copy --data other", 7)
    shell(f"restore copy --data other {said[said.index('--at') :]}")
    assert state_in("other") == original


@pytest.mark.parametrize("at", [0, 0.5, 0.98, 1])
def test_a_damaged_table_is_not_backed_up(shell, original, at):
    flip_a_bit(largest("data/sstables"), at)
    assert largest("data/sstables").name in shell.fails("backup copy", 7)
    assert list(Path("copy/manifests").iterdir()) == []


def test_keep_frees_only_what_no_copy_needs(shell, original):
    shell("backup copy")
    shell("compact t")
    shell("backup copy --keep 1")
    (copy,) = shell.json("restore copy --verify")
    assert sum(path.stat().st_size for path in Path("copy/sstables").iterdir()) == copy["size"]


def test_an_age_limit_that_would_hide_cells_stops_a_restore(shell, monkeypatch):
    shell("createtable t 'families=f:maxage=1d||maxversions=2,young:maxage=9d'")
    shell(f"set t k f:a=1 young:a=1 timestamp={time.time_ns() // 1000 - HOUR}")
    shell("backup copy")
    shell("restore copy --as soon")
    later = time.time_ns() + 48 * HOUR * 1000
    monkeypatch.setattr(time, "time_ns", lambda: later)
    said = shell.fails("restore copy --as late", 1)
    assert "'f' (maxage=1d or maxversions=2)" in said
    assert "young" not in said
    shell("restore copy --as late --drop-age-limits")
    shell("restore copy --as lossy --keep-age-limits")
    assert shell.json("ls late")[0]["families"]["f"]["gc"] == "maxversions=2"
    assert shell.newest("late") == {"k": {"f:a": "1", "young:a": "1"}}
    assert shell.newest("lossy") == {"k": {"young:a": "1"}}


def test_a_folder_with_other_things_is_refused(shell, original):
    assert "not a backup" in shell.fails("backup data", 1)
    assert "no backup" in shell.fails("restore nowhere --data other", 3)
    assert not Path("other").exists()


def test_other_users_cannot_read_a_file_on_its_way_to_an_object_store():
    with open_medium(new_store_url()).draft() as draft:
        assert Path(draft.name).stat().st_mode & 0o077 == 0
    assert not Path(draft.name).exists()
