"""Each kind of call, through the real engine, is charged to the rows that it worked on."""

import gc
import random
from contextlib import closing, suppress

import pytest

import ostraca
from tests.support.places import Place
from tests.support.world import FakeWorld


def key(number):
    return b"user%05d" % number


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    with closing(Place(tmp_path_factory.mktemp("load"), world=FakeWorld())) as place:
        yield place


@pytest.fixture
def table(place):
    table = place.db.create_table(f"t{len(place.db.tables())}", ["f"], splits=[key(2500)])
    with table.batch() as batch:
        for number in range(5000):
            batch.put(key(number), {"f:v": "x" * 100})
    for _ in range(60):  # Until the loading is forgotten.
        place.world.advance(1_000_000)
        place.db.placement.load(table)
    return table


@pytest.fixture
def measure(place, table):
    def measure(call, times=100):
        for _ in range(15):
            for _ in range(times):
                call()
            place.world.advance(1_000_000)
            load = place.db.placement.load(table)
        return load

    gc.disable()  # A collection would be charged to whichever rows were being read.
    yield measure
    gc.enable()


def test_the_one_key_that_every_multi_get_has_is_hottest(table, measure):
    chance = random.Random(1)
    load = measure(lambda: table.rows([key(3377), *map(key, chance.sample(range(5000), 19))]))
    first, second, *_ = load.hot_rows
    assert first.key == key(3377)
    assert first.load > 2 * second.load
    assert sum(rates.reads for rates in load.tablets.values()) == pytest.approx(2000, rel=0.01)


@pytest.mark.parametrize(
    "how",
    [{}, {"reverse": True}, {"filter": ostraca.filters.ValueRegex(b"rare")}],
    ids=["on", "back", "few"],
)
def test_a_repeated_scan_is_a_hot_range(table, measure, how):
    table.put(key(1000), {"f:v": "rare"})
    load = measure(lambda: list(table.scan(start=key(1000), end=key(1500), **how)), 10)
    first, last = load.busy_rows
    assert key(1000) <= first < key(1100)
    assert key(1400) < last < key(1500)
    assert all(row.load < 0.05 * load.load for row in load.hot_rows)


def test_a_large_row_bears_most_of_a_scan_that_passes_it(table, measure):
    table.put(key(1234), {"f:v": "x" * 1_000_000})
    load = measure(lambda: list(table.scan(start=key(1200), end=key(1300))), 20)
    assert load.hot_rows[0].key == key(1234)


def test_a_row_that_does_not_exist_can_be_hot(table, measure):
    chance = random.Random(1)
    load = measure(lambda: table.rows([b"user1!", *map(key, chance.sample(range(5000), 4))]))
    assert load.hot_rows[0].key == b"user1!"


def test_writes_that_change_nothing_or_fail_are_load(table, measure):
    def write():
        assert not table.compare_and_set(key(7), "f:v", "other", "new")
        with suppress(ostraca.FailedPrecondition):
            table.increment(key(8), "f:v")

    assert {row.key for row in measure(write, 20).hot_rows} == {key(7), key(8)}


def test_reads_and_writes_each_have_their_own_ranges(place, table, measure):
    chance = random.Random(1)

    def both():
        table.rows(map(key, chance.sample(range(100, 200), 10)))
        table.put(key(chance.randrange(900, 1000)), {"f:v": "y"})

    measure(both, 30)
    bands = place.db.placement.history(table)[-1].bands
    assert all(key(100) <= band.start <= band.last < key(200) for band in bands if band.reads)
    assert all(key(900) <= band.start <= band.last < key(1000) for band in bands if band.writes)
    assert sum(band.reads for band in bands) == pytest.approx(300, rel=0.01)
    assert sum(band.writes for band in bands) == pytest.approx(30, rel=0.01)
