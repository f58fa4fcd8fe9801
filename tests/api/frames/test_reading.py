import subprocess
import sys
from datetime import UTC, date, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ostraca
from ostraca.api.frames import reading


def counter(number):
    return number.to_bytes(8, "big", signed=True)


@pytest.fixture
def filled(table):
    table.put("a", {"f:n": "007", "g:x": "old"}, timestamp=1)
    table.put("a", {"g:x": "new"}, timestamp=2)
    table.put("b", {"f:": "", "f:n": "-2"}, timestamp=3)
    return table


def test_wide_has_newest_values_as_bytes_and_nulls_for_gaps(filled):
    assert filled.scan(versions="all").to_arrow().to_pydict() == {
        "key": [b"a", b"b"],
        "f:": [None, b""],
        "f:n": [b"007", b"-2"],
        "g:x": [b"new", None],
    }


def test_long_has_a_row_for_each_cell(filled):
    frame = filled.scan(columns="g", versions="all").to_arrow("long", types=str)
    times = [datetime(1970, 1, 1, microsecond=n, tzinfo=UTC) for n in (2, 1)]
    assert frame.to_pydict() == {
        "key": ["a", "a"],
        "family": ["g", "g"],
        "qualifier": ["x", "x"],
        "timestamp": times,
        "value": ["new", "old"],
    }


def test_named_columns_keep_their_order_and_appear_even_if_empty(filled):
    columns = iter(["g:x", "g:absent", "f"])
    names = filled.scan(columns=columns).to_arrow().column_names
    assert names == ["key", "g:x", "g:absent", "f:", "f:n"]


def test_an_empty_scan_keeps_its_types(table):
    frame = table.scan(columns=["f:n"]).to_pandas(types={"f:n": int, "key": str})
    assert (len(frame), frame.dtypes["f:n"]) == (0, "Int64")
    assert table.scan().to_arrow("long").column_names == list(reading.LONG_COLUMNS)


def test_a_columns_type_wins_over_its_familys_and_that_over_the_rest(table):
    table.put("k", {"f:a": "1", "f:b": "1", "f:c": counter(-5), "g:d": "1", "g:e": "2026-01-02"})
    table.add("k", "sums:s", 7)
    types = {"*": str, "f": int, "f:b": float, "f:c": "counter", "g:e": pa.date32()}
    frame = table.scan().to_arrow(types=types)
    assert list(frame.to_pylist()[0].values()) == ["k", 1, 1.0, -5, "1", date(2026, 1, 2), 7]
    assert frame["f:b"].type == pa.float64()


def test_gaps_do_not_turn_large_integers_into_floats(table):
    table.put("a", {"f:n": counter(2**62 + 1)})
    table.put("b", {"f:other": ""})
    column = table.scan().to_pandas(types={"f:n": "counter"})["f:n"]
    assert column[0] == 2**62 + 1
    assert column[1] is pd.NA


@pytest.mark.parametrize(
    ("kind", "good", "bad", "says"),
    [
        (int, b"1", b"1.5", "not valid as int"),
        (int, b"1", counter(1), "use types={'f:n': 'counter'}"),
        (float, b"1", b"", "not valid as float"),
        (str, b"1", b"\xff", "not valid as text"),
        ("counter", counter(1), b"1", "a counter has 8 bytes"),
    ],
)
def test_a_value_that_does_not_fit_is_named_with_its_row(table, kind, good, bad, says):
    for number in range(7):
        table.put(f"r{number}", {"f:n": bad if number in (4, 6) else good})
    with pytest.raises(ostraca.InvalidArgument, match="'f:n' of row b'r4'") as raised:
        table.scan().to_arrow(types={"f:n": kind})
    assert says in str(raised.value)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"layout": "tall"}, "'wide' or 'long'"),
        ({"types": {"f:n": "number"}}, "must be bytes, str"),
        ({"types": {"h:n": int}}, "not in this frame"),
        ({"layout": "long", "types": {"f:n": int}}, "may name: key, qualifier, timestamp, value"),
    ],
)
def test_mistaken_arguments_are_explained(filled, arguments, says):
    with pytest.raises(ostraca.InvalidArgument, match=says):
        filled.scan().to_arrow(**arguments)


def test_keys_are_the_users_own_in_the_tables_order(db):
    table = db.create_table("natural", ["f"], key_order="natural")
    for key in ("item10", "item2", "item02"):
        table.put(key, {"f:": key})
    keys = table.scan(reverse=True, limit=2).to_arrow(types=str)["key"]
    assert keys.to_pylist() == ["item10", "item02"]


def test_columns_that_first_appear_in_later_batches_are_kept(table, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_BYTES", 1)
    for number in range(3):
        table.put(f"r{number}", {f"f:{number}": str(number)})
    expected = {"f:0": [0, None, None], "f:1": [None, 1, None], "f:2": [None, None, 2]}
    stream = table.scan().stream(types={"f": int})
    for frame in (stream.to_arrow(), pa.table(stream)):
        assert frame.drop_columns("key").to_pydict() == expected
        assert frame["key"].num_chunks == 3


def test_a_stream_never_drops_a_column_that_appears_after_its_schema(filled):
    stream = filled.scan().stream()
    assert "f:late" not in stream.schema.names
    filled.put("c", {"f:late": "!"})
    with pytest.raises(ostraca.FailedPrecondition, match="'f:late' appeared"):
        list(stream.batches())
    assert pa.table(stream)["f:late"].to_pylist() == [None, None, b"!"]


def test_too_many_columns_are_refused_with_the_way_out(table):
    table.put("k", {f"f:{number}": "" for number in range(10_001)})
    with pytest.raises(ostraca.InvalidArgument, match="layout='long'"):
        table.scan().to_arrow()
    assert len(table.scan().to_arrow("long")) == 10_001


def test_polars_and_duckdb_read_a_scan_directly(filled):
    scan = filled.scan()
    assert pl.DataFrame(scan)["f:n"].to_list() == [b"007", b"-2"]
    assert duckdb.sql('select key, "g:x" from scan').fetchall() == [(b"a", b"new"), (b"b", None)]
    numbers = filled.scan(columns=["f:n"]).stream(types={"f:n": int})
    assert duckdb.from_arrow(numbers).sum('"f:n"').fetchall() == [(5,)]


def test_importing_ostraca_loads_no_heavy_library():
    heavy = "{'pyarrow', 'pandas', 'dask', 'grpc', 'asyncio', 'starlette'}"
    code = f"import sys, ostraca; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_named_values_are_nulls(db):
    table = db.create_table("gaps", ["f"])
    table.put("NA", {"f:n": "NA"})
    table.put("b", {"f:n": "2"})
    with pytest.raises(ostraca.InvalidArgument, match=r"nulls=\['NA'\]"):
        table.scan().to_pandas(types={"f": int})
    wide = table.scan().to_arrow(types={"f": int}, nulls="NA")
    assert wide.to_pydict() == {"key": [b"NA", b"b"], "f:n": [None, 2]}
    long = table.scan().to_arrow("long", types={"value": int}, nulls=["", b"NA"])
    assert long["value"].to_pylist() == [None, 2]
