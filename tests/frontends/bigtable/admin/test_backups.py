from contextlib import closing
from datetime import timedelta

import pytest
from google.api_core.exceptions import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound

from ostraca.catalog.tables import SetAttribute
from ostraca.frontends.bigtable.admin.automated_backups import AutomatedBackups
from tests.support.admin import from_now, ids, mask


@pytest.fixture
def pass_time(running, monkeypatch):
    def advance(**span):
        micros, step = running.host.world.micros, timedelta(**span) // timedelta(microseconds=1)
        monkeypatch.setattr(running.host.world, "micros", lambda: micros() + step)

    return advance


def restore(cloud, backup, id="restored", **request):
    request = {"parent": cloud.instance, "table_id": id, "backup": backup.name, **request}
    return cloud.tables.restore_table(request).result()


def copy(cloud, backup, id="copy", days=2):
    return cloud.tables.copy_backup(
        parent=cloud.cluster,
        backup_id=id,
        source_backup=backup.name,
        expire_time=from_now(days=days),
    ).result()


def listed(cloud, **request):
    return ids(cloud.tables.list_backups({"parent": f"{cloud.instance}/clusters/-", **request}))


def test_a_backup_holds_one_moment_and_outlives_its_table(cloud):
    rule = {"gc_rule": {"max_num_versions": 1}}
    table = cloud.create_table(column_families={"f": rule}, deletion_protection=True)
    cloud.put(table, b"before")
    backup = cloud.create_backup(table)
    cloud.put(table, b"after")
    cloud.update_table(table, deletion_protection=False)
    cloud.tables.delete_table(name=table)

    assert cloud.tables.get_backup(name=backup.name) == backup
    assert (backup.state.name, backup.source_table) == ("READY", table)
    assert backup.size_bytes > 0
    assert backup.start_time <= backup.end_time
    restored = restore(cloud, backup, parent=f"{cloud.project}/instances/elsewhere")
    assert cloud.keys(restored.name) == [b"before"]
    assert restored.restore_info.backup_info.backup == backup.name
    assert "gc_rule" not in restored.column_families["f"]
    assert not restored.deletion_protection


def test_a_backup_and_its_copy_write_no_file(cloud, running):
    table = cloud.create_table()
    cloud.put(table, b"a")
    running.host.admin.flush(running.host.admin.describe(table))
    files = set(running.host.files.names())
    restore(cloud, copy(cloud, cloud.create_backup(table)))
    assert set(running.host.files.names()) <= files


@pytest.mark.parametrize(("kind", "optimized"), [("STANDARD", True), ("HOT", False)])
def test_restoring_a_standard_backup_to_ssd_is_followed_by_an_optimization(cloud, kind, optimized):
    backup = cloud.create_backup(cloud.create_table(), backup_type=kind)
    request = {"parent": cloud.instance, "table_id": "restored", "backup": backup.name}
    optimization = cloud.tables.restore_table(request).optimize_restored_table_operation()
    assert bool(optimization and optimization.done()) == optimized


def test_nothing_is_overwritten(cloud):
    table = cloud.create_table()
    backup = cloud.create_backup(table)
    for repeat in (
        lambda: cloud.create_backup(table),
        lambda: copy(cloud, backup, "b"),
        lambda: restore(cloud, backup, "t"),
    ):
        with pytest.raises(AlreadyExists):
            repeat()


def test_a_copy_outlives_its_source_and_cannot_be_copied(cloud):
    table = cloud.create_table()
    cloud.put(table, b"a")
    backup = cloud.create_backup(table)
    with pytest.raises(InvalidArgument, match="30 days"):
        copy(cloud, backup, days=31)
    second = copy(cloud, backup)
    cloud.tables.delete_backup(name=backup.name)
    assert (second.source_backup, second.start_time) == (backup.name, backup.start_time)
    assert cloud.keys(restore(cloud, second).name) == [b"a"]
    with pytest.raises(FailedPrecondition, match="itself a copy"):
        copy(cloud, second, "third")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (lambda: {"expire_time": None}, "needs an expire_time"),
        (lambda: {"expire_time": from_now(hours=5)}, "6 hours to 90 days"),
        (lambda: {"expire_time": from_now(days=91)}, "6 hours to 90 days"),
        (lambda: {"id": "a/b"}, "not a valid backup name"),
        (lambda: {"source_table": "projects/p/instances/other/tables/t"}, "in the instance"),
        (lambda: {"hot_to_standard_time": from_now(days=2)}, "only a HOT backup"),
        (lambda: {"backup_type": "HOT", "hot_to_standard_time": from_now(hours=2)}, "24 hours"),
    ],
)
def test_a_bad_backup_is_refused(cloud, settings, words):
    with pytest.raises(InvalidArgument, match=words):
        cloud.create_backup(cloud.create_table(), **settings())
    assert listed(cloud) == []


