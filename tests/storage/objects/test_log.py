import threading
from contextlib import closing

import pytest

from bench.store_proxy import FAULTS
from ostraca.model.errors import Conflict, DataDamaged, OutcomeUnknown, Unavailable
from ostraca.runtime.world import RealWorld
from ostraca.storage.objects.bucket import Bucket
from ostraca.storage.objects.log import ObjectLog
from ostraca.storage.objects.log_format import Mark
from ostraca.storage.objects.log_recovery import replay, seal, trim
from tests.support.clusters import new_bucket, proxied
from tests.support.waiting import eventually


@pytest.fixture
def bucket():
    return new_bucket()


class Marks:
    """Stands for the catalog, which takes no mark once the node's membership is gone."""

    def __init__(self):
        self.last = Mark()
        self.member = True
        self.lock = threading.Lock()

    def publish(self, mark):
        with self.lock:
            if not self.member:
                raise Conflict("no longer a member")
            self.last = mark

    def expel(self):
        with self.lock:
            self.member = False
            return self.last


@pytest.fixture
def marks():
    return Marks()


@pytest.fixture
def log(bucket, marks):
    log = ObjectLog(bucket, "node", marks.publish, RealWorld(), fold_slots=8)
    yield log
    log.close()


def fill(log, count):
    records = [(n, b"record %d" % n) for n in range(count)]
    for _, record in records:
        log.append(record)
    return records


def test_a_sealed_log_replays_from_any_position_and_takes_no_more(bucket, marks, log):
    records = fill(log, 30)
    eventually(lambda: len(bucket.sizes("log/node")) < 12)
    mark = seal(bucket, "node", marks.expel())
    for position in (0, 3, 29, 30):
        assert list(replay(bucket, "node", mark, position)) == records[position:]
    with pytest.raises(Unavailable, match="sealed"):
        log.append(b"late")


def test_a_mark_that_is_out_of_date_leads_to_the_same_seal(bucket, marks, log):
    records = fill(log, 30)
    eventually(lambda: marks.last.live > 20)
    marks.expel()
    for _ in range(2):
        mark = seal(bucket, "node", Mark())
        assert list(replay(bucket, "node", mark, 0)) == records


def test_sealing_a_busy_log_keeps_just_what_was_acknowledged(bucket, marks, log):
    acknowledged, sealed = [], threading.Event()

    def write():
        with pytest.raises(Unavailable):  # noqa: PT012
            for n in range(200):
                log.append(b"%d" % n)
                acknowledged.append((n, b"%d" % n))
                if n == 50:  # Or the seal might never catch up.
                    sealed.wait(60)

    writer = threading.Thread(target=write)
    writer.start()
    eventually(lambda: len(acknowledged) > 20)
    mark = seal(bucket, "node", marks.expel())
    sealed.set()
    writer.join()
    assert list(replay(bucket, "node", mark, 0)) == acknowledged


@pytest.mark.parametrize("fault", FAULTS)
def test_a_put_that_fails_or_hangs_is_stored_once(marks, fault):
    with proxied() as (proxy, url):
        bucket = Bucket(url)
        with closing(ObjectLog(bucket, "node", marks.publish, RealWorld())) as log:
            proxy.fail_next("PUT .*/log/", fault)
            records = fill(log, 2)
        assert bucket.failures
        assert list(replay(bucket, "node", seal(bucket, "node", marks.expel()), 0)) == records


def test_a_put_that_never_gets_an_answer_ends_the_log(marks):
    with proxied() as (proxy, url):
        log = ObjectLog(Bucket(url, patience=0.2), "node", marks.publish, RealWorld())
        with closing(log):
            with proxy.failing("hang"), pytest.raises(OutcomeUnknown):
                log.append(b"first")
            with pytest.raises(Unavailable, match="cannot write its log"):
                log.append(b"second")


def test_a_log_trimmed_to_nothing_is_still_sealed_at_its_end(bucket, marks, log):
    fill(log, 5)
    mark = Mark(released=5)
    trim(bucket, "node", mark)
    assert bucket.sizes("log/node") == {}
    trim(bucket, "node", seal(bucket, "node", mark))
    assert list(bucket.sizes("log/node")) == ["5"]
    with pytest.raises(Unavailable, match="sealed"):
        log.append(b"late")


@pytest.mark.parametrize("harm", ["delete", "change", "swap"])
def test_damage_is_reported(bucket, marks, log, harm):
    fill(log, 4)
    name = "log/node/1"
    if harm == "delete":
        bucket.delete([name])
    else:
        bucket.put(name, bucket.get("log/node/2") if harm == "swap" else bucket.get(name) + b"!")
    with pytest.raises(DataDamaged, match=name):
        list(replay(bucket, "node", seal(bucket, "node", marks.expel()), 0))
