from collections import Counter

import pytest
from msgspec.structs import replace

from ostraca.cluster.master.planner.planner import plan
from ostraca.cluster.master.planner.state import (
    AssignDecision,
    MergeDecision,
    MoveDecision,
    PlacementPolicy,
    PlannerNode,
    PlannerTablet,
    SplitDecision,
)
from ostraca.model.limits import MIB

NOW = 10_000.0


def nodes(names, **fields):
    return [PlannerNode(name, f"{name}:1", **fields) for name in names]


def table(*specs, id=1, **shared):
    """Neighbouring tablets, each given as its owner, or as (owner, load, other fields)."""
    tablets = []
    for n, spec in enumerate(specs):
        owner, load, fields = (*spec, {})[:3] if isinstance(spec, tuple) else (spec, 0.0, {})
        start, end = b"%04d" % n, b"%04d" % (n + 1)
        defaults = {"start": start, "end": end, "fixed_start": True, "evidence": load * 1e6}
        tablets.append(
            PlannerTablet(id, owner=owner, load=load, **{**defaults, **shared, **fields})
        )
    return tablets


def decide(members, tablets, pools=None, balancing=True, **policy):
    return plan(members, tablets, pools or {}, NOW, PlacementPolicy(**policy), balancing)


def settle(members, tablets, pools=None):
    """Carry out moves until there are none, and count each node's tablets."""
    for _ in range(100):
        decisions = decide(members, tablets, pools)
        if not decisions:
            return Counter(tablet.owner for tablet in tablets)
        for decision in decisions:
            decision.tablet.owner = decision.to.id
    raise AssertionError("the planner does not come to rest")


def test_new_tablets_are_dealt_in_proportion_to_capacity():
    members = [*nodes("ab"), *nodes("c", capacity=2)]
    decisions = decide(members, table(*[""] * 40))
    assert {type(decision) for decision in decisions} == {AssignDecision}
    assert Counter(decision.to.id for decision in decisions) == {"a": 10, "b": 10, "c": 20}


def test_a_new_table_reaches_every_node_even_if_one_is_emptier():
    decisions = decide(nodes("abc"), table(*"aaabbb") + table("", "", "", id=2), balancing=False)
    assert sorted(decision.to.id for decision in decisions) == ["a", "b", "c"]


def test_orphans_go_where_the_load_is_least():
    tablets = table(("a", 0.5), ("b", 0.1), ("b", 0.1), ("dead", 0.3))
    (decision,) = decide(nodes("ab"), tablets)
    assert (type(decision), decision.to.id) == (AssignDecision, "b")


def test_an_orphan_returns_to_a_restarted_node_that_has_it_cached():
    tablets = table(("dead", 0, {"warm": "c:1"}), ("dead", 0, {"warm": "b:1"}))
    assert [decision.to.id for decision in decide(nodes("abc"), tablets)] == ["c", "b"]


def test_idle_tablets_spread_to_a_new_node_table_by_table():
    first, second = table(*"a" * 12), table(*"a" * 12, id=2)
    assert settle(nodes("abc"), first + second) == {"a": 8, "b": 8, "c": 8}
    assert Counter(tablet.owner for tablet in second) == {"a": 4, "b": 4, "c": 4}


@pytest.mark.parametrize(("joined_at", "moves"), [(NOW - 5, 3), (NOW - 500, 0)])
def test_only_a_new_node_is_given_tablets_that_were_busy_a_moment_ago(joined_at, moves):
    members = nodes("a") + nodes("b", joined_at=joined_at)
    assert len(decide(members, table(*"a" * 8, busy_at=NOW - 1))) == moves


def test_counts_that_differ_by_one_are_left_alone():
    assert decide(nodes("abc"), table(*"aabc")) == []


def test_counts_are_not_evened_at_the_cost_of_load():
    tablets = table(("a", 0.5), *[("b", 0.05)] * 10)
    assert decide(nodes("ab"), tablets) == []


def test_load_is_moved_in_proportion_to_capacity():
    counts = settle([*nodes("a"), *nodes("b", capacity=3)], table(*[("a", 0.01)] * 100))
    assert 25 <= counts["a"] <= 28


def test_a_new_node_is_fed_although_no_other_is_overloaded():
    tablets = table(*[(name, 0.02) for name in "abcdefghij" * 20])
    assert settle(nodes("abcdefghijk"), tablets)["k"] >= 12


def test_of_two_equal_loads_the_smaller_tablet_moves():
    tablets = table(("a", 0.2, {"size": 200 * MIB}), ("a", 0.2, {"size": MIB}))
    (move,) = decide(nodes("ab"), tablets)
    assert move.tablet.size == MIB
    assert move.reason == "a:1 carries 2.00 times its share of load"


