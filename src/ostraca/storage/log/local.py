"""The commit log in a local folder."""

import errno
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ostraca.model.errors import DataDamaged, Error, OutcomeUnknown, StorageFailed
from ostraca.model.limits import KIB
from ostraca.runtime.world import World
from ostraca.storage.disk import BLOCK, Disk, refused, whole_blocks
from ostraca.storage.log.segment import HEADER_SIZE, Segment, frame_header, read_frames

# Syncing bytes that are overwritten is faster than syncing ones that need new blocks, so zeros
# are written ahead of small frames.
_PADDING = bytes(256 * KIB)
_SMALL_RECORD = len(_PADDING) // 8
# A write that fails in any other way may have reached the disk whole.
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class LogState(Struct, frozen=True):
    segments: tuple[Segment, ...] = ()
    position: int = 0  # Where the log goes on, unless its last segment is unsealed.


class LocalLog:
    """`save` must store a state durably. `replay` must be read to its end before any append.

    A segment is appended to only by the process that made it, and never after a failure. It is
    read only after a crash, so it is written past the page cache, in whole blocks.
    """

    name = "local"

    def __init__(
        self,
        disk: Disk,
        folder: Path,
        world: World,
        state: LogState,
        save: Callable[[LogState], None],
        segment_size: int,
    ) -> None:
        self.position = state.position
        self._disk = disk
        self._folder = folder
        self._world = world
        self._save = save
        self._segment_size = segment_size
        # Held to save a state, and to make a segment. Whoever takes both takes `_lock` first.
        self._saving = threading.RLock()
        self._released = -1  # No saved state may list a segment that ends by this position.
        self._lock = threading.Lock()  # Guards what follows.
        self._segments = list(state.segments)
        self._handle: int | None = None  # Of the last segment, while it is being appended to.
        self._offset = self._padded = 0
        self._tail = b""  # What precedes `_offset` in its block.
        self._marked = True

    def replay(self) -> Iterator[tuple[int, bytes]]:
        for index, segment in enumerate(self._segments):
            data = self._read(segment)
            self.position = segment.first
            for position, record in read_frames(segment, data):
                self.position = position + 1
                yield position, record
            self._segments[index] = replace(segment, end=self.position)

    def append(self, record: bytes) -> None:
        with self._lock:
            room = len(record) + 2 * HEADER_SIZE  # For the mark too.
            if self._handle is None or self._offset + room > self._segments[-1].size:
                self._start_segment(room)
            handle, segment = self._handle, self._segments[-1]
            assert handle is not None
            parts = [self._tail, frame_header(segment, self.position, record), record]
            end = self._offset + HEADER_SIZE + len(record)
            written = False
            try:
                if end > self._padded and len(record) < _SMALL_RECORD:
                    self._pad(handle, segment.size)
                self._disk.write_blocks(handle, self._offset - len(self._tail), parts)
                written = True
                self._disk.sync(handle)
            except OSError as error:
                raise self._give_up(error, written or error.errno not in _NO_ROOM) from error
            last = record if len(record) >= BLOCK else b"".join(parts)
            self._tail = last[len(last) - end % BLOCK :]
            self._offset = end
            self._marked = False
            self.position += 1

    def rest(self) -> None:
        """Vouch for the last record, so that damage to it is not taken for a torn write."""
        with self._lock, suppress(OSError):
            if self._handle is not None and not self._marked:
                self._marked = True
                mark = frame_header(self._segments[-1], self.position, b"")
                start = self._offset - len(self._tail)
                self._disk.write_blocks(self._handle, start, [self._tail, mark])

    def bytes_from(self, position: int) -> int:
        with self._lock:
            sealed = (
                s.size for s in self._segments if (s.end or 0) > max(position, self._released)
            )
            return sum(sealed) + self._offset

    def release(self, position: int) -> None:
        """Appends go on meanwhile, unless they need a new segment."""
        with self._lock:
            if position >= self.position:
                self._seal()
            self._segments = _needed_from(self._released, self._segments)
            if _needed_from(position, self._segments) == self._segments:
                return
        with self._saving:
            position = max(position, self._released)
            kept = _needed_from(position, self._segments)
            self._save(LogState(tuple(kept), self.position))
            self._released = position
            with refused("list", self._folder):
                unneeded = set(self._disk.names(self._folder)) - {s.name for s in kept}
        for name in sorted(unneeded):
            if name.endswith(".log"):
                with refused("delete", self._folder / name):
                    self._disk.delete(self._folder / name)

    def state(self) -> LogState:
        return LogState(tuple(_needed_from(self._released, self._segments)), self.position)

    def close(self) -> None:
        with self._lock, suppress(Error):
            if self._handle is not None:
                self._seal()
                self._store(self._segments)

    def _read(self, segment: Segment) -> bytes:
        path = self._folder / segment.name
        with refused("read", path):
            try:
                handle = self._disk.open(path)
            except FileNotFoundError:
                raise DataDamaged(f"log segment {path} is missing. Run `ostraca check`") from None
            try:
                if segment.end is None:
                    self._disk.sync(handle)  # Its writer may have died before it could.
                return self._disk.read(handle, 0, self._disk.size(handle))
            finally:
                self._disk.close(handle)

    def _pad(self, handle: int, size: int) -> None:
        start = whole_blocks(self._offset)
        self._padded = min(start + len(_PADDING), size)
        self._disk.write_blocks(handle, start, [_PADDING[: self._padded - start]])

    def _start_segment(self, room: int) -> None:
        """Segments grow for as long as writes keep filling them."""
        grown = min(4 * (self._offset + room), self._segment_size)
        self._seal()
        size = whole_blocks(max(grown, room, len(_PADDING)))
        segment = Segment(self.position, self._world.new_id(), size)
        with self._saving, refused("create", self._folder / segment.name):
            handle = self._disk.create_direct(self._folder / segment.name)
            try:
                self._disk.write_blocks(handle, size - BLOCK, [b"\0"])
                self._disk.sync(handle)
                self._disk.sync_folder(self._folder)
                self._store([*self._segments, segment])
            except BaseException:
                self._disk.close(handle)
                raise
        self._handle = handle

    def _seal(self) -> None:
        """Stop appending to the last segment. The next `_store` makes that durable."""
        if self._handle is None:
            return
        with suppress(OSError):
            self._disk.close(self._handle)
        self._segments[-1] = replace(self._segments[-1], end=self.position)
        self._handle, self._tail = None, b""
        self._offset = self._padded = 0

    def _store(self, segments: list[Segment]) -> None:
        with self._saving:
            segments = _needed_from(self._released, segments)
            self._save(LogState(tuple(segments), self.position))
            self._segments = segments

    def _give_up(self, error: OSError, written: bool) -> Error:
        """Seal the segment before the frame that failed, so that it is never replayed."""
        reason = f"cannot write the commit log in {self._folder}: {error.strerror}"
        self._seal()
        try:
            self._store(self._segments)
        except Error:
            if written:
                return OutcomeUnknown(reason)
        return StorageFailed(reason)


def _needed_from(position: int, segments: list[Segment]) -> list[Segment]:
    return [segment for segment in segments if segment.end is None or segment.end > position]
