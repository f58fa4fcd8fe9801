"""Materialized views whose maintainers a test drives by hand, and the check that they are right."""

from collections import Counter

import ostraca
from ostraca.views.interface import NewView
from ostraca.views.maintainer import Maintainer
from ostraca.views.stored import StoredViews
from tests.support.tokens import INSTANCE


def path(name):
    return f"{INSTANCE}/tables/{name}"


def define(host, queries):
    for name, query in queries.items():
        StoredViews(host).create(NewView(path(name), query))


def maintainer(host, name):
    return Maintainer(host, host.admin.describe(path(name)))


def catch_up(maintainer):
    for _ in range(1000):
        if not maintainer.step():
            return
    raise RuntimeError("the view never caught up")


def assert_equal_to_query(db: ostraca.Database, name, query):
    """Returns the number of rows."""
    stored, fresh = db.sql(f"SELECT * FROM `{name}`"), db.sql(query)
    assert (stored.columns, stored.types) == (fresh.columns, fresh.types)
    found, wanted = (Counter(repr(tuple(row)) for row in rows) for rows in (stored, fresh))
    assert found == wanted, f"{name} has {found - wanted}, and lacks {wanted - found}"
    return found.total()
