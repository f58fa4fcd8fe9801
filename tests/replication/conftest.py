from contextlib import ExitStack, closing

import pytest

from tests.support.sites import InnerSite


@pytest.fixture
def new_site(tmp_path):
    with ExitStack() as stack:
        yield lambda name, **how: stack.enter_context(closing(InnerSite(tmp_path, name, **how)))


@pytest.fixture
def pair(new_site):
    """Sites `a` and `b` of the table `t`, which has one row."""
    a, b = new_site("a"), new_site("b")
    a.db.create_table("t", {"f": "maxversions=2"}).put("first", {"f:q": "1"})
    a.share("t", b)
    return a, b
