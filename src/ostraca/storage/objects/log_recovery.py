"""What others do with a node's log: seal it, replay it, and delete it."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from msgspec.structs import replace

from ostraca.model.errors import DataDamaged
from ostraca.model.limits import MIB
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log_format import LOGS, Mark, Span, object_name, pack, span_of, unpack

_READERS = 16
_READ_AHEAD = 32 * MIB


def seal(bucket: Bucket, log: str, mark: Mark) -> Mark:
    """End a log, and return its last mark. Any number of callers get the same seal.

    The log's node must be unable to publish another mark, or it might delete a slot that would
    then look free. A `mark` that is out of date, as in a checkpoint, will do: a fold is in the
    store before its slots go. A busy node can stay ahead of the seal, but takes no new writes
    once its lease has lapsed.
    """
    spans = _spans(bucket, log)
    folds = sorted({*mark.folds, *(s for s in spans if _is_fold(s) and s[1] > mark.released)})
    live = max([mark.live, *(end for _, end in folds)])
    # Slots are written in order, so none is free before the last one listed, which may be a seal.
    slot = max([live, mark.released, *(first for first, _ in spans)])
    while True:
        name = object_name(log, (slot, slot + 1))
        if bucket.claim(name, empty := pack(name, [])) == empty:
            return replace(mark, folds=tuple(folds), live=live, seal=slot)
        slot += 1


def replay(bucket: Bucket, log: str, mark: Mark, position: int) -> Iterator[tuple[int, bytes]]:
    """The records of a sealed log from `position` on, each after its position."""
    position = max(position, mark.released)
    sizes = _spans(bucket, log)
    with ThreadPoolExecutor(_READERS, "ostraca-replay") as pool:
        waiting = deque(_cover(mark, position))
        reading: deque[tuple[Span, Future[bytes | None]]] = deque()
        ahead = 0
        while waiting or reading:
            while waiting and ahead < _READ_AHEAD and len(reading) < 4 * _READERS:
                span = waiting.popleft()
                reading.append((span, pool.submit(bucket.get, object_name(log, span))))
                ahead += sizes.get(span, 0)
            span, data = reading.popleft()
            ahead -= sizes.get(span, 0)
            records = unpack(object_name(log, span), data.result())
            if len(records) != span[1] - span[0]:
                raise DataDamaged(f"the log object {object_name(log, span)} lacks records")
            yield from enumerate(records[position - span[0] :], position)
            position = span[1]


def trim(bucket: Bucket, log: str, mark: Mark) -> None:
    """Delete what no replay needs that goes by this mark or a later one. Seals stay for ever."""
    bucket.delete(
        [
            object_name(log, span)
            for span in _spans(bucket, log)
            if span[1] <= mark.released or (not _is_fold(span) and _within(span[0], mark.folds))
        ]
    )


def _cover(mark: Mark, position: int) -> Iterator[Span]:
    """Folds overlap if publishing one failed, and a longer one took its place."""
    assert mark.seal is not None, "only a sealed log has an end"
    while position < mark.seal:
        folds = _within(position, mark.folds)
        span = max(folds, key=lambda fold: fold[1], default=(position, position + 1))
        yield span
        position = span[1]


def _within(position: int, folds: Iterable[Span]) -> list[Span]:
    return [fold for fold in folds if fold[0] <= position < fold[1]]


def _is_fold(span: Span) -> bool:
    return span[1] > span[0] + 1


def _spans(bucket: Bucket, log: str) -> dict[Span, int]:
    return {span_of(name): size for name, size in bucket.sizes(f"{LOGS}/{log}", few=True).items()}
