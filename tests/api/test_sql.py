"""`Database.sql`: how tables look in SQL, and how values come and go."""

import asyncio
import pickle
from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pytest

import ostraca.aio
from ostraca import AlreadyExists, FailedPrecondition, Family, InvalidArgument, Micros, NotFound


def at(micros):
    return datetime(1970, 1, 1, 0, 0, 0, micros, UTC)


@pytest.fixture
def users(db):
    table = db.create_table("my-users", {"p": None, "hits": Family(aggregate="sum")})
    for time, city in enumerate(["Oslo", "Rome", "Lima"], 1):
        table.put("ada", {"p:city": city}, timestamp=Micros(time))
    table.put("ada", {"p:age": "36"}, timestamp=Micros(2))
    table.add("bob", "hits:all", -7, timestamp=Micros(3))
    yield table
    for name in db.views():
        db.create_view(name, "SELECT 1 a", replace=True)
        db.delete_view(name)


def test_a_table_is_its_key_and_a_map_for_each_family(db, users):
    result = db.sql("SELECT * FROM my-users")
    assert result.columns == ["_key", "hits", "p"]
    assert result.types == ["BYTES", "MAP<BYTES, INT64>", "MAP<BYTES, BYTES>"]
    assert list(result) == [
        (b"ada", {}, {b"age": b"36", b"city": b"Lima"}),
        (b"bob", {b"all": -7}, {}),
    ]


def test_a_row_appears_although_it_lacks_the_selected_cells(db, users):
    assert list(db.sql("SELECT p[@column] FROM my-users", column="age")) == [(b"36",), (None,)]


def test_functions_of_maps(db, users):
    query = "SELECT MAP_KEYS(p), MAP_VALUES(p), MAP_ENTRIES(p)[0], MAP_CONTAINS_KEY(p, 'age'),"
    (row,) = db.sql(f"{query} MAP_EMPTY(hits) FROM my-users LIMIT 1")
    assert row == ([b"age", b"city"], [b"36", b"Lima"], {"key": b"age", "value": b"36"}, True, True)


@pytest.mark.parametrize(
    ("arguments", "times"),
    [
        ("", [3, 2, 1]),
        (", latest_n => 2", [3, 2]),
        (", after => @t", [3]),
        (", after_or_equal => @t", [3, 2]),
        (", before => @t", [1]),
        (", before_or_equal => @t, latest_n => 1", [2]),
    ],
)
def test_history(db, users, arguments, times):
    query = f"SELECT p['city'] FROM my-users(with_history => TRUE{arguments}) WHERE _key = 'ada'"
    ((versions,),) = db.sql(query, t=at(2))
    assert [version["timestamp"] for version in versions] == [at(time) for time in times]


def test_as_of_leaves_out_rows_that_had_no_cells_yet(db, users):
    assert list(db.sql("SELECT p['city'] FROM my-users(as_of => @t)", t=at(2))) == [(b"Rome",)]


def test_unpack_gives_a_row_for_each_timestamp(db, users):
    inner = "SELECT _key, p, p['age'] AS age FROM my-users(with_history => TRUE)"
    assert list(db.sql(f"SELECT * FROM UNPACK(({inner}))")) == [
        (b"ada", {b"city": b"Lima"}, None, at(3)),
        (b"ada", {b"age": b"36", b"city": b"Rome"}, b"36", at(2)),
        (b"ada", {b"city": b"Oslo"}, None, at(1)),
    ]


@pytest.mark.parametrize(
    "value", [None, True, -1, 2.5, float("inf"), "é'", b"\xff", at(5), date(1, 2, 3), [1, None], []]
)
def test_a_parameter_comes_back_as_it_went(db, value):
    ((back,),) = db.sql("SELECT @Value", value=value)
    assert (back, type(back)) == (value, type(value))


def test_parameters_convert_as_literals_do(db, users):
    query = "SELECT COUNT(*) FROM my-users WHERE _key IN UNNEST(@keys)"
    assert list(db.sql(query, keys=["ada", "zed"])) == [(1,)]
    assert list(db.sql(query, keys=[])) == list(db.sql(query, keys=None)) == [(0,)]
    distance = "SELECT EUCLIDEAN_DISTANCE(TO_VECTOR32(@stored), @wanted)"
    assert list(db.sql(distance, stored=bytes(8), wanted=np.array([3.0, 4.0]))) == [(5.0,)]


@pytest.mark.parametrize("value", [2**63, {"a": 1}, [1, "a"], [[1]], datetime.min, "\ud800"])  # noqa: DTZ901
def test_a_parameter_that_sql_cannot_hold_is_refused(db, value):
    with pytest.raises(InvalidArgument):
        db.sql("SELECT @value", value=value)


