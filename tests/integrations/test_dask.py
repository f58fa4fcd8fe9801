import pickle

import dask
import dask.bag
import dask.dataframe
import pandas as pd
import pytest

import ostraca
from ostraca.client.credentials import new_secret
from ostraca.integrations.dask import read_frame, read_rows, write_frame, write_rows
from ostraca.service.access.grants import ROOT
from ostraca.service.access.tokens import Token
from tests.support.servers import serve_folder


@pytest.fixture(autouse=True)
def _threads():
    with dask.config.set(scheduler="threads"):
        yield


@pytest.fixture
def db(tmp_path):
    with ostraca.open(tmp_path / "data") as db:
        yield db


@pytest.fixture
def table(db):
    table = db.create_table("t", ["f", "g"], key_order="natural", splits=["r10", "r20"])
    with table.batch() as batch:
        for number in range(30):
            batch.put(f"r{number}", {"f:n": str(number), f"g:{number // 10}": b"\xff"})
    return table


def keys(scan):
    return read_rows(scan).map(lambda row: row.key).compute()


def test_each_tablet_that_a_scan_touches_is_a_partition(table):
    assert read_frame(table.scan()).map_partitions(len).compute().tolist() == [10, 10, 10]
    assert read_rows(table.scan(start="r15")).npartitions == 2


@pytest.mark.parametrize(
    "where",
    [
        {"prefix": "r1"},
        {"reverse": True},
        {"reverse": True, "limit": 15},
        {"keys": ["r3", "r25"]},
        {"start": "r5", "end": "r5"},
        {"columns": "f", "filter": ostraca.filters.ValueRegex(b".*7")},
    ],
)
def test_a_job_sees_the_rows_that_the_scan_does(table, where):
    assert keys(table.scan(**where)) == [row.key for row in table.scan(**where)]


def test_a_split_after_the_job_is_planned_loses_and_repeats_nothing(table):
    rows = read_rows(table.scan())
    table.split("r15")
    assert rows.compute() == list(table.scan())


def test_partitions_share_their_columns_and_bytes_stay_bytes(table):
    frame = read_frame(table.scan(), types={"f:n": int})
    assert list(frame.columns) == ["key", "f:n", "g:0", "g:1", "g:2"]
    assert frame["f:n"].sum().compute() == sum(range(30))
    assert frame["g:2"].dropna().compute().tolist() == [b"\xff"] * 10
    assert frame.compute().dtypes.equals(frame.dtypes)


def test_a_long_frame_copies_a_table(db, table):
    copy = db.create_table("copy", ["f", "g"], key_order="natural")
    assert write_frame(read_frame(table.scan(), "long"), copy, "long") == 60
    assert list(copy.scan()) == list(table.scan())


def test_frames_and_pairs_are_written(table):
    frame = dask.dataframe.from_pandas(pd.DataFrame({"id": ["a", "b"], "n": [1, 2]}), 2)
    assert write_frame(frame.set_index("id"), table, key="id", family="f") == 2
    pairs = dask.bag.from_sequence("cd").map(lambda key: (key, {"f:n": key}))
    assert write_rows(pairs, table, timestamp=5) == 2
    assert [row["f:n"] for row in table.scan(end="e")] == [b"1", b"2", b"c", b"d"]
    assert table.cells("c")[0].timestamp == 5


def test_another_process_is_told_that_it_cannot_use_a_folder(table):
    rows = read_rows(table.scan(limit=1))
    with pytest.raises(ostraca.FailedPrecondition, match="scheduler='threads'"):
        rows.compute(scheduler="processes", num_workers=1)


def test_a_token_is_not_sent_with_the_job_and_workers_use_their_own(tmp_path, monkeypatch):
    secret, digest = new_secret()
    with serve_folder(tmp_path) as server:
        server.server.authenticator.tokens.add(Token(name="root", grants=(ROOT,), digest=digest))
        server.server.authenticator.reload()
        with server.connect(token=secret) as db:
            table = db.create_table("t", ["f"])
            table.put("k", {"f:": "v"})
            job = read_rows(table.scan()).count()
            assert secret.encode() not in pickle.dumps(job)
            monkeypatch.setenv("OSTRACA_TOKEN", secret)
            assert job.compute(scheduler="processes", num_workers=1) == 1


@pytest.mark.parametrize("read", [read_rows, read_frame])
def test_a_table_in_place_of_a_scan_is_explained(table, read):
    with pytest.raises(TypeError, match=r"table\.scan\(\)"):
        read(table)
