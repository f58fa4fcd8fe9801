import json
import random

import pytest

import ostraca
from tests.support.servers import serve_folder, serve_process
from tests.support.shell import Shell
from tests.support.waiting import eventually

sh = Shell()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with ostraca.open(tmp_path) as db:
        db.create_table("t", ["f"], key_order="natural").put("item7", {"f:": "x"})
    monkeypatch.setenv("OSTRACA_DATA", str(tmp_path))


def test_tablets_shows_the_keys_that_were_split_at(folder):
    sh("split t item10")
    sh(r"split t 'item9\xff'")
    listed = json.loads(sh("tablets t --json"))
    assert [tablet["start"] for tablet in listed] == ["", r"item9\xff", "item10"]
    assert [tablet["end_hex"] for tablet in listed] == [b"item9\xff".hex(), b"item10".hex(), ""]
    assert listed[0]["size"] > 0
    assert [line.split()[:2] for line in sh("tablets t").splitlines()[1:]] == [
        ["(first)", r"item9\xff"],
        [r"item9\xff", "item10"],
        ["item10", "(last)"],
    ]


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("hot t", "only a running server"),
        ("move t item7 127.0.0.1:1", "not a cluster"),
        ("balancing pause", "not a cluster"),
        ("pool t fast --clear", "not both"),
        ("pool t fast", "not a cluster"),
        ("serve --tablet-size 256", "at least 1MiB"),
        ("split t ''", "non-empty"),
        ("tablets missing", "missing"),
    ],
)
def test_what_cannot_be_done_says_why(folder, line, why):
    result = sh.run(line)
    assert result.exit_code != 0
    assert why in result.stderr


def test_a_single_server_shows_its_hot_rows_and_its_load(tmp_path, monkeypatch):
    with serve_folder(tmp_path) as server, server.connect() as db:
        monkeypatch.setenv("OSTRACA_SERVER", server.address)
        table = db.create_table("t", ["f"], key_order="descending", splits=["m"])
        assert "no requests" in sh("hot t")

        def hottest():
            for key in ["zed"] * 30 + ["abe", "bea"]:
                table.put(key, {"f:": "x"})
            return sh.json("hot t")

        row = eventually(hottest)[0]
        assert (row["key"], row["key_hex"]) == ("zed", b"zed".hex())
        assert row["share"] > 0.5
        first, second = json.loads(sh("tablets t --json"))
        assert first["writes"] > second["writes"]
        assert first["reads"] == 0
        (node,) = sh.json("balancing")[0]["nodes"]
        assert node["tablets"] == 2
        assert node["writes"] > 0
        assert server.host.admin.placement().history(server.host.table(table.path))[-1].bands


def test_tablets_split_at_the_size_that_the_server_is_given():
    with serve_process("--temporary", "--tablet-size", "1MiB") as server, server.connect() as db:
        table = db.create_table("t", ["f"])
        for number in range(30):
            table.put(b"%02d" % number, {"f:": random.Random(number).randbytes(100_000)})
        table.flush()
        eventually(lambda: len(table.tablets()) > 2)
