import pytest

from ostraca.model.errors import Cancelled, Overloaded
from ostraca.model.limits import MIB
from ostraca.service.memory_budget import Account, MemoryBudget
from tests.support.world import FakeWorld


class Calls:
    """A budget of 1000 MiB, and calls on it. Sizes are in MiB."""

    def __init__(self):
        self.world = FakeWorld()
        self.budget = MemoryBudget(1000 * MIB, self.world.monotonic)
        self.evicted = []

    def ask(self, holder, size, reserved=False, in_transit=int, blocks=False):
        account = Account(holder, reserved, in_transit, lambda: self.evicted.append(holder))
        return account, self.budget.take(account, size * MIB, blocks)

    def fill(self, holder, size, **options):
        """How much it is given at once. It then stops waiting for more."""
        given = 0
        while (asked := self.ask(holder, size, **options))[1].done():
            given += size
        self.budget.close(asked[0])
        return given

    def review(self, seconds):
        self.budget.review()
        self.world.advance(int(seconds * 1e6))
        self.budget.review()


@pytest.fixture
def calls():
    """One call has overdrawn, so that the others must keep to the limit."""
    calls = Calls()
    calls.large, granted = calls.ask("large", 5000)
    assert granted.result() is None
    return calls


def test_the_greedy_holder_waits_while_others_are_still_let_in(calls):
    assert calls.fill("greedy", 10) == 500
    assert calls.fill("second", 10) == 330
    assert calls.ask("third", 10)[1].done()
    assert not calls.ask("greedy", 1)[1].done()


def test_any_number_of_holders_stay_within_the_budget(calls):
    assert sum(calls.fill(f"{holder}", 10) for holder in range(50)) == 1000


def test_what_is_withheld_from_a_crowd_is_there_for_reserved_profiles(calls):
    calls.budget.withheld = 0.25
    assert sum(calls.fill(f"{holder}", 10) for holder in range(50)) == 750
    assert calls.ask("reserved", 100, reserved=True)[1].done()


def test_requests_larger_than_the_budget_run_one_at_a_time_and_leave_room_for_small_ones(calls):
    (second, next_turn), (_, last_turn) = calls.ask("b", 5000), calls.ask("c", 5000)
    assert calls.ask("small", 10)[1].done()
    assert calls.budget.take(calls.large, 5000 * MIB).done()
    assert not next_turn.done()
    calls.budget.close(calls.large)
    assert (next_turn.done(), last_turn.done()) == (True, False)
    calls.budget.close(second)
    assert (last_turn.result(), calls.budget.total) == (None, 10 * MIB)


def test_calls_that_all_hold_some_and_want_more_get_it_in_turn():
    calls = Calls()
    accounts = [calls.ask("one", 100)[0] for _ in range(5)]
    for account, more in [(each, calls.budget.take(each, 450 * MIB)) for each in accounts]:
        assert more.result(timeout=0) is None
        calls.budget.close(account)
    assert calls.budget.total == 0


def test_a_wait_is_bounded_in_time_in_number_and_in_threads(calls):
    waits = [calls.ask("a", 600)[1] for _ in range(258)]
    threads = [calls.ask("b", 600, blocks=True)[1] for _ in range(34)]
    assert [sum(one.done() for one in each) for each in (waits, threads)] == [2, 2]
    left, leaving = calls.ask("c", 600)
    calls.budget.close(left)
    assert isinstance(leaving.exception(0), Cancelled)
    calls.review(9)
    assert not waits[0].done()
    calls.review(1)
    assert all(isinstance(one.exception(0), Overloaded) for one in waits + threads)


def test_a_holder_whose_reads_block_many_threads_begins_no_more_of_them(calls):
    blocked = [calls.ask("a", 600, blocks=True)[0] for _ in range(8)]
    own, other = calls.ask("a", 0)[1], calls.ask("b", 0)[1]
    assert (own.done(), other.done()) == (False, True)
    calls.budget.close(blocked[0])
    assert own.result(timeout=0) is None


def test_stalled_calls_give_way_only_when_needed_and_the_greediest_holder_s_first(calls):
    calls.ask("modest", 10, in_transit=lambda: 1)
    calls.fill("greedy", 10, in_transit=lambda: 1)
    calls.review(60)
    assert calls.evicted == []
    waiting = calls.ask("greedy", 20)[1]
    calls.review(0)
    assert (waiting.done(), calls.evicted) == (True, ["greedy"] * 2)


@pytest.mark.parametrize(("rate", "evicted"), [(0, ["slow"]), (1000, ["slow"]), (100_000, [])])
def test_an_overdrawn_call_is_evicted_unless_its_client_keeps_moving(rate, evicted):
    calls = Calls()
    calls.ask("slow", 5000, in_transit=lambda: MIB - int(rate * calls.world.elapsed))
    waiting = calls.ask("next", 5000)[1]
    calls.review(1)
    assert (calls.evicted, waiting.done()) == (evicted, bool(evicted))
