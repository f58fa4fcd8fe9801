import pytest

from ostraca.storage.objects.read_ahead import ReadAhead

CHUNKS, MOST = 17, 64
FILES = [f"{number:02}" for number in range(20)]


def misses(places, order=FILES):
    """How many of the reads have to wait, and how many chunks are fetched in all."""
    ahead, cached, waits = ReadAhead(), set(), 0
    ahead.note_order([(name, CHUNKS) for name in order])
    for name, chunk in places:
        if (name, chunk) not in cached:
            waits += 1
            windows = ahead.windows(name, range(chunk, chunk + 1), MOST)
            assert sum(len(window) for _, window in windows) <= MOST
            cached |= {(name, chunk), *((file, at) for file, window in windows for at in window)}
    return waits, len(cached)


@pytest.mark.parametrize("step", [1, -1])
def test_a_scan_keeps_its_pace_from_file_to_file(step):
    chunks = [CHUNKS - 1, *range(CHUNKS)[::step]]  # The index is at the end.
    places = [(name, chunk) for name in FILES[::step] for chunk in chunks]
    waits, fetched = misses(places, FILES[::step])
    assert waits <= 12
    assert fetched == len(FILES) * CHUNKS


def test_a_look_at_each_file_fetches_no_more():
    places = [(name, chunk) for name in FILES for chunk in (CHUNKS - 1, 7)]
    assert misses(places) == (len(places), len(places))
