from concurrent.futures import ThreadPoolExecutor

from ostraca.runtime.world import RealWorld
from ostraca.storage.disk import RealDisk
from ostraca.storage.log.local import LocalLog, LogState


def test_appends_go_on_while_a_release_is_committed(tmp_path):
    states, meanwhile = [], []

    def save(state):
        with ThreadPoolExecutor(1) as pool:
            while meanwhile:
                pool.submit(log.append, meanwhile.pop()).result(timeout=30)
        states.append(state)

    log = LocalLog(RealDisk(), tmp_path, RealWorld(), LogState(), save, 1 << 20)
    log.append(bytes(1 << 20))
    log.append(b"in the second segment")
    meanwhile.append(b"during the commit")
    log.release(1)
    assert len(list(tmp_path.iterdir())) == 1
    for state in (states[-1], log.close() or states[-1]):
        again = LocalLog(RealDisk(), tmp_path, RealWorld(), state, save, 1 << 20)
        assert list(again.replay()) == [(1, b"in the second segment"), (2, b"during the commit")]
