"""The Thrift port: its bounds, its callers' rights, and `ostraca serve`."""

import re
import socket
import ssl
from contextlib import closing

import happybase  # noqa: F401  (It loads the module below.)
import Hbase_thrift as api
import pytest
from hypothesis import given
from hypothesis import strategies as st
from thriftpy2.protocol import TBinaryProtocol, TCompactProtocol
from thriftpy2.rpc import make_client
from thriftpy2.transport import TMemoryBuffer

import ostraca
from ostraca.frontends.access_rules import RULES
from ostraca.frontends.thrift.calls import Namespaces
from ostraca.frontends.thrift.messages import Delimiter, arguments, subject
from ostraca.frontends.thrift.methods import ThriftMethods
from ostraca.service.request_stats import RequestStats
from tests.support.clusters import Cluster
from tests.support.servers import Authority
from tests.support.shell import Shell
from tests.support.thrift import hbase_client, serve_thrift

HEAD = b"\x80\x01\x00\x01\x00\x00\x00\x03get\x00\x00\x00\x07"


def encoded(name, args, compact=False):
    buffer = TMemoryBuffer()
    protocol = (TCompactProtocol if compact else TBinaryProtocol)(buffer)
    protocol.write_message_begin(name, 1, 7)
    protocol.write_struct(args)
    protocol.write_message_end()
    return buffer.getvalue()


def connected(server):
    host, port = server.thrift_address.split(":")
    return socket.create_connection((host, int(port)), timeout=60)


@given(st.lists(st.binary(max_size=200), max_size=20), st.integers(1, 50), st.booleans())
def test_a_call_may_arrive_in_any_pieces(values, step, compact):
    mutations = [api.Mutation(bool(value), b"f:q", value) for value in values]
    args = api.Hbase.mutateRowTs_args(b"t", b"k", mutations, -5, {b"a": b"b"})
    message, head, unread = encoded("mutateRowTs", args, compact), Delimiter(), b""
    for start in range(0, len(message), step):
        assert not head.done
        last = start + step >= len(message)
        unread = head.feed(unread + message[start : start + step] + b"next" * last)
    assert (head.done, head.name, head.id, unread) == (True, b"mutateRowTs", 7, b"next")
    assert head.take() == message
    found = arguments(message, compact)
    assert (subject(message, compact), found.number(4)) == (b"t", -5)
    assert [(it.number(1), it.text(3)) for it in found.structs(3)] == [(bool(v), v) for v in values]


@given(st.binary(max_size=60), st.booleans())
def test_any_bytes_are_a_call_or_are_refused(tail, compact):
    head = Delimiter()
    try:
        head.feed((b"\x82\x21\x07\x03get" if compact else HEAD) + tail)
    except ostraca.InvalidArgument:
        return
    if head.done:
        message = head.take()
        assert arguments(message, compact) is not None
        assert isinstance(subject(message, compact), bytes | int)


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        (HEAD + b"\x0b\x00\x01\x40\x00\x00\x00", b"at most 134217728 bytes"),
        (HEAD + b"\x0f\x00\x01\x0c\x7f\xff\xff\xff", b"at most 1000000 items"),
        (HEAD + b"\x0c\x00\x01" * 20, b"at most 8 deep"),
        (b"POST / HTTP/1.1\r\n\r\n", b""),
    ],
)
def test_a_call_past_a_limit_is_refused_from_its_first_bytes(server, request_, words):
    with connected(server) as sock:
        sock.sendall(request_)
        assert words in sock.makefile("rb").read()


def test_calls_sent_together_are_answered_in_order(server, table):
    increment = api.Hbase.atomicIncrement_args(b"t", b"k", b"a:n", 1)
    with connected(server) as sock:
        sock.sendall(encoded("atomicIncrement", increment) * 1000)
        answers = sock.makefile("rb").read(39 * 1000)
    assert [int.from_bytes(answers[at + 30 : at + 38]) for at in range(0, 39_000, 39)] == [
        *range(1, 1001)
    ]


def test_large_calls_are_charged_and_counted(tmp_path):
    stats, value = RequestStats(), b"x" * (20 << 20)
    with serve_thrift(tmp_path, interceptors=[stats]) as server:
        with hbase_client(server.thrift_address) as hbase:
            hbase.create_table("t", {"f": {}})
            hbase.table("t").put("k", {"f:q": value})
            assert dict(hbase.table("t").scan()) == {b"k": {b"f:q": value}}
            hbase.tables()
        assert server.server.memory.total < 1 << 20
    assert sum(stats.methods["/Hbase/mutateRows"].buckets) == 1


def test_the_audit_log_has_changes_of_tables(server, hbase, caplog):
    caplog.set_level("INFO", "ostraca.audit")
    hbase.create_table("t", {"f": {}})
    hbase.delete_table("t", disable=True)
    server.server.stop()
    events = [(it.action, it.resource[-2:]) for it in caplog.records if it.name == "ostraca.audit"]
    assert events == [(f"Hbase/{verb}Table", "/t") for verb in ("create", "disable", "delete")]


