"""A compaction commits file by file, and the tablet goes on changing between its steps."""

import os
import random
from contextlib import closing

import pytest

from ostraca.local.check import check
from ostraca.model.limits import KIB, MIB
from ostraca.tabletserver.compaction import Compactor
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.world import DAY, FakeWorld

KEYS = 1000


class Changes:
    """Each is to a stretch of keys, so that files overlap in part, or not at all."""

    def __init__(self, place, seed):
        self.place, self.random, self.rows = place, random.Random(seed), {}

    @property
    def table(self):
        return self.place.db.table("t")

    def make_one(self):
        self.random.choice([*[self.put] * 6, self.delete, self.delete, self.drop, self.split])()
        if self.random.random() < 0.8:
            self.table.flush()

    def keys(self):
        first, step = self.random.randrange(KEYS), self.random.choice([1, 1, 2, 50])
        return [b"%03d" % n for n in range(first, min(first + 150, KEYS), step)]

    def put(self):
        with self.table.batch() as batch:
            for key in self.keys():
                size = self.random.choice([*[4 * KIB] * 15, 40 * KIB])
                self.rows[key] = self.random.randbytes(size)
                batch.put(key, {"f:": self.rows[key]})

    def delete(self):
        with self.table.batch() as batch:
            for key in self.keys():
                self.rows.pop(key, None)
                batch.delete(key)

    def drop(self):
        prefix = self.keys()[0][:2]
        self.table.delete_prefix(prefix)
        self.rows = {key: value for key, value in self.rows.items() if key[:2] != prefix}

    def split(self):
        if self.random.random() < 0.3:
            self.table.split(self.keys()[0] + b"-")

    def verify(self):
        assert {row.key: row["f:"] for row in self.table.scan()} == self.rows


@pytest.mark.parametrize("seed", range(int(os.environ.get("OSTRACA_SEEDS", "2"))))
def test_no_row_is_lost_or_revived_and_all_space_comes_back(tmp_path, monkeypatch, seed):
    options, step, steps = Options(background=False, tablet_size=6 * MIB), Compactor._step, []

    def step_and_change(*arguments):
        steps.append(step(*arguments))
        if changes.random.random() < 0.2 and len(steps) < 200:
            changes.make_one()
        return steps[-1]

    monkeypatch.setattr(Compactor, "_step", step_and_change)
    with closing(Place(tmp_path, "open", options, FakeWorld(seed))) as place:
        place.db.create_table("t", {"f": "maxversions=1"})
        changes = Changes(place, seed)
        for _ in range(10):
            for _ in range(4):
                changes.make_one()
            place.world.advance(changes.random.choice([1000, 60_000_000]))
            place.tidy()
            if changes.random.random() < 0.2:
                place.crash()
            changes.verify()
        assert any(steps)  # Some step has left keys for the next.
        monkeypatch.undo()
        for _ in range(8):
            changes.table.flush()
            place.world.advance(DAY // 4 + 1_000_000)
            place.tidy()
        changes.verify()
    stored = sum(file.stat().st_size for file in (tmp_path / "sstables").iterdir())
    assert stored < 1.05 * sum(map(len, changes.rows.values()))
    assert check(tmp_path).problems == []
