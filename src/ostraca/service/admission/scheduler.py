"""The threads that run slices, in the order that a `FairQueue` gives."""

import math
import threading
import time
from functools import partial

from ostraca.runtime.gil import share_promptly
from ostraca.service.admission.fair_queue import FairQueue
from ostraca.service.admission.profile import Profile, Slice
from ostraca.service.calls import Workers

# One computes while the other reads a file. More would only keep the GIL from quick calls.
_THREADS = 2
_OUTRANKED_WORKERS = 16
# A profile's limit or share may change while its slices wait.
_LONGEST_SLEEP = 0.1


class Scheduler:
    def __init__(self) -> None:
        self.queue = FairQueue(time.process_time)
        self._changed = threading.Condition(threading.Lock())
        self._workers = Workers(_OUTRANKED_WORKERS)
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, name="compute", daemon=True)
            for _ in range(_THREADS)
        ]
        for thread in self._threads:
            thread.start()

    def compute(self, profile: Profile, slice: Slice) -> None:
        with self._changed:
            self.queue.push(profile, slice)
            self._changed.notify()

    def wait(self, profile: Profile, slice: Slice) -> None:
        """For outranked profiles, whose slow reads must not take up everyone's workers."""
        self._workers.wait(partial(self._run, profile, slice))

    def close(self) -> None:
        self._workers.close()
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join()
        share_promptly(False)

    def _work(self) -> None:
        while self._run_next():
            pass

    def _run_next(self) -> bool:
        with self._changed:
            while not isinstance(turn := self._next_turn(), tuple):
                if self._closed:
                    return False
                resting = turn == math.inf and not self.queue.kept
                self._changed.wait(None if resting else min(turn, _LONGEST_SLEEP))
        self._run(*turn)
        return True

    def _next_turn(self) -> tuple[Profile, Slice] | float:
        turn = self.queue.pop(time.monotonic())
        share_promptly(self.queue.kept > 0)
        return turn

    def _run(self, profile: Profile, slice: Slice) -> None:
        before = time.thread_time()
        slice.step()
        seconds = time.thread_time() - before
        with self._changed:
            self.queue.ran(profile, seconds, time.monotonic())
