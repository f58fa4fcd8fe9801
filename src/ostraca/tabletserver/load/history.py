"""An hour of load by key range, in bounded memory."""

from collections import defaultdict, deque
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from ostraca.backend.placement import Band, Frame, TabletLoad
from ostraca.model.limits import KIB
from ostraca.tabletserver.load.bands import joined

FRAME_MICROS = 10_000_000
_FRAMES = 360
_BANDS = (
    64  # Of a table's reads, and as many of its writes. Keys are whole, so long ones get fewer.
)
_TABLE_BYTES = 32 * KIB
_FRAME_BYTES = 128 * KIB  # When many tables are busy, they share these.


class LoadHistory:
    def __init__(self) -> None:
        self._frames: deque[tuple[int, dict[int, bytes]]] = deque(maxlen=_FRAMES)

    def note(self, time: int, loads: Iterable[TabletLoad]) -> None:
        """Keep a frame of `loads`, unless the last one is recent."""
        if self._frames and 0 <= time - self._frames[-1][0] < FRAME_MICROS:
            return
        tables: dict[int, list[TabletLoad]] = defaultdict(list)
        for load in loads:
            tables[load.table].append(load)
        room = min(_TABLE_BYTES, _FRAME_BYTES // max(len(tables), 1))
        self._frames.append((time, {table: _packed(tables[table], room) for table in tables}))

    def frames(self, table: int, time: int, loads: list[TabletLoad]) -> list[Frame]:
        """The kept frames of a table, and then one of its present `loads`."""
        frames = [*self._frames.copy(), (time, {table: _packed(loads, _TABLE_BYTES)})]
        return [
            Frame(then, msgspec.msgpack.decode(packed[table], type=list[Band]))
            if table in packed
            else Frame(then, [])
            for then, packed in frames
        ]


def _packed(loads: list[TabletLoad], room: int) -> bytes:
    bands = [band for load in loads for band in load.bands or _whole(load)]
    kinds = [[band for band in bands if band.reads], [band for band in bands if band.writes]]
    most = _BANDS
    while True:
        kinds = [joined(kind, most) for kind in kinds]
        packed = msgspec.msgpack.encode(kinds[0] + kinds[1])
        if len(packed) <= room or most == 1:
            return packed
        most //= 2


def _whole(load: TabletLoad) -> list[Band]:
    """For a tablet that was reported without detail."""
    each = load.load / (load.reads + load.writes)
    idle = Band(load.start, load.end, 0.0, 0.0, 0.0)
    return [
        replace(idle, reads=load.reads, load=load.reads * each),
        replace(idle, writes=load.writes, load=load.writes * each),
    ]
