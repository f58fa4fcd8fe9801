# Compiled by mypyc.
"""Watches the frames of each connection go by, and ends the calls that would take too much."""

import time
from typing import Final, Protocol, final

from librt.strings import BytesWriter
from mypy_extensions import i64

from ostraca.model.errors import Error, InvalidArgument, Overloaded
from ostraca.server.door import frames
from ostraca.server.door.frames import END_HEADERS, END_STREAM, HEAD_BYTES, length_at, stream_at
from ostraca.server.door.uploads import Upload, is_plain_message

_FULL: Final = "the server is receiving too many large requests at once"


class Peer(Protocol):
    def write(self, data: bytes) -> None: ...

    def hang_up(self) -> None: ...


@final
class Room:
    """The memory for requests that are still arriving, on all connections.

    When it is full, a request that has been arriving for `patience` seconds loses its connection.
    If there is none, the one that asks for more is refused, so that the others can finish.
    """

    def __init__(self, request_bytes: i64, total_bytes: i64, patience: float = 30.0) -> None:
        self.request_bytes = request_bytes
        self.free = total_bytes
        self.uploads: dict[Upload, Guard] = {}  # Oldest first.
        self.unanswered: i64 = 0  # Calls.
        self._patience = patience

    def make_room(self) -> bool:
        while self.free < 0:
            upload = next(iter(self.uploads))
            if time.monotonic() - upload.started < self._patience:
                return False
            self.uploads[upload].close()
        return True


@final
class Guard:
    """For one connection. `badge` is a header, which is added to each request."""

    def __init__(self, room: Room, badge: bytes, client: Peer, server: Peer) -> None:
        self._room = room
        self._badge = badge
        self._client = client
        self._server = server
        # Streams on which the transport takes data. It drops what comes on any other.
        self._open: dict[int, Upload | None] = {}
        self._unanswered: set[int] = set()
        self._last_stream: i64 = 0
        self._request = _Direction(frames.PREFACE_BYTES)
        self._answer = _Direction(0)

    def from_client(self, data: bytes) -> None:
        """Passes on whole frames."""
        side = self._request
        data = side.rest + data
        out = BytesWriter()
        at = min(side.skip, len(data))
        side.skip -= at
        copied: i64 = 0
        while len(data) - at >= HEAD_BYTES:
            length = length_at(data, at)
            if length > frames.MAX_PAYLOAD:
                self.close()
                return
            end = at + HEAD_BYTES + length
            if end > len(data):
                break
            kind: i64 = data[at + 3]
            flags: i64 = data[at + 4]
            stream = stream_at(data, at)
            self._note_request(kind, flags, stream, data, at + HEAD_BYTES, end)
            if side.added and side.between_frames:
                out.write(data[copied:at] + side.take())
                copied = at
            side.note(kind, flags)
            if (kind == frames.HEADERS or kind == frames.CONTINUATION) and flags & END_HEADERS:
                out.write(data[copied:at])
                frames.write_head(out, length, kind, flags & ~END_HEADERS, stream)
                out.write(data[at + HEAD_BYTES : end])
                frames.write_head(out, len(self._badge), frames.CONTINUATION, END_HEADERS, stream)
                out.write(self._badge)
                copied = end
            at = end
        side.rest = data[at:]
        self._server.write(out.getvalue() + data[copied:at])

    def from_server(self, data: bytes) -> None:
        """Passes on all but a frame's unfinished head."""
        side = self._answer
        data = side.rest + data
        at = side.skip
        while len(data) - at >= HEAD_BYTES:
            if side.added and side.between_frames:
                self._client.write(data[:at] + side.take())
                data, at = data[at:], 0
            kind: i64 = data[at + 3]
            flags: i64 = data[at + 4]
            if kind == frames.RST_STREAM:
                self._end(stream_at(data, at))
            elif kind == frames.HEADERS and flags & END_STREAM:
                self._note_answer(stream_at(data, at))
            side.note(kind, flags)
            at += HEAD_BYTES + length_at(data, at)
        side.skip = max(0, at - len(data))
        side.rest = data[at:]
        self._client.write(data[:at])
        self._tell_client()

    def close(self) -> None:
        for stream in [*self._open, *self._unanswered]:
            self._end(stream)
        self._client.hang_up()
        self._server.hang_up()

    def _note_request(
        self, kind: i64, flags: i64, stream: i64, data: bytes, start: i64, stop: i64
    ) -> None:
        if kind == frames.HEADERS and stream > self._last_stream:
            self._last_stream = stream
            self._open[stream] = None
            self._unanswered.add(stream)
            self._room.unanswered += 1
        elif kind == frames.DATA and stream in self._open:
            if flags & frames.PADDED and start < stop:
                start, stop = start + 1, stop - data[start]
            upload = self._open[stream]
            if upload or not (flags & END_STREAM and is_plain_message(data, start, stop)):
                self._count(stream, upload or self._begin(stream), data, start, stop)
        if kind == frames.RST_STREAM:
            self._end(stream)
        elif kind <= frames.HEADERS and flags & END_STREAM:
            self._forget(stream)

    def _begin(self, stream: int) -> Upload:
        upload = self._open[stream] = Upload(self._room.request_bytes)
        self._room.uploads[upload] = self
        return upload

    def _count(self, stream: int, upload: Upload, data: bytes, start: i64, stop: i64) -> None:
        fault: Error | None = None
        self._room.free += upload.size
        try:
            upload.add(data, start, stop)
        except InvalidArgument as error:
            fault = error
        self._room.free -= upload.size
        if fault or not self._room.make_room():
            self._end(stream)
            self._request.added += frames.cancellation(stream)
            self._answer.added += frames.refusal(stream, fault or Overloaded(_FULL))
            self._tell_client()

    def _end(self, stream: int) -> None:
        self._forget(stream)
        self._note_answer(stream)

    def _note_answer(self, stream: int) -> None:
        if stream in self._unanswered:
            self._unanswered.remove(stream)
            self._room.unanswered -= 1

    def _forget(self, stream: int) -> None:
        """Its request has stopped arriving."""
        upload = self._open.pop(stream, None)
        if upload is not None:
            self._room.free += upload.size
            del self._room.uploads[upload]

    def _tell_client(self) -> None:
        side = self._answer
        if side.added and side.between_frames and side.skip == 0:
            self._client.write(side.take())


@final
class _Direction:
    def __init__(self, skip: i64) -> None:
        self.skip = skip  # Bytes to pass on before the next frame starts.
        self.rest = b""  # Bytes that have not been passed on.
        self.added = b""  # Our own frames, which wait for a place.
        # Nothing may come before the first frame, or inside a block of headers.
        self.between_frames = False

    def note(self, kind: i64, flags: i64) -> None:
        in_headers = kind == frames.HEADERS or kind == frames.CONTINUATION
        self.between_frames = not in_headers or flags & END_HEADERS != 0

    def take(self) -> bytes:
        added, self.added = self.added, b""
        return added
