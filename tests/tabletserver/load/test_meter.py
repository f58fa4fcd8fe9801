import random

import pytest

from ostraca.tabletserver.load.meter import REQUEST_NANOS, LoadMeter


def key(number):
    return b"%06d" % number


def run(meter, keys, seconds=1, nanos=10_000):
    for _ in range(seconds):
        for each in keys():
            meter.reads.record(each, 100, nanos)
        meter.roll(1.0)
    return meter


def uniform(count=2000, seed=1):
    chance = random.Random(seed)
    return lambda: [key(chance.randrange(100_000)) for _ in range(count)]


def test_rates_are_right_from_the_first_interval():
    meter = LoadMeter()
    for number in range(600):
        (meter.reads if number % 3 else meter.writes).record(key(number), 50, 1_000_000)
    meter.roll(2.0)
    assert (meter.reads.requests, meter.writes.requests, meter.reads.traffic) == (200, 100, 10_000)
    assert meter.reads.cpu + meter.writes.cpu == pytest.approx(0.3)
    assert meter.load == pytest.approx(0.3 + 300 * REQUEST_NANOS / 1e9)


def test_load_that_has_stopped_fades_to_nothing():
    meter = run(LoadMeter(), uniform(), seconds=10)
    run(meter, list, seconds=2)
    assert meter.reads.requests == pytest.approx(1000, rel=0.05)
    assert meter.latest_load == 0
    run(meter, list, seconds=40)
    assert (meter.load, meter.spots()) == (0, [])


def test_the_sample_stays_small_when_nobody_rolls():
    meter = LoadMeter()
    for number in range(50_000):
        meter.writes.record(key(number), 1, 0)
    assert 0 < len(meter.spots()) <= 32


def test_halves_share_the_load_as_their_keys_did_and_merge_back():
    meter = LoadMeter()
    meter.resolve(128)
    left, right = run(meter, uniform(), seconds=5).split(key(25_000))
    assert left.reads.requests == pytest.approx(500, rel=0.15)
    assert left.reads.requests + right.reads.requests == pytest.approx(2000)
    assert left.spots()[-1].key < key(25_000) <= right.spots()[0].key
    assert left.merge(right).reads.requests == pytest.approx(2000)


def test_keys_are_sampled_by_their_cost_not_their_number():
    meter = LoadMeter()
    for _ in range(5):
        for _ in range(3000):
            meter.reads.record(b"cheap", 1, 0)
        run(meter, lambda: [b"dear"] * 3, nanos=999 * REQUEST_NANOS)
    cheap, dear = meter.spots()
    assert cheap.cost == pytest.approx(dear.cost, rel=0.1)


def test_a_loop_over_a_few_keys_is_sampled_evenly():
    meter = LoadMeter()
    meter.resolve(256)
    run(meter, lambda: [key(n % 4) for n in range(4096)], seconds=6)
    costs = [spot.cost for spot in meter.spots()]
    assert len(costs) == 4
    assert max(costs) < 1.3 * min(costs)
