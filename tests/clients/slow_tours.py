import shutil
from pathlib import Path

import pytest

import ostraca

HERE = Path(__file__).parent

pytestmark = pytest.mark.timeout(900)


@pytest.mark.parametrize("client", ["classic", "data"])
def test_an_older_python_release_works(run, tour, client):
    """Its classic client has a chunk reader of its own, with other rules."""
    release = ["--isolated", "--no-project", "--with", "google-cloud-bigtable==2.35.0"]
    assert run("uv", "run", "--quiet", *release, HERE / f"python/{client}.py") == tour


def test_the_node_client_works(run, tour, tmp_path):
    shutil.copytree(HERE / "node", tmp_path, dirs_exist_ok=True)
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier")
    assert run("node", "tour.js") == tour


def test_the_java_client_works(run, tour, tmp_path):
    shutil.copytree(HERE / "java", tmp_path, dirs_exist_ok=True)
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:build-classpath"
    run("mvn", "--batch-mode", "--quiet", goal, "-Dmdep.outputFile=classpath")
    assert run("java", "-cp", (tmp_path / "classpath").read_text(), "Tour.java") == tour


def test_the_rust_crate_works(run, tour, address, tmp_path):
    """`bigtable_rs` has no admin API, so it takes the steps that read and write."""
    with ostraca.connect(address) as db:
        db.create_table("pages", ["cells", "extra"], splits=["m"])
    shutil.copytree(HERE / "rust", tmp_path, dirs_exist_ok=True)
    admin = ("tables", "families", "after dropping", "restored")
    steps = [line for line in tour.splitlines() if not line.startswith(admin)]
    assert run("cargo", "run", "--quiet").splitlines() == steps
