"""To a caller with rights to some families, a table is one that never had the others."""

import pytest
from google.cloud.bigtable_v2.types import (
    MutateRowsRequest,
    MutateRowsResponse,
    ReadRowsRequest,
    ReadRowsResponse,
)
from google.rpc import code_pb2
from hypothesis import given, settings
from hypothesis import strategies as st

import ostraca
from ostraca.backend.streams import ChangePager, ChangesRequest
from ostraca.model import filters as f
from ostraca.model.changes import OLDEST, key_of
from ostraca.model.mutations import SET, Mutation, RowWrite
from ostraca.model.ranges import EVERYTHING
from ostraca.service.access.authorized_backend import authorized
from ostraca.service.access.caller import Caller
from tests.support import requests
from tests.support.servers import serve_folder
from tests.support.tokens import INSTANCE, bearer, grants, issue

RIGHTS = ["read t:a", "read t:c.d", "write t:a", "write t:inbox"]
TABLE = f"{INSTANCE}/tables/t"
VISIBLE = {f"row{n:02}": {"a:x": f"v{n % 3}", "c.d:y": "v1"} for n in range(0, 40, 4)}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with serve_folder(tmp_path_factory.mktemp("hidden")) as running:
        with running.connect(token=issue(running, "root")) as db:
            vault = ostraca.Family(locality_group="vault")
            families = {"secret": None, "a": None, "cxd": vault, "c.d": None, "inbox": None}
            table = db.create_table("t", families, splits=["row09-hidden"])
            twin = db.create_table("twin", ["a", "c.d"])
            for each in (table, twin):
                with each.batch() as batch:
                    for key, cells in VISIBLE.items():
                        batch.put(key, cells, timestamp=1000)
            with table.batch() as batch:
                for n in range(45):
                    hidden = {"secret:x": "v1" * 200, "cxd:y": "v2", "inbox:x": "v0"}
                    batch.put(f"row{n:02}", hidden, timestamp=2000)
        yield running


@pytest.fixture(scope="module")
def restricted(served):
    return authorized(served.host, Caller("reader", grants(*RIGHTS)))


@pytest.fixture(scope="module")
def table(served):
    with served.connect(token=issue(served, *RIGHTS)) as db:
        yield db.table("t")


leaves = st.sampled_from(
    [
        f.PassAll(),
        f.BlockAll(),
        f.FamilyRegex(".*"),
        f.FamilyRegex("secret|a"),
        f.FamilyRegex("c.+"),
        f.QualifierRegex(b"x"),
        f.ColumnRange("a"),
        f.ValueRegex(b"v1.*"),
        f.ValueRange(b"v2"),
        f.TimeRange(2000),
        f.KeyRegex(b"row.[12]"),
        f.SkipCells(1),
        f.FirstCells(1),
        f.Latest(1),
        f.StripValue(),
    ]
)
trees = st.recursive(
    leaves,
    lambda inner: (
        st.builds(f.Condition, inner, inner, inner)
        | st.builds(f.Chain, st.tuples(inner, inner))
        | st.builds(f.Interleave, st.tuples(inner, inner))
    ),
    max_leaves=6,
)


def cells(rows):
    return [(row.key, sorted(map(repr, row.cells))) for row in rows]


@settings(max_examples=150)
@given(filter=trees | st.builds(f.chain, trees, st.just(f.Sink())), reverse=st.booleans())
def test_no_filter_tells_the_table_from_one_without_the_hidden_families(
    served, restricted, filter, reverse
):
    seen = ostraca.Database(restricted).table("t").scan(filter=filter, reverse=reverse)
    twin = ostraca.Database(served.host).table("twin").scan(filter=filter, reverse=reverse)
    assert cells(seen) == cells(twin)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("filter", [f.PASS_ALL, f.ValueRegex(b"v2")])
@pytest.mark.parametrize("limit", [1, 100])
def test_pages_name_no_row_that_has_only_hidden_cells(restricted, reverse, filter, limit):
    allowed = {key.encode() + tail for key in VISIBLE for tail in (b"", b"\0")}
    entry, bounds, found = restricted.table(TABLE), EVERYTHING, []
    for _ in range(100):
        page = requests.read(restricted.data, entry, [bounds], filter, reverse, limit, 1)
        found += page.keys
        assert {page.reached, page.last_seen} <= {*allowed, None, b""}
        assert (page.rows_seen, page.bytes_seen, page.cells_dropped) == (len(page.keys), 0, 0)
        assert set(page.families.values()) == {"a", "c.d"}
        if page.reached is None:
            break
        bounds = (b"", page.reached) if reverse else (page.reached, b"")
    wanted = [k for k, row in VISIBLE.items() if filter == f.PASS_ALL or row["a:x"] == "v2"]
    assert found == sorted(map(str.encode, wanted), reverse=reverse)


