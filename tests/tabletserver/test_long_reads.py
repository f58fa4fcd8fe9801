"""A read that takes long leaves the caller's thread, stops when told, and says what it holds."""

import random
from contextlib import closing

import pytest

import ostraca
from ostraca.backend.data import ReadRequest
from ostraca.backend.pager import Pager
from ostraca.model import filters as f
from ostraca.model.errors import DeadlineExceeded, Overloaded
from ostraca.model.limits import MIB
from ostraca.model.packed_row import unpack
from ostraca.model.ranges import EVERYTHING, single_key
from ostraca.runtime.context import Context
from ostraca.runtime.future import Future
from ostraca.tabletserver.options import Options
from tests.support.places import Place

NOISE = bytes(random.Random(1).choices(b"ab", k=MIB))


class Watched(Context):
    """Its deadline passes at the `checks`-th look, and it has room for `room` bytes."""

    def __init__(self, checks=10**9, room=1 << 40, may_wait=True):
        super().__init__()
        self.checks, self.room, self.may_wait = checks, room, may_wait
        self.held = self.most = 0

    def check(self):
        self.checks -= 1
        if self.checks <= 0:
            raise DeadlineExceeded("the deadline has passed")

    def charge(self, size):
        if self.held + size > self.room:
            raise Overloaded("no room")
        self.held += size
        self.most = max(self.most, self.held)

    def defer(self, work):
        return super().defer(work) if self.may_wait else Future()


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    options = Options(background=False, memory=128 * MIB)
    with closing(Place(tmp_path_factory.mktemp("long"), "open", options)) as place:
        table = place.db.create_table("t", ["f"])
        table.put("narrow", {f"f:{n:03}": "v" for n in range(200)})
        table.put("noise", {"f:": NOISE})
        table.put("wide", {f"f:{n:05}": "v" * 20 for n in range(20_000)})
        table.flush()
        yield place


def read(place, key, filter, context):
    table = place.folder.table(place.db.table("t").path)
    return place.folder.data.read(ReadRequest(table, [single_key(key)], filter), context)


LONG = {
    "a wide row": (b"wide", f.PassAll()),
    "many steps": (b"narrow", f.chain(*[f.interleave(f.Latest(1), f.BlockAll())] * 1000)),
    "many tests": (b"narrow", f.chain(*[f.ValueRange(b"a")] * 3000)),
    "many copies": (b"narrow", f.chain(*[f.interleave(*[f.PassAll()] * 10)] * 3)),
    "a large plan": (b"absent", f.interleave(*[f.QualifierRegex(f"{n}") for n in range(9000)])),
    "many regexes": (b"absent", f.chain(*[f.ValueRegex(f".{{{n}}}") for n in range(300)])),
}


@pytest.mark.parametrize("case", LONG)
def test_long_work_is_deferred_and_stops_at_its_deadline_within_a_row(place, case):
    with pytest.raises(DeadlineExceeded):
        read(place, *LONG[case], Watched(checks=15)).result()
    if case != "a wide row":  # Which a quick machine may just finish in time.
        assert not read(place, *LONG[case], Watched(may_wait=False)).done()


def test_a_regex_that_would_take_long_is_refused_and_ordinary_ones_are_not(place):
    slow = f.ValueRegex(".*a.{999}")
    assert not read(place, b"noise", slow, Watched(may_wait=False)).done()
    with pytest.raises(ostraca.RowTooLarge, match=r"row b'noise'.*would take .* 1048576 bytes"):
        read(place, b"noise", slow, Watched()).result()
    words = "|".join(f"word{n}x" for n in range(300))
    for pattern in (".*ab.*ba.*", "[ab]{1000}.*", f".*({words}|abba).*", ".*a.{8}|.*"):
        assert read(place, b"noise", f.ValueRegex(pattern), Watched()).result().keys


def test_plans_and_regexes_stay_within_their_memory_however_many_a_filter_has(place):
    plans = place.folder.tablet_server.plans
    many = [f.ValueRegex(f".*{n}.{{99}}|v") for n in range(100)]
    page = read(place, b"narrow", f.chain(f.FirstCells(1), f.interleave(*many)), Watched()).result()
    assert len(unpack(page.rows[0])) == 100
    assert plans.capacity / 2 < plans.size <= plans.capacity < 6 * MIB


def test_a_large_result_is_charged_as_it_grows_and_given_back_with_the_next_page(place):
    copies = f.interleave(*[f.PassAll()] * 20)
    with pytest.raises(Overloaded):
        read(place, b"noise", copies, Watched(room=10 * MIB)).result()
    table, context = place.folder.table(place.db.table("t").path), Watched()
    pager = Pager(place.folder.data, table, [EVERYTHING], f.chain(f.KeyPrefix("n"), copies))
    while not pager.done():
        pager.fetch(context).result()
    assert (context.held, context.most // (10 * MIB)) == (0, 4)


EXISTS = [
    f.KEYS_ONLY,
    f.chain(f.StripValue(), f.FirstCells(1)),
    f.chain(f.StripValue(), f.Latest(1), f.FirstCells(1)),
    f.chain(f.Label("x"), f.FirstCells(1), f.StripValue()),
    f.chain(f.interleave(f.ValueRegex("v+"), f.Latest(1)), f.KEYS_ONLY),
]


def test_whether_a_wide_row_exists_is_told_by_its_first_cell(place):
    def blocks(ask):
        before = place.folder.tablet_server.stats()
        assert ask()
        after = place.folder.tablet_server.stats()
        return after.cache_hits + after.cache_misses - before.cache_hits - before.cache_misses

    table, change = place.db.table("t"), [ostraca.mutations.delete_cells("f:none")]
    for filter in EXISTS:
        assert blocks(lambda: read(place, b"wide", filter, Watched()).result().keys) <= 4  # noqa: B023
    assert blocks(lambda: table.count(prefix="wide")) <= 4
    assert blocks(lambda: table.check_and_mutate("wide", otherwise=change)) <= 4
    assert blocks(lambda: table.check_and_mutate("wide", f.ValueRegex("v+"), otherwise=change)) <= 4
    assert blocks(lambda: table.row("wide")) > 10
