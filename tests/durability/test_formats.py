"""A folder of each format version still opens, with all that was put in it.

`python -m tests.durability.test_formats` writes the folder for the present version.
"""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import ostraca
from ostraca.local.check import check
from ostraca.local.folder_layout import FORMAT
from ostraca.tabletserver.options import Options
from tests.durability.released_writer import rows_after
from tests.support.places import Place
from tests.support.shell import Shell
from tests.support.world import DAY, FakeWorld

SAMPLES = Path(__file__).with_name("formats")
LARGE = {b"%d" % n: b"%d" % n * 40_000 for n in range(5)}


def write_sample(destination):
    """Every codec, a long row, each kind of delete, a backup, writes still in the log, and
    from format 2, large values."""
    options = Options(background=False)
    live = destination.with_name("live")
    with closing(Place(live, "open", options, FakeWorld())) as place:
        groups = [ostraca.LocalityGroup(codec, codec, 1024) for codec in ("zstd", "none")]
        families = {name: ostraca.Family(locality_group=name) for name in ("zstd", "none")}
        families |= {"f": "maxversions=2", "n": ostraca.Family(aggregate="sum")}
        table = place.db.create_table(
            "t", families, key_order="natural", locality_groups=groups, splits=["r10"]
        )
        for key in ("r1", "r2", "r10", "r11", "x"):
            for time in (1, 2, 3):
                table.put(key, {"f:q": f"v{time}" * 99, "none:": "plain"}, timestamp=time)
        table.put("r2", {f"zstd:{n}": "wide" * 9 for n in range(100)}, timestamp=1)
        pages = place.db.create_table("pages", ["f"])
        for key, value in LARGE.items():
            pages.put(key, {"f:": value})
            pages.flush()
        place.tidy()
        place.folder.backups.create_snapshot(table.path, "backup", place.world.wall + DAY, {})
        table.delete("r1")
        table.delete("r10", "none")
        table.delete_prefix("x")
        table.flush()
        table.delete("r11", "f:q", start=3)
        table.add("r11", "n:", 5, token="a token of mine")
        place.folder.tablet_server.log.rest()
        shutil.copytree(live, destination, ignore=shutil.ignore_patterns("LOCK", "*-journal"))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_folder_of_each_format_opens_whole(tmp_path, version):
    shutil.unpack_archive(SAMPLES / f"{version}.tar.xz", tmp_path, filter="data")
    assert check(tmp_path).problems == []
    with closing(Place(tmp_path, "open", Options(), FakeWorld(seed=1))) as place:
        if version >= 2:
            assert {row.key: row["f:"] for row in place.db.table("pages").scan()} == LARGE
            place.db.delete_table("pages")
        table = place.db.table("t")
        table.add("r11", "n:", 5, token="a token of mine")
        assert [row.key for row in table.scan()] == [b"r2", b"r10", b"r11"]
        assert [cell.value for cell in table.cells("r2", "zstd")] == [b"wide" * 9] * 100
        assert [(c.family, c.timestamp) for c in table.cells("r10", versions="all")] == [
            ("f", 3),
            ("f", 2),
        ]
        assert table.row("r11").to_dict() == {
            b"none:": b"plain",
            b"f:q": b"v2" * 99,
            b"n:": (5).to_bytes(8),
        }
        place.folder.backups.restore_snapshot("backup", table.path + "2", [])
        assert place.db.table("t2").count() == 5
        table.create_family("later")
        table.compact()
        place.folder.backups.delete_snapshot("backup")
        place.db.delete_table("t")
        assert [each.short_name for each in place.folder.admin.tables()] == ["t2"]
    assert (tmp_path / "OSTRACA").read_text().endswith(f"format {FORMAT}\n")


@pytest.mark.parametrize("kind", ["stopped", "killed", "backup"])
def test_large_values_of_format_1_move_to_blob_files(tmp_path, kind):
    """The sample is what version 0.1.0 left after 110 steps of `released_writer`."""
    shutil.unpack_archive(SAMPLES / "1-large-values.tar.xz", tmp_path, filter="data")
    folder = tmp_path / kind
    if kind == "backup":
        folder = tmp_path / "restored"
        Shell()(f"restore {tmp_path / kind} --data {folder}")
    for _ in range(2):
        with ostraca.open(folder) as db:
            assert {row.key: row["f:"] for row in db.table("t").scan()} == rows_after(110)
            db.table("t").compact()
        assert check(folder).problems == []
    assert list(folder.glob("sstables/*.blob"))


def test_a_folder_whose_marker_cannot_be_raised_gets_nothing_new(tmp_path):
    shutil.unpack_archive(SAMPLES / "1.tar.xz", tmp_path, filter="data")
    (tmp_path / "OSTRACA.new").mkdir()
    with ostraca.open(tmp_path) as db:
        db.table("t").put("large", {"f:": LARGE[b"0"]})
    assert (tmp_path / "OSTRACA").read_text().endswith("format 1\n")
    assert not list(tmp_path.glob("sstables/*.blob"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sample(Path(scratch, "data"))
        shutil.make_archive(str(SAMPLES / str(FORMAT)), "xztar", Path(scratch, "data"))
