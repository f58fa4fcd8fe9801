import pytest
from google.api_core import exceptions

from ostraca.model.ordered_keys import join_key
from tests.support.admin import ids, mask

QUERY = "SELECT f['x'] AS x, LENGTH(_key) AS size, COUNT(*) AS `r.n` FROM t GROUP BY x, size"


def create(cloud, **settings):
    return cloud.instances.create_materialized_view(
        parent=cloud.instance,
        materialized_view_id="v",
        materialized_view={"query": QUERY} | settings,
    ).result()


def test_read_rows_gives_googles_keys_and_cells(cloud):
    cloud.put(cloud.create_table(), b"abc", b"def")
    name = create(cloud).name
    (response,) = cloud.data.read_rows({"materialized_view_name": name})
    assert [(c.row_key, c.family_name, c.qualifier, c.value) for c in response.chunks] == [
        (b"\0\0\0\1\x83", "default", b"", b""),
        (b"", "r", b"n", (2).to_bytes(8)),
    ]
    assert list(cloud.data.sample_row_keys({"materialized_view_name": name}))
    assert ids(cloud.tables.list_tables(parent=cloud.instance)) == ["t"]
    with pytest.raises(exceptions.NotFound):
        list(cloud.data.read_rows({"materialized_view_name": name[:-1] + "t"}))
    assert join_key([b"", b"\0", b"a\0"]) == b"\0\xff\0\1\0\xff\0\xff\0\1a\0\xff"


def test_only_its_protection_can_be_changed(cloud):
    table = cloud.create_table()
    made = create(cloud, deletion_protection=True)
    assert list(cloud.instances.list_materialized_views(parent=cloud.instance)) == [made]

    def update(**fields):
        return cloud.instances.update_materialized_view(
            materialized_view={"name": made.name, **fields}, update_mask=mask(*fields)
        ).result()

    with pytest.raises(exceptions.InvalidArgument):
        update(query=QUERY + " ")
    for delete, name in [
        (cloud.instances.delete_materialized_view, made.name),
        (cloud.tables.delete_table, table),
        (cloud.instances.delete_instance, cloud.instance),
    ]:
        with pytest.raises(exceptions.FailedPrecondition):
            delete(name=name)
    assert update(deletion_protection=False) == cloud.instances.get_materialized_view(
        name=made.name
    )
    with pytest.raises(exceptions.Aborted):
        cloud.instances.delete_materialized_view({"name": made.name, "etag": made.etag})
    cloud.instances.delete_instance(name=cloud.instance)
    with pytest.raises(exceptions.NotFound):
        cloud.instances.get_materialized_view(name=made.name)
