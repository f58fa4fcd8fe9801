import socket
from contextlib import closing
from datetime import UTC, datetime

import pytest

from ostraca.model.errors import InvalidArgument
from ostraca.rpc.channel import Channel, ConnectFailed
from ostraca.rpc.client import ClientConnection
from ostraca.rpc.tls import ClientTls, ServerTls, TlsSession
from ostraca.rpc.transport import Transport
from tests.support.echo import serve_echo
from tests.support.servers import Authority

LONG_AGO = datetime(2020, 1, 2, tzinfo=UTC)


def who(listener, tls):
    with closing(Channel(listener.address, tls)) as channel:
        return channel.call("/test/Who", b"").decode().split()


def test_only_callers_with_a_trusted_certificate_get_in_and_their_names_are_known(
    authority, tmp_path
):
    other = Authority(tmp_path)
    alice = authority.issue("alice.example", "alice@example.com")
    with serve_echo(ServerTls(*authority.issue("127.0.0.1"), authority.ca)) as (listener, _):
        peer, *names = who(listener, ClientTls(authority.ca, *alice))
        assert (peer.split(":")[0], names) == ("127.0.0.1", ["alice.example", "alice@example.com"])
        for tls in (
            None,
            ClientTls(authority.ca),
            ClientTls(authority.ca, *other.issue("mallory.example")),
            ClientTls(other.ca, *alice),
            ClientTls(None, *alice),
        ):
            with pytest.raises(ConnectFailed):
                who(listener, tls)


def test_a_certificate_for_another_host_is_not_believed(authority):
    with (
        serve_echo(ServerTls(*authority.issue("other.example"))) as (listener, _),
        pytest.raises(ConnectFailed, match="mismatch"),
    ):
        who(listener, ClientTls(authority.ca))


def test_a_stalled_handshake_leaves_nothing_to_write_and_so_takes_no_time(authority):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        session = TlsSession(ClientTls(authority.ca).context(), "localhost")
        assert not Transport(ours, ClientConnection(0.0), session).write()


def test_bad_files_are_named(authority, tmp_path):
    (cert, _), (_, key) = authority.issue("a.example"), authority.issue("b.example")
    for files in ((cert, key), (cert, tmp_path / "missing"), (key, cert)):
        with pytest.raises(InvalidArgument, match=r"a\.example\.pem"):
            ServerTls(*files)
    with pytest.raises(InvalidArgument, match=r"old\.example\.pem expired on 2020-01-02"):
        ServerTls(*authority.issue("old.example", not_after=LONG_AGO))


def test_both_sides_take_up_renewed_files_and_keep_their_connections(tmp_path, caplog):
    def renew():
        authority = Authority(tmp_path)
        return authority.ca, *authority.issue("127.0.0.1")

    ca, cert, key = renew()
    server, client = ServerTls(cert, key, ca), ClientTls(ca, cert, key)
    with serve_echo(server) as (listener, _), closing(Channel(listener.address, client)) as old:
        peer = old.call("/test/Who", b"")
        renew()
        with pytest.raises(ConnectFailed):
            who(listener, client)
        server.reload()
        assert who(listener, client)
        key.write_text("half written")
        server.reload()
        assert "the old certificate stays in use" in caplog.text
        assert who(listener, client)
        assert old.call("/test/Who", b"") == peer
