import time

import pytest

from ostraca.model.errors import OutcomeUnknown
from ostraca.model.mutations import Written
from ostraca.runtime.future import Future
from tests.support.data_api import aggregate, append, increment, int64, refused, set_cell

IA, NF, FP = "INVALID_ARGUMENT", "NOT_FOUND", "FAILED_PRECONDITION"
LARGEST_TIMESTAMP = (2**63 - 1) // 1000 * 1000


def delete_cells(start=0, end=0):
    bounds = {"start_timestamp_micros": start, "end_timestamp_micros": end}
    cells = {"family_name": "f", "column_qualifier": b"q", "time_range": bounds}
    return {"delete_from_column": cells}


def test_mutations_apply_in_order_and_deletes_hide_only_what_is_there(api):
    api.mutate(b"k", *(set_cell(b"%d" % n, timestamp=n * 1000) for n in range(1, 5)))
    api.mutate(b"k", delete_cells(2000, 4000), set_cell(b"other", family="e"))
    assert api.values() == [b"4", b"1", b"other"]
    api.mutate(b"k", {"delete_from_family": {"family_name": "f"}}, set_cell(b"old", timestamp=0))
    assert api.values() == [b"old", b"other"]
    api.mutate(b"k", {"delete_from_row": {}})
    assert api.cells() == []


def test_empty_qualifiers_and_values_and_extreme_timestamps_come_back(api):
    api.mutate(b"k", set_cell(b"", b"", 0), set_cell(b"", b"", LARGEST_TIMESTAMP))
    assert api.cells() == [(b"k", "f", b"", LARGEST_TIMESTAMP, b""), (b"k", "f", b"", 0, b"")]


def test_minus_one_is_the_servers_clock_in_milliseconds(api):
    before = time.time_ns() // 1_000_000 * 1000
    api.mutate(b"k", set_cell(timestamp=-1))
    [(*_, timestamp, _)] = api.cells()
    assert before <= timestamp <= time.time_ns() // 1000
    assert timestamp % 1000 == 0


def test_a_timestamp_that_the_client_made_up_is_rounded_down(api, new_table):
    for table, expected in ((api, 1000), (new_table(granularity="micros"), 1999)):
        table.mutate(b"k", set_cell(timestamp=1999) | {"timestamp_origin": "CLIENT_AUTO_GENERATED"})
        assert table.cells()[0][3] == expected


SHAPE_FAULTS = {
    "unaligned timestamp": (set_cell(timestamp=1001), "Timestamp granularity mismatch"),
    "negative timestamp": (set_cell(timestamp=-1000), "negative"),
    "no kind": ({}, "no kind"),
    "no family": (set_cell(family=""), "not a valid family name"),
    "malformed family": (set_cell(family="f& *^("), "not a valid family name"),
    "long family": (set_cell(family="f" * 65), "not a valid family name"),
    "deleting no family": ({"delete_from_family": {}}, "not a valid family name"),
    "deleting from no family": ({"delete_from_column": {}}, "not a valid family name"),
    "adding to no family": (aggregate(family="", int_value=1), "not a valid family name"),
    "long qualifier": (set_cell(qualifier=bytes(16385)), "16384"),
    "inverted range": (delete_cells(2000, 1000), "time range"),
    "empty range": (delete_cells(2000, 2000), "time range"),
    "unaligned range": (delete_cells(0, 1), "granularity"),
    "adding bytes": (aggregate(bytes_value=int64(1)), "int_value"),
    "merging an integer": (aggregate("merge_to_cell", int_value=1), "bytes_value"),
    "merging a raw value": (aggregate("merge_to_cell", raw_value=int64(1)), "bytes_value"),
    "unaligned aggregate": (aggregate(timestamp=1, int_value=1), "granularity"),
}


@pytest.mark.parametrize(("mutation", "text"), SHAPE_FAULTS.values(), ids=SHAPE_FAULTS)
def test_a_fault_of_shape_anywhere_refuses_the_whole_request(api, mutation, text):
    with refused(IA, text):
        api.mutate(b"k", set_cell(), mutation)
    with refused(IA, text):
        api.mutate_rows((b"good", [set_cell()]), (b"bad", [mutation]))
    with refused(IA, text):  # In the branch that is not taken.
        api.call(
            "CheckAndMutateRow",
            row_key=b"k",
            true_mutations=[mutation],
            false_mutations=[set_cell()],
        )
    assert api.cells() == []


