"""A lone caller commits its own write."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import ostraca
from ostraca.storage.disk import RealDisk
from tests.support.waiting import eventually


@pytest.fixture
def disk(monkeypatch):
    """Calls its `on_sync` before each sync."""
    watcher, sync = SimpleNamespace(on_sync=lambda: None), RealDisk.sync
    monkeypatch.setattr(RealDisk, "sync", lambda *given: (watcher.on_sync(), sync(*given)))
    return watcher


@pytest.fixture
def table(tmp_path):
    with ostraca.open(tmp_path) as db:
        yield db.create_table("t", ["f"])


def test_a_write_that_arrives_during_a_callers_own_commit_follows_it(table, disk):
    entered, go_on, counts = threading.Event(), threading.Event(), []

    def hold_the_caller():
        if threading.current_thread().name.startswith("caller"):
            entered.set()
            go_on.wait(60)

    def count_until_held():
        counts.append(table.increment("row", "f:"))
        return entered.is_set()

    disk.on_sync = hold_the_caller
    with ThreadPoolExecutor(1, "caller") as callers, ThreadPoolExecutor(1) as others:
        first = callers.submit(eventually, lambda: any(count_until_held() for _ in range(100)))
        assert entered.wait(60)
        durable = len(counts)
        second = others.submit(table.increment, "row", "f:")
        assert table.get_counter("row", "f:") == durable
        go_on.set()
        assert first.result()
        assert (counts[-1], second.result()) == (durable + 1, durable + 2)


def test_a_thread_that_handles_signals_leaves_commits_to_the_committer(table, disk):
    syncers = set()
    disk.on_sync = lambda: syncers.add(threading.current_thread())
    before = signal.signal(signal.SIGTERM, lambda *_: None)
    try:
        for _ in range(50):
            table.put("row", {"f:": "value"})
    finally:
        signal.signal(signal.SIGTERM, before)
    assert syncers
    assert threading.current_thread() not in syncers
