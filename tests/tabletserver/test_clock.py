"""A folder's clock, across kills that follow only reads."""

import shutil
from contextlib import closing

import pytest

from ostraca import mutations
from ostraca.catalog.records import ClockEntry
from ostraca.model.errors import StorageFailed
from ostraca.tabletserver.options import Options
from tests.support.places import WAYS, Place
from tests.support.world import DAY, FakeWorld


@pytest.fixture(params=WAYS)
def place(tmp_path, request):
    """Time has just passed the age limit of the one cell in table t."""
    with closing(Place(tmp_path / "a", request.param, Options(background=False), FakeWorld())) as p:
        p.db.create_table("t", {"f": "maxage=1d"}).put("row", {"f:": "brief"})
        p.world.advance(2 * DAY)
        yield p


def after_a_kill(place):
    copy = shutil.copytree(place.path, place.path.with_name("copy"))
    return closing(Place(copy, "open", place.options, place.world))


def read(place):
    return place.db.table("t").get("row", "f:") is not None


def condition(place):
    table = place.db.table("t")
    return table.check_and_mutate("row", then=[mutations.delete_row()])


@pytest.mark.parametrize("finds_cell", [read, condition])
def test_a_cell_that_an_answer_found_expired_stays_so(place, finds_cell):
    assert not finds_cell(place)
    place.world.advance(-2 * DAY)
    with after_a_kill(place) as next_run:
        assert not read(next_run)


def test_reads_that_hide_nothing_new_store_nothing(place):
    assert not read(place)
    stored = place.folder.catalog.get(ClockEntry, "")
    place.world.advance(DAY)
    assert not read(place)
    assert place.folder.catalog.get(ClockEntry, "") == stored


def test_the_horizon_is_waited_for_after_a_kill_and_not_after_a_close(place):
    assert not read(place)
    waits = []
    place.world.sleep = waits.append
    with after_a_kill(place):
        assert waits == [1.0]
    place.reopen()
    assert waits == [1.0]
    assert place.folder.tablet_server.clock.now() == place.world.wall


def test_reads_outlast_the_disk_and_the_horizon_is_stored_once_it_is_back(place, monkeypatch):
    def fail(expected, changes):
        raise StorageFailed("the disk has failed")

    with monkeypatch.context() as patch:
        patch.setattr(place.folder.catalog.store, "commit", fail)
        assert not read(place)
    place.folder.maintain()
    place.world.advance(-2 * DAY)
    with after_a_kill(place) as next_run:
        assert not read(next_run)
