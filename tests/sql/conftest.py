import pytest

import ostraca


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    with ostraca.open(tmp_path_factory.mktemp("sql")) as db:
        yield db
