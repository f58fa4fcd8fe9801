"""In a cluster, tablets' owners filter and aggregate, and a query outlives a node."""

import pytest

import ostraca
from ostraca.frontends.native import queries as query_methods
from tests.support.clusters import InnerCluster

ROWS = 900
NUMBER = "CAST(CAST(f['n'] AS STRING) AS INT64)"
NUMBERS = f"(SELECT _key, {NUMBER} AS n FROM t)"


def fill(db):
    table = db.create_table("t", ["f"], splits=["0200", "0400", "0401", "0700"])
    with table.batch() as batch:
        for number in range(ROWS):
            batch.put(f"{number:04}", {"f:n": str(number * 37 % 101), "f:pad": "x" * 2000})
    return table


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with InnerCluster(tmp_path_factory.mktemp("cluster"), nodes=3) as cluster:
        assert len({tablet.owner for tablet in fill(cluster.db).tablets()}) > 1
        yield cluster


@pytest.fixture(scope="module")
def alone(db):
    fill(db)
    return db


@pytest.fixture(autouse=True)
def _short_answers(monkeypatch):
    """So that each tablet takes several fragments, and each query several calls."""
    monkeypatch.setattr(query_methods, "_ANSWER_SECONDS", 0)


@pytest.mark.parametrize(
    "query",
    [
        f"SELECT * FROM {NUMBERS} WHERE n < 30",
        f"SELECT * FROM {NUMBERS} WHERE n < 30 ORDER BY _key DESC LIMIT 150 OFFSET 7",
        f"SELECT * FROM {NUMBERS} WHERE _key BETWEEN '0150' AND '0450' OR _key LIKE '08%'",
        f"SELECT * FROM {NUMBERS} ORDER BY n DESC, _key LIMIT 12 OFFSET 3",
        f"SELECT n, RANK() OVER (ORDER BY n) FROM {NUMBERS} WHERE n > 97 ORDER BY 1",
        f"SELECT COUNT(*), MAX(n) FROM {NUMBERS} WHERE n < 0",
        f"SELECT DISTINCT [n > 5, NULL] AS a FROM {NUMBERS} ORDER BY a",
        "SELECT MOD(n, 3), COUNT(DISTINCT n), SUM(n), AVG(n), SUM(n / 4), MIN(_key), BIT_XOR(n),"
        " ROUND(STDDEV(n), 6), APPROX_QUANTILES(n, 4), HLL_COUNT.EXTRACT(HLL_COUNT.INIT(n)),"
        f" ARRAY_AGG(_key ORDER BY n, _key LIMIT 3) FROM {NUMBERS} GROUP BY 1 ORDER BY 1",
    ],
    ids=lambda query: query.replace(NUMBERS, "t")[:70],
)
def test_a_cluster_answers_as_a_folder_does(cluster, alone, query):
    assert cluster.db.explain(query).startswith("On the owner of each tablet")
    assert list(cluster.db.sql(query)) == list(alone.sql(query))


def test_a_lookup_sends_no_plan(cluster):
    assert cluster.db.explain("SELECT COUNT(*) FROM t WHERE _key IN ('1', '2')").startswith("Scan")
    assert list(cluster.db.sql("SELECT COUNT(*) FROM t WHERE FALSE AND _key < ''")) == [(0,)]


def test_an_owners_error_reaches_the_caller(cluster):
    with pytest.raises(ostraca.OutOfRange, match="division by zero"):
        cluster.db.sql(f"SELECT SUM(1 / n) FROM {NUMBERS}")


def test_a_query_goes_on_when_its_node_and_an_owner_are_lost(cluster, alone):
    query = f"SELECT * FROM {NUMBERS} WHERE n > 3"
    first, second, _ = cluster.nodes
    rows = iter(cluster.db.sql(query))
    taken = [next(rows)]
    second.crash()
    first.server.stop(0)
    first.host.close()
    cluster.nodes.remove(first)
    assert [*taken, *rows] == list(alone.sql(query))
