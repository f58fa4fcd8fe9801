"""A few faults. `python -m tests.faults` runs hundreds, of every kind."""

from tests.faults import faults
from tests.faults.run import survive


def test_rows_stay_linearizable_through_faults(tmp_path):
    chosen = [
        faults.kill_during_a_split,
        faults.kill_during_a_move,
        faults.kill_during_a_recovery,
        faults.pause_a_node_past_its_lease,
        faults.cut_a_node_from_the_store,
        faults.restart_etcd,
    ]
    history = survive(tmp_path, chosen, seed=1, follow=True)
    assert history.violations(tmp_path) == {}
    assert not history.surprises
