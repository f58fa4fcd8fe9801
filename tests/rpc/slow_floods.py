"""Floods and crowds against `ostraca serve`, which is allowed little more memory than it has."""

import gzip
import resource
import socket
import struct
from contextlib import ExitStack, suppress

import psutil
import pytest
from hyperframe import frame as hf

from ostraca.model.limits import MIB
from ostraca.rpc.addresses import connect
from tests.support.echo import (
    FLOODS,
    GREETING,
    PATIENCE,
    WRITE,
    RawClient,
    data_frames,
    framed,
    headers_frame,
)
from tests.support.servers import serve_process
from tests.support.waiting import eventually

PING = "/google.bigtable.v2.Bigtable/PingAndWarm"
CALL = GREETING + headers_frame(1, PING) + data_frames(1, framed(b""))
HEADROOM = 200 * MIB

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def server():
    """It must still be serving afterwards."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with serve_process("--temporary") as running, running.connect() as db:
        table = db.create_table("t", ["f"])
        table.put("k", {"f:": "v"})
        process = psutil.Process(running.process.pid)
        cap = process.memory_info().data + HEADROOM
        process.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        yield running.address, lambda: process.memory_info().rss
        assert table.get("k", "f:") == b"v"


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_costs_little_memory_and_ends_its_connection(server, flood):
    address, memory = server
    frames = b"".join(map(FLOODS[flood], range(3, 200_000, 2)))
    before = memory()
    for _ in range(20):
        with connect(address, PATIENCE) as sock, suppress(ConnectionError):
            sock.sendall(GREETING + headers_frame(1, WRITE) + frames)
            while sock.recv(MIB):
                pass
    assert memory() - before < 20 * MIB


def test_bombs_are_refused_before_they_are_inflated(server):
    bomb = gzip.compress(bytes(700 * MIB), 1)
    for claim in (bomb[-4:], (1000).to_bytes(4, "little")):
        with RawClient(server[0], GREETING) as client:
            body = framed(bomb[:-4] + claim, True)
            client.send(headers_frame(1, WRITE, ("grpc-encoding", "gzip")))
            client.send(data_frames(1, body[:5], False))
            assert isinstance(client.next_on(1), hf.WindowUpdateFrame)
            client.send(data_frames(1, body[5:]))
            assert client.next_on(1).fields["grpc-status"] == "3"


def test_requests_that_wait_for_room_hold_little_however_many_they_are(server):
    address, memory = server
    start = b"\0" + (250 * MIB).to_bytes(4) + bytes(65_000)
    requests = b"".join(
        headers_frame(stream, WRITE) + data_frames(stream, start, False)
        for stream in range(1, 1000, 2)
    )
    before = memory()
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(RawClient(address, GREETING + requests))
        assert memory() - before < 100 * MIB


def test_ten_thousand_connections_are_served_at_once(server):
    address, memory = server
    before = memory()
    with ExitStack() as stack:
        clients = [stack.enter_context(RawClient(address, GREETING)) for _ in range(10_000)]
        for client in clients:
            client.send(CALL.removeprefix(GREETING))
        assert {client.next_on(1).fields[":status"] for client in clients} == {"200"}
        print(f"{(memory() - before) / len(clients):.0f} bytes for each connection")


def test_a_hundred_thousand_connections_leave_memory_level(server):
    address, memory = server

    def come_and_go(count):
        for _ in range(count):
            with RawClient(address, CALL) as client:
                client.next_on(1)
                # A reset, so that this machine does not run out of ports.
                client.thing.setsockopt(
                    socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
                )

    come_and_go(20_000)
    before = memory()
    come_and_go(80_000)
    print(f"{(memory() - before) / MIB:.1f} MiB more after the last 80,000")
    eventually(lambda: memory() - before < 10 * MIB)
