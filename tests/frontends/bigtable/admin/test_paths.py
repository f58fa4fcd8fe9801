import pytest
from google.api_core.exceptions import InvalidArgument, NotFound


@pytest.mark.parametrize(
    ("id", "error"),
    [("missing", NotFound), *((id, InvalidArgument) for id in ["", "a:b", "-a", "a" * 51])],
)
def test_a_malformed_name_is_refused_and_not_looked_for(cloud, id, error):
    cloud.create_instance()
    table, backup = f"{cloud.instance}/tables/{id}", f"{cloud.cluster}/backups/{id}"
    for call, name in [
        (cloud.tables.get_table, table),
        (cloud.tables.delete_table, table),
        (cloud.tables.get_backup, backup),
        (cloud.tables.delete_backup, backup),
        (cloud.instances.get_app_profile, f"{cloud.instance}/appProfiles/{id}"),
    ]:
        with pytest.raises(error):
            call(name=name)
