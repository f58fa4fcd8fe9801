"""A node that has been replaced, and does not know it. This also shows that the checks can fail."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from ostraca.catalog.etcd_client import EtcdClient, EtcdSettings
from ostraca.catalog.etcd_lease import Lease
from ostraca.runtime.world import RealWorld
from tests.faults.history import Call, History
from tests.faults.rig import PATIENCE, Rig, attempt
from tests.support.waiting import eventually

READ, WRITTEN = "read", "written"


@pytest.mark.parametrize(
    ("without", "violations"),
    [("nothing", {}), ("sealing", {WRITTEN: "Illegal"}), ("lease check", {READ: "Illegal"})],
)
def test_a_replaced_node_does_harm_only_without_a_safeguard(tmp_path, without, violations):
    assert replace_a_node(tmp_path, without).violations(tmp_path) == violations


def replace_a_node(folder, without):
    """It is asked to read after its heir has written, and a write of its own arrives late."""

    def insist(client, key, kind, **arguments):
        eventually(lambda: history.record(client, Call(key, kind, **arguments)), PATIENCE)

    def hand_over():
        backend.admin.placement().set_balancing(False)
        backend.admin.placement().move(backend.table(rig.path), b"", rig.advertised[node])
        return True

    history = History()
    with ThreadPoolExecutor() as pool, Rig(folder, 2, [], without) as rig, ExitStack() as later:
        # Not the master, so that its log is all that it sends to the store.
        heir = rig.master()
        (node,) = rig.others(heir)
        backend = rig.backend_at(heir, PATIENCE)
        eventually(lambda: attempt(hand_over), PATIENCE)
        old, new = rig.client_at(node, PATIENCE), rig.client_at(heir, PATIENCE)
        insist(old, READ, "put", value="old")
        (id,) = (each.id for each in rig.settle().nodes if each.address == rig.advertised[node])
        with rig.network.cut(node, [rig.store]) as cut:
            late = pool.submit(history.record, old, Call(WRITTEN, "put", value="late"))
            eventually(lambda: cut.held.is_set() or late.done(), PATIENCE)
            later.enter_context(rig.network.cut(node, [rig.etcd]))
            run_out_the_lease(rig, node, id)
            rig.settle([heir])
            insist(new, READ, "put", value="new")
            history.record(old, Call(READ, "read"))
        late.result()
        insist(new, WRITTEN, "read")
    return history


def run_out_the_lease(rig, node, id):
    """First by the node's own clock, and then in etcd."""
    (rig.folder / f"node-{node.port}.later").touch()
    with closing(EtcdClient(EtcdSettings(rig.etcd.address))) as etcd:
        Lease(etcd, RealWorld(), 60).keys.evict(f"members/{id}")
