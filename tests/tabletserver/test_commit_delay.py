"""When a group commit waits for the callers of the last."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ostraca.tabletserver.commit_delay import CommitDelay
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.waiting import eventually


def waits(delay, groups, answered, queued, returning, size=4000):
    """How many of so many like groups it waits after."""
    count = 0
    for _ in range(groups):
        waiting = delay.expect(answered, queued, size)
        for _ in range(returning):
            delay.arrive()
        if waiting:
            delay.wait(0)
            count += 1
    return count


def test_a_lone_caller_never_waits():
    assert waits(CommitDelay(), 100, answered=1, queued=0, returning=1) == 0


def test_callers_who_come_back_are_always_waited_for():
    assert waits(CommitDelay(), 100, answered=32, queued=0, returning=32) == 100


def test_a_bulk_load_never_waits():
    assert waits(CommitDelay(), 100, answered=4, queued=0, returning=4, size=2**20) == 0


def test_callers_who_do_not_come_back_are_seldom_waited_for():
    assert waits(CommitDelay(), 1000, answered=8, queued=8, returning=1) < 20


def test_nor_is_a_stream_of_writes_that_does_not_depend_on_the_answers():
    assert waits(CommitDelay(), 1000, answered=16, queued=10, returning=16) < 20


def test_waiting_resumes_when_it_pays_again():
    delay = CommitDelay()
    waits(delay, 1000, answered=8, queued=8, returning=1)
    assert waits(delay, 1000, answered=32, queued=0, returning=32) > 850


def test_callers_on_a_slow_log_come_to_share_each_sync(tmp_path, monkeypatch):
    with closing(Place(tmp_path, options=Options(commit_delay=True))) as place:
        table, node = place.db.create_table("t", ["f"]), place.folder.tablet_server
        append, first = node.log.append, threading.Event()

        def slowly(record):
            first.set()
            time.sleep(0.02)
            append(record)

        def write(caller):
            if caller:  # These begin as a second crowd.
                first.wait(60)
            for _ in range(10):
                table.put(str(caller), {"f:": "v"})

        def syncs_for_ten_writes_each():
            first.clear()
            before = node.stats().syncs
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(write, range(4)))
            return node.stats().syncs - before

        monkeypatch.setattr(node.log, "append", slowly)
        eventually(lambda: syncs_for_ten_writes_each() <= 13)  # Two crowds take about 20.
