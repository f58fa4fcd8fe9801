"""What goes wrong. Each fault is given the rig, dice and the rows in use, and undoes its own cuts.

Killed nodes lose their disks. They are started again afterwards, and nothing else is repaired.
"""

import signal
import time
from contextlib import closing
from functools import partial

from ostraca.client.connection import Connection
from ostraca.client.remote import RemoteBackend
from tests.faults.rig import PATIENCE, attempt
from tests.support.network import Trap
from tests.support.waiting import eventually

# What a node sends to etcd to change a tablet's entry, and to the store to replay or seal a log.
_COMMIT = rb"catalog/tablets/.*receipts/"
_RECOVERY = rb"GET /\S*[/=]log(/|%2F)|" + _COMMIT


def kill_a_node(rig, dice, keys):
    _kill(rig, dice, rig.owner(dice.choice(keys)))


def kill_the_master(rig, dice, keys):
    _kill(rig, dice, rig.master())


def kill_during_a_split(rig, dice, keys):
    _kill_during(rig, Trap(_COMMIT, 1, dice.random() < 0.5), partial(_split, dice, keys))


def kill_during_a_move(rig, dice, keys):
    """The old owner as it flushes or hands over, or the new one as it takes over."""

    def move(backend, table):
        address = rig.advertised[dice.choice(rig.nodes)]
        backend.admin.placement().move(table, dice.choice(keys).encode(), address)

    _kill_during(rig, Trap(_COMMIT, dice.randint(1, 4), dice.random() < 0.5), move)


def kill_during_a_recovery(rig, dice, keys):
    """The master as it seals or assigns, or a new owner as it replays or commits."""
    rig.kill(rig.owner(dice.choice(keys)))
    trap = Trap(_RECOVERY, dice.randint(1, 3), dice.random() < 0.5)
    # A node that had just lost its tablets leaves little to recover. Then a split will do.
    late = time.monotonic() + 10
    _kill_during(rig, trap, lambda *given: time.monotonic() > late and _split(dice, keys, *given))


def kill_every_node(rig, dice, keys):
    rig.kill(*rig.nodes)


def pause_a_node_past_its_lease(rig, dice, keys):
    node = rig.owner(dice.choice(keys))
    node.child.send_signal(signal.SIGSTOP)
    rig.settle(rig.others(node))
    time.sleep(dice.uniform(0.1, 0.5))
    node.child.send_signal(signal.SIGCONT)


def cut_a_node_from_etcd(rig, dice, keys):
    _cut_until_replaced(rig, dice, keys, [rig.etcd])


def cut_a_node_from_the_store(rig, dice, keys):
    _cut_until_replaced(rig, dice, keys, [rig.store])


def cut_a_node_from_everything(rig, dice, keys):
    _cut_until_replaced(rig, dice, keys, [rig.etcd, rig.store, *rig.nodes])


def cut_a_node_from_its_peers(rig, dice, keys):
    node = rig.owner(dice.choice(keys))
    with rig.network.cut(node, rig.others(node), silent=dice.random() < 0.5):
        time.sleep(dice.uniform(1, 4))


def restart_etcd(rig, dice, keys):
    _restart(rig.etcd, dice.uniform(0, 4))


def restart_the_store(rig, dice, keys):
    _restart(rig.store, dice.uniform(0, 6))


FAULTS = [
    kill_a_node,
    kill_the_master,
    kill_during_a_split,
    kill_during_a_move,
    kill_during_a_recovery,
    kill_every_node,
    pause_a_node_past_its_lease,
    cut_a_node_from_etcd,
    cut_a_node_from_the_store,
    cut_a_node_from_its_peers,
    cut_a_node_from_everything,
    restart_etcd,
    restart_the_store,
]


def _kill(rig, dice, node):
    """Either the others heal without it, or it is back while its old lease still runs."""
    rig.kill(node)
    if dice.random() < 0.5:
        rig.settle()


def _split(dice, keys, backend, table):
    backend.admin.split(table, f"{dice.choice(keys)}-{dice.randrange(10**9)}".encode())


def _kill_during(rig, trap, act):
    """Repeats `act` until the trap has sprung."""
    with closing(Connection([rig.living[0].address], timeout=10)) as connection:
        backend = RemoteBackend(connection, "default")
        table = eventually(lambda: attempt(backend.table, rig.path), PATIENCE)

        def sprung():
            if not trap.victim:
                attempt(act, backend, table)
            return trap.victim

        rig.network.trap = trap
        rig.kill(eventually(sprung, PATIENCE))


def _cut_until_replaced(rig, dice, keys, others):
    """Or, one time in four, for about as long as a lease, so that both sides race."""
    node = rig.owner(dice.choice(keys))
    with rig.network.cut(node, others, silent=dice.random() < 0.5):
        if dice.random() < 0.25:
            time.sleep(dice.uniform(2, 3.5))
        else:
            rig.settle(rig.others(node))
            time.sleep(dice.uniform(0.1, 0.5))


def _restart(service, seconds):
    service.kill()
    time.sleep(seconds)
    service.start()
    service.wait_until_ready()
