"""Random histories agree with the model. Set OSTRACA_SEEDS for a longer run."""

import os
from contextlib import closing

import pytest

from ostraca.tabletserver.options import Options
from tests.support.histories import History
from tests.support.places import Place
from tests.support.world import FakeWorld

SEEDS = int(os.environ.get("OSTRACA_SEEDS", 16))
# Tablets so small that they split and merge all the time.
OPTIONS = Options(background=False, tablet_size=40_000)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_history_agrees_with_the_model(tmp_path, seed):
    way = "connect" if seed % 4 == 3 else "open"
    with closing(Place(tmp_path, way, OPTIONS, FakeWorld(seed))) as place:
        History(seed, place).run(400)


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_and_while_flushes_compactions_splits_and_merges_go_on_behind_it(tmp_path, seed, caplog):
    options = Options(tablet_size=40_000, log_size=100_000, idle=0.02)
    with closing(Place(tmp_path, "open", options, FakeWorld(seed))) as place:
        History(1000 + seed, place).run(400)
    assert not caplog.records
