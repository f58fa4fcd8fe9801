import grpc
import pytest
from google.cloud.bigtable_admin_v2 import types as admin
from google.cloud.bigtable_v2.types import ReadChangeStreamRequest, ReadRowsRequest

import ostraca
from ostraca.client.credentials import Credentials
from ostraca.cluster.rpcs import LOCATE, MEMBERS
from ostraca.frontends.access_rules import RULES
from ostraca.service.access.tokens import Token, TokenList
from ostraca.service.calls import Method
from tests.support.servers import TRANSPORTS, serve_folder
from tests.support.tokens import INSTANCE, bearer, grants, issue

ADDED = [
    Method(f"/later.Service/{access}", lambda call: b"done", access=access)
    for access in ("read", "write", "admin", "node")
]
Code = grpc.StatusCode


@pytest.fixture(scope="module", params=TRANSPORTS)
def served(request, tmp_path_factory):
    with serve_folder(
        tmp_path_factory.mktemp("authenticator"), request.param, methods=ADDED
    ) as running:
        ostraca.Database(running.host).create_table("t", ["f"]).put("r", {"f:": "v"})
        issue(running, "root")
        yield running


def code_of(channel, path, metadata=(), request=b""):
    try:
        list(channel.unary_stream(path)(request, metadata=metadata))
    except grpc.RpcError as error:
        return error.code()
    return Code.OK


def all_methods(served):
    return served.server.methods.values()


@pytest.mark.parametrize(
    "metadata", [[], bearer("ostraca_wrong"), bearer(""), [("authorization", "Node 1 secret")]]
)
def test_strangers_can_only_ask_whether_the_server_is_up(served, metadata):
    open_ones = {m.path.rpartition("/")[2] for m in all_methods(served) if m.access == "open"}
    assert open_ones == {"Hello", "PingAndWarm"}
    request = ReadRowsRequest.pb()(table_name=f"{INSTANCE}/tables/t").SerializeToString()
    with served.channel() as channel:
        for method in all_methods(served):
            if method.access != "open" and not method.locate:
                assert code_of(channel, method.path, metadata) == Code.UNAUTHENTICATED, method
        path = "/google.bigtable.v2.Bigtable/ReadRows"
        assert code_of(channel, path, metadata, request) == Code.UNAUTHENTICATED


def test_a_method_with_no_rule_is_for_root_alone(served):
    manager = bearer(issue(served, "admin *"))
    with served.channel() as channel:
        for method in all_methods(served):
            if method.access != "open" and method.path not in RULES and not method.locate:
                assert code_of(channel, method.path, manager) == Code.PERMISSION_DENIED, method
        root = bearer(issue(served, "root"))
        codes = [code_of(channel, method.path, root) for method in ADDED]
    assert codes == [Code.OK, Code.OK, Code.OK, Code.PERMISSION_DENIED]


def test_every_rule_is_for_a_method_that_exists_and_refuses_an_empty_request(served):
    paths = RULES.keys() - {LOCATE.path, MEMBERS.path}  # Those are a cluster's.
    paths = {path for path in paths if not path.startswith("/Hbase/")}  # Not gRPC's.
    assert paths <= {method.path for method in all_methods(served)}
    reader = bearer(issue(served, "read t"))
    with served.channel() as channel:
        for path in paths:
            assert code_of(channel, path, reader) in (Code.PERMISSION_DENIED, Code.INVALID_ARGUMENT)


@pytest.mark.parametrize(
    ("right", "code"),
    [
        ("admin *", Code.OK),
        ("admin t", Code.PERMISSION_DENIED),
        ("read *", Code.PERMISSION_DENIED),
        ("admin projects/local/instances/local2", Code.PERMISSION_DENIED),
    ],
)
def test_an_instance_is_managed_by_its_own_admins(served, right, code):
    service = "/google.bigtable.admin.v2.BigtableInstanceAdmin"
    token = bearer(issue(served, right))
    ours = admin.ListAppProfilesRequest.serialize({"parent": INSTANCE})
    everyone = admin.ListAppProfilesRequest.serialize({"parent": "projects/local/instances/-"})
    with served.channel() as channel:
        assert code_of(channel, f"{service}/ListAppProfiles", token, ours) == code
        refused = code_of(channel, f"{service}/ListAppProfiles", token, everyone)
    assert refused == Code.PERMISSION_DENIED


def test_an_expired_token_is_refused(served):
    secret = issue(served, "read t", expires=1)
    with (
        served.connect(token=secret) as db,
        pytest.raises(ostraca.Unauthenticated, match="expired"),
    ):
        db.tables()


def test_a_token_that_is_in_use_expires_all_the_same(served):
    secret = issue(served, "read t", name="brief")
    with served.connect(token=secret) as db:
        db.tables()
        served.server.authenticator.authenticate(secret).expires = 1
        with pytest.raises(ostraca.Unauthenticated, match="expired"):
            db.tables()


