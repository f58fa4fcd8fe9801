import pytest

from ostraca.model.limits import MIB
from ostraca.tabletserver.write_stall import pause_after

LIMIT = 180 * MIB


def test_writers_are_not_slowed_before_a_flush_is_due():
    assert pause_after(MIB, LIMIT // 2, LIMIT, waited=60.0) == 0


@pytest.mark.parametrize(("flush_seconds", "least_written"), [(0.1, 19), (1, 40), (4, 60)])
def test_the_room_outlasts_a_slow_flush_and_most_of_it_is_used(flush_seconds, least_written):
    """The writer could send 200 MiB a second."""
    used, time = LIMIT // 2, 0.0
    while time < flush_seconds:
        used += MIB
        time += max(0.005, pause_after(MIB, used, LIMIT, time))
    assert LIMIT // 2 + least_written * MIB <= used < LIMIT
