import subprocess
import sys

SUITE = """
import os
import pytest
from google.cloud import bigtable
from google.cloud.bigtable.column_family import MaxVersionsGCRule

addresses = set()

@pytest.mark.parametrize("turn", range(2))
def test_each_test_finds_the_same_server_empty(ostraca_server, turn):
    addresses.add(ostraca_server.address)
    assert addresses == {os.environ["BIGTABLE_EMULATOR_HOST"], os.environ["OSTRACA_SERVER"]}
    client = bigtable.Client("p", admin=True)
    instance = client.instance("my-instance")
    instance.create(clusters=[instance.cluster("my-cluster", "zone", 1)]).result()
    table = instance.table("t")
    table.create(column_families={"f": MaxVersionsGCRule(1)})
    with ostraca_server.connect(project="p", instance="my-instance") as db:
        with pytest.raises(LookupError):
            db.undelete_table("deleted")
        db.create_table("deleted")
        db.delete_table("deleted")
        db.table("t").set_deletion_protection(True)
        for timestamp in (1000, 2000):
            db.table("t").put("k", {"f:q": "v"}, timestamp=timestamp)
    assert len(table.read_row("k").cells["f"][b"q"]) == 2

def test_another_server_applies_gc_rules(ostraca_gc_server):
    assert os.environ["OSTRACA_SERVER"] == ostraca_gc_server.address not in addresses
    with ostraca_gc_server.connect() as db:
        table = db.create_table("t", {"f": "maxversions=1"})
        for value in "ab":
            table.put("k", {"f:q": value})
        assert len(table.cells("k", versions="all")) == 1

def test_others_do_not_see_it():
    assert "OSTRACA_SERVER" not in os.environ
"""


def test_a_suite_needs_nothing_but_the_fixtures_name(tmp_path, monkeypatch):
    monkeypatch.delenv("OSTRACA_SERVER", raising=False)
    (tmp_path / "test_suite.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "4 passed" in done.stdout, done.stdout
