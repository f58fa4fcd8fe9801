"""Sites of replicated tables, and a model of what they must all end with."""

import subprocess
import sys
from contextlib import ExitStack, closing

import ostraca
from bench.distance import Distance
from ostraca.backend.streams import ChangePager, ChangesRequest
from ostraca.cluster.trial import free_port
from ostraca.local.folder import open_folder
from ostraca.model import changes
from ostraca.model import mutations as m
from ostraca.model.gc import parse_policy
from ostraca.model.ranges import EVERYTHING
from ostraca.runtime.world import RealWorld
from ostraca.server.server import Server
from ostraca.tabletserver.options import Options
from tests.support.model import ModelTable
from tests.support.waiting import eventually


class SkewedWorld(RealWorld):
    def __init__(self, seconds=0.0):
        self.skew = seconds

    def micros(self):
        return super().micros() + int(self.skew * 1e6)


class InnerSite:
    """A server in this process. Other sites reach it through `way`, which can be cut."""

    def __init__(self, folder, name, options=None, skew=0.0):
        self.name, self.path, self.port = name, folder / name, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.options, self.world = options or Options(), SkewedWorld(skew)
        self.way = Distance(self.port)
        self.start()
        self.db = ostraca.connect(self.address)

    def start(self):
        self._stack = stack = ExitStack()
        self.host = stack.enter_context(
            closing(open_folder(self.path, self.options, world=self.world))
        )
        self.server = stack.enter_context(Server(port=self.port))
        self.server.start(self.host)

    def stop(self):
        self._stack.close()

    def close(self):
        self.db.close()
        self.stop()
        self.way.close()

    def share(self, table, other, wait=True, **settings):
        addresses, names = (self.way.address, other.way.address), (self.name, other.name)
        self.db.replication.add(table, other.db, addresses=addresses, names=names, **settings)
        if wait:
            self.db.replication.wait(table)

    def peer(self, table, name):
        return next(p for p in self.db.replication.status(table).peers if p.name == name)

    def error_about(self, table, name, words):
        return eventually(lambda: words in (error := self.peer(table, name).error) and error)


class ProcessSite(InnerSite):
    """A server in a process of its own, which `stop` kills."""

    def __init__(self, folder, name, skew=0.0, flaw=""):
        self._flaw = flaw
        super().__init__(folder, name, skew=skew)

    def start(self):
        arguments = [self.path, self.port, self.world.skew, self._flaw]
        command = [sys.executable, "-m", "tests.replication.site_process", *map(str, arguments)]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        assert self._process.stdout.readline() == b"ready\n"

    def stop(self):
        self._process.kill()
        self._process.communicate()


def cells(table):
    return {
        row.key: sorted(tuple(cell) for cell in row.cells) for row in table.scan(versions="all")
    }


def own_changes(backend, path):
    """Those that a site has made, as (stamp, key, mutations), by today's families."""
    table = backend.admin.describe(path)
    pager = ChangePager(backend.streams, ChangesRequest(table, [EVERYTHING], b""), follow=False)
    made = []
    while not pager.done():
        page = pager.next()
        for position, change in zip(page.positions, page.changes, strict=True):
            stamp = changes.stamp_of(change, changes.time_of(position), table.replication.origin)
            if stamp[1] == table.replication.origin and not changes.is_collection(change):
                mutations = changes.mutations_of(change, page.families)
                made.append((stamp, changes.key_of(position), mutations))
    return made


def in_stamp_order(made, families, now):
    """The cells that some changes come to. GC rules only hide, so they are applied last."""
    model = ModelTable()
    model.rules = dict.fromkeys(families)
    model.aggregates = {name: family.aggregate for name, family in families.items()}
    for _, key, mutations in sorted(made, key=lambda change: change[0]):
        assert all(mutation.timestamp != m.NOW for mutation in mutations)
        model.mutate(key, mutations, now)
    model.rules = {name: parse_policy(family.gc) for name, family in families.items()}
    found = {key: model.read(key, ostraca.filters.PassAll(), now) for key in model.rows}
    return {key: sorted(cell[:4] for cell in row) for key, row in found.items() if row}


def random_mutations(rng, families):
    """Few positions, so that sites meet in them. `n` must be an aggregate, and the rest not."""

    def column(among):
        return f"{rng.choice(among)}:{rng.choice('pq')}"

    def one():
        draw, time = rng.random(), rng.randint(0, 5)
        if draw < 0.42:
            value = rng.choice([rng.randbytes(4)] * 30 + [rng.randbytes(40_000)])
            when = None if rng.random() < 0.1 else time
            return ostraca.mutations.set_cell(column(families), value, when)
        if draw < 0.68:
            return ostraca.mutations.add_to_cell(column("n"), rng.randint(-9, 99), time)
        if draw < 0.94:
            start, end = rng.choice([None, time, time]), rng.choice([None, time + 1, time + 3])
            return ostraca.mutations.delete_cells(column([*families, "n"]), start, end)
        if draw < 0.98:
            return ostraca.mutations.delete_family(rng.choice([*families, "n"]))
        return ostraca.mutations.delete_row()

    return [one() for _ in range(rng.randint(1, 3))]
