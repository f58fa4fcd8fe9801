"""A query that is wrong, unsupported or too large is refused, with its place in the text."""

import re
from random import Random
from unittest.mock import Mock

import pytest

import ostraca
from ostraca import FailedPrecondition, InvalidArgument
from ostraca.model.errors import Cancelled
from ostraca.runtime.context import Context
from ostraca.sql.engine import QueryEngine
from ostraca.sql.table_access import QueryAccess
from tests.sql.evaluation import REFUSED, outcome
from tests.sql.generation import LITERALS, ROUNDS, Generator


@pytest.fixture(scope="module")
def table(db):
    return db.create_table("t", ["f"])


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT x FROM t", "Unrecognized name: x [at 1:8]"),
        ("SELECT 1\nFROM  nope", "Table not found: nope [at 2:7]"),
        ("SELECT * FROM T", "Table not found: T [at 1:15]"),
        ("SELECT NOPE(1)", "Function not found: NOPE [at 1:8]"),
        ("SELECT `$CAST`(1)", "Function not found"),
        ("SELECT ST_AREA(1)", "Geography functions are not supported"),
        ("SELECT @p", "Query parameter 'p' not found"),
        ("SELECT", "Expected an expression but got end of statement [at 1:7]"),
        ("SELECT 1; SELECT 2", "Expected end of input but got keyword SELECT"),
        ("SELECT “a”", "Illegal input '“' [at 1:8]"),
        ("SELECT (SELECT 1)", "Subqueries are not supported"),
        ("SELECT 1 IN (SELECT 1)", "Subqueries are not supported"),
        ("SELECT EXISTS(SELECT 1)", "Subqueries are not supported"),
        ("SELECT ARRAY(SELECT 1)", "Subqueries are not supported"),
        ("SELECT * FROM t JOIN t u ON TRUE", "Joins are not supported"),
        ("SELECT * FROM t, t u", "Joins are not supported"),
        ("SELECT 1 UNION ALL SELECT 2", "UNION is not supported [at 1:10]"),
        ("WITH a AS (SELECT 1) SELECT 1", "WITH is not supported"),
        ("DELETE FROM t WHERE TRUE", "DELETE is not supported"),
        ("FROM t |> PIVOT(1)", "The pipe operator PIVOT is not supported"),
        ("SELECT * FROM a.b", "needs backticks"),
        ("SELECT f.name FROM t", "a column is read as ['name']"),
        ("SELECT f['n'] > 1 FROM t", "operator > for argument types: BYTES, INT64"),
        ("SELECT SUM(f['n']) FROM t", "To use text as a number, write CAST(CAST("),
        ("SELECT CAST(f['n'] AS INT64) FROM t", "cast text to STRING first"),
        ("SELECT CAST(1 AS NUMERIC)", "not supported: NUMERIC"),
        ("SELECT _key, COUNT(*) FROM t", "column _key, which is neither grouped nor aggregated"),
        ("SELECT f FROM t GROUP BY f", "Grouping by values of type MAP<BYTES, BYTES>"),
        ("SELECT * FROM t(latest_n => 1)", "latest_n needs with_history => TRUE"),
        ("SELECT * FROM t(with_history => TRUE, as_of => NULL)", "as_of cannot go with"),
        ("SELECT * FROM t(when_ => 1)", "not when_"),
        ("SELECT * FROM UNPACK((SELECT * FROM t))", "UNPACK needs a column read with_history"),
        ("SELECT VIEW_PARAMETERS('a')", "only in a view"),
    ],
)
def test_the_message_names_the_fault(db, table, query, message):
    with pytest.raises(InvalidArgument, match=re.escape(message)):
        db.sql(query)


def nested(wrapper, times, core):
    before, after = wrapper.split("?")
    return before * times + core + after * times