def test_every_method_has_an_access_rule(server):
    check = server.server.profiles
    methods = ThriftMethods(Namespaces("projects/p/instances/i"), check, 0).by_name.values()
    assert {it.path for it in methods} == {path for path in RULES if path.startswith("/Hbase/")}


def test_callers_have_the_rights_of_the_ports_token(server, hbase, table, monkeypatch):
    hbase.create_table("secret", {"f": {}})
    table.put("k", {"a:q": "open", "z:q": "hidden"})
    scanner = hbase.client.scannerOpen(b"t", b"", [], {})
    monkeypatch.setenv("OSTRACA_SERVER", server.address)
    monkeypatch.setenv("OSTRACA_TOKEN", Shell()("token create root --root").strip())
    reader = Shell()("token create reader --read t:a").strip()
    with pytest.raises(api.IOError, match="AccessDenied"):
        hbase.tables()
    server.thrift.authorization = f"Bearer {reader}"
    with hbase_client(server.thrift_address) as limited:
        assert limited.tables() == [b"t"]
        assert dict(limited.table("t").scan()) == {b"k": {b"a:q": b"open"}}
        for call in [
            lambda: limited.table("secret").row("k"),
            lambda: limited.table("t").put("k", {"a:q": "v"}),
            lambda: limited.client.incrementRows([api.TIncrement(b"t", b"k", b"a:n", 1)]),
            lambda: limited.disable_table("t"),
            lambda: limited.compact_table("t"),
        ]:
            with pytest.raises(api.IOError, match="AccessDenied"):
                call()
        with pytest.raises(api.IllegalArgument):
            limited.client.scannerGet(scanner)


def test_a_certificate_names_its_caller(tmp_path, monkeypatch):
    authority = Authority(tmp_path / "pem")
    with serve_thrift(tmp_path, tls=authority.server_tls(mutual=True)) as server:
        monkeypatch.setenv("OSTRACA_SERVER", server.address)
        monkeypatch.setenv("OSTRACA_TOKEN", Shell()("token create root --root").strip())
        Shell()("token create app --certificate app.example --admin *")

        def client(name):
            context = ssl.create_default_context(cafile=authority.ca)
            context.load_cert_chain(*authority.issue(name))
            port = int(server.thrift_address.split(":")[1])
            return closing(
                make_client(api.Hbase, "127.0.0.1", port, ssl_context=context, timeout=60_000)
            )

        with client("app.example") as app:
            app.createTable(b"t", [api.ColumnDescriptor(b"f")])
            app.mutateRow(b"t", b"k", [api.Mutation(column=b"f:q", value=b"x" * 200_000)], {})
            assert len(app.get(b"t", b"k", b"f:q", {})[0].value) == 200_000
        with client("other.example") as other, pytest.raises(api.IOError, match="AccessDenied"):
            other.getTableNames()


def test_an_app_profiles_limit_holds(server, table, monkeypatch):
    monkeypatch.setenv("OSTRACA_SERVER", server.address)
    Shell()("profile set default --max-requests 1")
    with pytest.raises(api.IOError, match="RegionTooBusy"):  # noqa: PT012
        for _ in range(20):
            table.row("k")


def test_serve_refuses_to_open_the_port_to_strangers():
    said = Shell().fails("serve --temporary --port 0 --thrift-port 0 --thrift-host 0.0.0.0", 2)
    assert "Thrift carries no token" in said


def test_any_node_of_a_cluster_serves_every_row(tmp_path):
    with Cluster(tmp_path, nodes=2, flags=["--thrift-port", "0"]) as cluster:
        with cluster.connect() as db:
            db.create_table("t", ["f"], splits=["m"])
        addresses = [re.search(r"Thrift API: (\S+)", node.output())[1] for node in cluster.nodes]
        for count, address in enumerate(addresses, 1):
            with hbase_client(address) as hbase:
                table = hbase.table("t")
                assert [table.counter_inc(key, "f:n") for key in "az"] == [count] * 2
                table.delete("z", timestamp=5)
                assert [key for key, _ in table.scan(filter="KeyOnlyFilter()")] == [b"a", b"z"]


def test_a_token_for_an_authorized_view_reaches_no_table(server, table, monkeypatch):
    table.put("k", {"a:q": "hidden"})
    monkeypatch.setenv("OSTRACA_SERVER", server.address)
    monkeypatch.setenv("OSTRACA_TOKEN", Shell()("token create root --root").strip())
    Shell()("authview create t v --row-prefix shown --column a")
    server.thrift.authorization = f"Bearer {Shell()('token create tenant --read t/v').strip()}"
    with hbase_client(server.thrift_address) as limited:
        assert limited.tables() == []
        with pytest.raises(api.IOError, match="AccessDenied"):
            limited.table("t").row("k")
