"""Faults, one after another, under load."""

import random
import time
from contextlib import ExitStack

from tests.faults.following import followed
from tests.faults.history import Call, History
from tests.faults.load import mixed_load
from tests.faults.rig import PATIENCE, Rig
from tests.support.waiting import eventually

_PREFIXES = "abcdef"  # A tablet for each, at first.
_CALL_SECONDS = 5


def survive(folder, faults, seed, follow=False):
    """Gives the history, once the cluster has healed from every fault. The seed fixes the choices
    of each fault and caller, but not how they interleave.

    Each fault has fresh rows, which keeps the checker's search short. All are read at the end.
    With `follow`, the table has a change stream, whose reader is checked too.
    """
    history, rows = History(), []

    def insist(client, key, kind, **arguments):
        eventually(lambda: history.record(client, Call(key, kind, **arguments)), PATIENCE)

    with Rig(folder, 3, list(_PREFIXES[1:])) as rig, ExitStack() as checks:
        clients = [rig.client(_CALL_SECONDS), *(rig.client_at(n, _CALL_SECONDS) for n in rig.nodes)]
        if follow:
            checks.enter_context(followed(history, clients))
        for number, fault in enumerate(faults, 1):
            dice, began = random.Random(f"{seed}/{number}"), time.monotonic()
            keys = [f"{prefix}{number:04}" for prefix in _PREFIXES]
            rows += keys
            print(f"{number:4} {fault.__name__.replace('_', ' '):28}", end="", flush=True)
            with mixed_load(history, clients, keys, dice.random()):
                time.sleep(dice.uniform(0.2, 0.6))
                fault(rig, dice, keys)
                rig.revive()
                rig.settle()
                for key in keys:  # Healed: every row takes a write, and every node answers for it.
                    insist(clients[0], key, "increment", amount=1)
                    for client in clients[1:]:
                        insist(client, key, "read")
            print(f"healed after {time.monotonic() - began:4.1f} s", flush=True)
        rig.kill(*rig.nodes)
        rig.revive()
        for key in rows:
            insist(clients[0], key, "read")
    return history
