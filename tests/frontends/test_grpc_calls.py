"""What happens to a request before the dispatcher has it."""

import gzip
import re
from pathlib import Path

import grpc
import pytest
from hyperframe import frame as hf

from ostraca.client.methods import MAX_REQUEST_BYTES
from ostraca.model.limits import MIB
from ostraca.service.calls import Method
from ostraca.service.request_stats import RequestStats
from tests.support.data_api import refused
from tests.support.echo import GREETING, RawClient, data_frames, framed, headers_frame
from tests.support.servers import serve_folder, serve_process
from tests.support.tokens import issue

SIZE = Method("/test/Size", lambda call: b"%d" % len(call.request), access="write")


def announce(stream, size, *headers):
    return headers_frame(stream, "Size", *headers) + data_frames(
        stream, b"\0" + size.to_bytes(4), False
    )


def test_a_stranger_is_refused_before_its_request_is_read_and_is_counted(tmp_path):
    stats = RequestStats()
    with serve_folder(tmp_path, methods=[SIZE], interceptors=[stats]) as running:
        token = issue(running, "root")
        with RawClient(running.address, GREETING + announce(1, 200 * MIB)) as client:
            assert client.next_on(1).fields["grpc-status"] == "16"
            client.send(announce(3, 200 * MIB, ("authorization", f"Bearer {token}")))
            assert isinstance(client.next_on(3), hf.WindowUpdateFrame)
    assert stats.methods[SIZE.path].errors == {"UNAUTHENTICATED": 1}


def test_large_requests_wait_for_room_and_small_ones_pass_them(tmp_path):
    requests = announce(1, 250 * MIB) + announce(3, 250 * MIB)
    small = headers_frame(5, "Size") + data_frames(5, framed(b"abc"))
    with (
        serve_folder(tmp_path, methods=[SIZE]) as running,
        RawClient(running.address, GREETING + requests + small) as client,
    ):
        assert client.next_on(3, 5).stream_id == 5
        client.send(hf.RstStreamFrame(1).serialize())
        assert isinstance(client.next_on(3), hf.WindowUpdateFrame)


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_methods_that_need_no_token_take_only_small_requests(tmp_path, compression):
    with serve_folder(tmp_path) as running, running.channel() as channel:
        ping = channel.unary_unary("/google.bigtable.v2.Bigtable/PingAndWarm")
        with refused("INVALID_ARGUMENT", "at most 2048 bytes"):
            ping(bytes(100_000), compression=compression)
        assert ping(b"") == b""


def test_a_huge_request_is_refused_on_the_default_port_without_being_held():
    path, too_large = "/google.bigtable.v2.Bigtable/MutateRows", MAX_REQUEST_BYTES + 1
    bomb = gzip.compress(bytes(MIB))[:-4] + too_large.to_bytes(4, "little")
    bodies = [b"\0" + too_large.to_bytes(4), framed(bomb, True)]
    with serve_process("--temporary") as running, RawClient(running.address, GREETING) as client:
        for stream, body in zip((1, 3), bodies, strict=True):
            client.send(headers_frame(stream, path, ("grpc-encoding", "gzip")))
            client.send(data_frames(stream, body, False))
            assert f"at most {MAX_REQUEST_BYTES}" in client.next_on(stream).fields["grpc-message"]
        status = Path(f"/proc/{running.process.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024 < MAX_REQUEST_BYTES
