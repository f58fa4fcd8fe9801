"""What programs do to a library: leave, get interrupted, fork, and lose track of things."""

import gc
import itertools
import signal
import subprocess
import threading
from contextlib import closing

import pytest

import ostraca
from ostraca.tabletserver.options import Options
from tests.durability.scripts import command, run
from tests.support.places import Place
from tests.support.world import DAY, FakeWorld


def filled(db, rows=5000):
    table = db.create_table("t", ["f"])
    with table.batch() as batch:
        for n in range(rows):
            batch.put(f"{n:05}", {"f:": "v" * 100})
    return table


def leave(path, how):
    import os

    ostraca.open(path).create_table("t", ["f"]).put("r", {"f:": "v"})
    if how == "abruptly":
        os._exit(0)


@pytest.mark.parametrize("how", ["normally", "abruptly"])
def test_a_program_need_not_close_its_database(tmp_path, how):
    run(leave, tmp_path, how)
    with ostraca.open(tmp_path) as db:
        assert db.table("t").get("r", "f:") == b"v"


def be_interrupted(path):
    import signal

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with ostraca.open(path) as db:
        table = db.create_table("t", ["f"])
        for round in range(20):
            try:
                print(flush=True)
                for n in range(1_000_000):
                    with table.batch() as batch:
                        for key in range(50):
                            batch.put(str(key), {"f:a": f"{round} {n}", "f:b": f"{round} {n}"})
                    if n % 5 == 0:
                        table.flush()
            except KeyboardInterrupt:
                table.put("last", {"f:a": str(round), "f:b": str(round)})
                assert all(row["f:a"] == row["f:b"] for row in table.scan())


def test_a_database_stays_usable_after_ctrl_c_in_mid_write(tmp_path):
    with subprocess.Popen(command(be_interrupted, tmp_path), stdout=subprocess.PIPE) as process:
        for round, _ in enumerate(process.stdout):
            threading.Event().wait(0.02 + round / 1000)
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    with ostraca.open(tmp_path) as db:
        assert db.table("t").get("last", "f:a") == b"19"


def fork(path):
    import os

    db = ostraca.open(path)
    table = db.create_table("t", ["f"])
    table.put("before", {"f:": "v"})
    if os.fork() == 0:
        for use in (lambda: table.put("child", {"f:": "v"}), table.count, db.tables):
            try:
                use()
            except ostraca.FailedPrecondition as error:
                print(error)
        db.close()
        sys.exit()  # noqa: F821
    os.wait()
    table.put("after", {"f:": "v"})
    try:
        ostraca.open(path)
    except ostraca.FailedPrecondition as error:
        print(error)


def test_a_forked_child_is_refused_and_harms_nothing(tmp_path):
    said = run(fork, tmp_path)
    assert (said.count("forked from"), said.count("in use by process")) == (3, 1)
    with ostraca.open(tmp_path) as db:
        assert [row.key for row in db.table("t").scan()] == [b"after", b"before"]


def test_an_abandoned_scan_keeps_no_file(tmp_path):
    with ostraca.open(tmp_path) as db:
        table = filled(db)
        table.flush()
        rows = iter(table.scan())
        next(rows)
        table.delete_all_rows()
        table.compact()
        assert list(tmp_path.glob("sstables/*")) == []


@pytest.mark.parametrize("reverse", [False, True])
def test_a_scan_goes_on_while_its_table_is_split_and_compacted(tmp_path, reverse):
    with ostraca.open(tmp_path) as db:
        table = filled(db)
        keys = []
        for row in table.scan(reverse=reverse):
            keys.append(row.key)
            if len(keys) % 900 == 0:
                table.split(f"{len(keys) * 7 % 5000:05}")
                table.compact()
        assert keys == sorted((b"%05d" % n for n in range(5000)), reverse=reverse)


def test_a_scan_of_a_table_that_is_dropped_ends_with_an_error(tmp_path):
    with ostraca.open(tmp_path) as db:
        rows = iter(filled(db).scan())
        next(rows)
        db.delete_table("t")
        filled(db)
        with pytest.raises(ostraca.NotFound, match="deleted"):
            list(rows)


def test_a_closed_database_says_so_and_leaves_no_thread(tmp_path):
    before = set(threading.enumerate())
    with ostraca.open(tmp_path) as db:
        table = filled(db, 1)
    db.close()
    gc.collect()
    assert set(threading.enumerate()) <= before
    for use in (table.count, db.tables, lambda: table.delete("r"), lambda: filled(db)):
        with pytest.raises(ostraca.FailedPrecondition, match="closed"):
            use()


@pytest.mark.parametrize("restart", ["reopen", "crash"])
def test_a_clock_that_steps_back_reorders_and_revives_nothing(tmp_path, restart):
    world = FakeWorld()
    with closing(Place(tmp_path, "open", Options(background=False), world)) as place:
        table = place.db.create_table("t", {"f": None, "brief": "maxage=1d"})
        table.put("r", {"brief:": "expires"})
        world.advance(2 * DAY)
        for n in range(4):
            place.db.table("t").put("r", {"f:": str(n)})
            world.advance(-DAY)
            getattr(place, restart)()
        cells = place.db.table("t").cells("r", versions="all")
    assert [cell.value for cell in cells] == [b"3", b"2", b"1", b"0"]
    assert all(a.timestamp > b.timestamp for a, b in itertools.pairwise(cells))


@pytest.mark.parametrize("content", ["notes.txt", "log/notes.txt"])
def test_a_folder_that_is_not_ours_is_refused_untouched(tmp_path, content):
    (tmp_path / content).parent.mkdir(exist_ok=True)
    (tmp_path / content).write_text("mine")
    before = set(tmp_path.rglob("*"))
    with pytest.raises(ostraca.FailedPrecondition, match="not an Ostraca data folder"):
        ostraca.open(tmp_path)
    assert set(tmp_path.rglob("*")) == before
