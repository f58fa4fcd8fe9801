import pytest

from ostraca.model.errors import InvalidArgument
from ostraca.service.access.grants import Grant
from tests.support.tokens import INSTANCE

TABLE = f"{INSTANCE}/tables/t"


@pytest.mark.parametrize(
    ("scope", "resource", "family"),
    [
        ("*", INSTANCE, ""),
        ("t", TABLE, ""),
        ("t:f", TABLE, "f"),
        ("projects/a.com:p/instances/i", "projects/a.com:p/instances/i", ""),
        ("projects/p/instances/i/tables/t:f", "projects/p/instances/i/tables/t", "f"),
    ],
)
def test_a_scope_is_read_and_spelled_back(scope, resource, family):
    grant = Grant.parse("read", scope, INSTANCE)
    assert grant == Grant("read", resource, family)
    assert grant.scope(INSTANCE) == scope


@pytest.mark.parametrize(
    "scope",
    ["", ":f", "t:", "*:f", "t:f:g", "t*", "a/b", "projects/p", "projects/p/instances/-", "/"],
)
def test_a_doubtful_scope_is_refused_and_never_widened(scope):
    with pytest.raises(InvalidArgument):
        Grant.parse("admin", scope, INSTANCE)


def test_a_grant_does_not_cover_names_that_merely_start_like_its_own():
    assert Grant("read", INSTANCE).covers(TABLE)
    assert not Grant("read", TABLE).covers(f"{TABLE}2")
    assert not Grant("read", TABLE).covers(INSTANCE)
    assert not Grant("read", INSTANCE).covers(f"{INSTANCE}2/tables/t")
