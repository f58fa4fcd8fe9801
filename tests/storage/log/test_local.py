import random
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given, settings
from hypothesis import strategies as st

from ostraca.runtime.world import RealWorld
from ostraca.storage.disk import BLOCK, RealDisk
from ostraca.storage.log.local import LocalLog, LogState
from ostraca.storage.log.segment import HEADER_SIZE


def test_appends_go_on_while_a_release_is_committed(tmp_path):
    states, meanwhile = [], []

    def save(state):
        with ThreadPoolExecutor(1) as pool:
            while meanwhile:
                pool.submit(log.append, meanwhile.pop()).result(timeout=30)
        states.append(state)

    log = LocalLog(RealDisk(), tmp_path, RealWorld(), LogState(), save, 1 << 20)
    log.append(bytes((1 << 20) - 2 * HEADER_SIZE))
    log.append(b"in the second segment")
    meanwhile.append(b"during the commit")
    log.release(1)
    assert len(list(tmp_path.iterdir())) == 1
    for state in (states[-1], log.close() or states[-1]):
        again = LocalLog(RealDisk(), tmp_path, RealWorld(), state, save, 1 << 20)
        assert list(again.replay()) == [(1, b"in the second segment"), (2, b"during the commit")]


FILLS_A_BLOCK = BLOCK - HEADER_SIZE
SIZES = [1, FILLS_A_BLOCK - 1, FILLS_A_BLOCK, BLOCK - 1, BLOCK, 30_000, 40_000, 250_000, 1 << 20]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(SIZES), st.booleans()), min_size=1, max_size=20))
def test_records_of_any_size_are_replayed_from_a_log_that_was_never_closed(tmp_path_factory, steps):
    folder, states, chance = tmp_path_factory.mktemp("log"), [], random.Random(0)
    log = LocalLog(RealDisk(), folder, RealWorld(), LogState(), states.append, 1 << 20)
    records = [chance.randbytes(size) for size, _ in steps]
    for record, (_, rests) in zip(records, steps, strict=True):
        log.append(record)
        if rests:
            log.rest()
    again = LocalLog(RealDisk(), folder, RealWorld(), states[-1], states.append, 1 << 20)
    assert list(again.replay()) == list(enumerate(records))
    log.close()
