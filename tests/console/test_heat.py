import pytest

from ostraca.backend.placement import Band, Frame
from ostraca.console.heat import ROWS, SHADES, lay_out


def band(start, end, reads):
    return Band(start, end, reads, 0.0, 0.0)


def rates(column):
    return {row: rate for patch in column for row, rate in patch.rates.items()}


def brightest(heat):
    return next(p for column in heat.columns for p in column if heat.peak in p.rates.values())


def test_a_range_that_is_sampled_densely_because_it_is_hot_looks_hot():
    bounds = sorted({b"k%d00" % n for n in range(10)} | {b"k5%d0" % n for n in range(10)})
    bands = [band(start, end, 1.0) for start, end in zip(bounds, [*bounds[1:], b""], strict=True)]
    heat = lay_out([Frame(0, bands)], [b""], "reads")
    (column,) = map(rates, heat.columns)
    assert sum(column.values()) == pytest.approx(len(bands))
    assert brightest(heat).first.startswith(b"k5")
    assert heat.peak > 8 * column[ROWS // 4]
    assert heat.shade(heat.peak) == SHADES > heat.shade(column[ROWS // 4])


def test_an_hour_is_averaged_into_fewer_columns_and_keeps_its_bursts():
    frames = [Frame(n, [band(b"", b"", 4.0)] if n == 7 else []) for n in range(360)]
    heat = lay_out(frames, [b""], "reads")
    assert [round(sum(rates(c).values()), 6) for c in heat.columns] == [0, 1] + [0] * 88
    assert heat.times[-1] == 359


def test_a_hot_row_among_cold_ones_is_what_its_cell_names():
    cold = [band(b"k%03d" % n, b"k%03d\0" % (n + 4), 0.01) for n in range(0, 1000, 5)]
    heat = lay_out([Frame(0, [*cold, band(b"k377", b"k377\0", 2.0)])], [b"", b"m"], "reads")
    assert (brightest(heat).first, brightest(heat).last) == (b"k377", b"k377")
    assert len(heat.borders) == 1
