"""In random histories of writes, deletes, GC and crashes, views equal their recomputed queries."""

import os
from contextlib import closing, suppress

import pytest

import ostraca
from ostraca.tabletserver.options import Options
from ostraca.views import state
from tests.support import views
from tests.support.histories import STEP, History
from tests.support.places import Place
from tests.support.simulated_disk import SimulatedDisk
from tests.support.world import FakeWorld

SEEDS = int(os.environ.get("OSTRACA_SEEDS", 2))
OPTIONS = Options(background=False, tablet_size=40_000)
QUERIES = {
    "index": "SELECT LEFT(f['p'], 9) AS v, _key FROM {} WHERE f['p'] IS NOT NULL ORDER BY 1, 2",
    "copy": "SELECT n['q'] AS `a.n`, LEFT(g['q'], 9) AS v, _key, f FROM {} ORDER BY 2, 1, 3",
    "rows": """SELECT LENGTH(_key) AS size, COUNT(*) AS c, SUM(MOD(n['p'], 99)) AS total
        FROM {} GROUP BY 1""",
    "columns": """SELECT e.key AS q, COUNT(*) AS n, MIN(e.value) AS low, MAX(_key) AS last,
        AVG(LENGTH(e.value)) AS mean FROM {}, UNNEST(MAP_ENTRIES(g)) AS e
        GROUP BY q HAVING COUNT(*) != 2""",
    "versions": """SELECT _key, _timestamp, MAX(v) AS v FROM
        UNPACK((SELECT _key, f['q'] AS v FROM {}(with_history => TRUE))) GROUP BY 1, 2""",
    "older": """SELECT ARRAY_LENGTH(g['p']) AS versions, COUNT(*) AS n FROM
        {}(with_history => TRUE, before => TIMESTAMP_SECONDS(1728000001)) GROUP BY 1""",
}


class SimulatedPlace(Place):
    """Each term of a maintainer commits to the catalog, which is slow on a real disk."""

    def __init__(self, seed):
        self.disk, self.world = SimulatedDisk(), FakeWorld(seed)
        self._open()

    def close(self):
        self.folder.close()

    def _open(self):
        self.folder = self.disk.open_folder(OPTIONS, self.world)
        self.db = ostraca.Database(self.folder)


class FailingWrites:
    """Some of the rows of one write are applied, and then its caller hears of a failure."""

    def __init__(self, data, chance):
        self.read, self._data, self._chance = data.read, data, chance
        self._left = chance.randrange(5)

    def write(self, request, context):
        self._left -= 1
        if self._left >= 0:
            return self._data.write(request, context)
        request.rows = [row for row in request.rows if self._chance.random() < 0.5]
        self._data.write(request, context).result()
        raise ostraca.OutcomeUnknown("the maintainer has crashed")


class ViewedHistory(History):
    def __init__(self, seed, place):
        super().__init__(seed, place)
        self.queries = {name: query.format(f"`{self.name}`") for name, query in QUERIES.items()}
        self.maintainers, self.rows = {}, 0
        super().run(20)
        views.define(place.folder, self.queries)

    def run(self, steps):
        for _ in range(steps // 5):
            super().run(5)
            self.place.world.advance(STEP)
            self.random.choices([self.step, self.crash_in_step, self.check], [2, 2, 1])[0]()
        for _ in range(4):  # With no write at all, cells expire.
            self.place.world.advance(50 * STEP)
            self.check()

    def restore(self):
        """A table with views cannot be deleted."""

    def change_schema(self):
        with suppress(ostraca.FailedPrecondition):  # Views need the family.
            super().change_schema()

    def maintainer(self, name):
        folder = self.place.folder
        known = self.maintainers.pop((name, folder), None)
        found = known if known and known.is_current() else views.maintainer(folder, name)
        self.maintainers[name, folder] = found
        return found

    def step(self):
        for name in self.queries:
            self.maintainer(name).step()

    def crash_in_step(self):
        folder, data = self.place.folder, self.place.folder.data
        for name in self.queries:
            folder.data = FailingWrites(data, self.random)
            try:
                self.maintainer(name).step()
            except ostraca.OutcomeUnknown:
                self.maintainers.pop((name, folder), None)
            folder.data = data

    def check(self):
        for name, query in self.queries.items():
            views.catch_up(self.maintainer(name))
            self.rows += views.assert_equal_to_query(self.place.db, name, query)


def run_history(seed, steps):
    with closing(SimulatedPlace(seed)) as place:
        history = ViewedHistory(seed, place)
        history.run(steps)
        return history.rows


@pytest.mark.parametrize("seed", range(SEEDS))
def test_views_equal_their_queries(seed):
    assert run_history(seed, 150) > 50


def test_leaving_out_the_redo_record_is_caught(monkeypatch):
    read = state.read_checkpoint
    monkeypatch.setattr(state, "read_checkpoint", lambda *a: b"" if a[2:] else read(*a))
    with pytest.raises(AssertionError):
        [run_history(seed, 150) for seed in range(3)]


def test_leaving_out_the_timers_is_caught(monkeypatch):
    monkeypatch.setattr(state, "timers_before", lambda time: (b"x", b"y"))
    with pytest.raises(AssertionError):
        [run_history(seed, 50) for seed in range(3)]
