"""In random histories, replaying the stream rebuilds the table, and so does a restore."""

import copy
import os
import threading
from contextlib import closing

import pytest

from ostraca.tabletserver.journal.deletions import RecordedDeletions
from ostraca.tabletserver.journal.store import JournalStore
from ostraca.tabletserver.options import Options
from tests.support.followers import Follower, cells_of, cells_of_model
from tests.support.histories import STEP, History
from tests.support.places import Place
from tests.support.world import FakeWorld

SEEDS = int(os.environ.get("OSTRACA_SEEDS", 4))
OPTIONS = Options(background=False, tablet_size=40_000)


class StreamedHistory(History):
    def __init__(self, seed, place):
        super().__init__(seed, place)
        self.follower = Follower(self.model.aggregates)
        self.moments = []
        self.table.set_change_stream("1h", restorable=True)

    def run(self, steps):
        for _ in range(steps // 20):
            super().run(20)
            self.place.world.advance(STEP)
            self.random.choices(
                [self.follow, self.check, self.remember, self.take_base], [4, 2, 2, 1]
            )[0]()
        self.check()
        for index, (moment, model) in enumerate(self.moments):
            restored = self.place.db.restore_table(self.name, f"at-{index}", at=moment)
            model.collect_all(self.now)
            assert cells_of(restored) == cells_of_model(model)

    def restore(self):
        """A table with a stream cannot be deleted."""

    def create_family(self, name, aggregate=None):
        super().create_family(name, aggregate)
        if hasattr(self, "follower"):
            self.follower.forget_family(name)

    def follow(self):
        self.follower.read(self.table, self.random.choice([1, 7, None]))

    def check(self):
        """Once GC has run, the stream has removed every cell that the rules hide."""
        self.table.compact()
        assert self.follower.read(self.table).cells() == cells_of(self.table)

    def remember(self):
        self.moments.append((self.now, copy.deepcopy(self.model)))

    def take_base(self):
        """Each replay then starts long before its base, and repeats what that has."""
        admin = self.place.folder.admin
        table = admin.describe(self.table.path)
        for base in admin.stream_retention._bases(table):
            admin.remove_snapshot(base)
        admin.stream_retention._take_base(table)
        self.moments.clear()


class HistoryBesideCollection(StreamedHistory):
    """GC's deletes are writes, and each takes a microsecond from a clock that here stands still.
    So a step whose cells get the clock's time has an instant to itself, as the model assumes."""

    def __init__(self, seed, place, monkeypatch):
        self._stamping, commit = threading.Lock(), RecordedDeletions._commit

        def commit_between_steps(*arguments, **options):
            with self._stamping:
                return commit(*arguments, **options)

        monkeypatch.setattr(RecordedDeletions, "_commit", commit_between_steps)
        super().__init__(seed, place)

    def mutate(self):
        self._at_an_instant_of_its_own(super().mutate)

    def check_and_mutate(self):
        self._at_an_instant_of_its_own(super().check_and_mutate)

    def modify(self):
        self._at_an_instant_of_its_own(super().modify)

    def _at_an_instant_of_its_own(self, step):
        with self._stamping:
            self.place.world.advance(STEP)
            step()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_reader_that_resumes_from_tokens_rebuilds_the_table(tmp_path, seed):
    way = "connect" if seed % 4 == 3 else "open"
    with closing(Place(tmp_path, way, OPTIONS, FakeWorld(seed))) as place:
        StreamedHistory(seed, place).run(200)


@pytest.mark.parametrize("seed", range(SEEDS // 4))
def test_and_while_flushes_compactions_splits_and_merges_go_on_behind_it(
    tmp_path, seed, caplog, monkeypatch
):
    options = Options(tablet_size=40_000, log_size=100_000, idle=0.02)
    with closing(Place(tmp_path, "open", options, FakeWorld(seed))) as place:
        HistoryBesideCollection(1000 + seed, place, monkeypatch).run(200)
    assert not caplog.records


def test_a_flush_that_drops_its_changes_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(JournalStore, "flush", lambda *_: {})
    with closing(Place(tmp_path, "open", OPTIONS, FakeWorld())) as place:
        history = StreamedHistory(0, place)
        with pytest.raises(AssertionError):
            history.run(200)
