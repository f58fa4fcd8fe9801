"""Three folders, between which the test carries pages of changes in any order, and repeatedly."""

import random
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

import ostraca
from ostraca.catalog.replica_records import PeerMark, ReplicaCheckpoint
from ostraca.client.replication import PullRequest
from ostraca.model.changes import position_at, time_of
from ostraca.model.packed_row import NOTE_FAMILY
from ostraca.model.sites import Primary, Replication, Site
from ostraca.replication.applying import apply_changes
from ostraca.replication.local_site import LocalSite, sender_of
from ostraca.replication.replica import advanced
from ostraca.replication.sending import pull
from ostraca.runtime.context import BLOCKING
from ostraca.tabletserver.options import Options
from tests.support.places import Place
from tests.support.sites import cells, in_stamp_order, own_changes, random_mutations
from tests.support.world import FakeWorld

PATH = "projects/local/instances/local/tables/t"
SITES = tuple(Site(n, n, generation=1, origin=i, standing="live") for i, n in enumerate("abc", 1))
PRIMARY = Primary(site="a")


class Copy(Place):
    def __init__(self, folder, site, families, seed):
        world = FakeWorld(seed * 10 + site.origin)
        world.advance(random.Random(seed + site.origin).randrange(3) * 1000)
        super().__init__(folder / site.name, options=Options(background=False), world=world)
        self.db.create_table("t", families, change_stream="1d")
        own = Replication(7, SITES, PRIMARY, site.name, site.origin)
        self.folder.admin.change_table(PATH, lambda table: replace(table, replication=own))
        self.folder.catalog.put(ReplicaCheckpoint(PATH, 7, "secret"))
        self.origin = site.origin
        self.marks = {other.origin: PeerMark(0) for other in SITES if other != site}

    @property
    def entry(self):
        return self.folder.admin.describe(PATH)

    @property
    def table(self):
        return self.db.table("t")

    def read_from(self, other, start=None):
        """As a link does, with the other's report from just before."""
        has = min(mark.received for mark in other.marks.values())
        mark = self.marks[other.origin]
        start = position_at(mark.received if start is None else start)
        request = PullRequest(sender_of(self.entry), start, {}, False, (0, 0))
        answer = pull(LocalSite(other.folder, None, None), request, BLOCKING).result()
        assert not answer.refusal
        assert not answer.full
        apply_changes(self.folder, self.entry, answer.changes, {})
        self.marks[other.origin] = PeerMark(time_of(answer.reached), has=has, primary=PRIMARY)

    def checkpoint(self):
        old = self.folder.catalog.get(ReplicaCheckpoint, PATH)
        self.folder.catalog.put(advanced(old, self.marks, self.entry.replication, 0))

    def stored_bytes(self, family):
        tablets = self.folder.catalog.tablets(self.entry.id)
        stats = (each for t in tablets for ref in t.files for each in ref.file.families)
        return sum(each.bytes for each in stats if each.id == family)


@pytest.fixture
def copies(tmp_path):
    with ExitStack() as stack:
        yield lambda families, seed=0: [
            stack.enter_context(closing(Copy(tmp_path, site, families, seed))) for site in SITES
        ]


def exchange(sites, rounds=1):
    for _ in range(rounds):
        for site in sites:
            for other in sites:
                if other is not site:
                    site.read_from(other)
            site.checkpoint()


def run_history(copies, seed, steps):
    rng = random.Random(seed)
    policies = ["never", "maxversions=1", "maxversions=2", "maxversions=2 and maxage=1d"]
    families = {
        "f": ostraca.Family(gc=rng.choice(policies)),
        "g": ostraca.Family(gc=rng.choice(policies), locality_group=rng.choice(["default", "g"])),
        "n": ostraca.Family(gc=rng.choice(policies), aggregate=rng.choice(["sum", "sum", "max"])),
    }
    sites = copies(families, seed)

    def write():
        site.table.mutate(rng.choice(["a", "ab"]), random_mutations(rng, "fg"), allow_expired=True)

    weights = {
        write: 40,
        lambda: site.read_from(other): 14,
        lambda: site.read_from(other, start=0): 1,
        lambda: exchange(sites, 3): 1,
        lambda: site.checkpoint(): 6,
        lambda: site.table.delete_prefix("ab"): 0.5,
        lambda: site.table.flush(): 2,
        lambda: site.table.compact(): 4,
        lambda: site.table.split("ab"): 0.3,
        lambda: site.crash(): 0.3,
    }
    for _ in range(steps):
        site, other = rng.sample(sites, 2)
        for each in sites:
            each.world.advance(rng.choice([0, 1000]))
        rng.choices(list(weights), weights.values())[0]()
        if rng.random() < 0.04:
            exchange(sites)
            made = [change for each in sites for change in own_changes(each.folder, PATH)]
            expected = in_stamp_order(made, families, site.world.wall)
            assert [cells(each.table) for each in sites] == [expected] * 3


@pytest.mark.parametrize("seed", range(3))
def test_every_site_ends_as_if_it_had_applied_all_changes_in_stamp_order(copies, seed):
    run_history(copies, seed, 250)


def test_a_sites_stream_rebuilds_its_table_whatever_the_order_of_arrival(copies):
    families = {"f": None, "n": ostraca.Family(aggregate="sum")}
    sites, rng = copies(families), random.Random(1)
    for _ in range(150):
        site, other = rng.sample(sites, 2)
        site.world.advance(1000)
        site.table.mutate("row", random_mutations(rng, "f"))
        if rng.random() < 0.2:
            site.read_from(other)
    for site in sites:
        rebuilt = site.db.create_table("rebuilt", families)
        for change in site.table.changes():
            rebuilt.mutate(change.key, change.mutations)
        assert cells(rebuilt) == cells(site.table)


def test_notes_and_old_versions_of_a_busy_row_go_once_every_site_has_them(copies):
    a, b, c = sites = copies({"f": "maxversions=1"})
    for time in range(1, 51):
        a.table.put("row", {"f:q": b"x" * 100}, timestamp=time)
    exchange([a, b], 3)
    a.table.compact()
    assert a.stored_bytes(2) > 5000
    assert a.stored_bytes(NOTE_FAMILY) > 0

    exchange(sites, 3)
    a.table.put("row", {"f:q": b"y" * 100}, timestamp=51)
    a.table.compact()
    assert 200 < a.stored_bytes(2) < 300  # The last, and the one that the others still show.
    exchange(sites, 3)
    for site in sites:
        site.table.compact()
        assert (site.stored_bytes(2) < 150, site.stored_bytes(NOTE_FAMILY)) == (True, 0)
    assert cells(c.table) == {b"row": [("f", b"q", 51, b"y" * 100)]}


def test_distinct_counts_take_every_sites_inputs_after_a_delete(copies):
    a, b, _ = sites = copies({"seen": ostraca.Family(aggregate="hll")})
    a.table.add_distinct("page", "seen:users", "ann", timestamp=0)
    exchange(sites)
    a.table.delete("page")
    b.world.advance(1_000_000)
    for user in ("bob", "cy", "bob"):
        b.table.add_distinct("page", "seen:users", user, timestamp=0)
    exchange(sites)
    for site in sites:
        (row,) = site.db.sql("SELECT HLL_COUNT.EXTRACT(seen['users']) AS n FROM t")
        assert row["n"] == 2
