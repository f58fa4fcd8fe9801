"""Materialized views and indexes, as their users see them."""

import asyncio
import math

import pytest

import ostraca
from ostraca import aio
from tests.support.views import assert_equal_to_query

PEOPLE = {"ada": ("Paris", 3), "alan": ("Oslo", -7), "bob": ("Paris", 300), "eve": ("Pa", 0)}
CITIES = "SELECT p['city'] AS city, COUNT(*) AS n FROM people GROUP BY city"


@pytest.fixture
def people(db):
    table = db.create_table("people", {"p": None, "n": ostraca.Family(aggregate="sum")})
    for key, (city, score) in PEOPLE.items():
        table.put(key, {"p:city": city, "p:name": key.title()})
        table.add(key, "n:score", score)
    return table


def keys(rows):
    return [row.key.decode() for row in rows]


def test_an_index_finds_rows_and_a_caller_can_wait_for_its_writes(db, people):
    index = db.create_index("by_city", "people", "p:city")
    assert index.lookup("Paris") == people.rows(["ada", "bob"])
    assert index.lookup("Pa", columns="n")[0].to_dict().keys() == {b"p:city", b"n:score"}
    for round in range(10):
        people.put("ada", {"p:city": f"city {round}"})
        assert keys(index.lookup("Paris")) == ["bob"]
        assert index.lookup(f"city {round - 1}") == []
        assert keys(index.lookup(f"city {round}", wait=True)) == ["ada"]
    people.delete("bob")
    assert index.lookup("Paris") == []
    assert (db.tables(), list(db.materialized_views())) == (["people"], ["by_city"])


def test_an_index_is_a_second_sort_order(db, people):
    cities = db.create_index("by_city", "people", ["p:city", "n:score"])
    scores = db.create_index("by_score", "people", "n:score")
    assert keys(scores.scan()) == ["alan", "eve", "ada", "bob"]
    assert keys(scores.scan(reverse=True, limit=2)) == ["bob", "ada"]
    assert keys(scores.scan(start=0, end=300)) == ["eve", "ada"]
    assert keys(cities.scan(prefix="Pa")) == ["eve", "ada", "bob"]
    assert keys(cities.scan(start="P", end="Paris")) == ["eve"]
    assert keys(cities.scan("Paris", start=4)) == keys(cities.lookup("Paris", 300)) == ["bob"]


def test_values_and_names_of_any_bytes_keep_their_order(db, people):
    values = [b"", b"\0", b"\0\0", b"\0\1", b"\0\xff", b"\1", b"a", b"a\0", b"a\0\1b", b"\xff"]
    column = b"p:'\"`\\\n\xff"
    for value in values:
        people.put(value + b"\0", {column: value})
    index = db.create_index("odd", "people", column)
    assert [row[column] for row in index.scan()] == values
    for n, value in enumerate(values):
        assert [row.key for row in index.lookup(value)] == [value + b"\0"]
        for operator, wanted in {"=": [value], ">": values[n + 1 :], "<=": values[: n + 1]}.items():
            found = db.sql(f"SELECT value FROM odd WHERE value {operator} @v", v=value)
            assert [row.value for row in found] == wanted


def test_every_type_can_be_in_the_key_or_in_a_cell(db, people):
    score = "n['score']"
    typed = [
        f"{score} > 0",
        f"NULLIF({score}, 3) / 7",
        f"IF({score} = 0, CAST('nan' AS FLOAT64), 0.5)",
        f"CAST({score} AS FLOAT32)",
        f"DATE_FROM_UNIX_DATE({score})",
        f"TIMESTAMP_SECONDS({score})",
        "CAST(p['city'] AS STRING)",
    ]
    columns = ", ".join(f"{each} AS `c {n}`" for n, each in enumerate(typed))
    for name, order in {"in_cells": "8", "in_key": "2, 1, 3, 4, 5, 6, 7, 8"}.items():
        query = f"SELECT {columns}, _key FROM people ORDER BY {order}"
        db.create_materialized_view(name, query)
        assert assert_equal_to_query(db, name, query) == 4
        assert [r[7] for r in db.sql(f"SELECT * FROM {name}")] == [r[7] for r in db.sql(query)]
    assert [*db.sql("SELECT _key FROM in_key WHERE `c 1` < 0")] == [(b"alan",)]
    assert math.isnan(next(iter(db.sql("SELECT `c 2` FROM in_key WHERE _key = 'eve'")))[0])


def test_sketches_forget_the_rows_that_are_deleted(db, people):
    query = """SELECT 1 + 0 * LENGTH(_key) AS one, HLL_COUNT.EXTRACT(HLL_COUNT.INIT(p['city'])) AS n
        FROM people GROUP BY one"""
    view = db.create_materialized_view("distinct_cities", query)
    assert [*db.sql("SELECT n FROM distinct_cities")] == [(3,)]
    people.delete("alan")
    view.wait()
    assert [*db.sql("SELECT n FROM distinct_cities")] == [(2,)]


