"""Every test here runs on a folder and again through a server."""

from contextlib import closing

import pytest

from tests.support.places import WAYS, Place


@pytest.fixture(scope="module", params=WAYS)
def _place(request, tmp_path_factory):
    with closing(Place(tmp_path_factory.mktemp("api"), request.param)) as place:
        yield place


@pytest.fixture
def db(_place):
    yield _place.db
    for name in _place.db.materialized_views():
        _place.db.materialized_view(name).set_deletion_protection(False)
        _place.db.delete_materialized_view(name)
    for name in _place.db.tables():
        _place.db.table(name).set_deletion_protection(False)
        _place.db.delete_table(name, purge=True)


@pytest.fixture
def web(db):
    return db.create_table("web", {"contents": "maxversions=3", "anchor": None})
