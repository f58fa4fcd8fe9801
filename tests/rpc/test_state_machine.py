"""Both sides of a connection, with no sockets: against the `h2` library, floods and noise."""

import gzip
import os
import random
from concurrent.futures import Future

import h2.config
import h2.connection
import h2.events
import pytest
from h2.settings import SettingCodes
from hyperframe import frame as hf
from hypothesis import given, settings
from hypothesis import strategies as st

from ostraca.rpc import frames
from ostraca.rpc.client import ClientCall, ClientConnection
from ostraca.rpc.headers import encode
from ostraca.rpc.http2 import NEVER
from ostraca.rpc.loop import Loop
from ostraca.rpc.server import MAX_CALLS, Endpoint, Limits, ServerConnection
from tests.support.echo import (
    FLOODS,
    GREETING,
    PATIENCE,
    Echo,
    data_frames,
    framed,
    headers_frame,
    opening,
    parse_frames,
    request_headers,
)

FUZZ_ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 3000))


@pytest.fixture(scope="module")
def loop():
    loop = Loop("test")
    yield loop
    loop.close()


class Served:
    """A server's connection. Each step runs on the loop, with all that it sets off."""

    def __init__(self, loop, endpoint=None, greeting=GREETING, **limits):
        self.endpoint = endpoint or Endpoint(Echo(), loop, Limits(**limits))
        self.echo, self.loop = self.endpoint.service, loop
        self.connection = ServerConnection(self.endpoint, "peer", None, 0.0)
        self.connection.receive(greeting, 0.0)

    def run(self, step):
        done = Future()

        def attempt():
            try:
                done.set_result(step())
            except BaseException as error:
                done.set_exception(error)

        self.loop.call_soon_threadsafe(attempt)
        return done.result(PATIENCE)

    def feed(self, data=b"", now=0.0):
        self.run(lambda: self.connection.receive(data, now))
        while self.connection.behind:
            self.run(lambda: self.connection.receive(b"", now))
        return self.run(self.connection.streams.take_output)

    def statuses(self, data=b"", now=0.0):
        """By stream: gRPC's code and message, or the code with which it was reset."""
        found = {}
        for frame in parse_frames(self.feed(data, now)):
            if isinstance(frame, hf.RstStreamFrame):
                found.setdefault(frame.stream_id, frame.error_code)
            elif "grpc-status" in (fields := getattr(frame, "fields", {})):
                found[frame.stream_id] = f"{fields['grpc-status']} {fields.get('grpc-message')}"
        return found

    def tick(self, now):
        self.run(lambda: self.connection.tick(now))
        return self.statuses(now=now)


def in_pieces(data, chance):
    while data:
        size = chance.choice([1, 5, 9, 1000, 20_000, len(data)])
        yield data[:size]
        data = data[size:]


class Library:
    """An `h2` connection, which checks every frame and window of its peer."""

    def __init__(self, client_side, window, chance):
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side))
        self.h2.initiate_connection()
        self.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: window})
        self.chance, self.unsent, self.bodies, self.ended = chance, {}, {}, []

    def output(self):
        for stream, data in list(self.unsent.items()):
            padding = self.chance.choice([None, 0, 100])
            room = min(self.h2.local_flow_control_window(stream), 16384) - 101
            size = max(0, min(room, self.chance.choice([3, 300, 16384, 16384])))
            if size:
                self.unsent[stream] = data[size:]
                last = not data[size:]
                self.h2.send_data(
                    stream, data[:size], last and self.h2.config.client_side, pad_length=padding
                )
                if last:
                    del self.unsent[stream]
                    if not self.h2.config.client_side:
                        self.h2.send_headers(stream, [("grpc-status", "0")], True)
        return in_pieces(self.h2.data_to_send(), self.chance)

    def receive(self, data):
        for event in self.h2.receive_data(data):
            assert not isinstance(event, h2.events.StreamReset | h2.events.ConnectionTerminated)
            if isinstance(event, h2.events.DataReceived):
                self.bodies[event.stream_id] = self.bodies.get(event.stream_id, b"") + event.data
                self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, h2.events.StreamEnded):
                self.ended.append(event.stream_id)
                yield event.stream_id


