import ostraca
from tests.support.servers import serve_folder
from tests.support.shell import Shell


def damaged_folder(path):
    with ostraca.open(path) as db:
        db.create_table("t", ["f"]).put("r", {"f:": "v"})
    (file,) = path.glob("sstables/*")
    file.write_bytes(b"!" * 9 + file.read_bytes()[9:])
    return file


def test_check_names_the_damage_and_repair_says_what_was_lost(tmp_path):
    shell, file = Shell(), damaged_folder(tmp_path)
    checked = shell.run(f"check --data {tmp_path}")
    assert checked.exit_code == 7
    assert f"tables/t: SSTable {file.name} is damaged from row b'r' to b'r'" in checked.stdout
    assert "lost: table projects/local/instances/local/tables/t" in shell(
        f"repair --data {tmp_path}"
    )
    assert "no damage" in shell(f"check --data {tmp_path}")
    assert "Nothing was changed" in shell(f"repair --data {tmp_path}")


def test_a_running_server_is_checked_through_its_address(tmp_path):
    shell, file = Shell(), damaged_folder(tmp_path / "data")
    with serve_folder(tmp_path) as server:
        assert file.name in shell.run(f"check --server {server.address}").stdout
        assert "in use" in shell.fails(f"repair --data {tmp_path / 'data'}", 1)


def test_a_running_servers_change_streams_are_checked_too(tmp_path):
    with ostraca.open(tmp_path / "data") as db:
        db.create_table("t", ["f"], change_stream="1d").put("r", {"f:": "v"})
    (file,) = tmp_path.glob("data/sstables/*.journal")
    file.write_bytes(b"!" * 9 + file.read_bytes()[9:])
    with serve_folder(tmp_path) as server:
        checked = Shell().run(f"check --server {server.address}")
    assert checked.exit_code == 7
    assert "the change stream of table" in checked.stdout
    assert file.name in checked.stdout


def test_checking_creates_no_folder(tmp_path):
    Shell().fails(f"check --data {tmp_path / 'none'}", 3)
    assert list(tmp_path.iterdir()) == []


def test_repair_says_which_views_must_be_filled_again(tmp_path):
    with ostraca.open(tmp_path) as db:
        db.create_table("t", ["f"]).put("r", {"f:": "v"})
    (file,) = tmp_path.glob("sstables/*.sst")
    with ostraca.open(tmp_path) as db:
        db.create_index("i", "t", "f:")
    file.unlink()
    shell = Shell()
    assert "tables/i is emptied" in shell(f"repair --data {tmp_path}")
    shell(f"view wait i --data {tmp_path}")
    with ostraca.open(tmp_path) as db:
        assert db.table("i").count() == 0
