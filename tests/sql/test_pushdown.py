"""What the optimizer pushes into the scan changes what is read, and never the answer."""

from random import Random

import pytest
from google.cloud.bigtable_admin_v2.types import Type

from ostraca import Micros, OutOfRange
from ostraca.catalog.tables import SetAttribute
from ostraca.sql import statement
from ostraca.sql.key_schema import key_schema, ordered_code

_INT = {"int64_type": {"encoding": {"big_endian_bytes": {}}}}
_CODE = {"int64_type": {"encoding": {"ordered_code_bytes": {}}}}
_RAW = {"bytes_type": {"encoding": {"raw": {}}}}
_TEXT = {"string_type": {"encoding": {"utf8_bytes": {}}}}
SCHEMAS = {
    "delimited": ([_TEXT, _INT, _RAW], {"delimited_bytes": {"delimiter": b"#"}}),
    "ordered": ([_RAW, _CODE, _TEXT], {"ordered_code_bytes": {}}),
    "escaped": ([_INT, _RAW, _RAW], {"ordered_code_bytes": {}}),
    "single": ([_CODE], {"singleton": {}}),
}
WORDS = ["", "a", "a!", "a\0", "a\0\0", "a\1", "a1", "a10", "a2", "ab", "b", "é", "x.com/a"]
NUMBERS = [-(2**63), -300, -65, -1, 0, 1, 63, 64, 256, 2**63 - 1]


def set_schema(db, table, types, encoding):
    fields = [{"field_name": f"k{at}", "type_": type} for at, type in enumerate(types)]
    stored = Type.Struct.serialize(Type.Struct(fields=fields, encoding=encoding))
    entry = db._backend.admin.alter_table(
        table.path, [SetAttribute("google.row_key_schema", stored)]
    )
    return key_schema(entry)


def encode(schema, values):
    parts = [schema.escape(field.encode(v)) for field, v in zip(schema.fields, values, strict=True)]
    if schema.escaped:
        while parts[1:] and not parts[-1]:
            parts.pop()
        parts = [part or b"\0\0" for part in parts]
    return schema.separator.join(parts)


def fill(table, keys, random):
    with table.batch() as batch:
        for key in keys:
            for column in random.sample(["f:a", "f:b", "f:", "g:a", "g:c"], random.randint(1, 3)):
                for time in random.sample(range(1, 6), random.randint(1, 3)):
                    batch.put(key, {column: random.choice("xyz")}, timestamp=Micros(time))
            if random.random() < 0.3:  # A short row with one version of each cell comes whole.
                batch.delete(key)
                batch.put(key, {"f:a": "x", "g:z": "y"}, timestamp=Micros(random.randint(1, 5)))


def condition(random, columns, depth=2):
    """`columns` has the choices of literals for each."""
    if depth and random.random() < 0.6:
        left, right = (condition(random, columns, depth - 1) for _ in "lr")
        return random.choice(
            [f"({left} AND {right})"] * 3 + [f"({left} OR {right})", f"NOT {left}"]
        )
    column = random.choice([*columns])
    a, b = random.choices(columns[column], k=2)
    sign = random.choice(["=", "=", "=", "<", "<=", ">", ">=", "!="])
    forms = [f"{column} {sign} {a}"] * 4 + [f"{a} {sign} {column}", f"{column} IS NULL"]
    forms += [f"{column} IN ({a}, {b}, NULL)", f"{column} BETWEEN {a} AND {b}"]
    if a.endswith("'"):
        forms += [f"STARTS_WITH({column}, {a})", f"{column} LIKE {a[:-1]}{random.choice('%_')}'"]
    return random.choice(forms)


def random_query(random, name, columns):
    versions = ["", "", "(as_of => TIMESTAMP_MICROS(3))"]
    source, where = name + random.choice(versions), condition(random, columns)
    limit = random.choice(["", " LIMIT 3", " LIMIT 2 OFFSET 2"])
    order = random.choice(["", " ORDER BY _key", " ORDER BY _key DESC", " ORDER BY g['c'], _key"])
    history = f"{name}(with_history => TRUE, after => TIMESTAMP_MICROS(1), latest_n => 2)"
    keys_only = condition(random, {c: v for c, v in columns.items() if "[" not in c})
    return random.choice(
        [
            f"SELECT _key, f['a'], g['c'], f[''] FROM {source} WHERE {where}{order}{limit}",
            f"SELECT *, f['b'] FROM {source} WHERE {where}{order}{limit}",
            f"SELECT _key, g FROM {source}{order}{limit}",
            f"SELECT f['a'], COUNT(*) FROM {source} WHERE {where} GROUP BY 1 ORDER BY 1",
            f"SELECT _key FROM (SELECT _key, * FROM {source}{order}{limit}) WHERE {where}",
            f"SELECT _key, e FROM {source}, UNNEST(MAP_KEYS(g)) e WHERE {where}{limit}",
            f"SELECT _key, f['a'], g FROM {history} WHERE {keys_only}{limit}",
            f"SELECT * FROM UNPACK((SELECT _key, f['b'] FROM {history} WHERE {keys_only})){limit}",
        ]
    )