TOO_LARGE = {
    "characters": "SELECT 1" + " " * 2**20,
    "tokens": "SELECT " + "1, " * 30_000,
    "parentheses": "SELECT " + nested("(?)", 5000, "1"),
    "sum": "SELECT 1" + " + 1" * 5000,
    "negations": "SELECT " + "NOT " * 5000 + "TRUE",
    "subscripts": "SELECT [1]" + "[0]" * 5000,
    "types": "SELECT CAST(NULL AS " + nested("STRUCT<?>", 5000, "INT64") + ")",
    "subqueries": nested("SELECT * FROM (?)", 5000, "SELECT 1"),
    "unpacking": "FROM " + nested("UNPACK(?)", 5000, "t"),
    "pipes": "SELECT 1 a" + " |> SET a = a + 1" * 2000,
    "columns": "SELECT 1 a" + " |> SELECT *, *" * 40,
    "structs": "SELECT 1 a" + " |> SELECT (a, a) a" * 40,
    "aliases": f"SELECT CONCAT({'x, ' * 5000} x) a FROM UNNEST(['']) x ORDER BY {'a, ' * 5000} a",
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_a_query_past_a_limit_is_refused(name):
    kind, message = outcome(TOO_LARGE[name])
    assert kind == REFUSED
    assert "at most" in message


def test_queries_just_within_the_limits_run():
    assert outcome("SELECT 1" + " + 1" * 90)[1] == [[91]]
    assert outcome("SELECT " + nested("ABS(?)", 90, "-1"))[1] == [[1]]
    assert outcome(nested("SELECT * FROM (?)", 90, "SELECT 1"))[1] == [[1]]
    assert outcome("SELECT 1 a" + " |> SET a = a + 1" * 190)[1] == [[191]]
    assert outcome("SELECT FALSE" + " OR 1 = 2" * 3000)[1] == [[False]]


WRAPPERS = [
    "(?)",
    "-ABS(?)",
    "(?" + " + 1" * 40 + ")",
    "(?" + " * 1" * 30 + " | 1" * 30 + ")",
    "CASE WHEN ? BETWEEN 0 AND 1 THEN 1 END",
    "[?][0]",
    "STRUCT(? AS a).a",
    "SAFE_CAST(? AS INT64)",
    "ARRAY_TRANSFORM([1], x -> ?)[0]",
    "IF(TRUE AND (? IN (1, 2) OR FALSE), 1, 0)",
]


@pytest.mark.parametrize("seed", ROUNDS)
def test_any_nesting_is_answered_or_refused(seed):
    """Compiled code has no check on the depth of its calls, and would crash."""
    random, kinds = Random(seed), set()
    for _ in range(40):
        expression = "1"
        for wrapper in random.choices(WRAPPERS, k=random.choice([5, 10, 30, 300])):
            expression = wrapper.replace("?", expression)
        query = nested("SELECT * FROM (?)", random.choice([0, 40]), f"SELECT {expression}")
        kind, detail = outcome(query)
        assert kind == ["INT64"] or "nested at most" in detail
        kinds.add(str(kind))
    assert len(kinds) == 2


@pytest.mark.parametrize("seed", ROUNDS)
def test_mangled_queries_give_an_answer_or_a_clear_error(seed):
    """`outcome` lets any other exception through."""
    random = Random(seed)
    generator = Generator(random)
    samples = [generator.query()[0] for _ in range(30)]
    generator = Generator(random)
    samples += [f"SELECT {generator.expression(type, 2)}" for type in [*LITERALS] * 10]
    samples = [re.findall(r"'[^']*'|\w+|\S", sample) for sample in samples]
    words = sorted({word for sample in samples for word in sample}) + list("'\"`\\@?{\0é")
    kinds = set()
    for _ in range(1500):
        tokens = list(random.choice(samples))
        for _ in range(random.choice([1, 1, 2])):
            at = random.randrange(len(tokens))
            tokens[at : at + random.choice([0, 1, 1])] = random.sample(
                words, random.choice([0, 1, 1])
            )
        kind, detail = outcome(" ".join(tokens))
        assert kind != REFUSED or re.search(r"\[at \d+:\d+\]$", detail)
        kinds.add(kind if isinstance(kind, str) else "answered")
    assert kinds >= {REFUSED, "answered"}


MANY = "UNNEST(GENERATE_ARRAY(1, 16000)) a, UNNEST(GENERATE_ARRAY(1, 16000)) b"
WIDE = "REPEAT(CAST(b AS STRING), 9999)"


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT {WIDE} FROM {MANY} ORDER BY 1",
        f"SELECT DISTINCT {WIDE} FROM {MANY}",
        f"SELECT ARRAY_AGG({WIDE}) FROM {MANY}",
        f"SELECT COUNT(DISTINCT {WIDE}) FROM {MANY}",
        f"SELECT LAG({WIDE}) OVER (ORDER BY b) FROM UNNEST(GENERATE_ARRAY(1, 16000)) b",
        f"SELECT ARRAY_TRANSFORM(GENERATE_ARRAY(1, 16000), b -> {WIDE})",
        "SELECT REGEXP_EXTRACT_ALL(REPEAT('a', 1000000), 'a')",
        "SELECT JSON_QUERY(CONCAT('[', REPEAT('[],', 300000), '1]'), '$')",
        "SELECT 'a' s" + " |> SET s = s || s" * 60,
        "SELECT [1] s" + " |> SET s = ARRAY_CONCAT(s, s)" * 60,
    ],
    ids=lambda query: query[:30],
)
def test_a_query_stays_within_the_memory_that_it_is_given(tmp_path, query):
    with ostraca.open(tmp_path, memory="16MiB") as db:
        with pytest.raises(FailedPrecondition, match=r"needs over 16.0 MiB of memory"):
            db.sql(query)
        assert list(db.sql(f"SELECT a, b FROM {MANY} LIMIT 1 OFFSET 16001")) == [(2, 2)]


@pytest.mark.parametrize(
    "call",
    [
        "FORMAT({})",
        "FORMAT_DATE({}, CURRENT_DATE())",
        "FORMAT_TIMESTAMP({}, CURRENT_TIMESTAMP())",
        "PARSE_DATE({}, REPEAT('%', 5000))",
        "PARSE_TIMESTAMP({}, REPEAT('%', 5000))",
    ],
)
def test_a_format_string_has_a_limit(db, call):
    longest = "REPEAT('%%', 5000)"
    assert len(list(db.sql(f"SELECT {call.format(longest)}"))) == 1
    with pytest.raises(ostraca.OutOfRange, match="at most 10000 characters"):
        list(db.sql(f"SELECT {call.format(longest + ' || CHR(32)')}"))


def test_the_widest_number_is_grouped(db):
    (row,) = db.sql("""SELECT FORMAT("%'.1000000d", 1234) AS text""")
    assert row.text == "0" + ",000" * 333_331 + ",001,234"


@pytest.mark.parametrize("checks", [0, 5, 10])
def test_planning_stops_once_nobody_wants_the_result(checks):
    class Impatient(Context):
        left = checks

        def check(self):
            self.cancelled, self.left = self.left == 0, self.left - 1
            super().check()

    query = f"SELECT [{', '.join(['1 + 1'] * 2000)}]"
    access = QueryAccess("projects/p/instances/i", Mock(), Mock(), Mock())
    with pytest.raises(Cancelled):
        QueryEngine(1 << 24).prepare(query, (), access, Impatient())