SCHEMA_FAULTS = {
    "unknown family": (set_cell(family="nope"), NF, 5, "Requested column family not found"),
    "setting an aggregate": (set_cell(family="sum"), IA, 3, "Column family type mismatch"),
    "adding to a plain family": (aggregate(family="f", int_value=1), IA, 3, "type mismatch"),
    "merging 3 bytes": (aggregate("merge_to_cell", bytes_value=b"abc"), IA, 3, "type mismatch"),
}


@pytest.mark.parametrize("fault", SCHEMA_FAULTS.values(), ids=SCHEMA_FAULTS)
def test_a_fault_of_schema_fails_every_entry_but_not_a_branch_not_taken(api, fault):
    mutation, name, code, text = fault
    with refused(name, text):
        api.mutate(b"k", set_cell(), mutation)
    statuses = api.mutate_rows((b"good", [set_cell()]), (b"bad", [mutation]))
    assert [(status.code, text in status.message) for status in statuses] == [(code, True)] * 2
    assert name == NF or ("good" in statuses[0].message and "bad" in statuses[1].message)
    assert api.cells() == []
    branches = {"true_mutations": [mutation], "false_mutations": [set_cell()]}
    assert not api.call("CheckAndMutateRow", row_key=b"k", **branches).predicate_matched
    assert api.keys() == [b"k"]


WRITES = {
    "MutateRow": lambda key: {"row_key": key, "mutations": [set_cell()]},
    "MutateRows": lambda key: {"entries": [{"row_key": key, "mutations": [set_cell()]}]},
    "CheckAndMutateRow": lambda key: {"row_key": key, "false_mutations": [set_cell()]},
    "ReadModifyWriteRow": lambda key: {"row_key": key, "rules": [increment(1)]},
}


@pytest.mark.parametrize(("rpc", "fields"), WRITES.items(), ids=WRITES)
def test_every_write_checks_its_key_and_table(api, rpc, fields):
    with refused(IA, "Row keys must be non-empty"):
        api.call(rpc, **fields(b""))
    with refused(IA, "4096"):
        api.call(rpc, **fields(bytes(4097)))
    with refused(NF):
        api.call(rpc, table_name=api.table + "x", **fields(b"k"))
    with refused(IA, "full name"):
        api.call(rpc, table_name="t", **fields(b"k"))
    with refused(IA, "not a valid table name"):
        api.call(rpc, table_name=api.table + ":x", **fields(b"k"))
    with refused(IA, "not a valid app profile name"):
        api.call(rpc, app_profile_id="a b", **fields(b"k"))
    with refused(IA, "authorized_view_name"):
        api.call(rpc, table_name="", authorized_view_name="view", **fields(b"k"))
    with refused(IA, "at least one"):
        api.call(rpc, **({} if rpc == "MutateRows" else {"row_key": b"k"}))
    assert api.cells() == []
    api.call(rpc, **fields(bytes(4096)))
    assert api.keys() == [bytes(4096)]


def test_a_request_has_at_most_100000_mutations_and_each_entry_is_reported_once(api):
    def batch(key, *mutations):
        return api.request(
            "MutateRows", table_name="", entries=[{"row_key": key, "mutations": mutations}]
        )

    # Messages merge when they are joined.
    full = api.request("MutateRows") + batch(b"k", *[set_cell(family="nope")] * 5) * 20_000
    responses = list(api.send("MutateRows", full))
    assert len(responses) > 1
    results = [(each.index, each.status.code) for part in responses for each in part.entries]
    assert results == [(index, 5) for index in range(20_000)]
    with refused(IA, "100000"):
        list(api.send("MutateRows", full + batch(b"k", set_cell())))