sizes = st.lists(st.sampled_from([0, 1, 16379, 16380, 65530, 200_000]), min_size=1, max_size=4)
windows = st.sampled_from([2000, 65535, 1 << 20])


@settings(derandomize=True, deadline=None, max_examples=25)
@given(sizes, windows, st.booleans(), st.integers(0, 99))
def test_the_server_agrees_with_h2(loop, sizes, window, zipped, seed):
    chance = random.Random(seed)
    served, client, sent = Served(loop, greeting=b""), Library(True, window, chance), {}
    for index, size in enumerate(sizes):
        stream = 2 * index + 1
        message = sent[stream] = chance.randbytes(size // 2).ljust(size)
        client.h2.send_headers(stream, request_headers("Same", ("grpc-encoding", "gzip")))
        client.unsent[stream] = framed(gzip.compress(message) if zipped else message, zipped)
    for _ in range(10_000):
        list(client.receive(b"".join(map(served.feed, [*client.output(), b""]))))
        if len(client.ended) == len(sent):
            break
    assert client.bodies == {stream: framed(message) for stream, message in sent.items()}
    assert (served.echo.open, served.endpoint.held, served.connection.streams.open) == (0, 0, {})


@settings(derandomize=True, deadline=None, max_examples=25)
@given(sizes, windows, st.integers(1, 3), st.integers(0, 99))
def test_the_client_agrees_with_h2(sizes, window, streams, seed):
    chance = random.Random(seed)
    connection, server = ClientConnection(0.0), Library(False, window, chance)
    server.h2.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: streams})
    connection.receive(server.h2.data_to_send(), 0.0)
    messages = [chance.randbytes(size) for size in sizes]
    head = encode(request_headers("Same", ("long", "x" * 20_000)))
    calls = [ClientCall(connection, head, message, NEVER) for message in messages]
    for call in calls:
        connection.start(call, 0.0)
    for _ in range(10_000):
        for stream in list(server.receive(connection.streams.take_output())):
            server.h2.send_headers(stream, [(":status", "200")])
            server.unsent[stream] = server.bodies[stream]
        for piece in server.output():
            connection.receive(piece, 0.0)
        if all(call.closed for call in calls):
            break
    assert [call.answer for call in calls] == messages


def call(stream, method, message=b"", *headers):
    return headers_frame(stream, method, *headers) + data_frames(stream, framed(message))


def upload(stream, size, sent=0, method="Same"):
    """The start of a request."""
    return headers_frame(stream, method) + data_frames(
        stream, b"\0" + size.to_bytes(4) + bytes(sent), False
    )


def test_streams_take_turns_and_a_small_answer_goes_first(loop):
    wide = {hf.SettingsFrame.INITIAL_WINDOW_SIZE: 1 << 30}
    served = Served(loop)
    served.feed(
        hf.SettingsFrame(0, wide).serialize() + hf.WindowUpdateFrame(0, 1 << 30).serialize()
    )
    served.feed(call(1, "Endless", b"9000000") + call(3, "Endless", b"9000000"))
    sent = parse_frames(served.feed(call(5, "Same", b"small")))
    turns = [frame.stream_id for frame in sent if isinstance(frame, hf.DataFrame)]
    assert turns[:5] in ([5, 1, 3, 1, 3], [5, 3, 1, 3, 1])
    assert served.echo.produced == 18_000_000


def test_a_connection_begins_only_so_many_calls_in_one_turn(loop):
    served = Served(loop)
    calls = b"".join(call(stream, "Hold") for stream in range(1, 200, 2))
    served.run(lambda: served.connection.receive(calls, 0.0))
    assert (served.echo.held.qsize(), served.connection.behind) == (64, True)
    served.feed()
    assert served.echo.held.qsize() == 100


