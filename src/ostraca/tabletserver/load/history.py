"""An hour of load by key range, in bounded memory."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import pairwise
from operator import attrgetter

import msgspec

from ostraca.backend.placement import Band, Frame, TabletLoad

FRAME_MICROS = 10_000_000
_FRAMES = 360
_BANDS_PER_TABLE = 64
_BANDS_PER_FRAME = 512  # When many tables are busy, they share these.
_KEY_BYTES = 96  # Longer keys are cut short.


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
        most = min(_BANDS_PER_TABLE, _BANDS_PER_FRAME // max(len(tables), 1))
        packed = {table: msgspec.msgpack.encode(_bands(tables[table], most)) for table in tables}
        self._frames.append((time, packed))

    def frames(self, table: int, time: int, loads: list[TabletLoad]) -> list[Frame]:
        """The kept frames of a table, and then one of its present `loads`."""
        past = [
            Frame(then, msgspec.msgpack.decode(packed[table], type=list[Band]))
            if table in packed
            else Frame(then, [])
            for then, packed in self._frames.copy()
        ]
        return [*past, Frame(time, _bands(loads, _BANDS_PER_TABLE))]


def _bands(loads: list[TabletLoad], most: int) -> list[Band]:
    """At most twice `most` bands. If there are more, light neighbours are joined."""
    fine = [band for load in sorted(loads, key=attrgetter("start")) for band in _parts(load)]
    part = sum(band.load for band in fine) / max(most, 1) if len(fine) > most else 0
    bands: list[Band] = []
    for band in fine:
        if bands and (bands[-1].load + band.load <= part or bands[-1].start == band.start):
            last = bands.pop()
            rates = last.reads + band.reads, last.writes + band.writes, last.load + band.load
            band = Band(last.start, band.end, *rates)
        bands.append(band)
    return bands


def _parts(load: TabletLoad) -> list[Band]:
    steps = load.shape or ((load.start, 1.0), (load.end, 0.0))
    return [
        Band(start[:_KEY_BYTES], end[:_KEY_BYTES], load.reads * x, load.writes * x, load.load * x)
        for (start, x), (end, _) in pairwise(steps)
    ]
