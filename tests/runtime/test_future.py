import sys
import threading

import pytest

from ostraca.runtime.future import Future


def test_it_gives_its_result_or_error_to_waiters_and_callbacks(caplog):
    future, seen = Future(), []
    future.add_done_callback(lambda _: 1 / 0)
    future.add_done_callback(lambda done: seen.append(done.result()))
    with pytest.raises(TimeoutError):
        future.result(0)
    threading.Timer(0.01, future.set_result, [7]).start()
    assert (future.result(), future.exception(), seen) == (7, None, [7])
    assert "ZeroDivisionError" in caplog.text
    failed = Future()
    failed.set_exception(KeyError())
    with pytest.raises(KeyError):
        failed.result()


def test_a_callback_that_races_with_the_result_runs_once():
    futures, seen = [Future() for _ in range(20_000)], []
    settling = threading.Thread(target=lambda: [each.set_result(None) for each in futures])
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        settling.start()
        for future in futures:
            future.add_done_callback(seen.append)
        settling.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(seen) == len(set(seen)) == len(futures)


def test_an_error_skips_then_and_reaches_handle_and_a_step_may_give_a_future():
    first, inner = Future(), Future()
    skipped = first.then(lambda _: 1 / 0).then(str)
    handled = skipped.handle(lambda done: inner.then(lambda n: (type(done.exception()), n)))
    first.set_result(None)
    assert isinstance(skipped.exception(), ZeroDivisionError)
    assert not handled.done()
    inner.set_result(7)
    assert handled.result() == (ZeroDivisionError, 7)
