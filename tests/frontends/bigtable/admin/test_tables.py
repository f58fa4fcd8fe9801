from datetime import timedelta

import pytest
from google.api_core.exceptions import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    MethodNotImplemented,
    NotFound,
)
from google.cloud.bigtable_admin_v2 import Table

from tests.support.admin import ids

STRING = {"string_type": {"encoding": {"utf8_bytes": {}}}}
DELIMITED = {"delimited_bytes": {"delimiter": b"#"}}


def key_schema(*names, type=STRING, encoding=DELIMITED):
    return {"fields": [{"field_name": name, "type_": type} for name in names], "encoding": encoding}


def test_a_table_keeps_milliseconds_unless_it_asks_for_microseconds(cloud):
    default, exact = cloud.create_table("a"), cloud.create_table("b", granularity="MICROS")
    found = [cloud.tables.get_table(name=name).granularity.name for name in (default, exact)]
    assert found == ["MILLIS", "MICROS"]


def test_a_name_is_used_once(cloud):
    cloud.create_table()
    with pytest.raises(AlreadyExists):
        cloud.create_table()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"id": ""}, "not a valid table name"),
        ({"id": "-t"}, "not a valid table name"),
        ({"id": "a/b"}, "not a valid table name"),
        ({"id": "t" * 51}, "not a valid table name"),
        ({"column_families": {"a:b": {}}}, "not a valid family name"),
        ({"column_families": {f"f{n}": {} for n in range(2001)}}, "at most 2000"),
        ({"change_stream_config": {"retention_period": timedelta(hours=23)}}, "24 hours to 7 days"),
        ({"change_stream_config": {"retention_period": timedelta(days=8)}}, "24 hours to 7 days"),
        ({"automated_backup_policy": {"retention_period": timedelta(days=2)}}, "72 hours to 90"),
        ({"tiered_storage_config": {}}, "infrequent_access"),
        ({"row_key_schema": key_schema("a", encoding=None)}, "needs an encoding"),
        ({"row_key_schema": key_schema("a", "a")}, "name of another field"),
        ({"row_key_schema": key_schema("f")}, "of a column family"),
        ({"row_key_schema": key_schema("_key")}, "reserved"),
        ({"row_key_schema": key_schema("")}, "needs a name"),
        ({"row_key_schema": key_schema("a", type={"array_type": {}})}, "scalar type"),
        ({"row_key_schema": key_schema("a", "b", encoding={"singleton": {}})}, "exactly one"),
    ],
)
def test_a_bad_table_is_refused_and_not_created(cloud, settings, words):
    with pytest.raises(InvalidArgument, match=words):
        cloud.create_table(**settings)
    assert not list(cloud.tables.list_tables(parent=cloud.instance))


def test_initial_splits_become_samples_in_order_and_once_each(cloud):
    splits = [{"key": key} for key in (b"m", b"c", b"m")]
    request = {"parent": cloud.instance, "table_id": "t", "table": {}, "initial_splits": splits}
    name = cloud.tables.create_table(request).name
    cloud.tables.drop_row_range({"name": name, "delete_all_data_from_table": True})
    assert [s.row_key for s in cloud.data.sample_row_keys(table_name=name)] == [b"c", b"m", b""]


@pytest.mark.parametrize(
    ("view", "schema", "replication", "encryption"),
    [
        ("VIEW_UNSPECIFIED", True, False, False),
        ("NAME_ONLY", False, False, False),
        ("SCHEMA_VIEW", True, False, False),
        ("REPLICATION_VIEW", False, True, False),
        ("ENCRYPTION_VIEW", False, False, True),
        ("FULL", True, True, True),
    ],
)
def test_a_view_has_only_its_fields(cloud, view, schema, replication, encryption):
    cloud.create_instance("ab")
    table = cloud.tables.get_table({"name": cloud.create_table(), "view": view})
    states = [
        table.cluster_states.get(id, Table.ClusterState()) for id in ("cluster-a", "cluster-b")
    ]
    assert ("f" in table.column_families) == schema
    assert {state.replication_state.name == "READY" for state in states} == {replication}
    assert {bool(state.encryption_info) for state in states} == {encryption}


def test_pages_skip_nothing_when_tables_are_deleted_between_them(cloud):
    names = [cloud.create_table(id) for id in "abcde"]
    first = cloud.tables.list_tables({"parent": cloud.instance, "page_size": 2})
    cloud.tables.delete_table(name=names[0])
    rest = cloud.tables.list_tables({"parent": cloud.instance, "page_token": first.next_page_token})
    assert ids(first.tables) == ["a", "b"]
    assert not first.tables[0].column_families
    assert [ids(page.tables) for page in rest.pages] == [["c", "d"], ["e"]]


@pytest.mark.parametrize(
    "fault",
    [{"page_size": -1}, {"page_token": "é"}, {"page_token": "WzEsWzFdXQ=="}, {"parent": "x"}],
)
def test_a_bad_list_request_is_refused(cloud, fault):
    cloud.create_table()
    with pytest.raises(InvalidArgument):
        cloud.tables.list_tables({"parent": cloud.instance} | fault)


