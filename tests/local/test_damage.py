"""Damage gives the right answer or an error, never a wrong one; repair says what it lost."""

import errno
import os
import random
import shutil
from contextlib import closing

import pytest

import ostraca
from ostraca.local.check import check
from ostraca.local.repair import repair
from ostraca.tabletserver.options import Options
from tests.support.places import Place

ROUNDS = int(os.environ.get("OSTRACA_SEEDS", 4))
KINDS = ["sstables/*", "log/*", "catalog.db", "catalog-spare.db", "OSTRACA"]


def contents(table):
    return {row.key: row.cells for row in table.scan(versions="all")}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A folder left by a crash, with rows in several SSTables and in the log; and its rows."""
    folder = tmp_path_factory.mktemp("sample")
    chance = random.Random(0)
    with closing(Place(folder / "live", "open", Options(background=False))) as place:
        groups = [ostraca.LocalityGroup("default", block_size=1024)]
        table = place.db.create_table("t", ["f"], splits=["500"], locality_groups=groups)
        table.put("250", {f"f:{n}": "wide" * 9 for n in range(200)})
        for flush in (True, True, False):
            for _ in range(12):
                with table.batch() as batch:
                    for _ in range(10):
                        batch.put(f"{chance.randrange(1000):03}", {"f:": chance.randbytes(50)})
                    batch.delete(f"{chance.randrange(300, 1000):03}")
            if flush:
                table.flush()
                place.folder.tablet_server.release_log()
        place.folder.tablet_server.log.rest()
        shutil.copytree(place.path, folder / "crashed")
        return folder / "crashed", contents(table)


@pytest.fixture
def folder(sample, tmp_path):
    return shutil.copytree(sample[0], tmp_path / "data")


def flip(file, chance):
    data = bytearray(file.read_bytes())
    data[chance.randrange(len(data.rstrip(b"\0")))] ^= 1 << chance.randrange(8)
    file.write_bytes(data)


def truncate(file, chance):
    os.truncate(file, chance.randrange(len(file.read_bytes().rstrip(b"\0"))))


def delete(file, chance):
    file.unlink()


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize("harm", [flip, truncate, delete])
@pytest.mark.parametrize("kind", KINDS)
def test_damage_is_never_a_wrong_answer_and_repair_owns_up(sample, folder, kind, harm, seed):
    chance, expected = random.Random(seed), sample[1]
    harm(chance.choice(sorted(folder.glob(kind))), chance)
    problems = check(folder).problems
    trial = shutil.copytree(folder, folder.with_name("trial"))
    try:
        with ostraca.open(trial) as db:
            found = contents(db.table("t"))
    except ostraca.DataDamaged:
        assert problems
    else:
        assert found == expected
    done = repair(folder)
    assert check(folder).problems == []
    with ostraca.open(folder) as db:
        table = db.table("t")
        assert contents(table) == expected or (done.lost and kind in KINDS[:2])
        table.put("new", {"f:": "v"})
    with ostraca.open(folder) as db:
        assert db.table("t").get("new", "f:") == b"v"


def oldest_sstable(folder):
    return max(folder.glob("sstables/*"), key=lambda file: file.stat().st_size)


def test_an_error_names_the_file_and_rows_and_other_tablets_stay_readable(sample, folder):
    file = oldest_sstable(folder)
    file.write_bytes(bytes(20) + file.read_bytes()[20:])
    with ostraca.open(folder) as db:
        table = db.table("t")
        with pytest.raises(ostraca.DataDamaged, match=rf"{file.name}.* from row b'\d+' to b'\d+'"):
            table.count()
        assert table.count(start="500") == sum(key >= b"500" for key in sample[1])


def test_repair_keeps_the_original_and_the_rows_before_a_cut(sample, folder):
    file = oldest_sstable(folder)
    os.truncate(file, file.stat().st_size - 60)
    original = file.read_bytes()
    done = repair(folder)
    assert done.lost == []
    with ostraca.open(folder) as db:
        assert contents(db.table("t")) == sample[1]
    assert (done.originals / file.name).read_bytes() == original


def test_without_any_catalog_no_file_is_deleted_and_repair_rebuilds_it(sample, folder):
    for file in folder.glob("catalog*"):
        file.unlink()
    before = sorted(folder.rglob("*"))
    with pytest.raises(ostraca.DataDamaged, match="catalog"):
        ostraca.open(folder)
    assert sorted(folder.rglob("*")) == before
    assert "tokens" in repair(folder).lost[-1]
    with ostraca.open(folder) as db:
        assert contents(db.table("t")) == sample[1]


def test_a_folder_of_a_newer_format_is_refused_untouched(folder):
    (folder / "OSTRACA").write_text("Ostraca data folder, format 99\n")
    before = {file: file.stat().st_mtime_ns for file in folder.rglob("*")}
    for use in (ostraca.open, check, repair):
        with pytest.raises(ostraca.FailedPrecondition, match="upgrade"):
            use(folder)
    assert {file: file.stat().st_mtime_ns for file in folder.rglob("*")} == before


def test_repair_saves_the_rows_around_a_sector_that_cannot_be_read(sample, folder, monkeypatch):
    worn = max(folder.glob("sstables/*"), key=lambda file: file.stat().st_size).stat()
    pread = os.pread

    def read(handle, length, offset):
        if os.path.samestat(os.fstat(handle), worn) and offset <= 100 < offset + length:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return pread(handle, length, offset)

    monkeypatch.setattr(os, "pread", read)
    assert "the disk cannot read it" in repair(folder).lost[0]
    with ostraca.open(folder) as db:
        assert len(sample[1]) - 20 < db.table("t").count() < len(sample[1])


def test_after_a_rebuilt_catalog_a_new_family_does_not_inherit_a_forgotten_ones_cells(tmp_path):
    with closing(Place(tmp_path / "live", "open", Options(background=False))) as place:
        table = place.db.create_table("t", ["f"])
        table.put("row", {"f:": "flushed"})
        table.flush()
        table.create_family("secret")
        table.put("row", {"secret:": "only in the log"})
        shutil.copytree(place.path, tmp_path / "data", ignore=shutil.ignore_patterns("catalog*"))
    repair(tmp_path / "data")
    with ostraca.open(tmp_path / "data") as db:
        db.table("t").create_family("public")
        assert db.table("t").row("row").to_dict() == {b"f:": b"flushed"}
