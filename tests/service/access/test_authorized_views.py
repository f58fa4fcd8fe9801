"""Through an authorized view, a table is one that has only the view's cells."""

import pytest
from google.api_core import exceptions
from hypothesis import given, settings
from hypothesis import strategies as st

import ostraca
from ostraca import mutations
from ostraca.api.authorized_views import narrowing
from ostraca.model import filters as f
from ostraca.model.ranges import EVERYTHING
from tests.service.access.test_hidden_families import cells, trees
from tests.support import requests
from tests.support.admin import Cloud
from tests.support.servers import serve_folder
from tests.support.tokens import INSTANCE, bearer, issue

TABLE = f"{INSTANCE}/tables/t"
VIEW = f"{TABLE}/authorizedViews/v"
SUBSET = {"row_prefixes": ["row1", "row3", "row31"], "columns": ["a:x", "c.d", "later"]}
SUBSET |= {"column_prefixes": ["a:x", "a:p"]}
VISIBLE = {
    f"row{n}": {"a:x": f"v{n % 3}", "a:pq": "v2", "c.d:y": "v1"}
    for n in (*range(10, 20, 4), *range(30, 40, 3))
}


def fill(db, name, **options):
    table = db.create_table(name, ["secret", "a", "c.d"], **options)
    with table.batch() as batch:
        for key, values in VISIBLE.items():
            batch.put(key, values, timestamp=1000)
        for n in range(45):
            hidden = {"secret:x": "v1" * 200, "a:hidden": "v2", "a:y": "v0"}
            outside = {} if str(n)[0] in "13" else {"a:x": "v1"}
            batch.put(f"row{n}", hidden | outside, timestamp=2000)
    table.create_authorized_view("v", **SUBSET)
    return table


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serve_folder(tmp_path_factory.mktemp("views")) as running:
        running.root = issue(running, "root")
        running.tenant = issue(running, "read t/v", "write t/v")
        db = ostraca.Database(running.host)
        fill(db, "t", splits=["row15", "row2"])
        entry = running.host.table(TABLE)
        running.host.tablet_server.split(entry, b"row32", fixed=False)
        with db.create_table("twin", ["a", "c.d"]).batch() as batch:
            for key, values in VISIBLE.items():
                batch.put(key, values, timestamp=1000)
        yield running


@pytest.fixture(scope="module")
def tenant(served):
    with served.connect(token=served.tenant) as db:
        yield db


@pytest.fixture(scope="module")
def root(served):
    with served.connect(token=served.root) as db:
        yield db


@pytest.fixture
def cloud(served):
    with served.channel() as channel:
        yield Cloud(channel, "local")


@settings(max_examples=100)
@given(
    filter=trees | st.builds(f.chain, trees, st.just(f.Sink())),
    reverse=st.booleans(),
    start=st.sampled_from([None, "row12", "row2", "row35"]),
    limit=st.sampled_from([None, 2]),
)
def test_no_read_tells_the_view_from_a_table_of_its_cells(served, filter, reverse, start, limit):
    db = ostraca.Database(served.host)
    options = {"filter": filter, "reverse": reverse, "start": start, "limit": limit}
    assert cells(db.table("t/v").scan(**options)) == cells(db.table("twin").scan(**options))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("limit", [1, 100])
def test_pages_name_no_hidden_row(served, reverse, limit):
    allowed = {key.encode() + tail for key in VISIBLE for tail in (b"", b"\0")}
    backend, bounds, found = narrowing(served.host), EVERYTHING, []
    while True:
        page = requests.read(
            backend.data, backend.table(VIEW), [bounds], f.PASS_ALL, reverse, limit, 1
        )
        found += page.keys
        assert {page.reached, page.last_seen} <= {*allowed, None, b""}
        assert (page.rows_seen, page.bytes_seen, page.cells_dropped) == (len(page.keys), 0, 0)
        if page.reached is None:
            break
        bounds = (b"", page.reached) if reverse else (page.reached, b"")
    assert found == sorted(map(str.encode, VISIBLE), reverse=reverse)


@pytest.mark.parametrize("order", ["descending", "natural", "url"])
def test_prefixes_are_of_the_keys_as_written_in_any_order(root, order):
    fill(root, order, key_order=order)
    view = root.table(f"{order}/v")
    root.table(order).put("row01", {"a:x": "outside"})
    assert {row.key.decode() for row in view.scan()} == set(VISIBLE)
    view.put("row1z", {"a:x": "inside"})
    with pytest.raises(ostraca.PermissionDenied):
        view.put("row01", {"a:x": "outside"})


@pytest.mark.parametrize("who", ["tenant", "root"])
def test_sql_through_a_view_sees_only_its_cells(request, root, who):
    db = request.getfixturevalue(who)
    for query in ["SELECT * FROM {}", "SELECT COUNT(*), MAX(a['hidden']) FROM {}"]:
        assert list(db.sql(query.format("`t/v`"))) == list(root.sql(query.format("twin")))
    with pytest.raises(ostraca.InvalidArgument, match="Unrecognized name: secret"):
        db.sql("SELECT secret FROM `t/v`")


