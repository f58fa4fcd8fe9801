import pytest

from bench.simulation import Simulation


@pytest.mark.parametrize("seed", [1, 2])
def test_a_skewed_cluster_balances_survives_a_loss_and_comes_to_rest(seed):
    cluster = Simulation(nodes=100, tablets=20_000, seed=seed)
    for change in (lambda: None, lambda: cluster.lose(0.1)):
        change()
        least = cluster.least_moves(1.15)
        assert cluster.peak() > 1.5
        assert cluster.settle().moved <= 2 * least
        assert cluster.peak() <= 1.15
    cluster.measure_again()
    assert cluster.settle().moved <= 3
