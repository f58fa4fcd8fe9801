import random
from bisect import bisect_left, bisect_right
from itertools import pairwise

import pytest

from ostraca.catalog.tables import TableEntry
from ostraca.cluster.routing.locations import Location, Locations
from ostraca.cluster.routing.router import Router
from ostraca.model.errors import InvalidArgument, NotServing, OutcomeUnknown, Unavailable
from ostraca.model.mutations import RowWrite, Written
from ostraca.model.schema import Schema
from ostraca.runtime.future import Future
from tests.support import requests

TABLE = TableEntry("projects/p/instances/i/tables/t", 1, Schema(), 0)


class Nodes:
    """Tablets start at the keys of `owners`. A node answers a write with `answer(node, rows)`."""

    def __init__(self, owners):
        self.owners = owners
        self.lookups = 0
        self.applied = []
        self.answer = self.apply

    def holder(self, key, below=False):
        starts = sorted(self.owners)
        index = bisect_left(starts, key) if below else bisect_right(starts, key)
        start, end = list(pairwise([*starts, b""]))[index - 1]
        return Location(start, end, self.owners[start])

    def lookup(self, table, key, below):
        self.lookups += 1
        return [self.holder(key, below)]

    def is_misrouted(self, error):
        return isinstance(error, NotServing)

    def data_at(self, node):
        nodes = self

        class Node:
            def write(self, request, context):
                future = Future()
                try:
                    future.set_result(nodes.answer(node, request.rows))
                except Exception as error:
                    future.set_exception(error)
                return future

        return Node()

    def apply(self, node, rows):
        written = Written({})
        for index, row in enumerate(rows):
            if self.holder(row.key).node != node:
                written.failures[index] = NotServing("not here")
            elif row.key.endswith(b"!"):
                written.failures[index] = InvalidArgument("bad row")
            else:
                self.applied.append(row)
        return written


def rows(*keys):
    return [RowWrite(key, []) for key in keys]


def test_locations_follow_splits_and_merges_in_both_directions():
    chance = random.Random(1)
    nodes = Nodes({b"": "a"})
    locations = Locations(nodes)
    for _ in range(2000):
        start = bytes([chance.randrange(1, 20)])
        if chance.random() < 0.2 and not nodes.owners.pop(start, None):
            nodes.owners[start] = chance.choice("abc")
        key, below = chance.choice([b"", start, start + b"x"]), chance.random() < 0.5
        true = nodes.holder(key, below)
        found = locations.find(TABLE, key, below)
        if (found.start, found.end, found.node) != (true.start, true.end, true.node):
            found.stale = True
            found = locations.find(TABLE, key, below)
        assert (found.start, found.end, found.node) == (true.start, true.end, true.node)
    assert nodes.lookups < 1000


def test_a_batch_reaches_moved_tablets_once_and_in_order():
    nodes = Nodes({b"": "a", b"m": "b"})
    router = Router(nodes, 60.0)
    requests.write(router, TABLE, rows(b"a", b"z"))
    nodes.owners |= {b"c": "b", b"x": "c"}
    nodes.applied.clear()
    batch = rows(b"z", b"a", b"d", b"y!", b"z", b"n", b"d")
    failures = requests.write(router, TABLE, batch).failures
    assert {index: str(error) for index, error in failures.items()} == {3: "bad row"}
    by_key = sorted(nodes.applied, key=lambda row: row.key)
    assert by_key == [batch[index] for index in (1, 2, 6, 5, 0, 4)]


def test_a_write_whose_outcome_is_unknown_is_not_sent_again():
    nodes = Nodes({b"": "a", b"m": "b"})

    def lose_answers_of_b(node, rows):
        written = nodes.apply(node, rows)
        if node == "b":
            raise OutcomeUnknown("no answer")
        return written

    nodes.answer = lose_answers_of_b
    router = Router(nodes, 60.0)
    failures = requests.write(router, TABLE, rows(b"a", b"z")).failures
    assert {index: type(error) for index, error in failures.items()} == {1: OutcomeUnknown}
    with pytest.raises(OutcomeUnknown):
        requests.write(router, TABLE, rows(b"y"))
    assert sorted(row.key for row in nodes.applied) == [b"a", b"y", b"z"]


def test_a_tablet_that_never_comes_back_ends_in_unavailable():
    nodes = Nodes({b"": "a"})
    nodes.answer = lambda node, rows: nodes.apply("another", rows)
    with pytest.raises(Unavailable):
        requests.write(Router(nodes, 0.05), TABLE, rows(b"a")).raise_first()
