from datetime import timedelta

import pytest
from google.api_core.exceptions import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
)
from google.cloud.bigtable_admin_v2 import ColumnFamily

from tests.support.admin import INT64, SUM, mask

ONE = {"max_num_versions": 1}
HOUR = {"max_age": timedelta(hours=1)}
TEXT = {"value_type": {"string_type": {"encoding": {"utf8_bytes": {}}}}}


def aggregate(**fields):
    return {"value_type": {"aggregate_type": {"input_type": INT64, **fields}}}


@pytest.mark.parametrize(
    "family",
    [
        {},
        {"gc_rule": ONE},
        {"gc_rule": {"max_age": timedelta(days=400, microseconds=1500)}},
        {"gc_rule": {"union": {"rules": [HOUR, {"intersection": {"rules": [ONE, HOUR]}}]}}},
        {"gc_rule": {"intersection": {"rules": [ONE]}}},
        TEXT,
    ],
)
def test_a_family_reads_back_as_it_was_written(cloud, family):
    table = cloud.create_table(column_families={"f": family})
    assert cloud.tables.get_table(name=table).column_families["f"] == ColumnFamily(family)


def test_an_empty_rule_reads_back_as_none(cloud):
    table = cloud.modify(cloud.create_table(), {"id": "f", "update": {"gc_rule": {}}})
    assert "gc_rule" not in table.column_families["f"]


@pytest.mark.parametrize("kind", ["sum", "min_", "max_"])
def test_an_aggregate_gains_its_state_type(cloud, kind):
    table = cloud.modify(cloud.create_table(), {"id": "n", "create": aggregate(**{kind: {}})})
    assert table.column_families["n"] == ColumnFamily(aggregate(state_type=INT64, **{kind: {}}))


@pytest.mark.parametrize(
    ("modification", "error"),
    [
        ({"id": "f", "create": {}}, AlreadyExists),
        ({"id": "missing", "update": {}}, NotFound),
        ({"id": "missing", "drop": True}, NotFound),
        ({"id": "", "update": {}}, InvalidArgument),
        ({"id": "f:", "drop": True}, InvalidArgument),
        ({"id": "f", "drop": False}, InvalidArgument),
        ({"id": "f"}, InvalidArgument),
        ({"id": "g" * 65, "create": {}}, InvalidArgument),
        ({"id": "f", "update": {"gc_rule": {"max_num_versions": 0}}}, InvalidArgument),
        ({"id": "f", "update": {"gc_rule": {"max_age": timedelta(0, 0, 999)}}}, InvalidArgument),
        ({"id": "f", "update": {"gc_rule": {"union": {"rules": [HOUR] * 80}}}}, InvalidArgument),
        ({"id": "f", "update": SUM, "update_mask": mask("value_type")}, InvalidArgument),
        ({"id": "f", "update": {}, "update_mask": mask("name")}, InvalidArgument),
        ({"id": "g", "create": aggregate()}, InvalidArgument),
        ({"id": "g", "create": aggregate(sum={}, input_type={"bytes_type": {}})}, InvalidArgument),
    ],
)
def test_one_bad_modification_undoes_the_others(cloud, modification, error):
    table = cloud.create_table()
    before = cloud.tables.get_table(name=table)
    with pytest.raises(error):
        cloud.modify(table, {"id": "fine", "create": {}}, modification)
    assert cloud.tables.get_table(name=table) == before


@pytest.mark.parametrize("count", [0, 2001])
def test_a_request_has_a_bounded_number_of_modifications(cloud, count):
    with pytest.raises(InvalidArgument, match="1 to 2000"):
        cloud.modify(cloud.create_table(), *[{"id": "f", "update": {}}] * count)


def test_a_family_that_is_dropped_and_made_again_is_empty_and_untyped(cloud):
    table = cloud.create_table(column_families={"f": TEXT})
    cloud.put(table, b"a")
    changed = cloud.modify(
        table,
        {"id": "f", "drop": True},
        {"id": "f", "create": {}},
        {"id": "f", "update": {"gc_rule": ONE}},
    )
    assert changed.column_families["f"] == ColumnFamily(gc_rule=ONE)
    assert cloud.keys(table) == []


def test_an_update_without_a_mask_sets_only_the_rule(cloud):
    table = cloud.create_table(column_families={"n": SUM})
    family = cloud.modify(table, {"id": "n", "update": {"gc_rule": ONE}}).column_families["n"]
    assert family.gc_rule.max_num_versions == 1
    assert "sum" in family.value_type.aggregate_type


def test_relaxing_an_age_limit_of_a_replicated_instance_needs_ignore_warnings(cloud):
    cloud.create_instance("ab")
    table = cloud.create_table(column_families={"f": {"gc_rule": HOUR}})
    with pytest.raises(FailedPrecondition, match="Cannot relax pure age-based GC"):
        cloud.modify(table, {"id": "f", "update": {}})
    relaxed = cloud.modify(table, {"id": "f", "update": {}}, ignore_warnings=True)
    assert "gc_rule" not in relaxed.column_families["f"]
