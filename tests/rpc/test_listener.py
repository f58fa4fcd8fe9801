"""Real sockets, with grpcio as the client."""

import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from ostraca.rpc.addresses import listen, listen_at_path
from ostraca.rpc.channel import Channel
from ostraca.rpc.health import Health
from ostraca.rpc.listener import Listener
from tests.support.data_api import refused
from tests.support.echo import GREETING, PATIENCE, raw_socket, serve_echo
from tests.support.waiting import eventually


@pytest.fixture
def served(tls, authority):
    with serve_echo(tls) as (listener, echo):
        trust = grpc.ssl_channel_credentials(authority.ca.read_bytes())
        address = listener.address
        with grpc.secure_channel(address, trust) if tls else grpc.insecure_channel(address) as to:
            yield listener, echo, to


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_messages_of_any_size_come_back(served, compression):
    same = served[2].unary_unary("/test/Same")
    for size in (0, 1, 16_384, 70_000, 4_000_000):
        message = os.urandom(size // 2).ljust(size)
        assert same(message, compression=compression) == message
    with refused("INVALID_ARGUMENT", "at most 4194304 bytes"):
        same(bytes(5_000_000), compression=compression)
    assert same(b"still here") == b"still here"


def test_streams_run_in_both_directions(served):
    messages = [b"", b"a", bytes(100_000), b"z"]
    assert list(served[2].stream_stream("/test/Chat")(iter(messages))) == messages


def test_a_status_keeps_its_words_and_details(served):
    with pytest.raises(grpc.RpcError) as failure:
        served[2].unary_unary("/test/Fail")("100% é\n.".encode())
    assert failure.value.details() == "100% é\n."
    assert failure.value.trailing_metadata() == (("why-bin", "100% é\n.".encode()),)


def test_a_cancelled_call_is_closed(served):
    _, echo, channel = served
    stream = channel.unary_stream("/test/Endless")(b"100000")
    next(stream)
    assert channel.unary_unary("/test/Same")(b"a") == b"a"
    stream.cancel()
    eventually(lambda: echo.open == 0)


def test_a_restart_loses_no_call_and_finishes_those_that_are_open(served, tls):
    listener, echo, channel = served
    held = channel.unary_unary("/test/Hold").future(b"")
    call, same, stop = echo.next_held(), channel.unary_unary("/test/Same"), threading.Event()

    def keep_calling():
        for _ in range(100_000):
            assert same(b"x", wait_for_ready=True, timeout=PATIENCE) == b"x"
            if stop.is_set():
                break

    with ThreadPoolExecutor() as threads:
        callers = [threads.submit(keep_calling) for _ in range(4)]
        same(b"")
        listener.drain()
        with serve_echo(tls, sock=listen("127.0.0.1", listener.port)):
            call.finish(bytes(3_000_000))
            listener.close(PATIENCE)
            stop.set()
            assert [caller.result() for caller in callers] == [None] * 4
    assert len(held.result()) == 3_000_000


def test_silent_connections_keep_nobody_out(served):
    listener, echo, channel = served
    listener.max_connections = 5
    held = channel.unary_unary("/test/Hold").future(b"")
    call = echo.next_held()
    silent = [raw_socket(listener) for _ in range(20)]
    while silent[0].recv(1000):
        pass
    call.finish(b"kept")
    assert held.result() == b"kept"
    assert len(listener.connections) <= 5
    for each in silent:
        each.close()


def test_connections_that_close_leave_nothing_behind():
    with serve_echo() as (listener, _):
        for _ in range(50):
            with raw_socket(listener) as sock:
                sock.sendall(GREETING)
                assert sock.recv(1)
        eventually(lambda: not listener.connections)


def test_a_unix_socket_replaces_only_a_dead_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path.joinpath("socket").relative_to(tmp_path)
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with serve_echo(sock=listen_at_path(path)), grpc.insecure_channel(f"unix:{path}") as channel:
        assert channel.unary_unary("/test/Same")(b"a") == b"a"
        assert Channel(f"unix:{path}").call("/test/Same", b"b") == b"b"
        with pytest.raises(OSError, match="in use"):
            listen_at_path(path)
    path.write_text("The socket is gone, and this is no socket.")
    with pytest.raises(OSError, match="in use"):
        listen_at_path(path)


def test_a_watch_of_health_hears_that_the_server_is_leaving():
    listener = Listener(listen("127.0.0.1", 0))
    health = Health(listener.loop, ["known"])
    listener.start(lambda call: health.services()[call.path](call))
    with grpc.insecure_channel(listener.address) as channel:
        stub = HealthStub(channel)
        assert stub.Check(HealthCheckRequest()).status == HealthCheckResponse.SERVING
        with refused("NOT_FOUND", "other"):
            stub.Check(HealthCheckRequest(service="other"))
        known, other = (stub.Watch(HealthCheckRequest(service=name)) for name in ("known", "other"))
        assert next(known).status == HealthCheckResponse.SERVING
        assert next(other).status == HealthCheckResponse.SERVICE_UNKNOWN
        health.leave()
        assert [answer.status for answer in known] == [HealthCheckResponse.NOT_SERVING]
    listener.close()
