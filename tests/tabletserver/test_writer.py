"""What waits for what on the write path, with the disk held up by the test."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import ostraca
from ostraca.backend.data import WriteRequest
from ostraca.model.errors import StorageFailed
from ostraca.model.limits import KIB, MIB
from ostraca.model.mutations import INCREMENT, NOW, SET, Mutation, RowWrite, pack_int
from ostraca.runtime.context import BLOCKING
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.waiting import eventually

PATIENCE = 60


class Hold:
    """Stops calls of a method until the block ends, and then lets them go on, or fails them."""

    def __init__(self, owner, name, error=None):
        self.reached, self._released = threading.Event(), threading.Event()
        self._owner, self._name, method = owner, name, getattr(owner, name)

        def held(*arguments):
            if not self._released.is_set():
                self.reached.set()
                assert self._released.wait(PATIENCE)
                if error:
                    raise error
            return method(*arguments)

        setattr(owner, name, held)

    def __enter__(self):
        return self

    def wait(self):
        assert self.reached.wait(PATIENCE)

    def __exit__(self, *_):
        self._released.set()


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False))) as place:
        yield place


def submit(place, table, key, mutation):
    request = WriteRequest(table._entry(), [RowWrite(key, [mutation])])
    return place.folder.data.write(request, BLOCKING)


def increment():
    return Mutation(INCREMENT, "f", b"n", 0, pack_int(1))


def test_a_counter_that_needs_the_disk_holds_up_only_its_own_row(place):
    table = place.db.create_table("t", ["f"])
    table.increment("cold", "f:n")
    place.reopen()
    with Hold(place.folder.files._disk, "read") as disk:
        table = place.db.table("t")
        first = submit(place, table, b"cold", increment())
        disk.wait()
        reset = submit(place, table, b"cold", Mutation(SET, "f", b"n", NOW, pack_int(10)))
        last = submit(place, table, b"cold", increment())
        table.put("other", {"f:": "v"})
        assert not any(each.done() for each in (first, reset, last))
    last.result(PATIENCE)
    values = [int.from_bytes(cell.value) for cell in table.cells("cold", versions="all")]
    assert values == [11, 10, 2, 1]


def test_increments_of_one_row_share_a_sync_and_each_sees_those_before(place):
    table, server = place.db.create_table("t", ["f"]), place.folder.tablet_server
    table.increment("hot", "f:n")
    syncs = server.stats().syncs
    with Hold(server.log, "append") as log:
        futures = [submit(place, table, b"hot", increment())]
        log.wait()
        futures += [submit(place, table, b"hot", increment()) for _ in range(99)]
        assert table.get_counter("hot", "f:n") == 1
    assert not any(future.result(PATIENCE).failures for future in futures)
    assert (table.get_counter("hot", "f:n"), server.stats().syncs - syncs) == (101, 2)


def test_a_write_that_saw_a_change_fails_with_it(place):
    table = place.db.create_table("t", ["f"])
    table.increment("row", "f:n")
    with Hold(place.folder.tablet_server.log, "append", StorageFailed("no space")) as log:
        futures = [submit(place, table, b"row", increment())]
        log.wait()
        futures += [submit(place, table, b"row", increment()) for _ in range(2)]
        unrelated = submit(place, table, b"other", increment())
    assert all(isinstance(each.exception(PATIENCE), ostraca.Unavailable) for each in futures)
    assert not unrelated.result(PATIENCE).failures
    assert table.increment("row", "f:n") == 2


def test_a_range_drop_on_a_slow_disk_holds_up_only_writes_to_that_range(place):
    table, other = (place.db.create_table(name, ["f"]) for name in ("t", "other"))
    for key in ("a1", "b1"):
        table.increment(key, "f:n")
    with ThreadPoolExecutor(1) as pool, Hold(place.folder.files, "create") as disk:
        drop = pool.submit(table.delete_prefix, "a")
        disk.wait()
        within = submit(place, table, b"a1", increment())
        assert (table.increment("b1", "f:n"), other.increment("a1", "f:n")) == (2, 1)
        other.split("m")
        assert not within.done()
    drop.result()
    within.result(PATIENCE)
    place.crash()
    assert [place.db.table("t").get_counter(key, "f:n") for key in ("a1", "b1")] == [1, 2]


def test_the_log_has_a_bound_while_flushes_are_slow_and_one_row_is_cold(tmp_path):
    options = Options(memory=8 * MIB, log_size=4 * MIB)
    with closing(Place(tmp_path, "open", options)) as place:
        create = place.folder.files.create
        place.folder.files.create = lambda name: threading.Event().wait(0.01) or create(name)
        place.db.create_table("cold", ["f"]).put("row", {"f:": "pins the log"})
        table = place.db.create_table("t", ["f"], splits=[f"{n:x}" for n in range(1, 16)])
        longest = 0
        for round in range(400):
            with table.batch() as batch:
                for n in range(16):
                    batch.put(f"{n:x}{round}", {"f:": bytes(8 * KIB)})
            longest = max(longest, place.folder.tablet_server.log.bytes_from(0))
        assert longest < 2.5 * options.log_size


def test_writers_wait_for_a_full_log_even_if_memory_has_room(tmp_path):
    with closing(Place(tmp_path, "open", Options(log_size=MIB))) as place:
        table, server = place.db.create_table("t", ["f"]), place.folder.tablet_server
        overwrite = Mutation(SET, "f", b"", 1, bytes(100 * KIB))
        with Hold(place.folder.files, "create"):
            for _ in range(100):
                last = submit(place, table, b"row", overwrite)
                eventually(lambda last=last: last.done() or server.stats().write_stalls)
                if not last.done():
                    break
            assert server.log.bytes_from(0) < 3 * MIB
        assert not last.result(PATIENCE).failures
