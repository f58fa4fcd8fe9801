"""A wall clock that is wrong, at start or while running, destroys nothing and is soon forgotten."""

from contextlib import closing

import pytest

from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.world import DAY, FakeWorld

YEAR = 365 * DAY
HOUR = DAY // 24
PATH = "projects/local/instances/local/tables/t"


@pytest.fixture(params=["new", "established"])
def place(tmp_path, request):
    with closing(Place(tmp_path, "open", Options(background=False), FakeWorld())) as place:
        table = place.db.create_table("t", {"f": "maxage=30d", "one": "maxversions=1"})
        if request.param == "established":
            place.world.advance(2 * DAY)
        table.put("old", {"f:": "kept"})
        yield place


def while_running(place, micros):
    place.world.wall += micros


def while_closed(place, micros):
    place.close()
    place.world.wall += micros
    place.reopen()


def while_dead(place, micros):
    place.folder.tablet_server.abandon()
    while_closed(place, micros)


JUMPS = [while_running, while_closed, while_dead]


def free_all_that_can_be(place):
    place.db.table("t").compact()
    place.tidy()
    place.folder.maintain()


def stored_cells(place):
    return sum(
        ref.file.rows for each in place.folder.tablet_server.tablets() for ref in each.entry.files
    )


@pytest.mark.parametrize("corrected", JUMPS)
@pytest.mark.parametrize("set_wrong", JUMPS)
def test_a_year_ahead_leaves_no_trace_once_it_is_corrected(place, set_wrong, corrected):
    set_wrong(place, YEAR)
    assert place.db.table("t").count() == 0
    free_all_that_can_be(place)
    corrected(place, HOUR - YEAR)
    table = place.db.table("t")
    assert table.get("old", "f:") == b"kept"
    table.put("dated", {"f:": "v"}, timestamp=place.world.wall)
    table.put("new", {"f:": "v"})
    assert 0 <= table.cells("new")[0].timestamp - place.world.wall < 10


@pytest.mark.parametrize("jump", JUMPS)
def test_a_later_write_hides_one_that_a_wrong_clock_stamped(place, jump):
    jump(place, YEAR)
    place.db.table("t").put("row", {"one:": "misdated"})
    jump(place, -YEAR)
    for value in (b"second", b"third"):
        place.db.table("t").put("row", {"one:": value})
        assert place.db.table("t").get("row", "one:") == value
        place.reopen()


def test_two_different_mistakes_do_not_vouch_for_each_other(place):
    for _ in range(2):
        while_closed(place, YEAR)
        free_all_that_can_be(place)
    while_closed(place, -2 * YEAR)
    assert place.db.table("t").get("old", "f:") == b"kept"


def test_backups_and_deleted_tables_outlast_a_wrong_clock(place):
    place.folder.backups.create_snapshot(PATH, "backup", place.world.wall + 5 * DAY, {})
    place.db.create_table("deleted", ["f"]).put("row", {"f:": "v"})
    place.db.delete_table("deleted")
    while_running(place, YEAR)
    free_all_that_can_be(place)
    while_running(place, -YEAR)
    assert [each.name for each in place.folder.backups.snapshots("")] == ["backup"]
    assert place.db.undelete_table("deleted").get("row", "f:") == b"v"


def test_a_scan_forgets_which_ranges_a_wrong_clock_made_empty(place):
    table = place.db.table("t")
    with table.batch() as batch:
        for n in range(200):
            batch.put(f"{n}", {"f:": "v"})
    while_running(place, YEAR)
    assert table.count() == 0
    while_running(place, -YEAR)
    assert table.count() == 201


def stays_open_for_a_day(place):
    place.world.advance(DAY)


def is_opened_next_week(place):
    while_closed(place, 7 * DAY)


@pytest.mark.parametrize("then", [stays_open_for_a_day, is_opened_next_week])
def test_a_folder_that_really_lay_closed_for_a_year_frees_its_space_later(place, then):
    while_closed(place, YEAR)
    table = place.db.table("t")
    assert table.get("old", "f:") is None
    table.put("new", {"f:": "v"})
    assert table.cells("new")[0].timestamp == place.world.wall
    free_all_that_can_be(place)
    assert stored_cells(place) == 2
    then(place)
    free_all_that_can_be(place)
    assert stored_cells(place) == 1


def test_a_folder_that_was_made_under_a_wrong_clock_follows_the_correction(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False), FakeWorld())) as place:
        place.db.create_table("t", {"f": "maxage=30d"}).put("misdated", {"f:": "v"})
        while_closed(place, -YEAR)
        place.db.table("t").put("new", {"f:": "v"})
        assert 0 <= place.db.table("t").cells("new")[0].timestamp - place.world.wall < 10


def test_a_mistake_that_held_for_days_is_given_up_a_day_after_its_correction(place):
    while_running(place, YEAR)
    place.world.advance(2 * DAY)
    place.db.table("t").put("misdated", {"f:": "v"})
    while_closed(place, -YEAR)
    place.world.advance(DAY)
    for key in ("new", "after a restart"):
        place.db.table("t").put(key, {"f:": "v"})
        assert 0 <= place.db.table("t").cells(key)[0].timestamp - place.world.wall < 10
        place.reopen()
