"""The functions that the oracle does not have, and Bigtable's departures from it."""

import pytest

from tests.sql.evaluation import outcome

NUMBERS = "FROM UNNEST([3, 1, NULL, 3, 2, 3, 2, 9]) x"
MANY = "FROM UNNEST(GENERATE_ARRAY(1, 5000)) x"


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (r"TO_INT64(b'\xff\xff\xff\xff\xff\xff\xff\xfe')", -2),
        (r"TO_FLOAT32(b'\x3f\xc0\x00\x00')", 1.5),
        (r"TO_FLOAT64(FROM_HEX('c004000000000000'))", -2.5),
        (r"TO_VECTOR32(FROM_HEX('3f80000040000000'))", [1.0, 2.0]),
        (r"TO_VECTOR64(FROM_HEX('3ff0000000000000'))", [1.0]),
        (r"EUCLIDEAN_DISTANCE(TO_VECTOR32(FROM_HEX('3f80000040000000')), [4, 6.0])", 5.0),
        (r"COSINE_DISTANCE([0, 1], TO_VECTOR32(FROM_HEX('3f80000000000000')))", 1.0),
        ("SAFE.TO_INT64(b'short')", None),
        ("b'a' IN UNNEST(['a', 'é'])", True),
        ("""JSON_VALUE(b'{"a": 1.50}', '$.a')""", "1.50"),
        ("ARRAY_LAST_N([1, 2, 3], 2)", [2, 3]),
        ("ARRAY_OFFSET([1, 2, 1], 1, 'LAST')", 2),
        ("ARRAY_OFFSET([1, 2, 3], e -> e > 1)", 1),
        ("ARRAY_OFFSET([1], 5)", None),
        ("TO_BASE32(b'abcde\\xff')", "MFRGGZDF74======"),
        ("FROM_BASE32('MFRGGZDF74======')", b"abcde\xff"),
        ("INSTR(REPEAT('a', 1000000), REPEAT('a', 99999) || 'b' || REPEAT('a', 99999), -1)", 0),
        (
            r"NORMALIZE('e' || REPEAT('\u0301\u0316', 50000))"
            r" = 'é' || REPEAT('\u0316', 50000) || REPEAT('\u0301', 49999)",
            True,
        ),
        (
            "MAX(s) FROM (SELECT SUM(x) OVER (ORDER BY x ROWS BETWEEN 2500 PRECEDING"
            f" AND 1 PRECEDING) s {MANY})",
            sum(range(2500, 5000)),
        ),
        ("NORMALIZE('e\\u0301')", "é"),
        ("NORMALIZE_AND_CASEFOLD('Ⅸ', NFKC)", "ix"),
        ("CAST(LAST_DAY(DATE '2024-02-03') AS STRING)", "2024-02-29"),
        ("CAST(LAST_DAY(DATE '2008-11-10', WEEK(MONDAY)) AS STRING)", "2008-11-16"),
        ("CAST(LAST_DAY(DATE '9999-02-03', YEAR) AS STRING)", "9999-12-31"),
        ("FORMAT_TIMESTAMP('%k|%l|%R|%P', TIMESTAMP '2020-01-01 13:05:00')", "13| 1|13:05|pm"),
        ("UNIX_SECONDS(PARSE_TIMESTAMP('%FT%T%Ez', '1970-01-01T01:00:01+01:00'))", 1),
        ("CURRENT_DATE = DATE(CURRENT_TIMESTAMP())", True),
        (f"COUNT(DISTINCT RAND()) {NUMBERS} WHERE RAND() != RAND()", 8),
        (f"ANY_VALUE(x) {NUMBERS} WHERE x IS NULL OR x = 9", 9),
        (f"APPROX_COUNT_DISTINCT(x / 2) {NUMBERS}", 4),
        (f"APPROX_QUANTILES(x, 2) {NUMBERS}", [1, 3, 9]),
        (f"APPROX_TOP_COUNT(x, 2) {NUMBERS}", [[3, 3], [2, 2]]),
        (f"APPROX_TOP_SUM(x, x * x, 2) {NUMBERS}", [[9, 81], [3, 27]]),
        ("HLL_COUNT.EXTRACT(NULL)", 0),
        (f"HLL_COUNT.INIT(x) {NUMBERS} WHERE FALSE", None),
        (f"ROUND(HLL_COUNT.EXTRACT(HLL_COUNT.INIT(x, 14)), -2) {MANY}", 5000.0),
        (
            f"HLL_COUNT.MERGE(s) FROM (SELECT HLL_COUNT.INIT(x & 63) s {MANY} GROUP BY x > 9)",
            64,
        ),
    ],
)
def test_value(expression, value):
    assert outcome(f"SELECT {expression}")[1] == [[value]]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("TO_INT64(b'12')", "TO_INT64 takes 8 bytes, not 2"),
        ("COSINE_DISTANCE(TO_VECTOR32(b'123'), [1])", "TO_VECTOR32 takes a multiple of 4 bytes"),
        ("SUM(x) FROM UNNEST([9223372036854775807, 1, -5]) x", "int64 overflow"),
        ("HLL_COUNT.EXTRACT(b'no sketch')", "invalid or incompatible HLL++ sketch"),
        (f"HLL_COUNT.INIT(x, 30) {NUMBERS}", "from 10 to 24"),
        (
            "REGEXP_CONTAINS(REPEAT('a', 1000000), '.*a.{999}')",
            "a pattern this large reads at most",
        ),
        ("INSTR(REPEAT('a', 1000000), REPEAT('a', 500000), 1, 400000)", "at most 536 occurrences"),
        ("JSON_QUERY(REPEAT('[', 600) || REPEAT(']', 600), '$')", "recursion"),
        ("CAST(CAST(b'NA' AS STRING) AS INT64)", "bad int64 value, in a cast to INT64 of 'NA'"),
    ],
)
def test_failure(expression, message):
    kind, text = outcome(f"SELECT {expression}")
    assert kind == "failed"
    assert message in text


def test_a_sort_that_merges_several_runs_is_stable():
    query = "SELECT x FROM UNNEST(GENERATE_ARRAY(1, 9000)) x ORDER BY MOD(x, 7) DESC"
    expected = [[x] for x in sorted(range(1, 9001), key=lambda x: -(x % 7))]
    assert outcome(query)[1] == expected
    assert outcome(f"{query} LIMIT 1300 OFFSET 5")[1] == expected[5:1305]
