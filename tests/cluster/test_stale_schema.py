"""A node that has yet to hear of a change to a table commits nothing under the old schema."""

import ostraca
from ostraca.model.schema import AddFamily, SetGcRule
from tests.support.waiting import eventually


def change_behind_the_back_of(node, cluster, table, change):
    """As if the node's watch on tables were late."""
    cache = node.session.local.tables
    cache._set = lambda name, entry: set()
    cluster.db._backend.admin.alter_table(table.path, [change])
    assert cache.by_name[table.path].version < table._entry().version


def test_recovery_keeps_a_family_that_the_new_owner_has_not_heard_of(cluster):
    table = cluster.db.create_table("t", {"a": None, "b": ostraca.Family(locality_group="b")})
    old = cluster.owner(table)
    (new,) = (node for node in cluster.nodes if node is not old)
    change_behind_the_back_of(new, cluster, table, AddFamily("late"))
    table.put("row", {"a:": "1", "late:": "2"})
    old.close()
    eventually(new.host.tablet_server.tablets)
    (tablet,) = new.host.tablet_server.tablets()
    stored = {stats.id for ref in tablet.entry.files for stats in ref.file.families}
    assert table._entry().schema.family("late").id in stored
    assert [cell.value for cell in table.cells("row")] == [b"1", b"2"]


def test_a_compaction_does_not_apply_a_rule_that_has_been_lifted(cluster):
    table = cluster.db.create_table("t", {"f": "maxversions=1"})
    for time in (1, 2):
        table.put("row", {"f:": "v"}, timestamp=time)
    change_behind_the_back_of(cluster.owner(table), cluster, table, SetGcRule("f", None))
    table.compact()
    assert [cell.timestamp for cell in table.cells("row", versions="all")] == [2, 1]
