"""Past each limit of docs/limits.md there is an error that names it, and nothing changes."""

import pytest

import ostraca
from ostraca import filters as f
from ostraca import mutations
from ostraca.model.limits import KIB, MIB


def nested(depth):
    return f.Chain([nested(depth - 1), f.StripValue()]) if depth else f.PassAll()


def put(key="r", column="anchor:", value="", **options):
    return lambda db, table: table.put(key, {column: value}, **options)


def create(name="new", families=(), **options):
    return lambda db, table: db.create_table(name, families, **options)


def read(filter):
    return lambda db, table: table.row("r", filter=filter)


PAST = {
    "key": ("4096 bytes", put(key=bytes(4 * KIB + 1))),
    "qualifier": ("16384 bytes", put(column=b"anchor:" + bytes(16 * KIB + 1))),
    "value": (
        f"{100 * MIB} bytes",
        lambda db, table: table.put("r", {"anchor:": bytes(100 * MIB + 1)}),
    ),
    "timestamp": ("year 9999", put(timestamp=1 << 62)),
    "mutations": (
        "100000 mutations",
        lambda db, table: table.mutate("r", [mutations.delete_row()] * 100_001),
    ),
    "write": (
        "at most [0-9]{9} bytes",
        lambda db, table: table.mutate("r", [mutations.set_cell("anchor:", bytes(MIB))] * 273),
    ),
    "token": ("8 to 16384", lambda db, table: table.add("r", "anchor:", 1, token="short")),
    "filter depth": ("20 deep", read(nested(21))),
    "filter terms": ("100000 terms", read(f.Interleave([f.PassAll()] * 100_000))),
    "pattern": ("too large", read(f.ValueRegex("(.{1000}a)" * 400))),
    "label": ("1 to 15", read(f.Label("a" * 16))),
    "table name": ("1 to 50", create("t" * 51)),
    "family name": ("1 to 64", create(families=["f" * 65])),
    "rule depth": ("20 deep", create(families={"f": "(" * 1000 + "maxversions=1" + ")" * 1000})),
    "rule terms": ("125 terms", create(families={"f": " or ".join(["maxversions=1"] * 126)})),
    "splits": ("10000 splits", create(splits=[str(n) for n in range(10_001)])),
    "groups": (
        "100 locality groups",
        create(locality_groups=[ostraca.LocalityGroup(f"g{n}") for n in range(100)]),
    ),
}


@pytest.mark.parametrize("limit", PAST)
def test_past_a_limit_the_error_names_it_and_nothing_changes(db, web, limit):
    words, attempt = PAST[limit]
    with pytest.raises(ostraca.InvalidArgument, match=words):
        attempt(db, web)
    assert (db.tables(), web.count()) == (["web"], 0)


def test_the_longest_key_and_qualifier_are_kept_in_every_key_order(db):
    key, column = "1a" * 2048, "f:" + "q" * 16 * KIB
    for order in ("bytewise", "descending", "natural", "url"):
        table = db.create_table(order, ["f"], key_order=order)
        table.put(key, {column: "v"})
        table.flush()
        assert table.get(key, column) == b"v"
