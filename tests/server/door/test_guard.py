import gzip
import random
import zlib

import pytest

from ostraca.server.door.frames import (
    CONTINUATION,
    DATA,
    END_HEADERS,
    END_STREAM,
    HEADERS,
    PADDED,
    RST_STREAM,
    frame,
)
from ostraca.server.door.guard import Guard, Room

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
SETTINGS = frame(4, 0, 0, b"")
LIMIT = 10_000


class Peer:
    def __init__(self):
        self.received = b""
        self.connected = True

    def write(self, data):
        self.received += data

    def hang_up(self):
        self.connected = False

    def frames(self):
        """Kind, flags, stream and payload of each."""
        found, data = [], self.received.removeprefix(PREFACE)
        while data:
            end = 9 + int.from_bytes(data[:3])
            found.append((data[3], data[4], int.from_bytes(data[5:9]), data[9:end]))
            data = data[end:]
        return found

    def streams(self, kind):
        return [stream for each, _, stream, _ in self.frames() if each == kind]


class Connection:
    def __init__(self, room=None):
        self.room = room or Room(LIMIT, 15_000)
        self.client, self.server = Peer(), Peer()
        self.guard = Guard(self.room, b"badge", self.client, self.server)
        self.guard.from_client(PREFACE + SETTINGS)
        self.guard.from_server(SETTINGS)

    def begin(self, stream, body, flags=0):
        self.guard.from_client(frame(HEADERS, END_HEADERS, stream, b"h"))
        self.guard.from_client(frame(DATA, flags, stream, body))

    def refused(self):
        assert self.server.streams(RST_STREAM) == self.client.streams(HEADERS)
        return self.server.streams(RST_STREAM)


def prefix(size, compressed=False):
    return bytes([compressed]) + size.to_bytes(4)


def compressed(data):
    return prefix(len(data), True) + data


def in_pieces(take, data, seed):
    chance = random.Random(seed)
    while data:
        size = chance.choice([1, 2, 7, 30, 1000])
        take(data[:size])
        data = data[size:]


@pytest.mark.parametrize("seed", range(20))
def test_frames_pass_with_a_badge_however_the_bytes_are_cut(seed):
    client, server, room = Peer(), Peer(), Room(LIMIT, LIMIT)
    guard = Guard(room, b"badge", client, server)
    body = compressed(gzip.compress(bytes(LIMIT - 100), mtime=0))
    sent = [
        (HEADERS, 0, 1, b"first"),
        (CONTINUATION, END_HEADERS, 1, b"second"),
        (DATA, 0, 1, body[:3]),
        (DATA, PADDED | END_STREAM, 1, b"\2" + body[3:] + b"\xff\xff"),
    ]
    in_pieces(guard.from_client, PREFACE + b"".join(frame(*each) for each in sent), seed)
    badge = [(CONTINUATION, 0, 1, b"second"), (CONTINUATION, END_HEADERS, 1, b"badge")]
    assert server.frames() == [sent[0], *badge, *sent[2:]]
    answer = SETTINGS + frame(DATA, 0, 1, bytes(500)) + frame(HEADERS, END_HEADERS, 1, b"")
    in_pieces(guard.from_server, answer, seed)
    assert (client.received, room.free) == (answer, LIMIT)


BODIES = {
    "declared too long": prefix(LIMIT + 1),
    "too long in all": (prefix(6000) + bytes(6000)) * 2,
    "gzip bomb": compressed(gzip.compress(bytes(10_000_000), mtime=0)),
    "deflate bomb": compressed(zlib.compress(bytes(LIMIT + 1))),
    "bomb in a second member": compressed(gzip.compress(b"") + gzip.compress(bytes(LIMIT + 1))),
    "not compressed": compressed(b"nonsense"),
}


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_a_request_is_cancelled_before_the_server_gets_too_much_of_it(body):
    connection = Connection()
    connection.begin(1, body, END_STREAM)
    connection.begin(3, prefix(1) + b"x", END_STREAM)
    assert connection.refused() == [1]
    assert [kind for kind, _, stream, _ in connection.server.frames() if stream == 1][-2:] == [
        RST_STREAM,
        DATA,
    ]
    assert connection.room.free == 15_000


@pytest.mark.parametrize("cut", [3, 9, 12, 20, 25])
def test_a_refusal_waits_for_a_gap_between_the_servers_frames(cut):
    connection = Connection()
    answer = frame(HEADERS, 0, 1, b"0123456789a") + frame(CONTINUATION, END_HEADERS, 1, b"b")
    connection.guard.from_server(answer[:cut])
    connection.begin(3, prefix(LIMIT + 1))
    connection.guard.from_server(answer[cut:] + frame(DATA, 0, 1, b"data"))
    frames = [(kind, stream) for kind, _, stream, _ in connection.client.frames()]
    frames.remove((HEADERS, 3))
    frames.remove((RST_STREAM, 3))
    assert frames[1:] == [(HEADERS, 1), (CONTINUATION, 1), (DATA, 1)]
    assert answer in connection.client.received


def test_when_the_room_is_full_the_newcomer_is_refused_until_others_leave():
    first = Connection()
    second = Connection(first.room)
    unfinished = prefix(LIMIT) + bytes(9000)
    first.begin(1, unfinished)
    second.begin(1, unfinished)
    second.begin(3, prefix(9000) + bytes(9000), END_STREAM)  # Whole, so it never waits here.
    first.guard.from_server(frame(RST_STREAM, 0, 1, bytes(4)))
    second.begin(5, unfinished)
    assert (first.refused(), second.refused()) == ([], [1])
    second.guard.close()
    assert first.room.free == 15_000


def test_a_stalled_request_gives_way():
    stalled = Connection(Room(LIMIT, 15_000, 0.0))
    other = Connection(stalled.room)
    for connection in (stalled, other):
        connection.begin(1, prefix(LIMIT) + bytes(9000))
    assert (stalled.server.connected, other.server.connected, other.refused()) == (False, True, [])


def test_another_protocol_is_hung_up_on():
    client, server = Peer(), Peer()
    Guard(Room(LIMIT, LIMIT), b"", client, server).from_client(b"GET / HTTP/1.1\r\n" * 5)
    assert not client.connected


def test_calls_are_counted_until_they_end_in_any_way():
    connection = Connection()
    for stream in (1, 3, 5, 7):
        connection.begin(stream, prefix(1) + b"x", END_STREAM)
    connection.begin(9, prefix(LIMIT + 1))
    connection.guard.from_server(frame(HEADERS, END_HEADERS, 1, b"h"))
    assert connection.room.unanswered == 4
    connection.guard.from_server(frame(HEADERS, END_HEADERS | END_STREAM, 1, b"trailers"))
    connection.guard.from_server(frame(RST_STREAM, 0, 1, bytes(4)))
    connection.guard.from_server(frame(RST_STREAM, 0, 3, bytes(4)))
    connection.guard.from_client(frame(RST_STREAM, 0, 5, bytes(4)))
    assert connection.room.unanswered == 1
    connection.guard.close()
    assert connection.room.unanswered == 0
