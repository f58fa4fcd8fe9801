"""Generated expressions and queries give what Google's own evaluator gives.

Set OSTRACA_SQL_ROUNDS to run more of them.
"""

from pathlib import Path
from random import Random

import pytest

from tests.sql.generation import LITERALS, ROUNDS, SCALARS, Generator
from tests.sql.oracle import disagreement


def assert_agreement(cases):
    assert "\n".join(filter(None, (disagreement(*case) for case in cases))) == ""


@pytest.mark.parametrize("seed", ROUNDS)
def test_every_scalar_function(seed):
    generator = Generator(Random(seed))
    assert_agreement([f"SELECT {generator.call(each, 0)}"] for each in SCALARS)


@pytest.mark.parametrize("seed", ROUNDS)
def test_nested_expressions(seed):
    generator = Generator(Random(seed))
    assert_agreement([f"SELECT {generator.expression(type, 3)}"] for type in [*LITERALS] * 15)


@pytest.mark.parametrize("seed", ROUNDS)
def test_queries(seed):
    generator = Generator(Random(seed))
    assert_agreement(generator.query() for _ in range(100))


WRITTEN = Path(__file__).with_name("edge_cases.txt")


def test_written_edge_cases():
    cases = WRITTEN.read_text("utf-8").strip().replace("\n", "; ").split("; ")
    assert_agreement([f"SELECT {case}"] for case in cases)