@pytest.mark.parametrize(
    ("rpc", "fields"),
    [
        ("get_table", {}),
        ("delete_table", {}),
        ("undelete_table", {}),
        ("modify_column_families", {"modifications": [{"id": "f", "create": {}}]}),
        ("drop_row_range", {"row_key_prefix": b"a"}),
        ("generate_consistency_token", {}),
        ("check_consistency", {"consistency_token": "x"}),
    ],
)
def test_a_missing_table_is_not_found_and_a_malformed_name_is_invalid(cloud, rpc, fields):
    with pytest.raises(NotFound):
        getattr(cloud.tables, rpc)({"name": f"{cloud.instance}/tables/t", **fields})
    with pytest.raises(InvalidArgument, match="full name"):
        getattr(cloud.tables, rpc)({"name": "t", **fields})


@pytest.mark.parametrize(
    ("target", "left"),
    [
        ({"row_key_prefix": b"a"}, [b"b", b"\xff", b"\xff\xff"]),
        ({"row_key_prefix": b"\xff"}, [b"a", b"a\xff", b"b"]),
        ({"delete_all_data_from_table": True}, []),
        ({"delete_all_data_from_table": False}, [b"a", b"a\xff", b"b", b"\xff", b"\xff\xff"]),
    ],
)
def test_dropping_rows(cloud, target, left):
    table = cloud.create_table()
    cloud.put(table, b"a", b"a\xff", b"b", b"\xff", b"\xff\xff")
    cloud.tables.drop_row_range({"name": table, **target})
    assert cloud.keys(table) == left


@pytest.mark.parametrize("target", [{}, {"row_key_prefix": b""}])
def test_an_empty_prefix_does_not_mean_everything(cloud, target):
    table = cloud.create_table()
    cloud.put(table, b"a")
    with pytest.raises(InvalidArgument, match="row_key_prefix"):
        cloud.tables.drop_row_range({"name": table, **target})
    assert cloud.keys(table) == [b"a"]


def test_a_consistency_token_is_good_for_its_own_table_only(cloud):
    table, other = cloud.create_table("a"), cloud.create_table("b")
    token = cloud.tables.generate_consistency_token(name=table).consistency_token
    assert cloud.tables.check_consistency(name=table, consistency_token=token).consistent
    with pytest.raises(InvalidArgument):
        cloud.tables.check_consistency(name=other, consistency_token=token)


def test_protection_guards_the_table_its_families_and_its_instance_but_not_its_rows(cloud):
    table = cloud.create_table(deletion_protection=True)
    for deletion in (
        lambda: cloud.tables.delete_table(name=table),
        lambda: cloud.modify(table, {"id": "f", "drop": True}),
        lambda: cloud.instances.delete_instance(name=cloud.instance),
    ):
        with pytest.raises(FailedPrecondition, match="deletion protection field is set to true"):
            deletion()
    cloud.tables.drop_row_range({"name": table, "delete_all_data_from_table": True})
    assert not cloud.update_table(table, deletion_protection=False).deletion_protection
    cloud.tables.delete_table(name=table)


def test_an_undeleted_table_has_its_rows_and_protection_but_no_policy(cloud):
    table = cloud.create_table()
    cloud.put(table, b"a")
    policy = {"bindings": [{"role": "roles/bigtable.reader", "members": ["allUsers"]}]}
    cloud.tables.set_iam_policy({"resource": table, "policy": policy})
    cloud.tables.delete_table(name=table)
    assert cloud.tables.undelete_table(name=table).result().deletion_protection
    assert cloud.keys(table) == [b"a"]
    assert not cloud.tables.get_iam_policy(resource=table).bindings


def test_undeleting_does_not_replace_a_live_table(cloud):
    cloud.tables.delete_table(name=cloud.create_table())
    table = cloud.create_table()
    cloud.put(table, b"new")
    with pytest.raises(AlreadyExists):
        cloud.tables.undelete_table(name=table)
    assert cloud.keys(table) == [b"new"]


def test_an_update_changes_only_what_its_mask_names(cloud):
    stream = {"retention_period": timedelta(days=2)}
    table = cloud.create_table(deletion_protection=True)
    updated = cloud.update_table(
        table, "change_stream_config.retention_period", change_stream_config=stream
    )
    assert updated.change_stream_config.retention_period == timedelta(days=2)
    assert updated.deletion_protection
    assert cloud.tables.get_table(name=table) == updated
    assert "change_stream_config" not in cloud.update_table(table, "change_stream_config")


@pytest.mark.parametrize(
    ("paths", "error"),
    [
        ((), InvalidArgument),
        (("*",), InvalidArgument),
        (("granularity",), InvalidArgument),
        (("change_stream_config.colour",), InvalidArgument),
        (("column_families",), MethodNotImplemented),
    ],
)
def test_a_bad_mask_is_refused(cloud, paths, error):
    with pytest.raises(error):
        cloud.update_table(cloud.create_table(), *paths)


def test_a_row_key_schema_can_be_set_and_cleared_but_not_changed(cloud):
    table = cloud.create_table()
    for _ in range(2):
        assert cloud.update_table(table, row_key_schema=key_schema("id")).row_key_schema.fields
    with pytest.raises(InvalidArgument, match="in place"):
        cloud.update_table(table, row_key_schema=key_schema("other"))
    with pytest.raises(InvalidArgument, match="of a column family"):
        cloud.modify(table, {"id": "id", "create": {}})
    with pytest.raises(InvalidArgument, match="ignore_warnings"):
        cloud.update_table(table, "row_key_schema")
    assert "row_key_schema" not in cloud.update_table(table, "row_key_schema", ignore_warnings=True)
