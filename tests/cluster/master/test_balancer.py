"""The balancer with real meters and reports, on a cluster whose orders take effect at once."""

import itertools
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from ostraca.catalog.catalog import encode, key_of
from ostraca.catalog.records import TabletEntry
from ostraca.catalog.tables import TableEntry
from ostraca.cluster.master.balancer import Balancer, BalancingPaused
from ostraca.cluster.master.catalog_view import CatalogView
from ostraca.cluster.orders import MergeAction, MoveAction, SplitAction
from ostraca.cluster.records import Member
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.ranges import contains, single_key
from ostraca.model.schema import Schema
from ostraca.tabletserver.load.meter import LoadMeter
from ostraca.tabletserver.load.report import Metered, roll_and_report

REQUESTS = 1000  # A second.


class Toy:
    def __init__(self, nodes, splits=()):
        self.now = 0.0
        self.requests = REQUESTS
        self.view = CatalogView()
        self.balancer = Balancer(self)
        self.meters = {}
        self.orders = Counter()
        self.cold = {}  # Until when each tablet's requests cost more.
        self.put(TableEntry("projects/p/instances/i/tables/t", 1, Schema(), 0))
        for name in nodes:
            self.join(name)
        for start, end in itertools.pairwise([b"", *splits, b""]):
            self.serve(TabletEntry(1, start, end, fixed_start=bool(start)), LoadMeter())
        self.run(1)

    def monotonic(self):
        return self.now

    def micros(self):
        return int(self.now * 1e6)

    def put(self, record):
        self.view.apply(0, {key_of(record): encode(record)})

    def remove(self, record):
        self.view.apply(0, {key_of(record): None})

    def join(self, name):
        self.put(Member(name, f"{name}:1"))

    def serve(self, entry, meter):
        self.put(entry)
        self.meters[entry.key()] = meter

    def holder(self, key):
        return next(t for t in self.view.tablets.values() if contains(t.bounds, key))

    def owners(self):
        return Counter(tablet.owner for tablet in self.view.tablets.values())

    def run(self, seconds, next_key=None):
        """The orders given meanwhile, by kind."""
        self.orders = Counter()
        for _ in range(seconds):
            self.now += 1
            orphans = self.view.orphans()
            for entry, node in zip(orphans, self.balancer.place(self.view, orphans), strict=True):
                self.serve(replace(entry, owner=node), LoadMeter())
            for _ in range(self.requests if next_key else 0):
                key = next_key()
                tablet = self.holder(key).key()
                nanos = 200_000 if self.now <= self.cold.get(tablet, 0) else 10_000
                self.meters[tablet].reads.record(key, 100, nanos)
            for node in self.view.members:
                self.balancer.reports[node] = roll_and_report(self.metered(node), 1.0)
            for order in self.balancer.plan(self.view):
                self.obey(order)
        return self.orders

    def metered(self, node):
        for key in self.view.owned.get(node, ()):
            bounds = self.view.tablets[key].bounds
            yield Metered(1, KEY_ORDERS["bytewise"], bounds, self.meters[key])

    def obey(self, order):
        self.orders[type(order.action)] += 1
        entry, meter = self.view.tablets[order.tablet], self.meters[order.tablet]
        match order.action:
            case MoveAction(to):
                self.cold[order.tablet] = self.now + 1
                self.serve(replace(entry, owner=to), LoadMeter())
            case SplitAction(keys):
                for key in keys:
                    left, meter = meter.split(key)
                    self.serve(replace(entry, end=key), left)
                    entry = replace(entry, start=key, fixed_start=False)
                self.serve(entry, meter)
            case MergeAction():
                following = self.holder(entry.end)
                assert following.owner == entry.owner
                self.remove(following)
                self.serve(replace(entry, end=following.end), meter)

    def peak(self, next_key):
        counts = Counter(self.holder(next_key()).owner for _ in range(5000))
        return max(counts.values()) * len(self.view.members) / 5000


def zipfian(first, seed=1):
    chance = random.Random(seed)
    keys = [b"%06d" % (first + n) for n in range(1000)]
    weights = list(itertools.accumulate(1 / rank**0.99 for rank in range(1, 1001)))
    return lambda: chance.choices(keys, cum_weights=weights)[0]


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_zipfian_load_is_shared_after_a_jump_and_a_join_and_then_moves_stop(seed):
    toy = Toy("abc")
    for first, joiner in [(400_000, None), (800_000, None), (800_000, "d")]:
        if joiner:
            toy.join(joiner)
        load = zipfian(first, seed)
        toy.run(20, load)
        assert toy.peak(load) <= 1.25
    toy.run(10, load)
    assert not toy.run(20, load)


