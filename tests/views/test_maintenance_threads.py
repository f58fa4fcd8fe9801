import pytest

import ostraca
from ostraca.local.folder import open_folder
from ostraca.tabletserver.options import Options
from tests.support import views
from tests.support.servers import serve_folder
from tests.support.tokens import issue

QUERY = "SELECT f['x'] AS x, COUNT(*) AS n FROM t GROUP BY x"


def test_a_view_is_unreadable_until_it_is_filled_which_goes_on_at_the_next_opening(tmp_path):
    with ostraca.Database(folder := open_folder(tmp_path, Options())) as db:
        db.create_table("t", ["f"]).put("k", {"f:x": "1"})
        views.define(folder, {"v": QUERY})
        with pytest.raises(ostraca.FailedPrecondition, match="still being filled"):
            db.sql("SELECT n FROM v")
        assert list(db.sql("SELECT n FROM v @{allow_incomplete_view=true}")) == []
    with ostraca.open(tmp_path) as db:
        db.materialized_view("v").wait()
        assert list(db.sql("SELECT n FROM v")) == [(1,)]


def test_a_views_rights_go_by_its_own_name(tmp_path):
    with serve_folder(tmp_path) as running, running.connect(token=issue(running, "root")) as db:
        db.create_table("t", ["f"]).put("k", {"f:x": "1"})
        db.create_materialized_view("v", QUERY)
        with running.connect(token=issue(running, "read v")) as reader:
            assert list(reader.sql("SELECT n FROM v")) == [(1,)]
            assert reader.materialized_view("v").status().lag == 0
        with running.connect(token=issue(running, "admin t", "admin w")) as other:
            assert other.materialized_views() == {}
            for attempt in [
                lambda: other.sql("SELECT n FROM v"),
                lambda: other.materialized_view("v"),
                lambda: other.create_materialized_view("w", QUERY),
                lambda: other.delete_materialized_view("v"),
            ]:
                with pytest.raises(ostraca.PermissionDenied):
                    attempt()
