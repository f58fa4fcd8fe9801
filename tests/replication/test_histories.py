"""Random histories at sites that are processes, with partitions, kills and skewed clocks."""

import random
import time
from contextlib import ExitStack, closing, suppress

import pytest

import ostraca
from tests.support.sites import ProcessSite, cells, in_stamp_order, own_changes, random_mutations

PATH = "projects/local/instances/local/tables/t"


def run_history(folder, seed, steps, names="abc", flaw=""):
    rng = random.Random(seed)
    with ExitStack() as stack:
        sites = [
            stack.enter_context(closing(ProcessSite(folder, name, rng.uniform(-2, 2), flaw)))
            for name in names
        ]
        history = SiteHistory(rng, sites)
        for step in range(steps):
            if step % 20 == 0 and len(history.joined) < len(sites):
                history.join()
            history.step()
        history.check()


class SiteHistory:
    """Sites join while the table is being written. `total` counts the adds that none deletes."""

    def __init__(self, rng, sites):
        self.rng, self.sites, self.joined = rng, sites, sites[:1]
        self.primary, self.total = sites[0], 0
        sums = {name: ostraca.Family(aggregate="sum") for name in ("n", "total")}
        self.primary.db.create_table("t", {"f": "maxversions=2", "g": None} | sums)

    def join(self):
        for site in self.sites:
            site.way.mend()
        new = self.sites[len(self.joined)]
        self.rng.choice(self.joined).share("t", new, wait=False)
        deadline = time.monotonic() + 60
        while new.db.replication.status("t").state != "ready":
            assert time.monotonic() < deadline
            self.write(self.rng.choice(self.joined))
        self.joined.append(new)

    def step(self):
        rng, site = self.rng, self.rng.choice(self.joined)
        weights = {
            self.write: 50,
            self.increment: 3,
            self.change_schema: 2,
            self.kill: 0.6,
            lambda site: site.way.cut(): 3,
            lambda site: site.way.mend(): 3,
            lambda site: time.sleep(0.3): 3,
            lambda site: site.db.table("t").delete_prefix("ab"): 1,
            lambda site: site.db.table("t").split(rng.choice(["ab", "b"])): 1,
            lambda site: site.db.table("t").flush(): 2,
            lambda site: site.db.table("t").compact(): 3,
        }
        rng.choices(list(weights), weights.values())[0](site)

    def write(self, site):
        rng, table = self.rng, site.db.table("t")
        with suppress(ostraca.NotFound):  # The family may be between two lives.
            table.mutate(rng.choice(["a", "ab", "b"]), random_mutations(rng, "fg"))
        table.add("sum", "total:", 1, timestamp=0)
        self.total += 1

    def increment(self, site):
        if site is self.primary:
            site.db.table("t").append("b", "f:p", "+")
        else:
            with pytest.raises(ostraca.FailedPrecondition, match=self.primary.way.address):
                site.db.table("t").append("b", "f:p", "+")

    def change_schema(self, _):
        table = self.primary.db.table("t")
        if self.rng.random() < 0.5:
            table.delete_family("g")
            table.create_family("g")
        else:
            table.set_gc_policy("g", f"maxversions={1 if table.families['g'].gc != 'never' else 3}")

    def kill(self, site):
        site.stop()
        site.start()

    def check(self):
        for site in self.sites:
            site.way.mend()
        self.primary.db.replication.wait("t")
        families = self.primary.db.table("t").families
        made = [change for site in self.sites for change in own_changes(site.db._backend, PATH)]
        expected = in_stamp_order(made, families, time.time_ns() // 1000)
        for site in self.sites:
            table = site.db.table("t")
            assert table.families == families
            assert cells(table) == expected, "the site differs from the model"
            assert table.get_counter("sum", "total:") == self.total


def test_three_sites_converge_and_count_no_input_twice(tmp_path):
    run_history(tmp_path, 0, 160)


def test_the_check_fails_when_changes_are_applied_as_they_arrive(tmp_path):
    with pytest.raises(AssertionError, match="differs from the model"):
        run_history(tmp_path, 0, 60, "ab", flaw="on arrival")
