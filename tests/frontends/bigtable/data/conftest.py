import itertools

import pytest

import ostraca
from tests.support.data_api import DataApi
from tests.support.servers import TRANSPORTS, serve_folder

FAMILIES = {
    "f": None,
    "e": None,
    **{kind: ostraca.Family(aggregate=kind) for kind in ("sum", "min", "max")},
}
_numbers = itertools.count()


@pytest.fixture(scope="package", params=TRANSPORTS)
def running(request, tmp_path_factory):
    with serve_folder(tmp_path_factory.mktemp("server"), request.param) as running:
        yield running


@pytest.fixture(scope="package")
def db(running):
    with running.connect() as db:
        yield db


@pytest.fixture(scope="package")
def channel(running):
    """With gRPC's default limit of 4 MiB on each response."""
    with running.channel() as channel:
        yield channel


@pytest.fixture
def new_table(db, channel):
    made = []

    def create(**options):
        options = {"granularity": "millis"} | options
        made.append(db.create_table(f"t{next(_numbers)}", FAMILIES, **options))
        return DataApi(channel, made[-1].path)

    yield create
    for table in made:
        db.delete_table(table.name, purge=True)


@pytest.fixture
def api(new_table):
    return new_table()
