import pytest
from google.api_core.exceptions import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound

from tests.support.admin import Cloud, ids, mask
from tests.support.servers import serve_folder


def autoscaling(least=2, most=5, cpu=60):
    limits = {"min_serve_nodes": least, "max_serve_nodes": most}
    config = {"autoscaling_limits": limits, "autoscaling_targets": {"cpu_utilization_percent": cpu}}
    return {"cluster_config": {"cluster_autoscaling_config": config}}


def test_an_instance_that_nobody_created_exists_while_it_holds_something(cloud):
    with pytest.raises(NotFound):
        cloud.instances.get_instance(name=cloud.instance)
    table = cloud.create_table()
    backup = cloud.create_backup(table)
    for remove in (
        lambda: cloud.tables.delete_table(name=table),
        lambda: cloud.tables.delete_backup(name=backup.name),
    ):
        assert cloud.instances.get_instance(name=cloud.instance).state.name == "READY"
        assert ids(cloud.instances.list_instances(parent=cloud.project).instances) == [
            "my-instance"
        ]
        remove()
    assert not cloud.instances.list_instances(parent=cloud.project).instances


def test_creating_an_instance_keeps_the_tables_that_it_had(cloud):
    table = cloud.create_table()
    cloud.put(table, b"a")
    instance = cloud.create_instance(labels={"team": "été"})
    assert (instance.type_.name, instance.labels) == ("PRODUCTION", {"team": "été"})
    assert cloud.keys(table) == [b"a"]
    with pytest.raises(AlreadyExists):
        cloud.create_instance()


@pytest.mark.parametrize(
    "settings",
    [
        {"id": "short"},
        {"id": "Capitals"},
        {"id": "i" * 34},
        {"zones": ""},
        {"display_name": "abc"},
        {"labels": {"Team": "a"}},
        {"labels": {f"k{n}": "" for n in range(65)}},
    ],
)
def test_a_bad_instance_is_refused(cloud, settings):
    with pytest.raises(InvalidArgument):
        cloud.create_instance(**settings)
    assert not cloud.instances.list_instances(parent=cloud.project).instances


def test_updates_change_only_what_they_name(cloud):
    cloud.create_instance(labels={"a": "1"}, type_="DEVELOPMENT")
    instance = cloud.instances.partial_update_instance(
        instance={"name": cloud.instance, "labels": {"b": "2"}}, update_mask=mask("labels")
    ).result()
    assert (instance.display_name, instance.labels) == ("My instance", {"b": "2"})
    renamed = {"name": cloud.instance, "display_name": "Renamed", "type_": "PRODUCTION"}
    instance = cloud.instances.update_instance(renamed)
    assert (instance.display_name, instance.labels) == ("Renamed", {"b": "2"})
    with pytest.raises(InvalidArgument, match="DEVELOPMENT"):
        cloud.instances.update_instance(renamed | {"type_": "DEVELOPMENT"})


def test_deleting_an_instance_waits_for_its_backups_and_takes_only_its_own_tables(cloud):
    cloud.create_instance()
    neighbour = cloud.tables.create_table(parent=f"{cloud.instance}-2", table_id="t", table={})
    backup = cloud.create_backup(cloud.create_table())
    with pytest.raises(FailedPrecondition, match="backups"):
        cloud.instances.delete_instance(name=cloud.instance)
    cloud.tables.delete_backup(name=backup.name)
    cloud.instances.delete_instance(name=cloud.instance)
    assert ids(cloud.instances.list_instances(parent=cloud.project).instances) == ["my-instance-2"]
    assert cloud.tables.get_table(name=neighbour.name) == neighbour


def test_clusters_come_and_go_but_not_one_that_is_needed(cloud):
    cloud.create_instance()
    with pytest.raises(FailedPrecondition, match="last cluster"):
        cloud.instances.delete_cluster(name=cloud.cluster)
    second = cloud.instances.create_cluster(
        parent=cloud.instance, cluster_id="cluster-b", cluster=cloud.cluster_in("b")
    ).result()
    everywhere = cloud.instances.list_clusters(parent=f"{cloud.project}/instances/-")
    assert ids(everywhere.clusters) == ["cluster-a", "cluster-b"]
    with pytest.raises(FailedPrecondition, match="'default' routes only to it"):
        cloud.instances.delete_cluster(name=cloud.cluster)
    cloud.instances.delete_cluster(name=second.name)
    with pytest.raises(NotFound):
        cloud.instances.get_cluster(name=second.name)


@pytest.mark.parametrize(
    ("zone", "settings", "words"),
    [
        ("a", {}, "already in the zone"),
        ("b/c", {}, "not a name"),
        ("b", {"default_storage_type": "HDD"}, "one default_storage_type"),
        ("b", {"serve_nodes": -1}, "negative"),
        ("b", {"serve_nodes": 3, **autoscaling()}, "not both"),
        ("b", autoscaling(least=6), "min_serve_nodes"),
        ("b", autoscaling(cpu=90), "10 to 80"),
    ],
)
def test_a_bad_cluster_is_refused(cloud, zone, settings, words):
    cloud.create_instance()
    with pytest.raises(InvalidArgument, match=words):
        cloud.instances.create_cluster(
            parent=cloud.instance,
            cluster_id="cluster-b",
            cluster=cloud.cluster_in(zone, **settings),
        )


def test_a_cluster_turns_autoscaling_on_and_off(cloud):
    def update(*paths, **settings):
        return cloud.instances.partial_update_cluster(
            cluster={"name": cloud.cluster, **settings}, update_mask=mask(*paths)
        ).result()

    cloud.create_instance()
    path = "cluster_config.cluster_autoscaling_config"
    assert update(path, **autoscaling(least=4)).serve_nodes == 4
    with pytest.raises(InvalidArgument, match="needs serve_nodes"):
        update(path)
    assert "cluster_config" not in update(path, "serve_nodes", serve_nodes=7)
    resized = cloud.instances.update_cluster({"name": cloud.cluster, "serve_nodes": 2}).result()
    assert resized.serve_nodes == 2


def test_settings_survive_a_restart(tmp_path):
    def everything(cloud):
        return [
            cloud.instances.get_instance(name=cloud.instance),
            cloud.instances.list_clusters(parent=cloud.instance),
            list(cloud.instances.list_app_profiles(parent=cloud.instance)),
            cloud.instances.get_iam_policy(resource=cloud.instance),
            list(cloud.tables.list_backups(parent=cloud.cluster)),
            list(cloud.tables.transport.operations_client.list_operations("operations", "")),
        ]

    with serve_folder(tmp_path) as running, running.channel() as channel:
        cloud = Cloud(channel, "p")
        cloud.create_instance("ab")
        cloud.create_backup(cloud.create_table())
        cloud.instances.set_iam_policy({"resource": cloud.instance, "policy": {}})
        before = everything(cloud)
    with serve_folder(tmp_path) as running, running.channel() as channel:
        assert everything(Cloud(channel, "p")) == before
    assert all(before)
