"""Families that count distinct values."""

import pytest

from ostraca import Family, InvalidArgument, mutations


@pytest.fixture
def pages(db):
    return db.create_table("pages", {"seen": Family(aggregate="hll")})


def test_each_value_counts_once(db, pages):
    assert pages.count_distinct("a", "seen:users") == 0
    pages.add_distinct("a", "seen:users", "ada")
    pages.add_distinct("a", "seen:users", [b"ada", "bob"])
    pages.add_distinct("b", "seen:users", ["bob", "cy"])
    assert pages.count_distinct("a", "seen:users") == 2
    assert list(db.sql("SELECT HLL_COUNT.MERGE(seen['users']) FROM pages")) == [(3,)]


def test_sketches_from_writes_and_from_sql_are_the_same(db, pages):
    for number in (1, 2, -3):
        pages.add("a", "seen:ids", number)
    ((sketch,),) = db.sql("SELECT HLL_COUNT.INIT(x) FROM UNNEST([1, 2, -3]) x")
    assert pages.get("a", "seen:ids") == sketch
    # ZetaSketch's message: type 112, three values, version 2, integers, precisions 15 and 20.
    assert sketch.startswith(b"\x08\x70\x10\x03\x18\x02\x20\x08\x82\x07")
    assert b"\x10\x03\x18\x0f\x20\x14" in sketch


def test_many_values_are_estimated_closely(pages):
    for start in range(0, 50_000, 20_000):
        pages.add_distinct("a", "seen:ids", range(start, start + 30_000))
    assert pages.count_distinct("a", "seen:ids") == pytest.approx(70_000, rel=0.02)


def test_a_bad_addition_changes_nothing(pages):
    pages.add_distinct("a", "seen:users", "ada")
    with pytest.raises(InvalidArgument, match="integers or strings"):
        pages.add("a", "seen:users", 1)
    with pytest.raises(InvalidArgument, match="incompatible"):
        pages.add_distinct("a", "seen:users", [1])
    with pytest.raises(InvalidArgument, match="sketch"):
        pages.mutate("a", [mutations.merge_to_cell("seen:users", b"12345678")])
    assert pages.count_distinct("a", "seen:users") == 1


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_sketches_pass_through_frames(db, pages, layout):
    pages.add_distinct("a", "seen:users", ["ada", "bob"])
    copy = db.create_table("copy", pages.families)
    copy.write_frame(pages.scan().to_arrow(layout), layout=layout)
    assert copy.count_distinct("a", "seen:users") == 2
