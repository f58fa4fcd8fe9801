"""A view through power cuts, a deposed maintainer, an expired stream and large groups."""

import random
from contextlib import closing

import pytest

import ostraca
from ostraca.runtime.context import BLOCKING
from ostraca.tabletserver.options import Options
from ostraca.views import state
from ostraca.views.stored import StoredViews, leftovers
from tests.durability.test_power_loss import cut_power_at_every_call
from tests.support import views
from tests.support.places import Place
from tests.support.simulated_disk import SimulatedDisk
from tests.support.world import DAY, FakeWorld

OPTIONS = Options(background=False)
NUMBER = "CAST(CAST(f['n'] AS STRING) AS INT64)"
QUERIES = {
    "totals": f"""SELECT f['g'] AS g, COUNT(*) AS n, SUM({NUMBER}) AS total, MAX({NUMBER}) AS most
        FROM t GROUP BY g""",
    "by_n": f"SELECT {NUMBER} AS n, _key AS k FROM t ORDER BY n, k",
}


def write_some(table, chance, count, keys=20):
    with table.batch() as batch:
        for _ in range(count):
            key = f"k{chance.randrange(keys)}"
            if chance.random() < 0.2:
                batch.delete(key)
            else:
                batch.put(
                    key, {"f:g": chance.choice("ab"), "f:n": str(chance.randrange(-999, 999))}
                )


class RecordedWrites:
    """Each write gets a sync of its own, as it would if its tablets were on several nodes."""

    def __init__(self, data):
        self.read, self._data, self.requests = data.read, data, []

    def write(self, request, context):
        self.requests.append(request)
        (written := self._data.write(request, context)).exception()
        return written


def check(folder):
    """Whichever views there are, once they have caught up."""
    StoredViews(folder).remove_leftovers()
    assert leftovers(folder.admin.cached_tables()) == []
    for name, query in QUERIES.items():
        if folder.admin.cached_table(views.path(name)):
            views.catch_up(views.maintainer(folder, name))
            views.assert_equal_to_query(ostraca.Database(folder), name, query)


def cut_power_everywhere():
    disk, chance = SimulatedDisk(), random.Random(1)
    with closing(disk.open_folder(OPTIONS, FakeWorld())) as folder:
        table = ostraca.Database(folder).create_table("t", ["f"])
        write_some(table, chance, 10)
        folder.data = RecordedWrites(folder.data)
        images = cut_power_at_every_call(disk, chance)
        views.define(folder, QUERIES)
        maintainers = [views.maintainer(folder, name) for name in QUERIES]
        for _ in range(3):
            write_some(table, chance, 10)
            for each in maintainers:
                each.step()
        StoredViews(folder).delete(views.path("totals"))
        images = images.copy()
    for image in images:
        with closing(image.open_folder(OPTIONS, FakeWorld(chance.random()))) as folder:
            # A view that has lost or repeated a step may show it only at the rows' next change.
            write_some(ostraca.Database(folder).table("t"), chance, 10)
            check(folder)
    return len(images)


def test_a_power_cut_at_any_call_loses_nothing_and_counts_nothing_twice(record_property):
    record_property("crash points", crashes := cut_power_everywhere())
    assert crashes > 50


def test_without_the_redo_record_a_power_cut_is_caught(monkeypatch):
    read = state.read_checkpoint
    monkeypatch.setattr(state, "read_checkpoint", lambda *a: b"" if a[2:] else read(*a))
    with pytest.raises(AssertionError):
        cut_power_everywhere()


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path, "open", OPTIONS, FakeWorld())) as place:
        place.table = place.db.create_table("t", ["f"])
        views.define(place.folder, QUERIES)
        yield place


@pytest.mark.parametrize("fenced", [True, False])
def test_late_writes_of_a_deposed_maintainer_are_refused(place, fenced):
    """With the successor's token they are not, and the check notices."""
    folder, data = place.folder, place.folder.data
    place.table.put("k", {"f:g": "a", "f:n": "1"})
    old = views.maintainer(folder, "by_n")
    folder.data = late = RecordedWrites(data)
    views.catch_up(old)
    folder.data = data
    place.table.put("k", {"f:n": "2"})
    assert not old.is_deposed()
    views.catch_up(new := views.maintainer(folder, "by_n"))
    assert old.is_deposed()
    assert not new.is_deposed()
    for request in late.requests:
        for row in [] if fenced else request.rows:
            row.token = folder.table(request.table.name).writer.to_bytes(8)
        assert bool(data.write(request, BLOCKING).result().failures) == fenced
    if fenced:
        with pytest.raises(ostraca.FailedPrecondition):
            old.step()
        views.assert_equal_to_query(place.db, "by_n", QUERIES["by_n"])
    else:
        with pytest.raises(AssertionError):
            views.assert_equal_to_query(place.db, "by_n", QUERIES["by_n"])


def test_a_view_whose_changes_have_expired_reads_its_table_again(place):
    chance, stored = random.Random(2), StoredViews(place.folder)
    place.table.put("k" * 4096, {"f:g": "long", "f:n": "5"})
    write_some(place.table, chance, 30)
    views.catch_up(views.maintainer(place.folder, "totals"))
    place.table.delete("k" * 4096)
    write_some(place.table, chance, 30)
    place.world.advance(2_000_000)
    assert stored.progress(views.path("totals")).lag >= 1_900_000
    place.table.flush()
    place.world.advance(DAY)
    place.folder.maintain()
    assert stored.progress(views.path("totals")).scanning
    check(place.folder)
    progress = stored.progress(views.path("totals"))
    assert (progress.scanning, progress.lag) == (False, 0)


def test_a_change_to_a_large_group_rewrites_one_path_of_its_tree(place):
    chance, folder = random.Random(3), place.folder
    write_some(place.table, chance, 2500, keys=100_000)
    totals = views.maintainer(folder, "totals")
    views.catch_up(totals)
    views.assert_equal_to_query(place.db, "totals", QUERIES["totals"])
    (largest,) = place.db.sql(f"SELECT _key FROM t ORDER BY {NUMBER} DESC LIMIT 1")
    place.table.delete(largest[0])
    folder.data = recorded = RecordedWrites(folder.data)
    views.catch_up(totals)
    assert sum(len(request.rows) for request in recorded.requests) <= 8
    views.assert_equal_to_query(place.db, "totals", QUERIES["totals"])
    place.table.delete_all_rows()
    views.catch_up(totals)
    left = place.db.table_at(folder.table(views.path("totals")).view.state)
    assert ([row.key for row in left.scan()], place.db.table("totals").count()) == ([b"c"], 0)
