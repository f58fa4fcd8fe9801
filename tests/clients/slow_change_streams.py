"""Google's Java client follows a cluster's table."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import ostraca
from tests.cluster.routing.test_streams import move
from tests.support.clusters import InnerCluster

GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"

pytestmark = pytest.mark.timeout(900)


def test_the_java_client_reads_a_stream_across_a_split_and_a_failover(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "java", tmp_path / "java")
    subprocess.check_call(["mvn", "-B", "-q", GOAL, "-Dmdep.outputFile=classpath"], cwd=folder)
    command = ["java", "-cp", (folder / "classpath").read_text(), folder / "Follow.java"]
    with InnerCluster(tmp_path) as cluster:
        entry, owner = cluster.nodes
        families = {"f": None, "sum": ostraca.Family(aggregate="sum")}
        table = cluster.db.create_table("t", families, change_stream="1d")
        move(cluster, table, 0, owner)
        aimed = {"BIGTABLE_EMULATOR_HOST": entry.address, "NO_GCE_CHECK": "true"}
        with subprocess.Popen(
            command, env=os.environ | aimed, stdout=subprocess.PIPE, text=True
        ) as java:
            try:
                follow(table, owner, (line.strip() for line in java.stdout))
            finally:
                java.kill()


def follow(table, owner, printed):
    def write_and_compare():
        expected = []
        for size in (*range(20), 3_000_000):
            for key in "az":
                table.put(key, {"f:": bytes(size), "f:next": "v"})
                expected.append(f"{key} {size} 1")
        table.add("a", "sum:", 1)
        table.delete("z", "f:")
        table.delete("z")
        expected += ["a AddToCell", "z DeleteCells", "z DeleteFamily DeleteFamily"]
        seen = [next(printed) for _ in expected]
        assert sorted(seen, key=lambda line: line[0]) == sorted(expected, key=lambda line: line[0])

    assert next(printed) == "following"
    write_and_compare()
    table.split("m")
    assert next(printed) == "split"
    write_and_compare()
    owner.crash()
    write_and_compare()