def test_a_row_is_a_tuple_with_names(db, users):
    (row,) = db.sql("SELECT _key, 2 AS count, 3 FROM my-users LIMIT 1")
    assert (row._key, row.count, row["$col3"], row[-1]) == (b"ada", 2, 3, 3)
    assert dict(row) == {"_key": b"ada", "count": 2, "$col3": 3}
    assert repr(pickle.loads(pickle.dumps(row))) == "(_key=b'ada', count=2, $col3=3)"


def test_a_result_becomes_a_frame(db, users):
    result = db.sql(
        "SELECT CAST(_key AS STRING) AS name, hits['all'][SAFE_OFFSET(0)].value AS hits, p, "
        "DATE '2020-01-02' AS day FROM my-users(with_history => TRUE, latest_n => 1)"
    )
    ada, _ = result.to_arrow().to_pylist()
    assert ada["p"][0] == (b"age", [{"timestamp": at(2), "value": b"36"}])
    assert ada["day"] == date(2020, 1, 2)
    assert str(result.to_pandas()["hits"].dtype) == "Int64"
    assert duckdb.sql("SELECT name FROM result WHERE hits = -7").fetchall() == [("bob",)]
    assert db.sql("SELECT 1 AS n LIMIT 0").to_arrow().schema.names == ["n"]


def test_a_long_result_arrives_whole_and_in_order(db):
    table = db.create_table("long", ["f"], splits=["0300"])
    keys = [b"%04d" % number for number in range(700)]
    with table.batch() as batch:
        for key in keys:
            batch.put(key, {"f:v": key * 2500})
    for order, expected in (("_key", keys), ("_key DESC", keys[::-1]), ("f['v'] DESC", keys[::-1])):
        rows = db.sql(f"SELECT _key, f FROM long ORDER BY {order} LIMIT 650 OFFSET 10")
        assert [row._key for row in rows] == expected[10:660]


def test_a_query_follows_changes_of_the_schema(db, users):
    assert db.sql("SELECT * FROM my-users").columns == ["_key", "hits", "p"]
    users.create_family("a")
    assert db.sql("SELECT * FROM my-users").columns == ["_key", "a", "hits", "p"]


def test_asyncio(db, users):
    async def main():
        result = await ostraca.aio.Database(db).sql("SELECT _key FROM my-users LIMIT @n", n=5)
        return [row._key async for row in result], (await result.to_arrow()).num_rows

    assert asyncio.run(main()) == ([b"ada", b"bob"], 2)


def test_a_view_reads_like_a_table(db, users):
    db.create_view("cities", "SELECT _key AS name, CAST(p['city'] AS STRING) AS city FROM my-users")
    db.create_view(
        "mine", "SELECT city FROM cities WHERE name = CAST(VIEW_PARAMETERS('me') AS BYTES)"
    )
    assert list(db.sql("SELECT * FROM mine", view_parameters={"me": "ada"})) == [("Lima",)]
    assert 'keys: b"bob"' in db.explain("SELECT city FROM cities WHERE name = 'bob'")
    with pytest.raises(InvalidArgument, match="needs a value for its parameter 'me'"):
        db.sql("SELECT * FROM mine")
    db.create_view("cities", "SELECT b'ada' AS name, 'Bern' AS city", replace=True)
    assert list(db.sql("SELECT * FROM mine", view_parameters={"me": "ada"})) == [("Bern",)]
    db.delete_view("cities")
    with pytest.raises(InvalidArgument, match="In view mine: Table not found: cities"):
        db.sql("SELECT * FROM mine")


def test_views_that_are_refused(db, users):
    db.create_view("v", "SELECT 1 AS a", deletion_protection=True)
    for query, message in [
        ("SELECT * FROM my-users", r"cannot use SELECT \*"),
        ("SELECT @p AS a", "cannot have query parameters"),
        ("SELECT 1", "needs a name"),
        ("SELECT a FROM v", "may not read themselves"),
    ]:
        with pytest.raises(InvalidArgument, match=message):
            db.create_view("v", query, replace=True)
    for name in ("v", "my-users"):
        with pytest.raises(AlreadyExists):
            db.create_view(name, "SELECT 1 AS a")
    with pytest.raises(AlreadyExists, match="logical view"):
        db.create_table("v")
    with pytest.raises(FailedPrecondition, match="deletion protection"):
        db.delete_view("v")
    with pytest.raises(NotFound):
        db.delete_view("other")
    assert db.views() == {"v": "SELECT 1 AS a"}