def test_revoking_a_token_ends_its_scans(served):
    with ostraca.Database(served.host).create_table("big", ["f"]).batch() as batch:
        for n in range(400):
            batch.put(f"{n:04}", {"f:": bytes(100_000)})
    request = ReadRowsRequest.pb()(table_name=f"{INSTANCE}/tables/big").SerializeToString()
    token = bearer(issue(served, "read big", name="leaving"))
    with served.channel([("grpc.http2.bdp_probe", 0)]) as channel:
        path = "/google.bigtable.v2.Bigtable/ReadRows"
        scan = channel.unary_stream(path)(request, metadata=token)
        next(scan)
        served.server.authenticator.tokens.revoke("leaving")
        served.server.authenticator.reload()
        with pytest.raises(grpc.RpcError):
            list(scan)
        assert code_of(channel, path, token, request) == Code.UNAUTHENTICATED


def test_revoking_a_token_ends_its_change_streams(served):
    table = ostraca.Database(served.host).create_table("followed", ["f"], change_stream="1h")
    request = ReadChangeStreamRequest.pb()(
        table_name=table.path,
        partition={"row_range": {"start_key_closed": b"", "end_key_open": b""}},
        heartbeat_duration={"nanos": 1},
    )
    token = bearer(issue(served, "read followed", name="follower"))
    with served.channel() as channel:
        read = channel.unary_stream("/google.bigtable.v2.Bigtable/ReadChangeStream")
        stream = read(request.SerializeToString(), metadata=token, timeout=30)
        next(stream)
        served.server.authenticator.tokens.revoke("follower")
        served.server.authenticator.reload()
        table.put("secret", {"f:": "v"})
        with pytest.raises(grpc.RpcError) as ended:
            assert not any(b"secret" in message for message in stream)
        assert ended.value.code() == Code.CANCELLED


def refusal_of_stream(served, metadata, end_rights):
    """What a running change stream is told, in place of a write that follows `end_rights`."""
    table = ostraca.Database(served.host).create_table("quiet", ["f"], change_stream="1h")
    request = ReadChangeStreamRequest.pb()(
        table_name=table.path,
        partition={"row_range": {"start_key_closed": b"", "end_key_open": b""}},
        heartbeat_duration={"nanos": 1},
    )
    with served.channel() as channel:
        read = channel.unary_stream("/google.bigtable.v2.Bigtable/ReadChangeStream")
        stream = read(request.SerializeToString(), metadata=metadata, timeout=5)
        next(stream)
        end_rights()
        table.put("secret", {"f:": "v"})
        with pytest.raises(grpc.RpcError) as ended:
            assert not any(b"secret" in message for message in stream)
    assert ended.value.code() == Code.UNAUTHENTICATED
    return ended.value.details()


def test_a_change_stream_ends_when_its_token_expires(served):
    def expire():
        served.server.authenticator.authenticate(secret).expires = 1

    secret = issue(served, "read quiet", expires=2**62)
    assert "has expired" in refusal_of_stream(served, bearer(secret), expire)


def test_a_change_stream_ends_when_access_control_is_turned_on(tmp_path):
    with serve_folder(tmp_path) as running:
        assert "needs a token" in refusal_of_stream(running, [], lambda: issue(running, "root"))


def test_a_gate_that_is_required_stays_shut_without_tokens(tmp_path):
    with serve_folder(tmp_path) as running, running.connect() as db:
        authenticator, catalog = running.server.authenticator, running.host.catalog
        authenticator.required = True
        issue(running, "root")
        catalog.change(old=catalog.scan(TokenList))
        authenticator.reload()
        with pytest.raises(ostraca.Unauthenticated):
            db.tables()


def test_a_client_certificate_is_needed_to_connect_and_can_carry_rights(tmp_path):
    with serve_folder(tmp_path, "mutual") as running:
        ostraca.Database(running.host).create_table("t", ["f"])

        def connect(name, **options):
            cert, key = running.authority.issue(name)
            return running.connect(tls_cert=cert, tls_key=key, **options)

        root = issue(running, "root")
        named = Token(name="app", grants=grants("read t"), certificate="app.test")
        running.server.authenticator.tokens.add(named)
        running.server.authenticator.reload()
        with pytest.raises(ostraca.Unavailable):
            running.connect(token=root)
        with connect("app.test") as db:
            assert db.tables() == ["t"]
            with pytest.raises(ostraca.PermissionDenied):
                db.table("t").put("r", {"f:": ""})
        with connect("other.test") as db, pytest.raises(ostraca.Unauthenticated):
            db.tables()
        with connect("other.test", token=root) as db:
            assert db.tables() == ["t"]


def test_a_token_is_not_sent_to_another_machine_in_the_clear():
    credentials = Credentials.load(token="ostraca_secret")
    with pytest.raises(ostraca.InvalidArgument, match="unencrypted"):
        credentials.channel("192.0.2.1:8086")  # This alone connects to nothing.
    assert "ostraca_secret" not in repr(credentials)
