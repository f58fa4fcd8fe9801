import pickle
from datetime import UTC, datetime

import pytest

import ostraca
from ostraca import Cell
from ostraca import filters as f


def keys(rows):
    return [row.key.decode() for row in rows]


def fill(table, *names):
    with table.batch() as batch:
        for name in names:
            batch.put(name, {"anchor:x": name})


def test_a_read_gives_the_newest_version_at_or_before_a_time(web):
    for time in (10, 30, 20):
        web.put("r", {"contents:": f"v{time}"}, timestamp=time)
    assert web.get("r", "contents:") == b"v30"
    assert [web.get("r", "contents:", at=at) for at in (9, 10, 29)] == [None, b"v10", b"v20"]
    assert web.get("r", "contents:other") is None
    assert web.cells("r", "contents:", versions="all", since=20) == [
        Cell("contents", b"", 30, b"v30"),
        Cell("contents", b"", 20, b"v20"),
    ]


def test_datetimes_keep_their_microseconds(web):
    time = datetime(2020, 2, 29, 1, 2, 3, 456789, UTC)
    web.put("r", {"anchor:x": "v"}, timestamp=time)
    assert web.cells("r")[0].time == time


def test_a_row_lists_families_in_creation_order(web):
    web.put("r", {"anchor:b": "2", "anchor:a": "1", "contents:": b""})
    row = web.row("r")
    assert [cell.column for cell in row.cells] == [b"contents:", b"anchor:a", b"anchor:b"]
    assert (row["anchor:b"], row["contents:"], "anchor:c" in row) == (b"2", b"", False)
    assert web.row("r", ["anchor:a", "contents"]).to_dict() == {
        b"contents:": b"",
        b"anchor:a": b"1",
    }
    assert pickle.loads(pickle.dumps(row)) == row
    assert web.row("missing") is None


def test_rows_come_in_the_order_asked_for(web):
    fill(web, "a", "b", "c")
    assert keys(web.rows(["c", "x", "a", "c"])) == ["c", "a"]
    assert web.rows([]) == []


def test_scans_take_bounds_in_either_direction(web):
    fill(web, "a", "b", "b1", "c")
    web.split("b1")
    assert keys(web.scan(start="b", end="c")) == ["b", "b1"]
    assert keys(web.scan(start="b", end="c", reverse=True)) == ["b1", "b"]
    assert keys(web.scan(prefix="b", reverse=True, limit=1)) == ["b1"]
    assert keys(web.scan(limit=0)) == keys(web.scan(start="b", end="b")) == []
    assert web.count(start="b") == 3


def test_a_scan_longer_than_a_page_misses_nothing(web):
    names = [f"{n:05}" for n in range(6000)]
    fill(web, *names[::2])
    web.flush()
    fill(web, *names[1::2])
    assert keys(web.scan()) == names
    assert keys(web.scan(reverse=True)) == names[::-1]
    assert keys(web.scan(keys=names[::3])) == names[::3]


@pytest.mark.parametrize(
    ("order", "expected"),
    [
        ("bytewise", ["item", "item1", "item10", "item2"]),
        ("descending", ["item2", "item10", "item1", "item"]),
        ("natural", ["item", "item1", "item2", "item10"]),
    ],
)
def test_key_orders(db, order, expected):
    table = db.create_table("t", ["anchor"], key_order=order)
    fill(table, *sorted(expected))
    assert keys(table.scan()) == expected
    assert set(keys(table.scan(prefix="item1"))) == {"item1", "item10"}
    table.delete_prefix("item1")
    assert set(keys(table.scan())) == {"item", "item2"}


def test_a_site_holds_its_subdomains_and_no_lookalike(db):
    table = db.create_table("t", ["anchor"], key_order="url")
    site = ["https://example.com/", "http://example.com/a", "https://www.example.com/"]
    fill(table, *site, "https://example.org/", "https://notexample.com/", "https://example.com.au/")
    assert keys(table.scan(site="example.com")) == site


def test_sampling_keeps_about_its_share_of_rows(web):
    fill(web, *map(str, range(1000)))
    assert 100 < web.count(filter=f.Sample(0.25)) < 400


def test_patterns_work_on_bytes(web):
    web.put("r", {"anchor:a": b"\xff\n", "anchor:b": "é"})
    assert [c.qualifier for c in web.cells("r", filter=f.ValueRegex(rb"\C\C"))] == [b"a", b"b"]
    assert [c.qualifier for c in web.cells("r", filter=f.ValueRegex(b".."))] == [b"b"]
    assert [c.qualifier for c in web.cells("r", filter=f.ValueRegex("é"))] == [b"b"]


def nested(depth):
    filter = f.PassAll()
    for _ in range(depth):
        filter = f.Interleave([filter, f.BlockAll()])
    return filter


