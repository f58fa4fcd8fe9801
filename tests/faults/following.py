"""A reader that follows the table through the faults, from nothing but its last token."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from ostraca.model.errors import OutcomeUnknown, Unavailable
from ostraca.model.mutations import SET
from tests.faults.rig import PATIENCE, attempt
from tests.support.followers import Follower, cells_of
from tests.support.waiting import eventually


class CountingFollower(Follower):
    def __init__(self):
        super().__init__()
        self.sets = Counter()

    def apply(self, change):
        super().apply(change)
        self.sets.update((change.key, each.value) for each in change.mutations if each.kind == SET)

    def check(self, history):
        """No value is written to a row twice, so each acknowledged one is in the stream once."""
        for call in history.calls:
            if not call.unknown and (call.kind in ("put", "increment") or call.matched):
                value = call.value.encode() or call.seen.count.to_bytes(8)
                assert self.sets[call.key.encode(), value], f"the stream lacks {call}"
        assert set(self.sets.values()) == {1}, "a change was seen twice"


@contextmanager
def followed(history, clients):
    """Each read goes through any node. At the end, the changes must also rebuild the table."""
    follower, stop, table = CountingFollower(), threading.Event(), clients[0].table

    def insist(work):
        eventually(lambda: attempt(lambda: work() or True), PATIENCE)

    def follow():
        while not stop.wait(0.05):
            with suppress(Unavailable, OutcomeUnknown):
                follower.read(random.choice(clients).table)

    insist(lambda: table.set_change_stream("1d"))
    with ThreadPoolExecutor(1) as pool:
        following = pool.submit(follow)
        try:
            yield
        finally:
            stop.set()
    following.result()
    insist(table.compact)  # So that the stream has removed the cells that GC rules hide.
    insist(lambda: follower.read(table))
    follower.check(history)
    assert follower.cells() == cells_of(table)
    print(f"A follower saw {follower.count:,} changes, which rebuilt the table.")
