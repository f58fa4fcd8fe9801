import itertools
from datetime import UTC, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import ostraca

_names = (f"copy{number}" for number in itertools.count())
_awkward = st.sampled_from([b"a", b"\0", b"\xff", b"\\x41", b":", "é\n".encode()])


def contents(table):
    return {row.key: row.to_dict() for row in table.scan()}


def test_numbers_become_text_or_counters_and_nulls_write_nothing(table):
    frame = pd.DataFrame(
        {"id": ["a", "b"], "n": [1, None], "x": [0.1, 2.5], "hits": [3, -1], "g:s": ["007", None]}
    )
    types = {"n": int, "hits": "counter"}
    assert table.write_frame(frame.set_index("id"), key="id", family="f", types=types) == 6
    assert contents(table) == {
        b"a": {b"f:n": b"1", b"f:x": b"0.1", b"f:hits": bytes(7) + b"\3", b"g:s": b"007"},
        b"b": {b"f:x": b"2.5", b"f:hits": b"\xff" * 8},
    }
    assert table.increment("a", "f:hits") == 4


@pytest.mark.parametrize(
    "make",
    [
        pa.table,
        lambda data: pd.DataFrame(data, index=[7, 3]).astype("category"),
        lambda data: pl.DataFrame(data, schema_overrides={"f:v": pl.Categorical}),
        lambda data: duckdb.from_arrow(pa.table(data)),
    ],
)
def test_any_arrow_producer_can_be_written(table, make):
    table.write_frame(make({"key": ["a", "b"], "f:v": ["x", "y"]}))
    assert contents(table) == {b"a": {b"f:v": b"x"}, b"b": {b"f:v": b"y"}}


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.tuples(
            _awkward, st.sampled_from([b"f:", b"g:"]), _awkward, st.integers(0, 3), st.binary()
        )
    )
)
def test_both_layouts_copy_every_byte(db, cells):
    source, long, wide = (db.create_table(next(_names), ["f", "g"]) for _ in range(3))
    with source.batch() as batch:
        for key, family, qualifier, timestamp, value in cells:
            batch.put(key, {family + qualifier: value}, timestamp=timestamp)
    long.write_frame(source.scan(versions="all").stream("long"), "long")
    wide.write_frame(source.scan().to_pandas())
    assert list(long.scan(versions="all")) == list(source.scan(versions="all"))
    assert contents(wide) == contents(source)


def test_timestamps_can_come_from_a_column(table):
    times = [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2)]
    frame = pd.DataFrame({"key": "s", "at": pd.to_datetime(times).as_unit("ns"), "f:t": [1, 2]})
    table.write_frame(frame, timestamp="at")
    cells = table.cells("s", versions="all")
    assert [(cell.time, cell.value) for cell in cells] == [(times[1], b"2"), (times[0], b"1")]


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_writing_an_aggregate_twice_does_not_count_twice(table, layout):
    table.add("k", "sums:n", 5)
    frame = table.scan(columns="sums").to_arrow(layout)
    table.write_frame(frame, layout)
    table.add("k", "sums:n", 1)
    assert table.scan().to_arrow()["sums:n"].to_pylist() == [6]


def test_a_row_may_have_more_cells_than_one_write_holds(table):
    count = 100_001
    frame = pa.table({"key": ["k"] * count, "qualifier": range(count), "value": [""] * count})
    assert table.write_frame(frame, "long", family="f") == count
    assert len(table.cells("k")) == count


@pytest.mark.parametrize(
    ("data", "arguments", "says"),
    [
        ({"id": ["a"], "f:v": [1]}, {}, "key="),
        ({"key": ["a"], "v": [1]}, {}, "pass family="),
        ({"key": ["a"], "h:v": [1]}, {}, "family not found"),
        ({"key": ["a"], "v": [1], "f:v": [2]}, {"family": "f"}, "same column"),
        ({"key": ["a", None], "f:v": [1, 2]}, {}, "missing value"),
        ({"key": ["a"], "f:v": [[1]]}, {}, "cannot write 'f:v'"),
        ({"key": ["a"], "f:v": [1.5]}, {"types": {"f:v": "counter"}}, "cannot write 'f:v'"),
        ({"key": ["a"], "f:v": [1]}, {"types": {"f:w": "counter"}}, "not in this frame"),
        ({"key": ["a"], "f:v": [1], "t": [2**62]}, {"timestamp": "t"}, "nanoseconds"),
        ({"key": ["a"], "f:v": [1], "t": [-1]}, {"timestamp": "t"}, "before 1970"),
        ({"key": ["a"], "f:v": [1], "t": [pd.Timestamp(0)]}, {"timestamp": "t"}, "with a zone"),
    ],
)
def test_a_mistaken_frame_is_explained_and_writes_nothing(table, data, arguments, says):
    with pytest.raises(ostraca.Error, match=says):
        table.write_frame(pa.table(data), **arguments)
    assert contents(table) == {}


def test_a_key_of_several_columns_sorts_and_comes_back(db):
    table = db.create_table("visits", ["n"])
    days = pd.DataFrame({"site": ["x", "x"], "day": [10, 9], "n:visitors": [95, 120]})
    with pytest.raises(ostraca.InvalidArgument, match=r"\['site', 'day:2'\]"):
        table.write_frame(days, key=["site", "day"])
    assert (table.count(), table.key_parts) == (0, None)
    table.write_frame(days, key=["site", "day:3"])
    table.write_frame(days.assign(site="y")[:1])
    table.put("odd", {"n:visitors": "0"})
    frame = table.scan().to_arrow(types={"key": str, "n": int})
    assert frame.to_pydict() == {
        "key": ["odd", "x#009", "x#010", "y#010"],
        "site": [None, "x", "x", "y"],
        "day": [None, 9, 10, 10],
        "n:visitors": [0, 120, 95, 95],
    }
    assert table.write_frame(frame) == 4
    assert table.count() == 4
