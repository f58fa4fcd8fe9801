"""Each filter in filters.txt gives the answer under it, which is HBase's: see slow_filters.py."""

from pathlib import Path

import pytest
from thriftpy2.thrift import TApplicationException

from tests.support.thrift import hbase_client, serve_thrift

HERE = Path(__file__).parent
LINES = (HERE / "filters.txt").read_text().splitlines()
ANSWERS = {text: answer[3:] for text, answer in zip(LINES[::2], LINES[1::2], strict=True)}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filters")
    with serve_thrift(folder) as server, hbase_client(server.thrift_address) as hbase:
        hbase.create_table("t", {"b": {}, "a": {}})
        for key, column, time, value in map(
            str.split, (HERE / "cells.txt").read_text().splitlines()
        ):
            hbase.table("t").put(key, {column: value}, timestamp=int(time))
        yield hbase.table("t")


def answer(table, text, **options):
    def shown(value):
        return "".join(chr(byte) if byte >= 32 else f"\\x{byte:02X}" for byte in value)

    try:
        rows = list(table.scan(filter=text, sorted_columns=True, **options))
    except TApplicationException:
        return "refused"
    lines = [[key, *(b"%b=%b" % cell for cell in row.items())] for key, row in rows]
    return " | ".join(shown(b" ".join(line)) for line in lines) or "nothing"


@pytest.mark.parametrize("text", ANSWERS)
def test_a_filter_gives_hbases_answer(table, text):
    assert answer(table, text) == answer(table, text, batch_size=1) == ANSWERS[text]


def test_an_inclusive_stop_follows_the_scans_direction(table):
    text = "InclusiveStopFilter('r3') AND FirstKeyOnlyFilter()"
    assert answer(table, text, reverse=True) == "s1 a:city=Rome | r3 b:size=9"


@pytest.mark.parametrize(
    "text",
    [
        "(" * 10_000 + "KeyOnlyFilter()" + ")" * 10_000,
        "SKIP " * 10_000 + "KeyOnlyFilter()",
        " OR ".join(["RowFilter(=, 'regexstring:a')"] * 33),
        "RowFilter(=, 'regexstring:(a{1000}){1000}')",
        "PrefixFilter('" + "''" * 30_000,
    ],
    ids=lambda text: text[:20],
)
def test_a_filter_past_a_limit_is_refused(table, text):
    assert answer(table, text) == "refused"