def test_a_tablet_prefers_the_node_that_served_it_before():
    tablets = table(("a", 0.1), ("a", 0.1, {"warm": "c:1"}), ("a", 0.1))
    first = decide(nodes("abc"), tablets)[0]
    assert (first.tablet, first.to.id) == (tablets[1], "c")


def test_a_tablet_too_heavy_for_any_node_is_split_where_its_load_halves():
    (split,) = decide(nodes("abc"), table(("a", 0.9, {"cuts": (b"0000m",)})))
    assert (type(split), split.keys) == (SplitDecision, (b"0000m",))
    assert "halves" in split.reason


def test_a_node_waits_to_see_what_one_split_did_before_the_next():
    tablets = table(("a", 0.5, {"bound_for": "a"}), ("a", 0.5, {"cuts": (b"0001m",)}))
    assert not any(
        isinstance(decision, SplitDecision) for decision in decide(nodes("abc"), tablets)
    )


def test_a_lone_node_splits_nothing():
    assert decide(nodes("a"), table(("a", 0.9, {"cuts": (b"0000m",)}))) == []


def test_a_hot_row_gets_a_node_to_itself_and_the_others_share_the_rest():
    row = ("a", 0.8, {"hot_row": b"0000"})
    tablets = table(row, *[("a", 0.02)] * 2, *[("b", 0.02)] * 10)
    counts = settle(nodes("abc"), tablets)
    assert tablets[0].owner == "a"
    assert counts["a"] <= 3
    assert abs(counts["b"] - counts["c"]) <= 2


def test_two_hot_rows_part_company():
    rows = [("a", 0.5, {"hot_row": b"0000"}), ("a", 0.5, {"hot_row": b"0001"})]
    assert sorted(settle(nodes("abc"), table(*rows)).values()) == [1, 1]


@pytest.mark.parametrize(
    ("members", "fields"),
    [
        (nodes("ab", sustained=False), {}),
        (nodes("ab"), {"rests_until": NOW + 1}),
        (nodes("ab"), {"evidence": 5}),
    ],
    ids=["a burst", "lately moved", "too few requests to tell"],
)
def test_nothing_moves_for(members, fields):
    assert decide(members, table(("a", 0.2), ("a", 0.2), busy_at=NOW, **fields)) == []


def test_moves_in_flight_count_at_their_target_and_against_the_limit():
    tablets = table(*[("a", 0.01, {"bound_for": "b"})] * 3, *[("a", 0.01)] * 50)
    assert len(decide(nodes("abc"), tablets)) == 1
    assert decide(nodes("abc"), tablets, moves=3) == []
    assert decide(nodes("ab"), table(("a", 0.2, {"bound_for": "b"}), ("a", 0.2))) == []


def test_small_cold_neighbours_are_brought_together_and_merged():
    tablets = table(("a", 0, {"size": 5}), ("b", 0, {"size": 9}), fixed_start=False)
    (move,) = decide(nodes("ab"), tablets)
    assert (type(move), move.tablet, move.to.id) == (MoveDecision, tablets[0], "b")
    tablets[0].owner = "b"
    (merge,) = decide(nodes("ab"), tablets)
    assert (type(merge), merge.tablet, merge.following) == (MergeDecision, *tablets)


@pytest.mark.parametrize(
    "fields",
    [{"fixed_start": True}, {"size": 64 * MIB}, {"busy_at": NOW - 200}, {"seen_at": NOW - 200}],
    ids=["cut by a user", "large", "lately busy", "lately split"],
)
def test_no_merge_with_a_neighbour_that_is(fields):
    assert decide(nodes("a"), table("a", ("a", 0, fields), fixed_start=False, size=1)) == []


def test_a_pool_serves_its_tables_and_no_others():
    members = [*nodes("ab"), *nodes("xy", pool="fast")]
    kept, other = table(*"aaaa"), table(*"xxxx", id=2)
    settle(members, kept + other, {1: "fast"})
    assert Counter(tablet.owner for tablet in kept) == {"x": 2, "y": 2}
    assert Counter(tablet.owner for tablet in other) == {"a": 2, "b": 2}


def test_tables_are_served_when_their_pool_has_no_node():
    assert settle([*nodes("a"), *nodes("z", pool="big")], table("x"), {1: "fast"}) == {"a": 1}
    assert settle(nodes("x", pool="fast"), table("dead")) == {"x": 1}


def test_a_pause_stops_all_but_finding_homes():
    members = nodes("abc")
    members[2] = replace(members[2], draining=True)
    decisions = decide(members, table(*[("a", 0.2)] * 4, *"c" * 9, "dead"), balancing=False)
    assert Counter(decision.tablet.owner for decision in decisions) == {"c": 9, "dead": 1}
    assert "c" not in {decision.to.id for decision in decisions}


def test_with_no_node_to_go_to_nothing_is_decided():
    assert decide(nodes("a", draining=True), table("a", "dead")) == []
