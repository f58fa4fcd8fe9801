"""Background work in a table with a change stream, where GC is carried out as writes."""

import errno
import threading
from contextlib import closing

import pytest

import ostraca
from ostraca.tabletserver.journal.deletions import RecordedDeletions
from ostraca.tabletserver.journal.store import JournalStore
from ostraca.tabletserver.options import Options
from tests.support.followers import Follower, cells_of
from tests.support.places import Place
from tests.support.simulated_disk import SimulatedDisk
from tests.support.waiting import eventually
from tests.support.world import DAY, FakeWorld

HOUR = DAY // 24


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path, "open", Options(background=False), FakeWorld())) as place:
        yield place


def overwritten(place):
    """A table whose one file has a version too many."""
    table = place.db.create_table("t", {"f": "maxversions=2"}, change_stream="1d")
    for time in (1, 2, 3):
        table.put("k", {"f:": "v"}, timestamp=time)
    table.flush()
    return table


def assert_collected_within_hours(place, table):
    for _ in range(2):
        place.world.advance(7 * HOUR)
        place.tidy()
    assert Follower({}).read(table).cells() == cells_of(table)
    compactions = place.folder.tablet_server.stats().compactions
    place.world.advance(7 * HOUR)
    place.tidy()
    assert place.folder.tablet_server.stats().compactions == compactions


@pytest.mark.parametrize(
    "hide_another",
    [
        lambda table: table.put("k", {"f:": "v"}, timestamp=4),
        lambda table: table.set_gc_policy("f", "maxversions=1"),
    ],
)
def test_a_cell_hidden_between_collection_and_compaction_is_collected_later(
    place, monkeypatch, hide_another
):
    table, collect = overwritten(place), RecordedDeletions.collect

    def collect_and_hide(*arguments):
        collection = collect(*arguments)
        monkeypatch.undo()
        hide_another(table)
        return collection

    monkeypatch.setattr(RecordedDeletions, "collect", collect_and_hide)
    table.compact()
    assert_collected_within_hours(place, table)


def test_cells_spared_until_other_sites_agree_are_collected_once_they_do(place, monkeypatch):
    table = overwritten(place)
    with monkeypatch.context() as patch:
        patch.setattr(JournalStore, "read_checkpoint", lambda store, served: False)
        table.compact()
        place.world.advance(7 * HOUR)
        place.tidy()
        assert not any(change.collected for change in table.changes())
    assert_collected_within_hours(place, table)


def test_a_server_can_be_abandoned_while_its_collection_waits_for_memory(place):
    overwritten(place)
    server = place.folder.tablet_server
    server._registry.unflushed += server.options.memtable_bytes
    place.world.advance(7 * HOUR)
    server._compactions.task.start()
    server._compactions.task.wake()
    eventually(lambda: server.stats().write_stalls)
    ending = threading.Thread(target=server.abandon, daemon=True)
    ending.start()
    ending.join(20)
    stuck = ending.is_alive()
    server._registry.unflushed = 0
    server._flushes.stall.lift()
    assert not stuck


def test_a_damaged_journal_file_does_not_keep_others_from_being_merged(place):
    def flush_often(name):
        table = place.db.create_table(name, ["f"], change_stream="1d")
        for n in range(8):
            table.put(str(n), {"f:": "v"})
            table.flush()
        return table

    flush_often("damaged")
    next(place.path.glob("sstables/*.journal")).write_bytes(b"")
    sound = flush_often("sound")
    place.tidy()
    assert len(list(place.path.glob("sstables/*.journal"))) == 8 + 1
    assert len(list(sound.changes())) == 8


def test_a_write_in_doubt_holds_the_watermark_only_until_the_log_takes_any_record():
    disk = SimulatedDisk()

    def refuse_syncs(name, path):
        if name == "sync":
            raise OSError(errno.EIO, "the disk is failing")

    with ostraca.Database(disk.open_folder(Options(background=False), FakeWorld())) as db:
        table, other = db.create_table("t", "f", change_stream="1d"), db.create_table("u", "f")
        table.put("kept", {"f:": "v"})
        changes = table.changes(follow=True)
        batches, sound, disk.before_call = changes.batches(), disk.before_call, refuse_syncs
        with pytest.raises(ostraca.OutcomeUnknown):
            table.put("doubtful", {"f:": "v"})
        disk.before_call = sound
        assert [change.key for change in next(batches)] == [b"kept"]
        assert next(batches) == []
        held = changes.watermark
        assert (next(batches), changes.watermark) == ([], held)
        other.put("any", {"f:": "v"})
        assert next(batches) == []
        assert changes.watermark > held
