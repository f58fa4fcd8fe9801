from concurrent.futures import ThreadPoolExecutor

import pytest
from google.api_core.exceptions import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound

from tests.support.admin import ids, mask

ANYWHERE = {"multi_cluster_routing_use_any": {}}
BOOST = {"data_boost_isolation_read_only": {"compute_billing_owner": "HOST_PAYS"}}


def routed(cluster="cluster-a", transactions=False):
    routing = {"cluster_id": cluster, "allow_transactional_writes": transactions}
    return {"single_cluster_routing": routing}


def create(cloud, id, profile, **options):
    request = {"parent": cloud.instance, "app_profile_id": id, "app_profile": profile}
    return cloud.instances.create_app_profile(request | options)


def increment(cloud, table, profile):
    rules = [{"family_name": "f", "column_qualifier": b"n", "increment_amount": 1}]
    return cloud.data.read_modify_write_row(
        table_name=table, row_key=b"counter", rules=rules, app_profile_id=profile
    )


def test_any_profile_works_until_the_instance_is_configured(cloud):
    table = cloud.create_table()
    assert increment(cloud, table, "unheard-of").row.key == b"counter"
    cloud.create_instance()
    assert increment(cloud, table, "").row.key == b"counter"
    with pytest.raises(NotFound, match="unheard-of"):
        cloud.keys(table, app_profile_id="unheard-of")


def test_transactions_need_a_profile_that_allows_them(cloud):
    cloud.create_instance("ab")
    table = cloud.create_table()
    create(cloud, "plain", routed())
    create(cloud, "strict", routed(transactions=True))
    for profile in ("", "plain"):
        cloud.put(table, b"a", app_profile_id=profile)
        with pytest.raises(FailedPrecondition, match="Single-row transactions are not allowed"):
            increment(cloud, table, profile)
    assert increment(cloud, table, "strict").row.key == b"counter"


def test_a_data_boost_profile_only_reads(cloud):
    table = cloud.create_table()
    create(cloud, "boost", routed() | BOOST)
    with pytest.raises(FailedPrecondition, match="only read"):
        cloud.put(table, b"a", app_profile_id="boost")
    assert cloud.keys(table, app_profile_id="boost") == []


@pytest.mark.parametrize(
    ("id", "profile", "error"),
    [
        ("default", ANYWHERE, AlreadyExists),
        ("a b", ANYWHERE, InvalidArgument),
        ("p", {}, InvalidArgument),
        ("p", ANYWHERE | BOOST, InvalidArgument),
        ("p", routed("cluster-z"), NotFound),
    ],
)
def test_a_bad_profile_is_refused(cloud, id, profile, error):
    cloud.create_instance()
    with pytest.raises(error):
        create(cloud, id, profile)
    assert ids(cloud.instances.list_app_profiles(parent=cloud.instance)) == ["default"]


def test_the_old_priority_field_sets_the_new_one(cloud):
    profile = create(cloud, "p", ANYWHERE | {"priority": "PRIORITY_LOW"})
    assert profile.standard_isolation.priority.name == "PRIORITY_LOW"


def test_changes_that_would_break_callers_need_ignore_warnings_and_apply_at_once(cloud):
    cloud.create_instance()
    table, name = cloud.create_table(), create(cloud, "p", routed(transactions=True)).name
    increment(cloud, table, "p")
    update = {"app_profile": {"name": name, **ANYWHERE}, "update_mask": mask(*ANYWHERE)}
    for call, request, error in [
        (cloud.instances.update_app_profile, update, FailedPrecondition),
        (cloud.instances.delete_app_profile, {"name": name}, NotFound),
    ]:
        with pytest.raises(FailedPrecondition, match="ignore_warnings"):
            call(request)
        call(request | {"ignore_warnings": True})
        with pytest.raises(error):
            increment(cloud, table, "p")


def test_profiles_made_at_the_same_time_are_all_kept(cloud):
    names = [f"p{number:02}" for number in range(40)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda id: create(cloud, id, ANYWHERE), names))
    found = cloud.instances.list_app_profiles({"parent": cloud.instance, "page_size": 7})
    assert ids(found) == ["default", *names]


def test_a_change_stream_needs_a_profile_that_routes_to_one_cluster(cloud):
    cloud.create_instance("ab")
    create(cloud, "anywhere", ANYWHERE)
    create(cloud, "one", routed())
    settings = {"change_stream_config": {"retention_period": {"seconds": 86_400}}}
    table = cloud.tables.create_table(parent=cloud.instance, table_id="t", table=settings).name
    partitions = cloud.data.generate_initial_change_stream_partitions
    assert len(list(partitions(table_name=table, app_profile_id="one"))) == 1
    with pytest.raises(FailedPrecondition, match="single-cluster routing"):
        list(partitions(table_name=table, app_profile_id="anywhere"))
    with pytest.raises(FailedPrecondition, match="change stream"):
        cloud.instances.delete_instance(name=cloud.instance)