def test_a_views_token_reaches_nothing_else(served, tenant, root, cloud):
    root.table("t").create_authorized_view("v2", row_prefixes="", columns="secret")
    root.table("t").set_change_stream("1h")
    view = tenant.table("t/v")
    attempts = [
        lambda: tenant.table("t"),
        lambda: tenant.table("t/v2"),
        lambda: tenant.table("t/missing"),
        lambda: tenant.sql("SELECT * FROM t"),
        lambda: tenant.sql("SELECT * FROM `t/v2`"),
        lambda: view.create_authorized_view("w", row_prefixes="", columns="secret"),
        lambda: view.delete_all_rows(),
        lambda: view.delete_prefix("row1"),
        lambda: view.flush(),
        lambda: list(view.changes()),
        lambda: view.row("row10", "secret"),
        lambda: view.row("row10", "absent"),
    ]
    for attempt in attempts:
        with pytest.raises(ostraca.PermissionDenied):
            attempt()
    assert tenant.tables() == []
    assert (list(view.families), view.authorized_views()) == (["a", "c.d"], {})
    with pytest.raises(exceptions.PermissionDenied):
        cloud.keys(TABLE, metadata=bearer(served.tenant))
    with pytest.raises(exceptions.PermissionDenied):
        cloud.tables.get_authorized_view(name=VIEW, metadata=bearer(served.tenant))
    with pytest.raises(ostraca.PermissionDenied):
        root.table("t/v").delete_all_rows()
    with pytest.raises(ostraca.InvalidArgument, match="read or write"):
        issue(served, "admin t/v")


@pytest.mark.parametrize(
    "write",
    [
        lambda view: view.put("row2", {"a:x": "v"}),
        lambda view: view.put("row10", {"a:x": "v", "a:y": "v"}),
        lambda view: view.put("row10", {"secret:x": "v"}),
        lambda view: view.put("row10", {"absent:x": "v"}),
        lambda view: view.append("row10", "a:hidden", ""),
        lambda view: view.increment("row10", "secret:x"),
        lambda view: view.delete("row10"),
        lambda view: view.delete("row1-absent"),
        lambda view: view.delete("row10", "a"),
        lambda view: view.check_and_mutate(
            "row10", then=[mutations.delete_cells("a:x")], otherwise=[mutations.delete_cells("a:y")]
        ),
    ],
)
def test_a_write_that_reaches_outside_changes_nothing(tenant, root, write):
    before = cells(root.table("t").scan())
    with pytest.raises(ostraca.PermissionDenied, match="outside the Authorized View"):
        write(tenant.table("t/v"))
    assert cells(root.table("t").scan()) == before


def test_conditions_see_only_the_view(root):
    table, view = fill(root, "conditions"), root.table("conditions/v")
    assert table.row("row11") is not None
    assert not view.check_and_mutate("row11", otherwise=[mutations.delete_family("c.d")])
    assert not view.check_and_mutate(
        "row10", f.ValueRegex("v0"), then=[mutations.delete_family("c.d")]
    )
    assert view.compare_and_set("row10", "a:x", "v1", "new")
    assert view.increment("row10", "a:p-count") == 1
    table.create_authorized_view("v", row_prefixes="row1", columns=table.families, replace=True)
    view.delete("row10")
    assert table.row("row10") is None
    table.delete_authorized_view("v")
    with pytest.raises(ostraca.NotFound):
        view.row("row14")


def test_googles_calls_are_narrowed_and_a_batch_fails_entry_by_entry(served, cloud):
    def ask(method, **request):
        return list(
            method({"authorized_view_name": VIEW} | request, metadata=bearer(served.tenant))
        )

    keys = [c.row_key for part in ask(cloud.data.read_rows) for c in part.chunks if c.row_key]
    assert keys == sorted(map(str.encode, VISIBLE))
    samples = [(each.row_key, each.offset_bytes) for each in ask(cloud.data.sample_row_keys)]
    assert samples == [(b"row15", 0), (b"row2", 0), (b"row4", 0)]
    entries = [
        {
            "row_key": key,
            "mutations": [
                {"delete_from_column": {"family_name": family, "column_qualifier": b"p"}}
            ],
        }
        for key, family in [(b"row2", "a"), (b"row1", "secret"), (b"row1", "a"), (b"row1", "no")]
    ]
    (answer,) = ask(cloud.data.mutate_rows, entries=entries)
    assert sorted((e.index, e.status.code) for e in answer.entries) == [*enumerate([7, 7, 0, 7])]


def test_a_protected_view_keeps_itself_and_its_table(root):
    table = root.create_table("kept", ["a"])
    subset = {"row_prefixes": "", "columns": "a"}
    table.create_authorized_view("v", **subset, deletion_protection=True)
    with pytest.raises(ostraca.AlreadyExists):
        table.create_authorized_view("v", **subset)
    with pytest.raises(ostraca.InvalidArgument, match="at most 100"):
        table.create_authorized_view("w", row_prefixes=map(str, range(100)), columns="a")
    table = root.rename_table("kept", "renamed")
    for attempt in (
        lambda: table.delete_authorized_view("v"),
        lambda: root.delete_table("renamed"),
    ):
        with pytest.raises(ostraca.FailedPrecondition, match="protection"):
            attempt()
    table.create_authorized_view("v", **subset, replace=True)
    root.delete_table("renamed")