def literal(word, prefix=""):
    return f"{prefix}'" + word.replace("\0", r"\x00").replace("\1", r"\x01") + "'"


def assert_same_without_pushdown(db, monkeypatch, random, name, columns):
    columns = columns | {"f['a']": ["'x'", "'y'"], "g['c']": ["'z'"]}
    queries = [random_query(random, name, columns) for _ in range(80)]
    pushed = [list(db.sql(query)) for query in queries]
    assert sum(map(bool, pushed)) > 25
    monkeypatch.setattr(statement, "optimize", lambda plan, bytewise: plan)
    for query, rows in zip(queries, pushed, strict=True):
        assert list(db.sql(f"{query} ")) == rows, query


@pytest.mark.parametrize("order", ["bytewise", "descending", "natural", "url"])
def test_conditions_on_the_key(db, monkeypatch, order):
    random = Random(order)
    table = db.create_table(f"in-{order}", ["g", "f"], key_order=order, splits=["a1", "b"])
    fill(table, WORDS[1:], random)
    literals = [literal(word) for word in WORDS]
    columns = {"_key": literals, "CAST(_key AS STRING)": literals}
    assert_same_without_pushdown(db, monkeypatch, random, f"in-{order}", columns)


@pytest.mark.parametrize("name", SCHEMAS)
def test_conditions_on_the_fields_of_a_key(db, monkeypatch, name):
    random = Random(name)
    table = db.create_table(name, ["g", "f"])
    schema = set_schema(db, table, *SCHEMAS[name])
    choices = {"INT64": NUMBERS, "STRING": WORDS, "BYTES": [word.encode() for word in WORDS]}
    rows = {tuple(random.choice(choices[f.type.kind]) for f in schema.fields) for _ in range(60)}
    fill(table, [encode(schema, row) for row in sorted(rows)], random)
    names = [field.name for field in schema.fields]
    assert set(db.sql(f"SELECT {', '.join(names)} FROM {name}")) == rows
    texts = [literal(word) for word in WORDS]
    columns = {
        f.name: [*map(str, NUMBERS)] if f.type.kind == "INT64" else texts for f in schema.fields
    }
    assert_same_without_pushdown(db, monkeypatch, random, name, columns)


def test_ordered_codes_are_googles():
    codes = {0: "80", 3: "83", -1: "7f", 63: "bf", 64: "c040", -64: "40", -65: "3fbf"}
    codes |= {2**63 - 1: "ffc07fffffffffffffff", -(2**63): "003f8000000000000000"}
    assert {number: ordered_code(number).hex() for number in codes} == codes


@pytest.fixture(scope="module")
def visits(db):
    table = db.create_table("visits", ["v", "w"])
    table.set_key_parts(["site", "day"])
    table.put("no delimiter", {"v:n": "1"})
    return table


@pytest.mark.parametrize(
    ("rest", "lines"),
    [
        ("WHERE _key = @key", ['keys: b"k"', 'cells: v[b"n"]', "versions: the newest 1"]),
        ("WHERE _key IN ('b', 'a') AND w['x'] > ''", ['keys: b"a"; b"b"', "rows: those that"]),
        ("WHERE _key LIKE 'ab%z'", ['keys: starting with b"ab"']),
        ("WHERE _key >= 'a' AND _key < 'c'", ['keys: from b"a" before b"c"']),
        ("WHERE _key = 'a' AND _key = 'b'", ["keys: none"]),
        ("WHERE _key = 'a' OR v['n'] = '1'", ["keys: all"]),
        ("WHERE site = 'x' AND day >= '05'", ['keys: from b"x#05" before b"x$"']),
        ("ORDER BY _key DESC LIMIT 5", ["Scan visits, in reverse", "rows: the first 5"]),
        ("ORDER BY 1 LIMIT 5", ["keeping the first 5"]),
        ("(as_of => '2020-01-01')", ["the newest 1 before 2020-01-01T00:00:00.000001Z"]),
    ],
)
def test_the_plan_says_what_is_read(db, visits, rest, lines):
    plan = db.explain(f"SELECT v['n'] FROM visits {rest}", key="k")
    assert all(line in plan for line in lines), plan


def test_a_key_that_does_not_fit_its_schema_fails_only_queries_of_its_fields(db, visits):
    assert list(db.sql("SELECT _key FROM visits")) == [(b"no delimiter",)]
    with pytest.raises(OutOfRange, match=r"b'no delimiter' does not fit .* 1 parts, not 2"):
        db.sql("SELECT site FROM visits")
