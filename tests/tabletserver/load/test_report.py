import itertools
import random

import msgspec
import pytest

from ostraca.backend.placement import TabletLoad
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.ranges import EVERYTHING, single_key
from ostraca.tabletserver.load.history import FRAME_MICROS, LoadHistory
from ostraca.tabletserver.load.meter import LoadMeter
from ostraca.tabletserver.load.report import Metered, roll_and_report

BYTEWISE = KEY_ORDERS["bytewise"]


def key(number):
    return b"%06d" % number


def measured(next_key, bounds=EVERYTHING, order=BYTEWISE):
    meter = LoadMeter()
    for _ in range(6):
        for _ in range(2000):
            meter.reads.record(next_key(), 100, 10_000)
        idle = Metered(8, order, EVERYTHING, LoadMeter())
        report = roll_and_report([Metered(7, order, bounds, meter), idle], 1.0)
    (load,) = report.tablets
    return load


def test_the_cut_halves_the_load_and_not_the_keys():
    chance = random.Random(1)
    load = measured(lambda: key(int(100_000 * chance.random() ** 3)))
    (cut,) = load.cuts
    assert (int(cut) / 100_000) ** (1 / 3) == pytest.approx(0.5, abs=0.04)
    assert load.hot_row is None


def test_keys_written_in_order_offer_no_cut():
    numbers = itertools.count()
    assert measured(lambda: key(next(numbers))).cuts == ()


@pytest.mark.parametrize(
    ("bounds", "cuts"),
    [
        (EVERYTHING, single_key(key(500))),
        ((key(500), b""), (key(500) + b"\0",)),
        (single_key(key(500)), ()),
    ],
)
def test_a_row_with_most_of_the_load_is_cut_out(bounds, cuts):
    chance = random.Random(1)
    load = measured(lambda: key(500 + (chance.random() < 0.3) * chance.randrange(999)), bounds)
    assert (load.cuts, load.hot_row) == (cuts, key(500))


@pytest.mark.parametrize("name", ["descending", "natural", "url"])
def test_cuts_around_a_hot_row_are_keys_that_a_user_could_write(name):
    chance, order = random.Random(1), KEY_ORDERS[name]
    rows = sorted(order.stored(b"http://a.example/%d" % n) for n in range(20))
    load = measured(lambda: rows[9] if chance.random() < 0.7 else chance.choice(rows), order=order)
    assert load.cuts == (rows[9], rows[10])


def test_hot_rows_stand_out_from_many_cold_ones():
    chance = random.Random(1)
    load = measured(lambda: key(chance.choices([7, 42, chance.randrange(10**6)], [10, 4, 86])[0]))
    first, second, third, *_ = load.hot
    assert (first.key, second.key) == (key(7), key(42))
    assert first.requests == pytest.approx(200, rel=0.2)
    assert third.requests < 10


def test_history_shows_a_hot_range_inside_one_tablet():
    chance = random.Random(1)
    load = measured(lambda: key(chance.randrange(40_000, 41_000)))
    history = LoadHistory()
    for time, loads in [(0, []), (FRAME_MICROS, [load]), (FRAME_MICROS + 1, [])]:
        history.note(time, loads)
    before, during, now = history.frames(7, 2 * FRAME_MICROS, [])
    assert before.bands == now.bands == []
    assert 16 <= len(during.bands) <= 64
    assert key(40_000) <= during.bands[0].start < during.bands[-1].end <= key(41_000)
    assert sum(band.reads for band in during.bands) == pytest.approx(2000)


@pytest.mark.parametrize(("prefix", "fewest"), [(108, 32), (4000, 4)])
def test_history_tells_apart_keys_with_a_long_common_prefix_in_bounded_space(prefix, fewest):
    chance = random.Random(1)
    load = measured(lambda: b"p" * prefix + key(chance.randrange(1000)))
    (frame,) = LoadHistory().frames(7, 0, [load])
    assert len({band.start for band in frame.bands}) >= fewest
    assert len(msgspec.msgpack.encode(frame.bands)) <= 32 * 1024


def test_no_band_spans_the_gap_between_two_hot_ranges():
    chance = random.Random(1)
    load = measured(lambda: key(chance.choice([10_000, 70_000]) + chance.randrange(500)))
    assert all(int(band.last) - int(band.start) < 500 for band in load.bands)


def test_a_report_passes_between_this_version_and_the_first():
    class FirstLoad(msgspec.Struct, array_like=True):
        table: int
        start: bytes
        end: bytes
        reads: float
        writes: float
        traffic: float
        cpu: float
        load: float
        window: float
        fading: bool = False
        hot: tuple[tuple[bytes, float, float], ...] = ()
        shape: tuple[tuple[bytes, float], ...] = ()
        cuts: tuple[bytes, ...] = ()
        hot_row: bytes | None = None

    chance = random.Random(1)
    load = measured(lambda: key(chance.randrange(1000)))
    first = msgspec.msgpack.decode(msgspec.msgpack.encode(load), type=FirstLoad)
    first.shape = ((b"a", 1.0), (b"b", 0.0))
    back = msgspec.msgpack.decode(msgspec.msgpack.encode(first), type=TabletLoad)
    assert (back.load, back.hot, back.cuts) == (load.load, load.hot, load.cuts)
    (frame,) = LoadHistory().frames(7, 0, [back])
    assert [band.reads for band in frame.bands] == [load.reads]


def test_history_is_bounded_however_many_tablets_and_hours():
    meters = [Metered(7, BYTEWISE, (key(n), key(n + 1)), LoadMeter()) for n in range(1000)]
    for _, _, (start, _), meter in meters:
        meter.writes.record(start, 1, 0)
    loads = roll_and_report(meters, 1.0).tablets
    history = LoadHistory()
    for frame in range(400):
        history.note(frame * FRAME_MICROS, loads if frame == 399 else [])
    frames = history.frames(7, 400 * FRAME_MICROS, [])
    assert len(frames) == 361
    assert len(frames[-2].bands) <= 128
    assert sum(band.writes for band in frames[-2].bands) == pytest.approx(1000)
