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
