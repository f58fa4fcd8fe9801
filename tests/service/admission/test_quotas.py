import pytest
from hypothesis import given
from hypothesis import strategies as st

from ostraca.service.admission.quotas import Broker, divide


@given(st.dictionaries(st.sampled_from("abcdef"), st.floats(0.001, 1), min_size=1))
def test_a_limit_is_divided_whole_and_meets_every_demand_below_an_equal_part(demands):
    fractions = divide(demands)
    assert sum(fractions.values()) == pytest.approx(1)
    for node, demand in demands.items():
        assert fractions[node] >= min(demand, 1 / len(demands)) - 1e-9


def test_a_node_s_part_goes_to_the_others_once_it_is_silent():
    broker = Broker()
    assert broker.report("a", {"limit": 1.0}, 0.0) == {"limit": 1.0}
    assert broker.report("b", {"limit": 1.0, "own": 0.5}, 0.0) == {"limit": 0.5, "own": 1.0}
    assert broker.report("a", {"limit": 1.0}, 0.5) == {"limit": 0.5}
    assert broker.report("a", {"limit": 1.0}, 2.0) == {"limit": 1.0}