def test_a_created_instance_keeps_backups_only_in_its_clusters(cloud):
    cloud.create_instance("b")
    with pytest.raises(NotFound, match="cluster-a"):
        cloud.create_backup(cloud.create_table())


def test_backups_cool_and_expire(cloud, pass_time):
    table = cloud.create_table()
    brief = cloud.create_backup(table, "brief")
    hot = cloud.create_backup(
        table, "hot", backup_type="HOT", hot_to_standard_time=from_now(days=1)
    )
    later = {"name": hot.name, "expire_time": from_now(days=9)}
    hot = cloud.tables.update_backup(backup=later, update_mask=mask("expire_time"))
    assert (hot.backup_type.name, hot.expire_time) == ("HOT", later["expire_time"])
    pass_time(days=2)
    assert listed(cloud) == ["hot"]
    assert cloud.tables.get_backup(name=hot.name).backup_type.name == "STANDARD"
    with pytest.raises(NotFound):
        restore(cloud, brief)


def test_a_backup_policy_gives_one_backup_a_day_until_it_is_removed(cloud, running, pass_time):
    table = cloud.create_table(automated_backup_policy={"retention_period": timedelta(days=3)})
    cloud.create_table("disabled", automated_backup_policy={"disabled": True})
    cloud.create_table("without")
    cloud.put(table, b"a")
    counts = []
    with closing(AutomatedBackups(running.host, running.server.profiles)) as backups:
        for day in range(4):
            if day == 2:
                cloud.update_table(table, "automated_backup_policy")
            backups.take_due()
            backups.take_due()
            counts.append(len(listed(cloud)))
            newest = next(iter(cloud.tables.list_backups(parent=f"{cloud.instance}/clusters/-")))
            assert cloud.keys(restore(cloud, newest, f"day{day}").name) == [b"a"]
            pass_time(days=1, seconds=1)
    assert counts == [1, 2, 2, 1]


def test_one_tables_unreadable_policy_does_not_stop_the_others_backups(cloud, running):
    policy = {"retention_period": timedelta(days=3)}
    broken, sound = (cloud.create_table(id, automated_backup_policy=policy) for id in "ab")
    running.host.admin.alter_table(
        broken, [SetAttribute("google.automated_backup_policy", b"\xff")]
    )
    with closing(AutomatedBackups(running.host, running.server.profiles)) as backups:
        backups.take_due()
    taken = cloud.tables.list_backups(parent=f"{cloud.instance}/clusters/-")
    assert [backup.source_table for backup in taken] == [sound]


def test_lists_are_filtered_ordered_and_paged(cloud):
    orders, users = cloud.create_table("orders"), cloud.create_table("users")
    cloud.put(users, b"a")
    for id, table, days in [("mon", orders, 3), ("tue", users, 1), ("month", users, 2)]:
        cloud.create_backup(table, id, expire_time=from_now(days=days))
    soon = f"{from_now(hours=36):%Y-%m-%dT%H:%M:%SZ}"
    for text, expected in {
        "": "month tue mon",
        "name:mon": "month mon",
        'name:"mon"': "mon",
        "source_table:USERS AND state:READY": "month tue",
        "state:CREATING": "",
        "NOT name:tue size_bytes > 0": "month",
        "name:month OR name:tue AND source_table:orders": "",
        "name:month OR (name:mon AND source_table:orders)": "month mon",
        f'expire_time < "{soon}"': "tue",
    }.items():
        assert listed(cloud, filter=text) == expected.split(), text
    assert listed(cloud, order_by="expire_time", page_size=1) == ["tue", "month", "mon"]
    assert listed(cloud, order_by="source_table desc, name", page_size=2) == ["month", "tue", "mon"]


@pytest.mark.parametrize(
    "text",
    [
        "colour:red",
        "name",
        "(name:a",
        "name:a)",
        "name:a AND",
        "size_bytes>x",
        "end_time<2030",
        "(" * 99,
    ],
)
def test_a_bad_filter_or_order_is_refused(cloud, text):
    with pytest.raises(InvalidArgument):
        listed(cloud, filter=text)
    with pytest.raises(InvalidArgument):
        listed(cloud, order_by=f"{text} sideways")
