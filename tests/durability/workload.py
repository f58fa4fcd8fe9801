"""A seeded workload that makes a folder do everything that it can, on a simulated disk."""

import random

import ostraca
from ostraca.tabletserver.options import Options
from tests.support.world import DAY, FakeWorld

OPTIONS = Options(background=False, tablet_size=20_000, log_size=100_000)
PATH = "projects/local/instances/local/tables/"


def contents(folder):
    """All that a user could see: for each table and backup its families, and each row."""
    seen = {(snapshot.name, None): True for snapshot in folder.backups.snapshots("")}
    db = ostraca.Database(folder)
    for name in db.tables():
        seen[name, None] = db.table(name).families
        seen |= {(name, row.key): row.cells for row in db.table(name).scan(versions="all")}
    return seen


def assert_between(found, before, after):
    """Each row and schema is whole, and as it was either before or after a step."""
    for key in found.keys() | before.keys() | after.keys():
        assert found.get(key) in (before.get(key), after.get(key)), key
    names = [{name for name, _ in state} for state in (found, before, after)]
    assert names[0] in names[1:]  # A table that is renamed has exactly one of its names.
    for name, key in before.keys() ^ after.keys():
        if key is None:  # A table comes or goes with all of its rows.
            rows = [{k for k in state if k[0] == name} for state in (found, before, after)]
            assert rows[0] in rows[1:], name


class Workload:
    def __init__(self, disk, seed):
        self.disk = disk
        self.world = FakeWorld(seed)
        self.folder = disk.open_folder(OPTIONS, self.world)
        self._random = random.Random(seed)

    def steps(self):
        writes = [self.put, self.put, self.batch, self.delete, self.increment]
        others = [self.flush, self.tidy, self.compact, self.drop_prefix, self.change_family]
        others += [self.flush, self.tidy, self.back_up, self.delete_table, self.reopen, self.split]
        self._random.shuffle(others)
        yield self.create
        for other in [*others, self.restore, self.drop_all, self.tidy]:
            yield from self._random.choices(writes, k=3)
            yield self.batch
            yield other
            if other == self.delete_table:
                yield self.undelete_table
                yield self.rename_table

    @property
    def db(self):
        return ostraca.Database(self.folder)

    @property
    def table(self):
        return self.db.table("t")

    def key(self):
        return f"{self._random.randrange(40):02}"

    def values(self):
        size = self._random.choice([5, 300, 900, 900, 4200])  # The last goes to a blob file.
        return {column: self._random.randbytes(size) for column in ("a:", "b:")}

    def create(self):
        families = {"a": "maxversions=2", "b": ostraca.Family(locality_group="other")}
        groups = [ostraca.LocalityGroup(name, block_size=1024) for name in ("default", "other")]
        self.db.create_table("t", families, locality_groups=groups, exist_ok=True)

    def put(self):
        self.table.put(self.key(), self.values())

    def batch(self):
        with self.table.batch() as batch:
            for key in {self.key(): None for _ in range(4)}:
                batch.put(key, self.values())

    def delete(self):
        self.table.delete(self.key())

    def increment(self):
        self.table.increment("counter", "a:n")

    def flush(self):
        self.table.flush()

    def compact(self):
        self.table.compact()

    def tidy(self):
        self.folder.tablet_server.catch_up()
        self.folder.tablet_server.release_log()
        self.folder.delete_garbage()

    def split(self):
        self.table.split(self.key())

    def drop_prefix(self):
        self.table.delete_prefix(self.key()[0])

    def drop_all(self):
        self.table.delete_all_rows()

    def change_family(self):
        self.table.set_gc_policy("b", "maxversions=1")

    def back_up(self):
        self.folder.backups.create_snapshot(PATH + "t", "backup", self.world.wall + DAY, {})

    def restore(self):
        self.folder.backups.restore_snapshot("backup", PATH + "restored", [])

    def delete_table(self):
        self.db.delete_table("t")

    def undelete_table(self):
        self.db.undelete_table("t", new_name="found")

    def rename_table(self):
        self.db.rename_table("found", "t")

    def reopen(self):
        self.folder.close()
        self.folder = self.disk.open_folder(OPTIONS, self.world)
