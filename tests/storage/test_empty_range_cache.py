from hypothesis import given
from hypothesis import strategies as st

from ostraca.storage.empty_range_cache import EmptyRangeCache

KEYS = [bytes([n]) + tail for n in range(1, 6) for tail in (b"", b"\0")]
keys = st.sampled_from(KEYS)
scans = st.tuples(keys, keys, st.lists(keys, max_size=3))


def write(cache, key):
    cache.forget(key)
    cache.writes += 1


@given(st.lists(scans))
def test_a_row_that_was_written_since_its_scan_began_is_never_skipped(steps):
    cache, empty = EmptyRangeCache(), set()
    for start, end, meanwhile in steps:
        writes = cache.writes
        for key in meanwhile:
            write(cache, key)
        if start < end:
            cache.note(1, start, end, writes, 0)
        empty = (empty | {key for key in KEYS if start <= key < end}) - set(meanwhile)
        for key in KEYS:
            for reverse in (False, True):
                assert key in empty or not cache.nearest(1, (key, key + b"\0"), reverse, 0)


def test_a_scan_meets_the_nearest_range_of_its_own_plan_and_time():
    cache = EmptyRangeCache()
    for start, end in ((b"b", b"c"), (b"c", b"d"), (b"m", b"p")):
        cache.note(1, start, end, 0, 5)
    assert cache.nearest(1, (b"", b""), False, 5) == (b"b", b"d")
    assert cache.nearest(1, (b"", b""), True, 5) == (b"m", b"p")
    assert cache.nearest(1, (b"", b"m"), True, 5) == (b"b", b"d")
    assert cache.nearest(1, (b"d", b"m"), False, 5) is None
    assert cache.nearest(2, (b"", b""), False, 5) is None
    assert cache.nearest(1, (b"", b""), False, 4) is None


def test_scans_that_writes_overtake_are_remembered_from_the_second_on():
    cache = EmptyRangeCache()
    for _ in range(2):
        writes = cache.writes
        write(cache, b"k")
        cache.note(1, b"a", b"z", writes, 0)
    assert cache.nearest(1, (b"", b""), False, 0) == (b"a", b"k")