def test_rows_and_groups_that_fail_are_left_out_and_counted(db, people):
    query = "SELECT p['city'] AS c, SUM(n['score'] * DIV(1, n['score'] - 3) + n['score']) AS s"
    view = db.create_materialized_view("v", f"{query} FROM people GROUP BY c")
    assert view.status().left_out == 1
    assert "zero" in view.status().reason
    people.add("ada", "n:score", 2**63 - 10)
    view.wait()
    assert [row.c for row in db.sql("SELECT c FROM v")] == [b"Oslo", b"Pa"]
    assert view.status() == ostraca.ViewStatus(0.0, False, 1, "int64 overflow in SUM")
    people.delete("bob")
    view.wait()
    assert (view.status().left_out, assert_equal_to_query(db, "v", view.query)) == (0, 3)


def test_a_row_that_is_too_large_does_not_hold_up_the_others(db, people):
    sizes = "IF(_key = 'ada', 40, 1)"
    query = f"""SELECT _key, COUNT(REPEAT(p['city'], 200000 + n)) AS n
        FROM people, UNNEST(GENERATE_ARRAY(1, {sizes})) AS n GROUP BY _key"""
    status = db.create_materialized_view("v", query).status()
    assert (status.left_out, "bytes of a row" in status.reason) == (1, True)
    assert db.table("v").count() == 3


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT _key FROM people", "exactly one GROUP BY"),
        (f"{CITIES} ORDER BY n", "exactly one GROUP BY"),
        (f"{CITIES} LIMIT 1", "no LIMIT"),
        ("SELECT COUNT(*) AS n FROM people", "needs a column"),
        ("SELECT COUNT(*) AS n FROM people GROUP BY _key", "select every column"),
        ("SELECT _key, COUNT(*) FROM people GROUP BY 1", "add AS"),
        ("SELECT _key, COUNT(DISTINCT p['a']) AS n FROM people GROUP BY 1", "DISTINCT"),
        ("SELECT _key, ANY_VALUE(p['a']) AS n FROM people GROUP BY 1", "ANY_VALUE"),
        ("SELECT p['city'] AS c FROM people ORDER BY c", "_key, unchanged"),
        ("SELECT _key FROM people ORDER BY _key DESC", "ascending"),
        ("SELECT _key, RAND() AS r FROM people ORDER BY _key", "RAND"),
        ("SELECT _key, CURRENT_DATE() AS d FROM people ORDER BY _key", "current time"),
        ("SELECT _key, [1] AS a FROM people ORDER BY _key", "cannot hold a"),
        ("SELECT _key, 1 AS `p.x`, p FROM people ORDER BY _key", "one place"),
        ("SELECT _key FROM nothing ORDER BY _key", "Table not found"),
    ],
)
def test_a_query_that_cannot_be_kept_up_is_refused_and_leaves_nothing(db, people, query, words):
    with pytest.raises(ostraca.InvalidArgument, match=words):
        db.create_materialized_view("v", query)
    assert db.materialized_views() == {}
    db.rename_table("people", "free")


def test_nothing_that_a_view_needs_can_be_changed(db, people):
    db.create_materialized_view("v", CITIES, deletion_protection=True)
    rows = db.table("v")
    attempts = [
        lambda: db.delete_materialized_view("v"),
        lambda: db.delete_table("people"),
        lambda: db.rename_table("people", "other"),
        lambda: people.delete_family("p"),
        lambda: people.set_change_stream(None),
        lambda: db.delete_table("v"),
        lambda: db.rename_table("v", "other"),
        lambda: rows.put("k", {"default:": "x"}),
        lambda: rows.delete_all_rows(),
        lambda: rows.delete_family("default"),
        lambda: db.backups.create_snapshot(rows.path, "kept", 1 << 62, {}),
    ]
    for attempt in attempts:
        with pytest.raises(ostraca.FailedPrecondition):
            attempt()
    with pytest.raises(ostraca.AlreadyExists):
        db.create_table("v")
    with pytest.raises(ostraca.InvalidArgument, match="is a view"):
        db.create_materialized_view("w", "SELECT n, COUNT(*) AS m FROM v GROUP BY n")
    assert assert_equal_to_query(db, "v", CITIES) == 3


def test_a_view_follows_a_change_of_gc_rule_and_a_deleted_family(db, people):
    people.put("old", {"p:city": "Ur"}, timestamp=ostraca.Micros(1000))
    people.add("only a score", "n:score", 1)
    view = db.create_materialized_view("v", CITIES)
    for change, rows in [
        (lambda: people.set_gc_policy("p", "maxage=1d"), 4),
        (lambda: people.delete_family("n"), 3),
    ]:
        change()
        view.wait()
        assert assert_equal_to_query(db, "v", CITIES) == rows


def test_an_index_has_an_async_twin(db, people):
    async def use():
        index = await aio.Database(db).create_index("by_city", "people", "p:city")
        assert (await index.status()).lag == 0
        return keys(await index.lookup("Oslo")), keys([row async for row in index.scan("Paris")])

    assert asyncio.run(use()) == (["alan"], ["ada", "bob"])
