"""Seeded random histories, each step done to a real table and to the model."""

import random

import pytest

import ostraca
from ostraca import mutations
from ostraca.model import filters as f
from ostraca.model.gc import parse_policy
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import pack_int, unpack_int
from tests.support.model import Cell, ModelTable

# The clock moves in whole steps, and no age is a whole number of them, so the microseconds that
# a batch's rows lie apart never decide whether a cell has expired.
STEP = 10_000
POLICIES = [
    "never",
    "never",
    "maxversions=1",
    "maxversions=3",
    "maxage=805ms",
    "maxversions=2 or maxage=1505ms",
    "maxversions=1 and maxage=305ms",
    "(maxversions=2 and maxage=205ms) or maxversions=5",
]
KEYS = [b"a", b"a\0", b"a1", b"a02", b"a10", b"ab", b"b", b"b.a/", b"c.a/x", b"c", b"d", b"\xff"]
QUALIFIERS = [b"", b"\0", b"p", b"q", b"q\0", b"qq", b"\xff"]


class History:
    """`place` has a `db`, a `world`, and ways to `reopen`, `crash` and `tidy` it."""

    def __init__(self, seed, place):
        self.random = random.Random(seed)
        self.place = place
        self.model = ModelTable()
        self.name = f"history-{seed}"
        self.order = self.random.choice(["bytewise", "bytewise", "descending", "natural", "url"])
        self.groups = ["default", "other"][: self.random.randint(1, 2)]
        groups = [
            ostraca.LocalityGroup(name, self.random.choice(["lz4", "zstd", "none"]), 1024)
            for name in self.groups
        ]
        place.db.create_table(self.name, key_order=self.order, locality_groups=groups)
        for name in ("f", "g", "h"):
            self.create_family(name)
        self.create_family("n", self.random.choice(["sum", "min", "max"]))

    @property
    def table(self):
        return self.place.db.table(self.name)

    @property
    def now(self):
        return self.place.world.wall

    def run(self, steps):
        weights = {
            self.mutate: 30,
            self.batch: 6,
            self.widen: 2,
            self.check_and_mutate: 5,
            self.modify: 5,
            self.read_row: 15,
            self.scan: 15,
            self.delete_prefix: 1,
            self.change_schema: 1,
            self.restore: 0.3,
            lambda: self.table.flush(): 6,
            lambda: self.table.compact(): 1,
            lambda: self.table.split(self.key()): 0.5,
            self.place.tidy: 3,
            self.place.reopen: 0.5,
            self.place.crash: 1,
        }
        for _ in range(steps):
            self.place.world.advance(STEP)
            self.random.choices(list(weights), weights.values())[0]()
        self.compare(self.table.scan(versions="all"), self.keys(), f.PASS_ALL)

    # Steps.

    def create_family(self, name, aggregate=None):
        policy, group = self.random.choice(POLICIES), self.random.choice(self.groups)
        family = ostraca.Family(gc=policy, aggregate=aggregate, locality_group=group)
        self.table.create_family(name, family)
        self.model.rules[name] = parse_policy(policy)
        self.model.aggregates[name] = aggregate

    def change_schema(self):
        name, policy = self.random.choice("fgh"), self.random.choice(POLICIES)
        if self.random.random() < 0.3:
            self.table.delete_family(name)
            del self.model.rules[name]
            self.model.collect_all(self.now)
            self.create_family(name)
            return
        if self.model.rules[name] is not None:
            self.table.compact()  # Or a looser rule could bring cells back.
        self.model.collect_all(self.now)
        self.table.set_gc_policy(name, policy)
        self.model.rules[name] = parse_policy(policy)

    def restore(self):
        self.place.db.delete_table(self.name)
        self.place.db.undelete_table(self.name).set_deletion_protection(False)

    def mutate(self):
        key, changes = self.key(), self.mutations()
        self.table.mutate(key, changes, allow_expired=True)
        self.model.mutate(key, changes, self.now)

    def batch(self):
        rows = [(self.key(), self.mutations(timed=True)) for _ in range(self.random.randint(1, 9))]
        with self.table.batch() as batch:
            for key, changes in rows:
                batch.mutate(key, changes, allow_expired=True)
                self.model.mutate(key, changes, self.now)

    def widen(self):
        """Enough cells to cut a row into pieces."""
        key, family, rng = self.key(), self.random.choice("fgh"), self.random
        columns = [self.column(family), *(b"%b:q%d" % (family.encode(), n) for n in range(99))]
        changes = [
            mutations.set_cell(rng.choice(columns[: rng.choice([1, 100])]), b"w" * 60, self.time())
            for _ in range(200)
        ]
        self.table.mutate(key, changes, allow_expired=True)
        self.model.mutate(key, changes, self.now)

    def check_and_mutate(self):
        key, predicate = self.key(), self.filter()
        then, otherwise = self.mutations(), self.mutations()
        expected = bool(self.model.read(key, f.chain(f.Latest(1), predicate), self.now))
        matched = self.table.check_and_mutate(
            key, predicate, then=then, otherwise=otherwise, allow_expired=True
        )
        assert matched == expected, (key, predicate)
        self.model.mutate(key, then if matched else otherwise, self.now)

    def modify(self):
        key, family = self.key(), self.random.choice("fgh")
        qualifier = self.random.choice(QUALIFIERS)
        column = family.encode() + b":" + qualifier
        old = self.model.read(key, f.ColumnRange(family, qualifier, qualifier + b"\0"), self.now)
        if self.random.random() < 0.4:
            new = self.model.modify(key, family, qualifier, lambda v: (v or b"") + b"+", self.now)
            assert self.table.append(key, column, "+") == new
        elif old and len(old[0].value) != 8:
            with pytest.raises(ostraca.FailedPrecondition):
                self.table.increment(key, column)
        else:
            new = self.model.modify(
                key, family, qualifier, lambda v: pack_int(unpack_int(v or b"") + 3), self.now
            )
            assert self.table.increment(key, column, 3) == unpack_int(new)

    def delete_prefix(self):
        prefix = self.key()[: self.random.randint(1, 2)]
        self.table.delete_prefix(prefix)
        self.model.rows = {k: row for k, row in self.model.rows.items() if not k.startswith(prefix)}

    def read_row(self):
        key, filter = self.key(), self.filter()
        row = self.table.row(key, versions="all", filter=filter)
        self.compare([row] if row else [], [key], filter)

    def scan(self):
        rng, keys, filter, where = self.random, self.keys(), self.filter(), {}
        rank = KEY_ORDERS[self.order].encode
        if rng.random() < 0.3:
            where["prefix"] = self.key()[: rng.randint(0, 2)]
            keys = [key for key in keys if key.startswith(where["prefix"])]
        if rng.random() < 0.3:
            where["start"], where["end"] = sorted(rng.sample(KEYS, 2), key=rank)
            keys = [key for key in keys if rank(where["start"]) <= rank(key) < rank(where["end"])]
        if rng.random() < 0.2:
            where["keys"] = rng.choices(KEYS, k=6)
            keys = [key for key in keys if key in where["keys"]]
        reverse, limit = rng.random() < 0.4, rng.choice([None, None, 1, 3])
        rows = self.table.scan(versions="all", filter=filter, reverse=reverse, limit=limit, **where)
        self.compare(rows, keys[::-1] if reverse else keys, filter, limit)

    def compare(self, rows, keys, filter, limit=None):
        expected = [(k, cells) for k in keys if (cells := self.model.read(k, filter, self.now))]
        found = [(row.key, [Cell(*cell, cell.label) for cell in row.cells]) for row in rows]
        assert found == expected[:limit], filter

    # Arguments.

    def keys(self):
        return sorted(self.model.rows, key=KEY_ORDERS[self.order].encode)

    def key(self):
        return self.random.choice(KEYS)

    def column(self, families="fgh"):
        qualifier = self.random.choice([*QUALIFIERS, b"q%d" % self.random.randrange(99)])
        return self.random.choice(families).encode() + b":" + qualifier

    def time(self):
        rounded = self.now - self.now % (10 * STEP)
        near = [rounded - 10 * STEP * self.random.randint(-2, 12)] * 6
        return self.random.choice([0, self.now - STEP * self.random.randrange(150), *near])

    def value(self):
        short = [b"", b"x", b"y", b"xy", b"\xff", pack_int(7)]
        return self.random.choice([*short, *short, b"z" * 700, self.random.randbytes(9000)])

    def mutations(self, timed=False):
        return [self.mutation(timed) for _ in range(self.random.randint(1, 4))]

    def mutation(self, timed):
        rng, draw, time = self.random, self.random.random(), self.time()
        if draw < 0.62:
            when = time if timed or rng.random() < 0.6 else None
            return mutations.set_cell(self.column(), self.value(), when)
        if draw < 0.74:
            return mutations.add_to_cell(self.column("n"), rng.randint(-9, 9), time)
        if draw < 0.94:
            end = rng.choice([None, time + 1, time + STEP * rng.randint(1, 50)])
            return mutations.delete_cells(self.column("fghn"), rng.choice([None, time, time]), end)
        return (
            mutations.delete_family(rng.choice("fghn")) if draw < 0.98 else mutations.delete_row()
        )

    def filter(self, depth=0, sinks=True, labels=True):
        rng, draw = self.random, self.random.random()
        count = rng.randint(2, 3)
        if depth < 3 and draw < 0.3:
            labeller = rng.randrange(count)
            return f.Chain(
                [self.filter(depth + 1, sinks, labels and n == labeller) for n in range(count)]
            )
        if depth < 3 and draw < 0.42:
            return f.Interleave([self.filter(depth + 1, sinks, labels) for _ in range(count)])
        if depth < 3 and draw < 0.48:
            return f.Condition(*(self.filter(depth + 1, False, labels) for _ in range(3)))
        low, high = sorted(rng.sample(QUALIFIERS, 2))
        early, late = sorted([self.time(), self.time()])
        return rng.choice(
            [
                *[f.PassAll()] * 4,
                f.BlockAll(),
                f.Sink() if sinks else f.PassAll(),
                f.Label(rng.choice("kl")) if labels else f.PassAll(),
                f.KeyRegex(rng.choice([b"a.*", b"[bc].*", b"b"])),
                f.KeyPrefix(b"a"),
                f.FamilyRegex(rng.choice(["f", "g", "[fn]", "g|h", "x+"])),
                f.QualifierRegex(rng.choice([b"", b"q", rb"q\x00", b"q.*", b"q[0-4]+|p"])),
                f.ColumnRange(rng.choice("fghn"), low, rng.choice([low, high, None])),
                f.ColumnRange(rng.choice("fghn")),
                f.TimeRange(early, rng.choice([late, None])),
                f.TimeRange(0, late),
                f.ValueRegex(rng.choice([b"", b"x", b"x.*", b"[wz]+"])),
                f.ValueRange(b"x", rng.choice([b"y", None])),
                f.ValueBitmask(b"\x78"),
                f.SkipCells(rng.choice([0, 1, 4, 70])),
                f.FirstCells(rng.choice([1, 2, 5, 70])),
                f.Latest(1),
                f.Latest(2),
                f.StripValue(),
            ]
        )