def test_a_condition_tests_its_filter_or_else_that_the_row_exists(api):
    def check(**fields):
        branches = {"true_mutations": [set_cell(b"yes")], "false_mutations": [set_cell(b"no")]}
        answer = api.call("CheckAndMutateRow", row_key=b"k", **branches, **fields)
        return answer.predicate_matched, *api.values()

    assert check() == (False, b"no")
    assert check() == (True, b"yes")
    assert check(predicate_filter={"value_regex_filter": b"no"}) == (False, b"no")
    with refused(IA):
        check(predicate_filter={"value_regex_filter": b"("})


def test_rules_run_in_order_and_return_only_the_changed_cells(api):
    api.mutate(b"k", set_cell(b"a", b"text", LARGEST_TIMESTAMP), set_cell(b"x", b"other"))
    rules = [increment(5, family="e"), append(b"b", b"text"), increment(-7, family="e")]
    row = api.call("ReadModifyWriteRow", row_key=b"k", rules=[*rules, append(b"", b"")]).row
    assert row.key == b"k"
    assert [
        (family.name, column.qualifier, cell.value)
        for family in row.families
        for column in family.columns
        for cell in column.cells
    ] == [("f", b"", b""), ("f", b"text", b"ab"), ("e", b"q", int64(-2))]
    assert row.families[0].columns[1].cells[0].timestamp_micros == LARGEST_TIMESTAMP


def test_a_refused_rule_changes_nothing(api):
    api.mutate(b"k", set_cell(b"short"))
    malformed = [{}, increment(1, family="sum"), increment(1, family=""), append(b"", family="f:")]
    for rule, code in [(increment(1), FP), *((rule, IA) for rule in malformed)]:
        with refused(code):
            api.call("ReadModifyWriteRow", row_key=b"k", rules=[append(b"x", b"new"), rule])
    assert api.values() == [b"short"]


@pytest.mark.parametrize(("family", "expected"), [("sum", 2), ("min", -5), ("max", 4)])
def test_aggregates_merge_by_column_and_timestamp(api, family, expected):
    api.mutate(b"k", aggregate(family=family, int_value=3), aggregate(family=family, int_value=-5))
    api.mutate(b"k", aggregate("merge_to_cell", family, bytes_value=int64(4)))
    api.mutate(b"k", aggregate("merge_to_cell", family, timestamp=2000))  # Does nothing.
    api.mutate(b"k", aggregate(family=family, timestamp=1000))  # Adds 0.
    assert api.values() == [int64(0), int64(expected)]


def test_a_replayed_token_does_not_add_twice(api):
    once = {"mutations": [aggregate(int_value=1)], "idempotency": {"token": b"12345678"}}
    for _ in range(2):
        api.call("MutateRow", row_key=b"k", **once)
        api.call("MutateRows", entries=[{"row_key": b"k", **once}])
    assert api.values() == [int64(1)]
    with refused(IA, "token"):
        api.mutate(b"k", aggregate(int_value=1), idempotency={"token": b"short"})
    with refused(FP, "too long ago"):
        stale = {"token": b"87654321", "start_time": {"seconds": int(time.time()) - 3600}}
        api.mutate(b"k", aggregate(int_value=1), idempotency=stale)


@pytest.mark.parametrize("whole", [True, False])
def test_an_unknown_outcome_invites_a_retry_only_if_that_is_harmless(
    running, api, monkeypatch, whole
):
    def lose(request, context):
        future, written = Future(), Written({})
        written.failures = dict.fromkeys(range(len(request.rows)), OutcomeUnknown("lost"))
        future.set_exception(written.failures[0]) if whole else future.set_result(written)
        return future

    monkeypatch.setattr(running.host.tablet_server, "write", lose)
    token = {"idempotency": {"token": b"12345678"}}
    for mutation, fields, code in [
        (set_cell(), {}, "UNAVAILABLE"),
        (set_cell(timestamp=-1), {}, "UNKNOWN"),
        (aggregate(int_value=1), {}, "UNKNOWN"),
        (aggregate(int_value=1), token, "UNAVAILABLE"),
    ]:
        with refused(code, "lost"):
            api.mutate(b"k", mutation, **fields)
    mixed = (b"a", [set_cell()]), (b"b", [set_cell(timestamp=-1)])
    if whole:
        with refused("UNKNOWN"):
            api.mutate_rows(*mixed)
    else:
        assert [status.code for status in api.mutate_rows(*mixed)] == [14, 2]
