"""PrepareQuery and ExecuteQuery: through Google's client, and message by message."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime

import google_crc32c
import grpc
import pytest
from google.api_core import exceptions
from google.cloud.bigtable.data import BigtableDataClient
from google.cloud.bigtable.data.execute_query.metadata import SqlType
from google.cloud.bigtable_v2 import types

import ostraca
from ostraca import Family, Micros
from ostraca.client.connection import Connection
from ostraca.frontends.bigtable.admin.reservations import ReservationChange
from ostraca.frontends.native.profiles import RemoteProfiles
from ostraca.service.calls import Interceptor
from tests.support.admin import Cloud
from tests.support.google_clients import aimed_at
from tests.support.servers import serve_folder
from tests.support.tokens import INSTANCE, bearer, issue

KEYS = [b"%03d" % number for number in range(300)]
BYTES = {"bytes_type": {}}
MANY = "GENERATE_ARRAY(1, 16000)"
ENDLESS = f"SELECT COUNT(*) FROM UNNEST({MANY}) a, UNNEST({MANY}) b"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with serve_folder(tmp_path_factory.mktemp("queries")) as running:
        with running.connect() as db, db.create_table("t", ["f", "secret"]).batch() as batch:
            for key in KEYS:
                batch.put(key, {"f:v": key * 4000, "secret:s": "1"}, timestamp=Micros(1000))
        yield running


@pytest.fixture
def cloud(running):
    with running.channel() as channel:
        yield Cloud(channel, "local")


@pytest.fixture(scope="module")
def execute(running):
    with aimed_at(running):
        client = BigtableDataClient(project="local")
        yield lambda query, **options: list(client.execute_query(query, "local", **options))
        client.close()


def prepare(cloud, query, metadata=(), **types):
    request = {"instance_name": INSTANCE, "query": query, "param_types": types}
    return cloud.data.prepare_query(request, metadata=metadata).prepared_query


def responses(cloud, metadata=(), **request):
    return list(cloud.data.execute_query({"instance_name": INSTANCE, **request}, metadata=metadata))


def releases(answers):
    """The values that each resume token releases, with the token. Checks the framing."""
    values, batch, found = [], b"", []
    for index, results in enumerate(types.ExecuteQueryResponse.pb(a).results for a in answers):
        assert results.reset == (index == 0)
        batch += results.proto_rows_batch.batch_data
        if results.HasField("batch_checksum"):
            assert results.batch_checksum == google_crc32c.value(batch)
            values += [each.bytes_value for each in types.ProtoRows.pb().FromString(batch).values]
            batch = b""
        if results.resume_token:
            assert batch == b""
            found.append((values, results.resume_token))
            values = []
    assert (values, batch) == ([], b"")
    return found


def test_every_type_travels_both_ways(execute):
    time = datetime(1969, 1, 2, 3, 4, 5, 6, UTC)
    given = {"b": b"\xff", "s": "é", "i": -(2**63), "yes": True, "t": time, "d": date(1, 2, 3)}
    typed = {
        "f": (1.5, SqlType.Float32()),
        "g": (-0.1, SqlType.Float64()),
        "a": ([300, None], SqlType.Array(SqlType.Int64())),
        "n": (None, SqlType.Bytes()),
    }
    values = given | {name: value for name, (value, _) in typed.items()}
    (row,) = execute(
        f"SELECT {', '.join(f'@{name.upper()} AS {name}' for name in values)}",
        parameters=values,
        parameter_types={name: type for name, (_, type) in typed.items()},
    )
    day = row["d"]
    assert dict(row.fields) | {"d": date(day.year, day.month, day.day)} == values


def test_maps_and_structs_travel(execute):
    (row,) = execute("SELECT secret FROM t(with_history => TRUE) WHERE _key = '007'")
    (version,) = row["secret"][b"s"]
    assert (version["timestamp"].microsecond, version["value"]) == (1000, b"1")


def test_a_value_longer_than_the_clients_messages_arrives(execute):
    (row,) = execute(
        f"SELECT CONCAT({', '.join(['v'] * 900)}) FROM (SELECT f['v'] v FROM t) LIMIT 1"
    )
    assert row[0] == b"0" * 10_800_000


@pytest.mark.parametrize(
    ("query", "parameters", "error"),
    [
        ("SELECT x", {}, exceptions.InvalidArgument),
        ("SELECT 1 FROM t WHERE _key = @k", {"k": "text"}, exceptions.InvalidArgument),
        ("SELECT TO_INT64(_key) FROM t", {}, exceptions.InvalidArgument),
        ("SELECT 1 / 0", {}, exceptions.OutOfRange),
        ("SELECT IEEE_DIVIDE(1, 0)", {}, exceptions.OutOfRange),
    ],
)
def test_errors_have_the_services_codes(execute, query, parameters, error):
    with pytest.raises(error):
        execute(query, parameters=parameters)


def test_bad_requests_are_refused(cloud):
    handle = prepare(cloud, "SELECT @k", k=BYTES)
    good = {"k": {"type_": BYTES, "bytes_value": b"a"}}
    assert releases(responses(cloud, prepared_query=handle, params=good))[0][0] == [b"a"]
    for message, request in {
        "Exactly one": {"query": "SELECT 1", "prepared_query": handle},
        "one of query and": {},
        "not one that PrepareQuery gave": {"prepared_query": b"x"},
        "no value is given": {"prepared_query": handle},
        "not one that was prepared": {"prepared_query": handle, "params": good | {"z": good["k"]}},
        "but is STRING": {
            "prepared_query": handle,
            "params": {"k": {"type_": {"string_type": {}}}},
        },
        "cannot have a int": {
            "prepared_query": handle,
            "params": {"k": {"type_": BYTES, "int_value": 1}},
        },
        "another instance": {"prepared_query": handle, "instance_name": f"{INSTANCE}2"},
        "resume token": {"prepared_query": handle, "params": good, "resume_token": b"x"},
    }.items():
        with pytest.raises(exceptions.InvalidArgument, match=message):
            responses(cloud, **request)


@pytest.mark.parametrize(
    "columns",
    ["*", "g, _key, f, g AS again", "g['b'] AS b, f[''], f['none'], g['b'], g['a']", "_key", "n"],
)
def test_a_plain_lookup_answers_as_any_other_plan_does(running, cloud, columns):
    with running.connect() as db:
        counters = {"n": Family(aggregate="sum")} if columns == "n" else {}
        table = db.create_table("rows", {"g": Family(), "f": Family(), **counters})
        if counters:
            table.add("both", "n:count", 5)
        table.put("both", {"f:": "", "f:a": "1", "g:a": "2", "g:b": bytes(200)})
        table.put("one", {"f:a": "1"})
        table.put("long", {"f:a": "1", "g:b": bytes(300_000)})
        for time in (1000, 2000):
            table.put("versions", {"g:a": str(time), "g:b": str(time)}, timestamp=Micros(time))
        query = f"SELECT {columns} FROM `rows` WHERE _key = @key"
        handles = [prepare(cloud, each, key=BYTES) for each in (query, f"{query} LIMIT 5")]
        for key in (b"both", b"one", b"long", b"versions", b"none", b"", bytes(5000), None):
            params = {"key": {"type_": BYTES, "bytes_value": key}}
            plain, other = (responses(cloud, prepared_query=h, params=params) for h in handles)
            assert batch_of(plain) == batch_of(other)
            assert releases(plain) == releases(other)
        db.delete_table("rows")


def batch_of(answers):
    return b"".join(each.results.proto_rows_batch.batch_data for each in answers)


def test_an_unprepared_query_gets_its_metadata_first(cloud):
    first, *rest = responses(cloud, query="SELECT b'a' AS name")
    assert first.metadata.proto_schema.columns[0].name == "name"
    assert releases(rest)[0][0] == [b"a"]


@pytest.mark.parametrize("order", ["", "ORDER BY _key DESC"])
def test_a_query_resumes_from_each_of_its_tokens(cloud, order):
    handle = prepare(cloud, f"SELECT f['v'] FROM t {order} LIMIT 280 OFFSET 5")
    expected = [key * 4000 for key in KEYS[:: -1 if order else 1][5:285]]
    parts = releases(responses(cloud, prepared_query=handle))
    assert len(parts) > 2
    so_far = []
    for values, token in parts:
        so_far += values
        rest = releases(responses(cloud, prepared_query=handle, resume_token=token))
        assert so_far + [value for more, _ in rest for value in more] == expected
        assert rest[-1][1] == parts[-1][1]


def test_a_sorted_result_is_released_only_at_its_end(cloud):
    answers = responses(cloud, prepared_query=prepare(cloud, "SELECT f['v'] FROM t ORDER BY 1"))
    assert len(answers) > 2
    assert [len(values) for values, _ in releases(answers)] == [300]


def test_a_prepared_query_expires_when_its_meaning_changes(running, cloud):
    with running.connect() as db:
        table = db.create_table("changing", ["f"])
        star, cell = (prepare(cloud, f"SELECT {each} FROM changing") for each in ("*", "f['a']"))
        table.create_family("g")
        assert releases(responses(cloud, prepared_query=cell))[0][0] == []
        table.delete_family("f")
    for handle in (star, cell):
        with pytest.raises(exceptions.FailedPrecondition) as failure:
            responses(cloud, prepared_query=handle)
        assert (
            b"PREPARED_QUERY_EXPIRED"
            in dict(failure.value.response.trailing_metadata())["grpc-status-details-bin"]
        )


@pytest.mark.parametrize(
    "query",
    [
        ENDLESS,
        f"SELECT ARRAY_INCLUDES({MANY}, a -> ARRAY_INCLUDES({MANY}, b -> a + b = 0))",
    ],
    ids=["rows", "one row"],
)
def test_a_long_query_holds_up_no_other_and_stops_at_its_deadline(tmp_path, query):
    ended = threading.Event()

    class Watch(Interceptor):
        def end(self, call, error):
            if call.method.path.endswith("ExecuteQuery"):
                ended.set()

    with (
        serve_folder(tmp_path, interceptors=[Watch()]) as other,
        other.channel() as channel,
        other.connect() as db,
    ):
        request = types.ExecuteQueryRequest.serialize({"instance_name": INSTANCE, "query": query})
        call = channel.unary_stream("/google.bigtable.v2.Bigtable/ExecuteQuery")(request, timeout=1)
        next(call)
        assert list(db.sql("SELECT 1")) == [(1,)]
        assert not ended.is_set()
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            next(call)
        assert ended.wait(30)


def test_logical_views_through_the_admin_api(cloud):
    view = {"query": "SELECT _key AS k FROM t WHERE _key = CAST(VIEW_PARAMETERS('k') AS BYTES)"}
    admin = cloud.instances
    made = admin.create_logical_view(
        parent=INSTANCE, logical_view_id="one", logical_view=view
    ).result()
    assert admin.get_logical_view(name=made.name) == made
    assert made in admin.list_logical_views(parent=INSTANCE)
    handle = prepare(cloud, "SELECT k FROM one")
    answers = responses(
        cloud, prepared_query=handle, view_parameters={"k": {"string_value": "007"}}
    )
    assert releases(answers)[0][0] == [b"007"]
    change = {
        "name": made.name,
        "etag": made.etag,
        "query": "SELECT b'' k",
        "deletion_protection": True,
    }
    admin.update_logical_view(
        logical_view=change, update_mask={"paths": ["query", "deletion_protection"]}
    )
    with pytest.raises(exceptions.FailedPrecondition, match="expired"):
        responses(cloud, prepared_query=handle)
    with pytest.raises(exceptions.Aborted):
        admin.delete_logical_view({"name": made.name, "etag": made.etag})
    with pytest.raises(exceptions.FailedPrecondition, match="protection"):
        admin.delete_logical_view(name=made.name)


def test_a_query_sees_only_what_its_token_may_read(tmp_path):
    with serve_folder(tmp_path) as running, running.channel() as channel:
        root, partial, viewer = (
            issue(running, right) for right in ("root", "read t:f", "read few")
        )
        with running.connect(token=root) as db:
            table = db.create_table("t", ["f", "secret"])
            with table.batch() as batch:
                batch.put("both", {"f:a": "1", "secret:a": "2"})
                for key in KEYS:
                    batch.put(key, {"secret:a": key * 4000})
            db.create_view("few", "SELECT secret['a'] AS a FROM t LIMIT 200")
        cloud = Cloud(channel, "local")
        handle = prepare(cloud, "SELECT secret['a'] FROM t", bearer(root))
        of_view = prepare(cloud, "SELECT a FROM few", bearer(root))
        token = releases(responses(cloud, bearer(root), prepared_query=of_view))[0][1]

        with running.connect(token=partial) as db:
            assert list(db.sql("SELECT * FROM t")) == [(b"both", {b"a": b"1"})]
            assert list(db.sql("SELECT COUNT(*) FROM t")) == [(1,)]
            assert db.views() == {}
            with pytest.raises(ostraca.InvalidArgument, match="Unrecognized name: secret"):
                db.sql("SELECT secret FROM t")
            for refused in (lambda: db.sql("FROM few"), lambda: db.create_view("v", "SELECT 1 a")):
                with pytest.raises(ostraca.PermissionDenied):
                    refused()
        with pytest.raises(exceptions.FailedPrecondition):
            responses(cloud, bearer(partial), prepared_query=handle)
        lookup, both = "SELECT * FROM t WHERE _key = @key", {"type_": BYTES, "bytes_value": b"both"}
        for caller in (root, partial, root):
            own = prepare(cloud, lookup, bearer(caller), key=BYTES)
            found = responses(cloud, bearer(caller), prepared_query=own, params={"key": both})
            assert (b"\x12\x012" in batch_of(found)) == (caller is root)
        with pytest.raises(exceptions.FailedPrecondition):
            responses(cloud, bearer(partial), prepared_query=own, params={"key": both})

        with pytest.raises(exceptions.PermissionDenied):
            responses(cloud, bearer(viewer), prepared_query=handle)
        ((values, _),) = releases(responses(cloud, bearer(viewer), prepared_query=of_view))
        assert len(values) == 200
        with pytest.raises(exceptions.InvalidArgument, match="resume token"):
            responses(cloud, bearer(viewer), prepared_query=of_view, resume_token=token)


def test_hll_families_through_googles_api(cloud, execute):
    kind = {"input_type": {"string_type": {}}, "hllpp_unique_count": {}}
    family = {"value_type": {"aggregate_type": kind}}
    table = cloud.tables.create_table(
        parent=INSTANCE, table_id="hll", table={"column_families": {"f": family}}
    )
    shown = table.column_families["f"].value_type.aggregate_type
    assert "string_type" in shown.input_type
    assert "bytes_type" in shown.state_type
    cell = {
        "family_name": "f",
        "column_qualifier": {"raw_value": b"q"},
        "timestamp": {"raw_timestamp_micros": 0},
    }
    ((sketch,),) = execute("SELECT HLL_COUNT.INIT(x) FROM UNNEST(['a', 'c']) x")
    added = [
        {"add_to_cell": cell | {"input": each}}
        for each in ({"string_value": "a"}, {"bytes_value": b"b"})
    ]
    merged = {"merge_to_cell": cell | {"input": {"bytes_value": sketch}}}
    cloud.data.mutate_row(table_name=table.name, row_key=b"r", mutations=[*added, merged])
    assert execute("SELECT HLL_COUNT.EXTRACT(f['q']) FROM hll")[0][0] == 3
    damaged = {"merge_to_cell": cell | {"input": {"bytes_value": sketch[:-1]}}}
    with pytest.raises(exceptions.InvalidArgument, match="sketch"):
        cloud.data.mutate_row(table_name=table.name, row_key=b"r", mutations=[damaged])


def test_a_query_counts_against_its_app_profile(tmp_path):
    with serve_folder(tmp_path) as running, running.channel() as channel:
        ostraca.Database(running.host).create_table("t", ["f"]).put("a", {"f:v": "1"})
        with closing(Connection([running.address])) as connection:
            RemoteProfiles(connection).set(INSTANCE, "slow", ReservationChange(requests=1))
        call = channel.unary_stream("/google.bigtable.v2.Bigtable/ExecuteQuery")

        def ask(profile):
            query = {"instance_name": INSTANCE, "query": "SELECT f FROM t"}
            request = types.ExecuteQueryRequest(query, app_profile_id=profile)
            return list(call(types.ExecuteQueryRequest.serialize(request), timeout=30))

        over_limit = pytest.raises(grpc.RpcError, match="'slow' is over its limit")
        with over_limit, ThreadPoolExecutor(8) as callers:
            list(callers.map(ask, ["slow"] * 8))
        assert ask("")
        with pytest.raises(grpc.RpcError, match="app profile 'other'"):
            ask("other")