@pytest.mark.parametrize("cut", [5, 3000, 60_000])
def test_no_call_is_lost_or_repeated_where_a_turn_ends_within_a_split_read(loop, cut):
    served = Served(loop)
    calls = b"".join(call(stream, "Hold", bytes(100)) for stream in range(1, 1600, 2))
    for data in (calls[:cut], calls[cut:]):
        served.run(lambda data=data: served.connection.receive(data, 0.0))
    while served.connection.behind:
        served.feed()
    assert (served.echo.held.qsize(), served.connection.failure) == (800, "")


def test_a_request_is_held_back_until_its_bytes_are_granted(loop):
    served = Served(loop)
    served.feed()
    assert served.feed(upload(1, 1_000_000, 65_000, "Ask")) == b""
    asking, size = served.echo.next_held()
    assert size == 1_000_000
    assert served.statuses(call(3, "Same")) == {3: "0 None"}
    assert served.tick(1000.0) == {}  # The wait is not the caller's fault.
    asking.resume()
    [update] = parse_frames(served.feed())
    assert update.window_increment >= 1_000_000 - 65_535
    assert served.statuses(data_frames(1, bytes(935_000))) == {1: "0 None"}
    overrun = upload(5, 1_000_000, 66_000, "Ask")
    assert served.statuses(overrun) == {5: frames.FLOW_CONTROL_ERROR}


def test_the_inflated_size_is_asked_for_before_anything_is_inflated(loop):
    served, zipped = Served(loop), gzip.compress(bytes(3_000_000))
    gzipped = ("grpc-encoding", "gzip")
    served.feed(headers_frame(1, "Ask", gzipped) + data_frames(1, framed(zipped, True)))
    for expected in (len(zipped), 3_000_000):
        asking, size = served.echo.next_held()
        assert size == expected
        asking.resume()
    assert any(b"3000000" in served.feed() for _ in range(100))


BOMB = gzip.compress(bytes(30_000_000), mtime=0)


@pytest.mark.parametrize(
    ("body", "encoding", "status"),
    [
        (b"\0\xff\xff\xff\xff", "gzip", "3 a request has at most 4194304 bytes"),
        (framed(BOMB, True), "gzip", "3 a request has at most 4194304 bytes"),
        (framed(BOMB[:-4] + b"\x10\0\0\0", True), "gzip", "larger than it says"),
        (framed(gzip.compress(b"a", mtime=0) * 2, True), "gzip", "goes on after its end"),
        (framed(gzip.compress(b"a", mtime=0)[:10] + bytes(4), True), "gzip", "cut short"),
        (framed(b"", True), "gzip", "cut short"),
        (framed(b"x", True), "snappy", "12 a message may be compressed only with gzip"),
        (framed(b"abc")[:-1], "gzip", "13 the stream ends within a message"),
        (framed(b"a") * 2, "gzip", "13 this method takes one request"),
        (b"", "gzip", "13 this method takes one request"),
    ],
    ids=range(10),
)
def test_a_bad_body_fails_its_call_and_no_other(loop, body, encoding, status):
    served = Served(loop)
    found = served.statuses(
        headers_frame(1, "Same", ("grpc-encoding", encoding)) + data_frames(1, body)
    )
    assert status in (found or served.statuses())[1]
    assert served.statuses(call(3, "Same")) == {3: "0 None"}


def test_the_rest_of_a_request_that_was_answered_early_is_dropped_in_silence(loop):
    sent = parse_frames(Served(loop).feed(call(1, "Absent", bytes(40_000))))
    assert [each.error_code for each in sent if isinstance(each, hf.RstStreamFrame)] == [0]


def test_oversized_headers_fail_their_call_however_well_they_compress(loop):
    served = Served(loop)
    found = served.statuses(_repeating(1, 4000) + call(3, "Same"))
    assert found == {1: "8 headers have at most 16384 bytes", 3: "0 None"}


