import asyncio
import re
import runpy
import threading
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import ostraca
from examples import counters, crawl, sensors

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def site(tmp_path):
    """A folder of pages, and the URL at which it is served."""
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "index.html").write_text('<a href="a.html">A</a> <a href="gone.html">Gone</a>')
    (folder / "a.html").write_text('<a href="/">Home</a> <a href="https://other.example/">Out</a>')
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_crawl_keeps_a_version_of_each_page_that_changed(tmp_path, site, capsys):
    folder, root = site
    crawl.main(tmp_path / "data", root)
    assert capsys.readouterr().out.splitlines() == [
        "2 pages",
        f"{root}gone.html failed: HTTP Error 404: File not found; linked from ['{root}']",
    ]
    old = (folder / "a.html").read_bytes()
    (folder / "a.html").write_text("new")
    crawl.main(tmp_path / "data", root)
    with ostraca.open(tmp_path / "data") as db:
        pages = db.table("pages")
        versions = pages.cells(f"{root}a.html", "contents:", versions="all")
        assert [cell.value for cell in versions] == [b"new", old]
        assert len(pages.cells(root, "contents:", versions="all")) == 1
        assert pages.row("https://other.example/").to_dict() == {
            f"anchor:{root}a.html".encode(): b"Out"
        }


def test_sensor_readings_come_newest_first_and_expire(tmp_path, capsys):
    sensors.main(tmp_path)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines[5:]] == [[f"room{n}", "144"] for n in range(1, 13)]
    with ostraca.open(tmp_path) as db:
        table = sensors.open_readings(db)
        first, second = sensors.latest(table, "room1", 2)
        assert first[0] - second[0] == timedelta(minutes=10)
        long_ago = datetime.now(UTC) - timedelta(days=31)
        table.put("attic", {"reading:celsius": "1"}, timestamp=long_ago, allow_expired=True)
        assert sensors.latest(table, "attic", 1) == []


def test_no_view_is_lost_among_concurrent_counters(tmp_path, capsys):
    for total in ("1000", "2000"):
        asyncio.run(counters.main(tmp_path))
        assert capsys.readouterr().out.split()[-1] == total


@pytest.mark.parametrize(
    ("page", "prints"),
    [
        ("data-model", ""),  # It makes its own assertions.
        ("../README", "b'Example'"),
        ("python-api", "b'User 1'"),
        ("data-frames", "042      desk"),
        ("asyncio", "b'from a batch'"),
        ("mapreduce", "cat"),
        ("authorized-views", ""),
        ("views", ""),
    ],
)
def test_the_code_in_the_docs_runs(tmp_path, monkeypatch, capsys, page, prints):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    exec("\n".join(blocks), {})
    assert prints in capsys.readouterr().out


@pytest.mark.parametrize("name", ["counters", "crawl", "pagerank", "sensors"])
def test_an_example_without_arguments_says_what_it_needs(monkeypatch, capsys, name):
    monkeypatch.setattr("sys.argv", [name])
    with pytest.raises(SystemExit):
        runpy.run_path(DOCS.parent / "examples" / f"{name}.py", run_name="__main__")
    assert "arguments are required" in capsys.readouterr().err
