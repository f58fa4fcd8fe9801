"""The scheduling policy, on a simulated clock."""

from collections import Counter

import pytest

from ostraca.service.admission.fair_queue import FairQueue
from ostraca.service.admission.profile import Profile, Slice
from ostraca.service.instances import Reservation

SLICE = 0.001


def simulate(flooding, quiet=None, quick_use=0.0, size=0, unseen=0.0, seconds=4.0):
    """The part of the last half of the time that each flooding profile gets.

    The quiet profile spends `quick_use` of the time on calls that are answered on arrival.
    Each slice causes `unseen` times as much work on other threads.
    """
    queue = FairQueue(lambda: cpu)
    profiles = [Profile(name, reservation) for name, reservation in flooding.items()]
    other = Profile("quiet", quiet or Reservation())
    queue.profiles = [*profiles, other]
    now, cpu, used = 0.0, 0.0, Counter()

    def offer(profile):
        slice = Slice(print, now, profile.limited)
        if profile.limited:
            slice.requests, slice.bytes = 1, size
        queue.push(profile, slice)

    for profile in profiles:
        offer(profile)
    while now < seconds:
        turn = queue.pop(now)
        passed = SLICE if isinstance(turn, tuple) else min(max(turn, 1e-6), SLICE)
        now += passed
        if quick_use:
            other.charge(passed * quick_use, now)
            cpu += passed * quick_use
        if isinstance(turn, tuple):
            queue.ran(turn[0], SLICE, now)
            cpu += SLICE * (1 + unseen)
            offer(turn[0])
            used[turn[0].name] += SLICE / (seconds / 2) * (now > seconds / 2)
    return used


def near(value):
    return pytest.approx(value, abs=0.02)


def test_time_is_divided_by_priority_and_nobody_starves():
    used = simulate({name: Reservation(name) for name in ("high", "medium", "low")})
    assert used == {"high": near(16 / 21), "medium": near(4 / 21), "low": near(1 / 21)}


@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_reserved_share_is_had_whatever_the_priorities(share):
    used = simulate({"reserved": Reservation("low", share), "flood": Reservation("high")})
    assert used["reserved"] >= share - 0.02
    assert used["flood"] >= (1 - share) * 0.8


def test_a_profile_may_go_beyond_its_share_when_it_is_alone():
    assert simulate({"reserved": Reservation(share=0.2)}) == {"reserved": near(1)}


@pytest.mark.parametrize(("use", "left"), [(0, 1), (0.001, 0.98), (0.01, 0.8), (0.2, 0.5)])
def test_what_a_reservation_does_not_need_is_lent(use, left):
    assert simulate({"batch": Reservation()}, Reservation(share=0.5), use) == {"batch": near(left)}


@pytest.mark.parametrize(("unseen", "left"), [(1, 0.25), (100, 0.1)])
def test_background_work_counts_against_the_others_but_cannot_stop_them(unseen, left):
    used = simulate({"batch": Reservation()}, Reservation(share=0.5), 0.2, unseen=unseen)
    assert used == {"batch": near(left)}


def test_limits_hold_a_flood_to_their_rates():
    assert simulate({"p": Reservation(requests=100)}) == {"p": near(100 * SLICE)}
    assert simulate({"p": Reservation(bytes=200_000)}, size=1000) == {"p": near(200 * SLICE)}


def test_a_profile_at_its_limit_holds_up_nobody():
    used = simulate({"limited": Reservation(requests=100), "free": Reservation("low")})
    assert used == {"limited": near(0.1), "free": near(0.9)}


def test_calls_that_another_node_has_counted_pass_those_that_wait_for_the_limit():
    queue, profile = FairQueue(float), Profile("p", Reservation(bytes=1))
    profile.bytes.wait(0.0)
    profile.bytes.take(100)
    forwarded = Slice(print, 1.0, False)
    queue.push(profile, Slice(print, 0.0, True))
    queue.push(profile, forwarded)
    assert queue.pop(1.0) == (profile, forwarded)
    assert queue.pop(1.0) == pytest.approx(98.9)
