"""Real HBase gives the answers in filters.txt. It needs Java and Maven."""

import subprocess
import sys
from pathlib import Path

import pytest

from bench.plan import Plan
from bench.suites.hbase import start_hbase

HERE = Path(__file__).parent


@pytest.mark.timeout(900)
def test_the_expected_answers_are_hbases(tmp_path):
    expected = (HERE / "filters.txt").read_text()
    filters = "\n".join(line for line in expected.splitlines() if not line.startswith("-> "))
    with start_hbase(Plan(tmp_path, Path(sys.executable), 1, 1, [], [], [])) as hbase:
        command = [*hbase.driver[:-1], HERE / "Oracle.java", HERE / "cells.txt"]
        answers = subprocess.check_output(command, input=filters, text=True)
    (tmp_path / "filters.txt").write_text(answers)
    assert answers == expected
