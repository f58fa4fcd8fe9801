"""What operators and applications see of replication, on servers in this process."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

import ostraca
from ostraca.backend.data import WriteRequest
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.replica_records import PeerMark, ReplicaCheckpoint
from ostraca.model.mutations import ARRIVAL, Mutation, RowWrite
from ostraca.replication.replica import backlog_start
from ostraca.replication.seeding import seed_name
from ostraca.replication.site_admin import SiteAdmin
from ostraca.runtime.context import BLOCKING
from tests.support.clusters import InnerCluster
from tests.support.sites import cells
from tests.support.waiting import eventually

DELETE = ostraca.mutations.delete_row()


def checkpoint(site):
    return site.host.catalog.scan(ReplicaCheckpoint)[0]


def in_step(*databases):
    databases[0].replication.wait("t")
    first, *others = (cells(db.table("t")) for db in databases)
    assert others == [first] * len(others)
    return first


def test_a_table_is_seeded_whole_with_its_schema_and_large_values(new_site):
    a, b = new_site("a"), new_site("b")
    families = {"f": "maxage=30d", "big": ostraca.Family(locality_group="big")}
    table = a.db.create_table("t", families, key_order="natural", splits=["row5"])
    for n in range(12):
        table.put(f"row{n}", {"f:q": str(n), "big:q": random.randbytes(400_000)})
    a.share("t", b)
    assert len(in_step(a.db, b.db)) == 12
    copy = b.db.table("t")
    assert (copy.families, copy.key_order) == (table.families, "natural")
    assert len(copy.tablets()) == 2
    eventually(lambda: not a.host.backups.snapshots("seeds/"))


def test_a_table_with_other_data_is_not_overwritten_but_an_empty_one_is(new_site):
    a, b = new_site("a"), new_site("b")
    a.db.create_table("t", "f").put("ours", {"f:q": "1"})
    b.db.create_table("t", "g").put("theirs", {"g:q": "1"})
    with pytest.raises(ostraca.AlreadyExists, match="data of its own"):
        a.share("t", b)
    assert (list(cells(b.db.table("t"))), a.db.replication.statuses()) == ([b"theirs"], [])
    with pytest.raises(ostraca.InvalidArgument, match="both sites would be"):
        a.share("t", a)

    b.db.rename_table("t", "theirs")
    b.db.create_table("t", "g")
    a.share("t", b)
    assert list(in_step(a.db, b.db)) == [b"ours"]


def test_a_client_of_both_sites_passes_over_one_that_has_come_back_empty(pair):
    a, b = pair
    sites = [a.address, b.address]
    b.db.create_table("own", "f")
    with ostraca.connect(sites=sites) as reader, ostraca.connect(sites=sites) as writer:
        read, written = reader.table("t"), writer.table("t")
        assert read.get("first", "f:q") == written.get("first", "f:q") == b"1"
        a.stop()
        shutil.rmtree(a.path)
        a.start()
        eventually(lambda: a.db.tables() == [])
        assert read.get("first", "f:q") == b"1"
        with written.batch() as batch:
            batch.put("second", {"f:q": "2"})
            batch.put("third", {"f:q": "3"})
    with ostraca.connect(sites=sites) as db:
        for name in ("own", "absent"):
            with pytest.raises(ostraca.NotFound):
                db.table(name).get("first")
        assert db.tables() == []  # It is still with the first site.
        assert list(cells(db.table("t"))) == [b"first", b"second", b"third"]


def test_a_transaction_with_the_primary_dead_is_told_how_to_move_the_role(pair):
    a, b = pair
    a.stop()
    told = pytest.raises(ostraca.Unavailable, match=r"replication promote.*cannot connect")
    with ostraca.connect(sites=[a.address, b.address], patience=0.1) as db, told:
        db.table("t").increment("n", "f:n")


def test_a_site_that_was_taken_out_while_away_is_told_how_to_leave(pair):
    a, b = pair
    b.stop()
    a.db.replication.end("t", site="b")
    b.start()
    b.error_about("t", "a", "the other site no longer replicates 't'")
    b.db.replication.end("t", force=True)
    assert b.db.replication.statuses() == []


def test_ending_succeeds_if_the_site_hears_of_it_from_its_peer_first(pair, monkeypatch):
    a, b = pair
    clear = SiteAdmin.clear_if_over

    def once_the_other_has_heard(admin, name):
        if admin._host is b.host:
            eventually(lambda: a.db.replication.statuses() == [])
        return clear(admin, name)

    monkeypatch.setattr(SiteAdmin, "clear_if_over", once_the_other_has_heard)
    a.db.replication.end("t", force=True)
    assert a.db.replication.statuses() == b.db.replication.statuses() == []


def test_only_the_primary_takes_transactions_and_schema_changes_until_the_role_moves(pair):
    a, b = pair
    for refused in (
        lambda t: t.increment("n", "f:n"),
        lambda t: t.check_and_mutate("n", ostraca.filters.PassAll(), then=[DELETE]),
        lambda t: t.create_family("g"),
    ):
        with pytest.raises(ostraca.FailedPrecondition, match=f"primary site, {a.way.address}"):
            refused(b.db.table("t"))

    with ostraca.connect(sites=[b.address, a.address]) as db, ThreadPoolExecutor(1) as pool:
        counts, table = [], db.table("t")

        def count():
            while len(counts) < 20 or not moved:
                counts.append(table.increment("n", "f:n"))

        moved, counting = [], pool.submit(count)
        for site in (b, a, b):
            site.db.replication.promote("t")
        moved.append(True)
        counting.result()
    assert counts == list(range(1, len(counts) + 1))

    b.db.table("t").create_family("g")
    b.db.table("t").put("new", {"g:q": "1"})
    assert b"new" in in_step(a.db, b.db)
    with pytest.raises(ostraca.FailedPrecondition, match="different old cells"):
        b.db.table("t").set_gc_policy("f", "maxversions=3")
    b.db.table("t").set_gc_policy("f", "maxversions=3", force=True)
    eventually(lambda: a.db.table("t").families["f"].gc == "maxversions=3")


def test_a_deposed_primary_comes_back_with_its_writes_and_without_its_role(pair):
    a, b = pair
    a.way.cut()
    b.way.cut()
    a.db.table("t").create_family("lost")
    a.db.table("t").put("unsent", {"f:q": "1", "lost:q": "1"})
    with pytest.raises(ostraca.FailedPrecondition, match="add --force"):
        b.db.replication.promote("t")
    b.db.replication.promote("t", force=True)
    b.db.table("t").create_family("kept")
    assert b.db.table("t").increment("n", "kept:n") == 1
    a.way.mend()
    b.way.mend()
    assert [cell[0] for cell in in_step(a.db, b.db)[b"unsent"]] == ["f"]
    assert a.db.replication.status("t").primary == "b"


def test_a_one_way_site_takes_no_writes_until_it_is_promoted(new_site):
    a, b = new_site("a"), new_site("b")
    a.db.create_table("t", "f").put("row", {"f:q": "1"})
    a.share("t", b, one_way=True)
    a.share("t", b, max_backlog="1GiB")
    for write in (lambda t: t.put("row", {"f:q": "2"}), lambda t: t.delete_prefix("r")):
        with pytest.raises(ostraca.FailedPrecondition, match="only receives"):
            write(b.db.table("t"))
    b.db.replication.promote("t")
    b.db.table("t").put("other", {"f:q": "2"})
    assert len(in_step(a.db, b.db)) == 2


def test_a_pause_shows_as_lag_and_backlog_and_ending_leaves_both_tables(pair):
    a, b = pair
    b.db.replication.pause("t")
    a.error_about("t", "b", "paused at site b")
    a.db.table("t").put("late", {"f:q": "x" * 1000})
    assert 1000 < a.peer("t", "b").backlog < 1200
    eventually(lambda: b.peer("t", "a").lag > 0.5)
    with pytest.raises(ostraca.Unavailable, match="not in step"):
        a.db.replication.wait("t", timeout=0.2)
    with pytest.raises(ostraca.FailedPrecondition, match="ostraca replication end"):
        a.db.delete_table("t")

    b.db.replication.resume("t")
    a.db.replication.end("t")
    assert a.db.replication.statuses() == b.db.replication.statuses() == []
    a.db.delete_table("t")
    assert list(cells(b.db.table("t"))) == [b"first", b"late"]
    assert b.db.table("t").increment("n", "f:n") == 1


def test_what_a_lost_site_gave_one_survivor_reaches_the_other(pair, new_site):
    a, b = pair
    c = new_site("c")
    b.share("t", c)
    c.db.replication.pause("t")
    a.db.table("t").put("last", {"f:q": "1"})
    eventually(lambda: b.db.table("t").row("last"))
    a.stop()
    with pytest.raises(ostraca.FailedPrecondition, match="promote another"):
        b.db.replication.end("t", site="a")
    b.db.replication.promote("t", force=True)
    b.db.replication.end("t", site="a")
    c.db.replication.resume("t")
    eventually(lambda: len(c.db.replication.status("t").peers) == 1)
    assert b"last" in in_step(b.db, c.db)

    a.start()
    eventually(lambda: not a.db.replication.statuses())
    assert b"last" in cells(a.db.table("t"))


def test_sites_that_are_apart_too_long_free_their_journals_and_one_is_seeded_again(pair):
    a, b = pair
    a.share("t", b, max_backlog="100KiB")
    for site in pair:
        site.way.cut()
    for site in pair:
        site.db.table("t").put(f"from-{site.name}", {"f:q": random.randbytes(200_000)})
        site.db.table("t").flush()
    eventually(lambda: a.peer("t", "b").state == b.peer("t", "a").state == "stale")
    since = a.host.world.micros()
    eventually(lambda: checkpoint(a).held > since)

    for site in pair:
        site.way.mend()
    assert list(in_step(a.db, b.db)) == [b"first", b"from-a"]
    (kept,) = (name for name in b.db.tables() if name.startswith("t-unsent-"))
    assert list(cells(b.db.table(kept))) == [b"first", b"from-b"]


def test_a_site_whose_folder_is_put_back_from_an_old_copy_is_seeded_again(pair, tmp_path):
    a, b = pair
    b.stop()
    shutil.copytree(b.path, tmp_path / "old")
    b.start()
    b.db.table("t").put("forgotten", {"f:q": "1"})
    since = b.host.world.micros()
    eventually(lambda: any(mark.settled > since for mark in checkpoint(a).marks.values()))
    b.stop()
    shutil.rmtree(b.path)
    shutil.copytree(tmp_path / "old", b.path)
    b.start()
    eventually(lambda: b.db.deleted_tables())
    assert list(in_step(a.db, b.db)) == [b"first", b"forgotten"]


def test_an_index_follows_what_arrives_and_survives_a_new_seed(pair):
    a, b = pair
    index = b.db.create_index("by_q", "t", "f:q")

    def keys():
        index.wait()
        return [row.key for row in index.lookup("2")]

    a.db.table("t").put("second", {"f:q": "2"})
    in_step(a.db, b.db)
    assert keys() == [b"second"]
    eventually(lambda: checkpoint(a).peers)
    b.db.replication.pause("t")
    a.db.table("t").put("third", {"f:q": "2"})
    a.server.replicator.local.mark_stale(a.db.table("t").path, checkpoint(a).peers[0][0])
    b.db.replication.resume("t")
    in_step(a.db, b.db)
    assert (keys(), len(b.db.deleted_tables())) == ([b"second", b"third"], 1)


def test_a_site_with_a_wrong_clock_is_paused_and_reported_until_it_is_set_right(pair):
    a, b = pair
    b.world.skew = 86_400 * 365
    a.error_about("t", "b", "clock of site b is more than 10 s ahead")
    b.error_about("t", "a", "behind")
    b.db.table("t").put("row", {"f:q": "early"}, timestamp=5)
    with pytest.raises(ostraca.Unavailable):
        a.db.replication.wait("t", timeout=0.2)
    assert not a.db.table("t").row("row")

    b.world.skew = 0
    in_step(a.db, b.db)
    a.db.table("t").put("row", {"f:q": "late", "f:now": ""}, timestamp=5)
    a.db.table("t").put("dated", {"f:q": ""})
    found = in_step(a.db, b.db)
    assert found[b"row"][1] == ("f", b"q", 5, b"late")
    assert found[b"dated"][0][2] <= a.world.micros()


def test_no_caller_can_pass_a_write_off_as_another_sites(pair):
    a, _ = pair
    backend = a.db._backend
    row = RowWrite(b"row", [Mutation(ARRIVAL, "", b"", 1 << 60, b"", 1)])
    row.shape_checked = True
    table = backend.admin.describe(a.db.table("t").path)
    with pytest.raises(ostraca.InvalidArgument):
        backend.data.write(WriteRequest(table, [row]), BLOCKING).result().raise_first()
    imported = backend.backups.import_table(
        replace(table, name=table.name + "2"),
        [TabletEntry(0, b"", b"")],
        [],
    )
    assert imported.replication is None
    a.db.table("t").put("row", {"f:q": "1"})
    assert [change.timestamp <= a.world.micros() for change in a.db.table("t").changes()] == [True]


def test_a_cluster_is_a_site_like_any_other_through_the_loss_of_its_master(new_site, tmp_path):
    a = new_site("a")
    sums = {"n": ostraca.Family(aggregate="sum")}
    a.db.create_table("t", sums, splits=["5"]).add("0", "n:", 1, timestamp=0)
    with InnerCluster(tmp_path) as cluster, cluster.db as db:
        a.db.replication.add("t", db)
        a.db.replication.wait("t")
        for round in range(3):
            for table in (a.db.table("t"), db.table("t")):
                with table.batch() as batch:
                    for key in range(1000):
                        batch.add(str(key), "n:", 1, timestamp=0)
            if round == 1:
                next(node for node in cluster.nodes if node.session.master).crash()
        db.replication.promote("t")
        in_step(db, a.db)
        assert sum(row.get_counter("n:") for row in db.table("t").scan()) == 6001
        b = new_site("b")
        db.replication.add("t", b.db)
        assert len(in_step(b.db, db, a.db)) == 1000


def test_a_paused_site_that_gives_up_on_its_peer_does_not_stop_it_serving(pair):
    a, b = pair
    b.db.replication.pause("t")
    path = a.db.table("t").path
    b.server.replicator.local.mark_stale(path, a.host.admin.describe(path).replication.origin)
    a.server.replicator.local.adopt(b.host.admin.describe(path))
    assert a.db.table("t").row("first")
    b.db.replication.resume("t")
    eventually(lambda: a.db.deleted_tables())
    assert list(in_step(a.db, b.db)) == [b"first"]


def test_a_server_that_was_replaced_under_its_name_leaves_when_it_returns(pair, new_site):
    a, b = pair
    b.stop()
    successor = new_site("c")
    a.db.replication.add("t", successor.db, addresses=(a.way.address, None), names=("a", "b"))
    in_step(a.db, successor.db)
    b.start()
    eventually(lambda: not b.db.replication.statuses())
    assert list(in_step(a.db, successor.db)) == list(cells(b.db.table("t"))) == [b"first"]
    assert not successor.db.deleted_tables()


def test_a_seed_that_was_superseded_before_its_snapshot_is_deleted(pair):
    a, _ = pair
    path = a.db.table("t").path
    a.host.backups.create_snapshot(path, seed_name(path, 7), a.world.micros() + 10**10, {})
    eventually(lambda: not a.host.backups.snapshots("seeds/"))


def test_a_site_that_is_catching_up_does_not_count_its_own_lag_against_its_peer():
    behind = ReplicaCheckpoint("t", 1, "", peers=((7, PeerMark(received=10, delivered=90)),))
    assert backlog_start(behind, 7, reading=True) == 90
    assert backlog_start(behind, 7, reading=False) == 10