@pytest.mark.parametrize(
    "spelling", ["{}", "^{}$", "({})", "\\Q{}\\E", "{}|{}", "{}$", "[a-z]{{0}}{}"]
)
def test_naming_a_hidden_family_is_answered_like_naming_a_missing_one(table, spelling):
    def answer(family):
        try:
            return list(table.scan(filter=f.FamilyRegex(spelling.format(family, family))))
        except ostraca.Error as error:
            return type(error), str(error).replace(family, "")

    assert answer("secret") == answer("absent")


@pytest.mark.parametrize("family", ["secret", "absent", "inbox"])
def test_an_unreadable_family_is_refused_whether_or_not_it_exists(table, family):
    for attempt in (
        lambda: table.get("row00", f"{family}:x"),
        lambda: table.increment("row00", f"{family}:n"),
        lambda: table.append("row00", f"{family}:x", ""),
    ):
        with pytest.raises(ostraca.PermissionDenied, match=family):
            attempt()


@pytest.mark.parametrize(
    ("key", "predicate", "matches"),
    [
        (b"row01", f.PASS_ALL, False),
        (b"row00", f.ValueRegex(b"v1v1.*"), False),
        (b"row00", f.SkipCells(2), False),
        (b"row00", f.Condition(f.FamilyRegex("s.*"), f.PASS_ALL), False),
        (b"row00", f.ValueRegex(b"v0"), True),
    ],
)
def test_a_condition_sees_only_readable_cells(restricted, key, predicate, matches):
    row = RowWrite(key, [Mutation(SET, "inbox", b"x", 2000, b"v0")])
    row.predicate = predicate
    written = requests.write(restricted.data, restricted.table(TABLE), [row]).raise_first()
    assert written.matched is matches
    assert "secret" not in written.families.values()


def test_schema_and_tablets_show_nothing_hidden(table):
    assert list(table.families) == ["a", "c.d", "inbox"]
    assert [group.name for group in table.locality_groups] == ["default"]
    assert [(t.start, t.end, t.size) for t in table.tablets()] == [(b"", b"", 0)]


def test_request_stats_count_nothing_hidden(served):
    request = ReadRowsRequest.pb()(table_name=TABLE, request_stats_view="REQUEST_STATS_FULL")
    with served.channel() as channel:
        call = channel.unary_stream("/google.bigtable.v2.Bigtable/ReadRows")
        *_, last = call(request.SerializeToString(), metadata=bearer(issue(served, *RIGHTS)))
    stats = ReadRowsResponse.pb().FromString(last).request_stats.full_read_stats_view
    counts = stats.read_iteration_stats
    assert (counts.rows_seen_count, counts.cells_seen_count) == (len(VISIBLE), 2 * len(VISIBLE))


def test_googles_batch_write_cannot_tell_a_hidden_family_from_a_missing_one(served):
    metadata = bearer(issue(served, *RIGHTS))

    def codes(family):
        entry = {"row_key": b"k", "mutations": [{"set_cell": {"family_name": family}}]}
        request = MutateRowsRequest.pb()(table_name=TABLE, entries=[entry])
        with served.channel() as channel:
            call = channel.unary_stream("/google.bigtable.v2.Bigtable/MutateRows")
            (answer,) = call(request.SerializeToString(), metadata=metadata)
        return [each.status.code for each in MutateRowsResponse.pb().FromString(answer).entries]

    assert codes("secret") == codes("absent") == [code_pb2.NOT_FOUND]


def test_a_streams_pages_name_no_row_that_has_only_hidden_changes(served):
    table = ostraca.Database(served.host).create_table("streamed", ["a", "secret"])
    table.set_change_stream("1h")
    for key in ("hidden1", "shown1", "hidden2", "hidden3", "shown2", "hidden4"):
        table.put(key, {"a:x" if "shown" in key else "secret:x": "v"})
    backend = authorized(served.host, Caller("reader", grants("read streamed:a")))
    request = ChangesRequest(backend.table(table.path), [EVERYTHING], OLDEST, budget=1)
    pager, keys = ChangePager(backend.streams, request, follow=False), []
    for _ in range(20):
        page = pager.next()
        keys += map(key_of, page.positions)
        assert b"hidden" not in page.reached
        if pager.done():
            break
    assert (keys, pager.done()) == ([b"shown1", b"shown2"], True)
