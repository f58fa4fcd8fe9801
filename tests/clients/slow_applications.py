"""Libraries written for Cloud Bigtable, unchanged, each in an environment of its own."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent / "applications"

pytestmark = pytest.mark.timeout(900)


def test_feast_serves_the_newest_features_and_tears_its_table_down(run):
    assert run("uv", "run", "--quiet", "--script", HERE / "feature_store.py").splitlines()[-3:] == [
        "trips: [1000, 1499, None]",
        "after a push: [7, 1499, None]",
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