def _repeating(stream, times):
    block = encode(request_headers("Same")) + b"\x40\x01x\x7f\x81\x1e" + b"v" * 3968
    return hf.HeadersFrame(stream, block + b"\xbe" * times, flags=["END_HEADERS"]).serialize()


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_ends_its_connection(loop, flood):
    served = Served(loop)
    frames_sent = b"".join(map(FLOODS[flood], range(3, 2 * (10_000 + MAX_CALLS + 100), 2)))
    output = served.feed(opening(1) + frames_sent)
    assert len(output) < 200_000
    assert "too " in served.connection.failure
    assert (served.echo.open, served.endpoint.held) == (0, 0)


def test_steady_pings_and_those_that_follow_answers_are_no_flood(loop):
    served, ping = Served(loop), hf.PingFrame().serialize()
    for stream in range(1, 3000, 2):
        served.feed(opening(stream, encode(request_headers("None"))) + ping * 8)
    for second in range(1, 30):
        served.feed(ping * 900, float(second))
    assert not served.connection.failure


def test_a_ping_soon_after_another_is_answered_later_unless_a_call_is_open(loop):
    def answers(data, now):
        sent = parse_frames(served.feed(data, now))
        return [frame.opaque_data[0] for frame in sent if isinstance(frame, hf.PingFrame)]

    served = Served(loop)
    pings = [hf.PingFrame(opaque_data=bytes([n] * 8)).serialize() for n in range(5)]
    assert answers(pings[0], 0.0) == [0]
    assert answers(pings[1], 0.001) == []
    assert answers(pings[2], 0.002) == [1]
    due = served.connection.alarm
    assert due < 0.03
    served.run(lambda: served.connection.tick(due))
    assert answers(b"", due) == [2]
    assert answers(headers_frame(1, "Same") + pings[3] + pings[4], due) == [3, 4]


def test_a_trickled_request_is_given_up_and_a_slow_one_is_not(loop):
    served = Served(loop, patience=20.0)
    served.feed(upload(1, 4_000_000) + upload(3, 4_000_000) + headers_frame(5, "Same"))
    served.feed(headers_frame(7, "Chat"))
    ended = {}
    for second in range(1, 100):
        trickle = b"" if 1 in ended else data_frames(1, b"x", False)
        served.feed(trickle + data_frames(3, bytes(20_000), False), float(second))
        ended |= served.tick(float(second))
    assert ended == dict.fromkeys([1, 5], "14 the request arrives too slowly")


def test_a_stalled_handshake_is_given_up(loop):
    served = Served(loop, greeting=GREETING[:-1], patience=20.0)
    served.tick(19.0)
    assert not served.connection.finished()
    served.tick(20.0)
    assert served.connection.finished()


def test_a_deadline_ends_a_call_even_if_its_answer_is_stuck(loop):
    served, timeout = Served(loop), ("grpc-timeout", "1500m")
    served.feed(call(1, "Hold", b"", timeout) + call(3, "Endless", b"99999", timeout))
    assert served.tick(1.4) == {}
    assert served.connection.alarm == 1.5
    assert served.tick(1.5) == {1: "4 the deadline has passed", 3: frames.CANCEL}
    assert served.echo.open == 0


def test_what_nobody_has_reserved_is_bounded_and_shared_fairly(loop):
    greedy = Served(loop, unreserved_bytes=1 << 20)
    refused = greedy.statuses(b"".join(upload(n, 99_999, 60_000, "Ask") for n in range(1, 99, 2)))
    assert set(refused.values()) == {frames.REFUSED_STREAM}
    assert greedy.endpoint.held <= 1 << 20
    modest = Served(loop, greedy.endpoint)
    assert modest.statuses(upload(1, 99_999, 60_000, "Ask") + call(3, "Same")) == {3: "0 None"}


def test_calls_on_their_way_are_served_and_later_ones_refused(loop):
    served = Served(loop)
    served.run(served.connection.warn)
    pong = hf.PingFrame(flags=["ACK"]).serialize()
    assert served.statuses(call(1, "Hold") + pong + call(3, "Same")) == {3: frames.REFUSED_STREAM}
    assert not served.connection.finished()
    served.echo.next_held().finish(b"")
    assert served.statuses() == {1: "0 None"}
    assert served.connection.finished()


