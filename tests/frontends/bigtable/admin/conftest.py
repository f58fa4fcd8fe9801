import itertools

import pytest

from tests.support.admin import Cloud
from tests.support.servers import serve_folder

_projects = itertools.count()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serve_folder(tmp_path_factory.mktemp("admin")) as running:
        yield running


@pytest.fixture
def cloud(running):
    """A project that no other test uses."""
    with running.channel() as channel:
        yield Cloud(channel, f"project-{next(_projects)}")
