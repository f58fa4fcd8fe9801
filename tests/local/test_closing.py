"""However a node ends, its log keeps what it has not flushed, and its folder can be opened."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

import ostraca
from tests.support.places import Place
from tests.support.waiting import eventually


def test_work_that_outlasts_a_node_releases_none_of_its_log(tmp_path):
    with closing(Place(tmp_path)) as place:
        place.db.create_table("t", ["f"]).put("row", {"f:": "only in the log"})
        place.folder.tablet_server.abandon()
        place.folder.tablet_server.release_log()
        place.reopen()
        assert place.db.table("t").get("row", "f:") == b"only in the log"


def test_ctrl_c_during_close_still_frees_the_folder(tmp_path):
    def interrupt(name):
        raise KeyboardInterrupt

    place = Place(tmp_path)
    place.db.create_table("t", ["f"]).put("row", {"f:": "kept"})
    place.folder.files.create = interrupt
    with pytest.raises(KeyboardInterrupt):
        place.close()
    with ostraca.open(tmp_path) as db:
        assert db.table("t").get("row", "f:") == b"kept"


@pytest.mark.parametrize("end", [Place.reopen, Place.crash])
def test_calls_under_way_end_with_our_errors_and_what_was_acknowledged_stays(tmp_path, end):
    def repeat(call):
        with suppress(ostraca.Error):
            for n in itertools.count():
                call(n)

    def put(n):
        table.put(f"{n:06}", {"f:": bytes(1000)})
        acknowledged.append(b"%06d" % n)

    acknowledged = []
    with closing(Place(tmp_path)) as place, ThreadPoolExecutor(5) as pool:
        table = place.db.create_table("t", ["f"])
        calls = [
            put,
            lambda n: table.compact(),
            lambda n: table.split(f"{n:06}"),
            lambda n: table.delete_prefix("other"),
            lambda n: table.count(),
        ]
        threads = [pool.submit(repeat, call) for call in calls]
        try:
            eventually(lambda: len(acknowledged) > 20)
        finally:
            end(place)
        for thread in threads:
            thread.result()
        assert set(acknowledged) <= {row.key for row in place.db.table("t").scan()}
