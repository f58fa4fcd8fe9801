"""A small gRPC service on the bare transport, and an HTTP/2 client that can break any rule."""

import queue
from contextlib import closing, contextmanager

import hpack
from hyperframe import frame as hf

from ostraca.rpc.addresses import connect, listen
from ostraca.rpc.frames import PREFACE
from ostraca.rpc.headers import encode
from ostraca.rpc.listener import Listener
from ostraca.rpc.server import Handler
from ostraca.rpc.status import Code, Status

PATIENCE = 60


class Echo:
    """Its methods are the subclasses of `Method`, at "/test/" and their names."""

    def __init__(self):
        self.held = queue.Queue()  # Calls that wait for the test.
        self.open = 0
        self.produced = 0

    def __call__(self, call):
        if call.path == WRITE:
            return Hold(self, call)
        for method in Method.__subclasses__():
            if call.path == f"/test/{method.__name__}":
                return method(self, call)
        return call.fail(Status(Code.UNIMPLEMENTED, "no such method"))

    def next_held(self):
        return self.held.get(timeout=PATIENCE)


class Method(Handler):
    def __init__(self, echo, call):
        self.echo, self.call, self.closed = echo, call, False
        echo.open += 1

    def close(self):
        assert not self.closed
        self.closed = True
        self.echo.open -= 1


class Same(Method):
    def receive(self, message):
        self.call.finish(message)


class Who(Method):
    def receive(self, message):
        connection = self.call.connection
        self.call.finish(" ".join([connection.peer, *connection.certificate_names()]).encode())


class Fail(Method):
    def receive(self, message):
        self.call.fail(Status(Code.NOT_FOUND, message.decode(), {"why-bin": message}))


class Hold(Method):
    def receive(self, message):
        self.echo.held.put(self.call)


class Ask(Method):
    """Takes no request until the test resumes it."""

    def reserve(self, size):
        self.echo.held.put((self.call, size))
        return False

    def receive(self, message):
        self.call.finish(b"%d" % len(message))


class Endless(Method):
    def receive(self, message):
        if not self.closed:
            self.echo.produced += int(message)
            self.call.send(bytes(int(message)), lambda: self.receive(message))


class Chat(Method):
    def __init__(self, echo, call):
        super().__init__(echo, call)
        call.streams_requests = True

    def receive(self, message):
        self.call.send(message, lambda: None)

    def receive_end(self):
        self.call.finish()


@contextmanager
def serve_echo(tls=None, limits=None, sock=None):
    listener, echo = Listener(sock or listen("127.0.0.1", 0), tls), Echo()
    listener.start(echo, limits)
    try:
        yield listener, echo
    finally:
        listener.close()
    assert echo.open == 0


def request_headers(method, *more):
    return [
        (":method", "POST"),
        (":scheme", "http"),
        (":path", method if "/" in method else f"/test/{method}"),
        (":authority", "test"),
        ("content-type", "application/grpc"),
        *more,
    ]


def framed(message, compressed=False):
    return bytes([compressed]) + len(message).to_bytes(4) + message


GREETING = PREFACE + hf.SettingsFrame().serialize()


def headers_frame(stream, method, *more, flags=("END_HEADERS",)):
    block = b"\x20" + hpack.Encoder().encode(request_headers(method, *more))
    return hf.HeadersFrame(stream, block, flags=flags).serialize()


def data_frames(stream, data, end=True):
    starts = range(0, len(data) or 1, 16384)
    return b"".join(
        hf.DataFrame(
            stream, data[at : at + 16384], flags=["END_STREAM"] * (end and at == starts[-1])
        ).serialize()
        for at in starts
    )


# A method that both the echo service and a real server wait for a request of.
WRITE = "/google.bigtable.v2.Bigtable/MutateRows"
_WRITE_HEADERS = encode(request_headers(WRITE))


def opening(stream, block=_WRITE_HEADERS):
    return hf.HeadersFrame(stream, block, flags=["END_HEADERS"]).serialize()


# The frames of each kind, given a new stream's id. Stream 1 must be open.
FLOODS = {
    "resets": lambda n: opening(n) + hf.RstStreamFrame(n).serialize(),
    "bad requests": lambda n: hf.HeadersFrame(n, flags=["END_HEADERS"]).serialize(),
    "streams": opening,
    "pings": lambda n: hf.PingFrame().serialize(),
    "settings": lambda n: hf.SettingsFrame().serialize(),
    "priorities": lambda n: hf.PriorityFrame(n).serialize(),
    "window updates": lambda n: hf.WindowUpdateFrame(0, 1).serialize(),
    "empty data": lambda n: hf.DataFrame(1).serialize(),
    "empty continuations": lambda n: (
        hf.HeadersFrame(3) if n == 3 else hf.ContinuationFrame(3)
    ).serialize(),
    "continuations": lambda n: (
        hf.HeadersFrame(3) if n == 3 else hf.ContinuationFrame(3, b"\x82" * 100)
    ).serialize(),
}


def parse_frames(data):
    """Blocks of headers become dictionaries."""
    view, frames = memoryview(data), []
    while view:
        frame, length = hf.Frame.parse_frame_header(view[:9])
        frame.parse_body(view[9 : 9 + length])
        if isinstance(frame, hf.HeadersFrame):
            frame.fields = dict(hpack.Decoder().decode(frame.data))
        frames.append(frame)
        view = view[9 + length :]
    return frames


def raw_socket(listener):
    return connect(listener.address, PATIENCE)


class RawClient(closing):
    def __init__(self, address, first):
        self.thing = connect(address, PATIENCE)
        self.send = self.thing.sendall
        self.send(first)

    def __enter__(self):
        return self

    def next_on(self, *streams):
        """The next frame on any of these."""
        while True:
            head = self._read(9)
            [frame] = parse_frames(head + self._read(int.from_bytes(head[:3])))
            if frame.stream_id in streams:
                return frame

    def _read(self, size):
        data = b""
        while len(data) < size:
            data += (more := self.thing.recv(size - len(data)))
            assert more, "the server hung up"
        return data
