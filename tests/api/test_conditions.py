from concurrent.futures import ThreadPoolExecutor

import pytest

import ostraca
from ostraca import filters as f
from ostraca import mutations as m

IN_PARIS = f.Chain([f.ColumnRange("info", "city", "city\0"), f.ValueRegex("Paris")])


@pytest.fixture
def users(db):
    users = db.create_table("users", ["info", "stats"])
    users.put("ada", {"info:city": "London"}, timestamp=1)
    for key, city, age in [("ada", "Paris", "1.5"), ("bob", "Paris", "1x5"), ("cy", "Rome", "1.5")]:
        users.put(key, {"info:city": city, "stats:age": age}, timestamp=2)
        users.put(key, {"info:name": key.title()}, timestamp=3)
    return users


@pytest.mark.parametrize(
    ("filter", "names"),
    [
        (f.Condition(IN_PARIS, f.PassAll()), "Ada Bob"),
        (f.Condition(IN_PARIS, otherwise=f.PassAll()), "Cy"),
        (f.Condition(IN_PARIS, f.FirstCells(1)), "Ada Bob"),
        (f.Condition(f.ValueRegex("Rome"), f.PassAll()), "Cy"),
        (f.Condition(f.ColumnRange("stats", "a", "b"), f.PassAll()), "Ada Bob Cy"),
        (f.equals("info:city", "Paris"), "Ada Bob"),
        (f.equals("info:city", "Par"), ""),
        (f.equals("stats:age", "1.5"), "Ada Cy"),
        (f.Chain([f.equals("info:city", "Paris"), f.equals("stats:age", "1.5")]), "Ada"),
        (f.Chain([f.KeyPrefix("b"), f.equals("info:city", "Paris"), f.FirstCells(1)]), "Bob"),
        (f.Interleave([f.equals("info:city", "Rome"), f.KeyPrefix("a")]), "Ada Cy"),
        (f.Chain([f.Sink(), f.equals("info:city", "Rome")]), "Ada Bob Cy"),
        (f.Condition(f.equals("info:city", "Rome"), f.PassAll()), "Cy"),
    ],
)
@pytest.mark.parametrize("choice", [{"columns": ["info:name"]}, {"since": 3}], ids=str)
def test_a_predicate_sees_the_cells_that_are_not_returned(users, filter, names, choice):
    rows = users.scan(filter=filter, **choice)
    assert [cell.value.decode() for row in rows for cell in row] == names.split()
    assert users.count(filter=filter, **choice) == len(names.split())


def test_equals_looks_at_the_newest_value_as_of_the_time_read(users):
    in_london = f.equals("info:city", "London")
    assert users.count(filter=in_london, versions="all") == 0
    assert users.count(filter=in_london, at=1) == 1
    assert not users.check_and_mutate("ada", in_london, then=[m.delete_row()])
    assert users.check_and_mutate("cy", f.equals("info:city", "Rome"), then=[m.delete_row()])


def test_a_filter_past_the_limits_is_refused_with_columns_too(users):
    deep = f.PassAll()
    for _ in range(200):
        deep = f.Condition(f.PassAll(), deep, deep)
    with pytest.raises(ostraca.InvalidArgument, match="at most"):
        users.row("ada", "info:name", filter=deep)


def test_compare_and_set_compares_bytes_and_none_means_absent(users):
    assert not users.compare_and_set("bob", "stats:age", "1.5", "2")
    assert not users.compare_and_set("ada", "info:city", "London", "Oslo")
    assert not users.compare_and_set("ada", "info:city", None, "Oslo")
    assert not users.compare_and_set("ada", "info:new", "", "x")
    assert users.compare_and_set("ada", "info:new", None, "")
    assert not users.compare_and_set("ada", "info:new", None, "x")
    assert users.compare_and_set("ada", "info:new", "", b"\xff\n")
    assert users.compare_and_set("ada", "info:new", b"\xff\n", "done")
    assert (users.get("ada", "info:new"), users.get("bob", "stats:age")) == (b"done", b"1x5")


def test_one_of_many_rivals_sets_a_value(users):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: users.compare_and_set("r", "info:", None, n), "01234567"))
    assert won.count(True) == 1
    assert users.get("r", "info:") == b"%d" % won.index(True)


def test_a_counter_is_read_with_its_sign_and_other_values_are_refused(users):
    assert users.get_counter("nobody", "stats:n") == 0
    assert users.row("ada").get_counter("stats:n") == 0
    users.increment("ada", "stats:n", -3)
    assert users.get_counter("ada", "stats:n") == users.row("ada").get_counter("stats:n") == -3
    assert users.get_counter("ada", "stats:n", at=3) == 0
    with pytest.raises(ostraca.FailedPrecondition, match="not a counter"):
        users.get_counter("ada", "stats:age")