@pytest.mark.parametrize("nodes", ["ab", "abc", "abcde"])
def test_an_evenly_hot_range_is_cut_once_for_each_further_node(nodes):
    toy, chance = Toy(nodes), random.Random(1)

    def load():
        return b"%06d" % chance.randrange(13_000, 13_600)

    assert toy.run(40, load)[SplitAction] == len(nodes) - 1
    assert toy.peak(load) <= 1.25


def test_a_caller_that_slows_down_as_its_rows_spread_sets_off_no_further_splits():
    toy, chance, splits = Toy("abc"), random.Random(1), 0
    for _ in range(25):
        toy.requests = 4000 // len(toy.owners())
        splits += toy.run(1, lambda: b"%03d" % chance.randrange(600))[SplitAction]
    assert (splits, len(toy.owners())) == (2, 3)


def test_a_tablet_just_split_off_is_not_taken_for_idle():
    toy = Toy("abc")
    while not toy.run(1, zipfian(0))[SplitAction]:
        assert toy.now < 20
    assert toy.balancer.plan(toy.view) == []


def test_splits_made_for_load_are_merged_once_it_has_gone():
    toy = Toy("abc", [b"5"])
    assert toy.run(15, zipfian(0))[SplitAction] >= 2
    assert not toy.run(250)[MergeAction]
    toy.run(2000)
    assert sorted(tablet.start for tablet in toy.view.tablets.values()) == [b"", b"5"]


def test_a_hot_row_ends_up_alone_in_its_tablet():
    toy, chance = Toy("abc"), random.Random(1)

    def load():
        return b"500" if chance.random() < 0.7 else b"%03d" % chance.randrange(1000)

    toy.run(25, load)
    assert toy.holder(b"500").bounds == single_key(b"500")
    assert any("hot row" in event.reason for event in toy.balancer.events)
    assert not toy.run(10, load)


def test_keys_written_in_order_set_off_nothing():
    numbers = itertools.count()
    assert not Toy("abc").run(20, lambda: b"%09d" % next(numbers))


def test_a_short_burst_sets_off_nothing():
    toy = Toy("abc")
    assert not toy.run(2, zipfian(0))
    assert not toy.run(20)


def test_load_that_keeps_flapping_is_followed_less_and_less():
    toy, chance = Toy("ab", [b"1", b"2", b"3"]), random.Random(1)
    moves = []
    for _ in range(24):
        # Always onto two tablets of one node, and onto one row of each.
        owner = toy.owners().most_common(1)[0][0]
        rows = [t.start + b"!" for t in toy.view.tablets.values() if t.owner == owner][:2]
        moves.append(toy.run(6, lambda rows=rows: chance.choice(rows))[MoveAction])
    assert sum(moves[12:]) < sum(moves[:12])


def test_a_pause_stops_balancing_and_not_recovery():
    toy = Toy("abc")
    toy.put(BalancingPaused())
    assert not toy.run(8, zipfian(0))
    toy.remove(toy.view.members[toy.holder(b"0").owner])
    toy.run(1)
    assert toy.holder(b"0").owner in toy.view.members
    assert toy.balancer.events[-1].reason.startswith("it lost its node")


def test_an_operators_moves_are_not_undone():
    toy = Toy("ab", [b"1"])
    for entry in list(toy.view.tablets.values()):
        toy.obey(toy.balancer.move_by_hand(toy.view, entry, "a"))
    assert not toy.run(500)
    assert toy.run(200) == {MoveAction: 1}


def test_an_order_that_has_no_effect_is_not_repeated_at_once():
    toy = Toy("a", [b"1"])
    toy.join("b")
    toy.obey = lambda order: toy.orders.update([MoveAction])
    assert toy.run(25) == {MoveAction: 3}


def test_each_decision_is_logged_with_its_reason(caplog):
    caplog.set_level("INFO", "ostraca")
    toy = Toy("a", [b"m"])
    toy.join("b")
    toy.run(1)
    *assigned, moved = caplog.records
    assert len(assigned) == 2
    assert moved.getMessage() == "move a tablet: a:1 has 2 tablets, and b:1 has 0"
    assert (moved.table, moved.to) == ("projects/p/instances/i/tables/t", "b:1")