@pytest.mark.parametrize(
    ("filter", "error", "words"),
    [
        (f.ValueRegex("(a"), ostraca.InvalidArgument, "missing \\)"),
        (f.KeyRegex(""), ostraca.InvalidArgument, "empty"),
        (f.FamilyRegex("a:b"), ostraca.InvalidArgument, "':'"),
        (f.FamilyRegex("nope"), ostraca.NotFound, "nope"),
        (f.Chain([f.BlockAll(), f.ColumnRange("nope")]), ostraca.NotFound, "nope"),
        (f.ColumnRange("anchor", "b", "a"), ostraca.InvalidArgument, "ends before"),
        (f.Sample(1.0), ostraca.InvalidArgument, "probability"),
        (f.Latest(0), ostraca.InvalidArgument, "at least 1"),
        (f.Label("Upper"), ostraca.InvalidArgument, "lower-case"),
        (f.Chain([f.Label("a"), f.Label("b")]), ostraca.InvalidArgument, "only one"),
        (f.Condition(f.PassAll(), f.Sink()), ostraca.InvalidArgument, "sink"),
        (f.Interleave([f.PassAll()]), ostraca.InvalidArgument, "two members"),
        (nested(30), ostraca.InvalidArgument, "deep"),
    ],
)
def test_a_bad_filter_is_refused_even_with_no_data(web, filter, error, words):
    with pytest.raises(error, match=words):
        list(web.scan(filter=filter))


@pytest.mark.parametrize(
    ("read", "error", "words"),
    [
        (lambda t: t.row(""), ostraca.InvalidArgument, "non-empty"),
        (lambda t: (t.row("r"), t.row("r", versions=True)), TypeError, "integer"),
        (lambda t: (t.row("r", versions=2), t.row("r", versions=2.0)), TypeError, "integer"),
        (lambda t: t.row(7), TypeError, "'7'"),
        (lambda t: t.get("r", "anchor"), ostraca.InvalidArgument, "'anchor:qualifier'"),
        (lambda t: t.row("r", []), ostraca.InvalidArgument, "empty"),
        (lambda t: t.row("r", "nope"), ostraca.NotFound, "nope"),
        (lambda t: t.rows("r"), TypeError, "list"),
        (lambda t: t.scan(start="b", end="a"), ostraca.InvalidArgument, "before"),
        (lambda t: t.scan(site="a.com"), ostraca.InvalidArgument, "url"),
        (lambda t: t.get("r", "anchor:", at=1.5), TypeError, "microseconds"),
        (lambda t: t.row("r", at=datetime.fromisoformat("2020-01-01")), ValueError, "time zone"),
    ],
)
def test_a_bad_read_says_what_to_write(web, read, error, words):
    with pytest.raises(error, match=words):
        read(web)


@pytest.mark.parametrize("reverse", [False, True])
def test_pages_join_up_to_the_whole_scan(db, reverse):
    table = db.create_table("paged", ["f"], key_order="natural", splits=["k4"])
    for number in range(12):
        table.put(f"k{number}", {"f:": "v"})
    scan = table.scan(start="k2", reverse=reverse).where(ostraca.filters.StripValue())
    pages, cursor = [], b""
    while cursor is not None:
        rows, cursor = scan.page(4, end=cursor) if reverse else scan.page(4, cursor)
        pages.append([(row.key, row["f:"]) for row in rows])
    assert [len(page) for page in pages] == [4, 4, 2]
    assert [row for page in pages for row in page] == [(row.key, b"") for row in scan]


def test_a_page_starts_at_none_and_refuses_what_is_no_cursor(db):
    table = db.create_table("cursors", ["f"])
    for key in "abc":
        table.put(key, {"f:": "v"})
    scan = table.scan()
    rows, cursor = scan.page(2, None, None)
    assert [row.key for row in rows] == [b"a", b"b"]
    assert [row.key for row in scan.page(2, bytearray(cursor))[0]] == [b"c"]
    for wrong in ("c", 3, (rows, cursor)):
        for bounds in ((wrong,), (None, wrong)):
            with pytest.raises(TypeError, match="a cursor is the bytes that `page` gave"):
                scan.page(2, *bounds)
    with pytest.raises(ostraca.InvalidArgument, match="too long to be a cursor"):
        scan.page(2, b"x" * 100_000)
    with pytest.raises(TypeError, match="integer"):
        scan.page(2.5)


@pytest.mark.parametrize("order", ["bytewise", "descending", "natural", "url"])
def test_a_cursor_that_was_tampered_with_stays_within_the_scan(db, order):
    table = db.create_table(f"tampered-{order}", ["f"], key_order=order)
    own = [b"a1", b"a2", b"a" + b"0\0" * 2047]
    for key in (*own, b"b1"):
        table.put(key, {"f:": "v"})
    for reverse in (False, True):
        scan, side = table.scan(prefix="a", reverse=reverse), "end" if reverse else "start"
        for cursor in (
            b"\0",
            b"zz\xff",
            b"a1\0\0x",
            b"\xff" * 9,
            *(scan.page(n)[1] for n in (1, 2)),
        ):
            assert {row.key for row in scan.page(5, **{side: cursor})[0]} <= set(own)
