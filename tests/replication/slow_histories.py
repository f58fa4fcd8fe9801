"""Many more of the random histories. docs/replication.md has the command."""

import pytest

from tests.replication import test_convergence, test_histories

copies = test_convergence.copies


@pytest.mark.parametrize("seed", range(100, 300))
def test_folders_converge(copies, seed):
    test_convergence.run_history(copies, seed, 400)


@pytest.mark.parametrize("seed", range(1, 13))
def test_processes_converge(tmp_path, seed):
    test_histories.run_history(tmp_path, seed, 400)
