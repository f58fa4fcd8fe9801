import signal

import pytest

from ostraca.runtime.interrupts import InterruptsDeferred


@pytest.fixture
def handled():
    numbers = []
    before = signal.signal(signal.SIGINT, lambda number, _: numbers.append(number))
    yield numbers
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_cancels_the_work_and_is_handled_after_it(handled):
    with InterruptsDeferred() as context:
        signal.raise_signal(signal.SIGINT)
        assert context.cancelled
        assert handled == []
    assert handled == [signal.SIGINT]


def test_work_that_was_cancelled_otherwise_is_not_taken_for_interrupted(handled):
    with InterruptsDeferred() as context:
        context.cancelled = True
    assert handled == []
