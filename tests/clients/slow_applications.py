"""Libraries written for Cloud Bigtable or HBase, unchanged, each in an environment of its own."""

from pathlib import Path

import pytest

from tests.support.thrift import serve_thrift

HERE = Path(__file__).parent / "applications"

pytestmark = pytest.mark.timeout(900)


def test_feast_serves_the_newest_features_and_tears_its_table_down(run):
    assert run("uv", "run", "--quiet", "--script", HERE / "feature_store.py").splitlines()[-3:] == [
        "trips: [1000, 1499, None]",
        "after a push: [7, 1499, None]",
        "tables: 1, then 0",
    ]


def test_feasts_hbase_store_does_so_through_thrift(run, tmp_path):
    with serve_thrift(tmp_path / "data") as server:
        aimed = ["env", f"BIGTABLE_EMULATOR_HOST={server.address}"]
        port = server.thrift_address.split(":")[1]
        printed = run(*aimed, "uv", "run", "--quiet", "--script", HERE / "feature_store.py", port)
    assert printed.splitlines()[-3:] == [
        "trips: [1000, 1499]",
        "after a push: [7, 1499]",
        "tables: 1, then 0",
    ]


def test_langchain_keeps_chat_histories_and_documents(run):
    assert run("uv", "run", "--quiet", "--script", HERE / "chat.py").splitlines() == [
        "history: ['hello', 'hi', 'bye']",
        "after clearing: [] ['other']",
        "documents: [('first', 'en'), ('second', 'fr')]",
        "after deleting: [('second', 'fr')]",
    ]


def test_langchain_searches_vectors(run):
    assert run("uv", "run", "--quiet", "--script", HERE / "vectors.py").splitlines() == [
        "cosine: north northeast",
        "euclidean: northeast north",
        "diverse: north south",
        "by key: south",
        "by value: east south",
        "by text: east",
        "by columns: north northeast",
        "after deleting: northeast east",
    ]
