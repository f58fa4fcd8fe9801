import importlib.util
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ostraca.runtime import gil


@pytest.fixture
def sleeps_at():
    """Whether a loop sleeps at a moment. It has a copy of the module, which no server shares."""
    spec = importlib.util.spec_from_file_location("gil", gil.__file__)
    own = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(own)
    now, sleeps = [0.0], []
    own.monotonic, own.sleep = lambda: now[0], sleeps.append

    def sleeps_at(seconds, elsewhere=True):
        now[0], before = seconds, len(sleeps)
        other.submit(own.give_way).result() if elsewhere else own.give_way()
        return len(sleeps) > before

    sleeps_at.gil = own
    with ThreadPoolExecutor(1) as other:
        yield sleeps_at


def test_loops_sleep_only_while_another_thread_is_in_a_hurry(sleeps_at):
    assert not sleeps_at(1.0)
    sleeps_at.gil.hurry()
    assert not sleeps_at(1.0, elsewhere=False)
    assert [sleeps_at(at) for at in (1.0, 1.0003, 1.0006, 1.1)] == [True, False, True, False]


def test_prompt_sharing_lasts_until_it_is_turned_off(sleeps_at):
    usual = sys.getswitchinterval()
    sleeps_at.gil.share_promptly(True)
    assert sys.getswitchinterval() < usual
    assert [sleeps_at(at) for at in (1.0, 1.0001, 1.0003, 9.0)] == [True, False, True, True]
    sleeps_at.gil.share_promptly(False)
    assert sys.getswitchinterval() == pytest.approx(usual, abs=2e-6)
    assert not sleeps_at(10.0)