def test_the_client_knows_which_requests_cannot_have_been_acted_on():
    connection = ClientConnection(0.0)
    connection.receive(hf.SettingsFrame(0, {3: 4}).serialize(), 0.0)
    requests = [b"lost", bytes(100_000), b"refused", b"after the last", b"", b"", b"waiting"]
    calls = [ClientCall(connection, b"", request, NEVER) for request in requests]
    for each in calls:
        connection.start(each, 0.0)
    connection.streams.take_output()
    refusal = hf.RstStreamFrame(5, frames.REFUSED_STREAM).serialize()
    connection.receive(refusal + hf.GoAwayFrame(0, 5).serialize(), 0.0)
    connection.abort("it hung up")
    assert [each.failure.delivered for each in calls] == [True] + [False] * 6


def test_the_client_gives_up_a_server_that_ignores_its_ping():
    for answers in (True, False):
        connection = ClientConnection(0.0)
        connection.receive(hf.SettingsFrame().serialize(), 0.0)
        connection.start(waiting := ClientCall(connection, b"", b"", NEVER), 0.0)
        connection.streams.take_output()
        for second in range(100):
            connection.tick(float(second))
            if connection.streams.take_output() and answers:
                connection.receive(hf.PingFrame(flags=["ACK"]).serialize(), float(second))
        assert waiting.closed != answers


def test_the_client_does_not_trust_a_connection_that_has_long_been_idle():
    connection = ClientConnection(0.0)
    assert [connection.takes_calls(now) for now in (59.0, 61.0)] == [True, False]


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at, other = chance.randrange(len(data)), chance.randrange(len(data))
        match chance.randrange(4):
            case 0:
                data[at] = chance.choice([0, 1, 4, 8, 0x7F, 0x80, 0xFF, chance.randrange(256)])
            case 1:
                data[at] ^= 1 << chance.randrange(8)
            case 2:
                data[at:at] = data[other : other + chance.randint(1, 30)]
            case 3:
                del data[at : at + chance.randint(1, 9)]
    return bytes(data)


def test_no_damage_to_a_conversation_raises_or_leaks(loop):
    """Set FUZZ_ROUNDS for a longer run."""
    zipped = framed(gzip.compress(b"z" * 500), True)
    requests = b"".join(
        [
            call(1, "Same", b"one", ("grpc-timeout", "5S"), ("content-length", "8")),
            headers_frame(3, "Chat", ("grpc-encoding", "gzip"), flags=()),
            hf.ContinuationFrame(3, b"\x90", flags=["END_HEADERS"]).serialize(),
            hf.DataFrame(3, zipped, flags=["PADDED"], pad_length=3).serialize(),
            hf.SettingsFrame(0, {4: 2}).serialize(),
            call(5, "Hold") + call(7, "None") + upload(9, 50, 5, "Ask"),
            hf.WindowUpdateFrame(3, 1000).serialize() + hf.PingFrame().serialize(),
            data_frames(3, framed(b"two")) + hf.RstStreamFrame(5).serialize(),
        ]
    )
    answers = Served(loop).feed(requests) + hf.GoAwayFrame(0, 5).serialize()
    chance, endpoint = random.Random(0), Endpoint(Echo(), loop, Limits())

    def converse():
        server, client = ServerConnection(endpoint, "", None, 0.0), ClientConnection(0.0)
        calls = [ClientCall(client, b"", b"", 9.0) for _ in range(5)]
        for each in calls:
            client.start(each, 0.0)
        for side, data in ((server, GREETING + requests), (client, answers)):
            for piece in in_pieces(mutated(data, chance), chance):
                side.receive(piece, 0.0)
            side.tick(chance.choice([1.0, 100.0]))
            side.streams.take_output()
            side.abort("over")
        assert all((each.answer is None) != (each.failure is None) for each in calls)
        assert (endpoint.service.open, endpoint.held, endpoint.holders) == (0, 0, 0)
        endpoint.service.held.queue.clear()

    runner = Served(loop)
    for _ in range(FUZZ_ROUNDS // 100):
        runner.run(lambda: [converse() for _ in range(100)])
