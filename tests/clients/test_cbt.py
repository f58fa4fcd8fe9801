"""`ostraca cbt` prints what cbt prints."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from ostraca.cli.main import app
from tests.support.shell import Shell

HERE = Path(__file__).parent / "cbt"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OSTRACA_SERVER", raising=False)
    monkeypatch.setenv("OSTRACA_DATA", "data")
    monkeypatch.setenv("HOME", str(tmp_path))
    with monkeypatch.context() as zone:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield tmp_path
    time.tzset()


def test_a_script_prints_what_it_prints_with_cbt(home):
    # The shell only spells out each command, since a process for each would be slow.
    spell = f"cbt() {{ printf '%s\\0' \"$@\"; echo; }}; . {HERE / 'script.sh'}"
    printed = ""
    for line in subprocess.check_output(["bash", "-c", spell]).split(b"\0\n")[:-1]:
        words = ["cbt", "-project", "p", "-instance=i", *map(os.fsdecode, line.split(b"\0"))]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        printed += result.stdout
    assert printed == (HERE / "output.txt").read_text("utf-8")


def test_cbts_settings_and_flags_choose_the_instance(home):
    shell = Shell()
    (home / ".cbtrc").write_text("project = p\ninstance = i\ncreds = key.json\n")
    shell("cbt -timeout 10s createtable t families=f")
    shell("cbt set t k f:q=v")
    assert shell("ls") == ""
    assert "cells_returned_count: 1" in shell("-project p -instance=i read t include-stats=full")


def test_columns_are_patterns(home):
    def values(options):
        return re.findall(r'^    "(.*)"', shell(f"cbt read t {options}"), re.MULTILINE)

    shell = Shell()
    shell("cbt createtable t families=a,b")
    shell("cbt set t k a:b=1 a:xy=2 b:xz=3")
    assert values("columns=b") == ["1"]
    assert values("columns=a|b:x[yz]") == ["2", "3"]
    assert values("columns=b:,missing") == ["3"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("listinstances", "run cbt itself"),
        ("deleterow t", "usage: cbt deleterow TABLE ROW"),
        ("read t limit=5", "usage: cbt read TABLE [columns=]"),
    ],
)
def test_what_it_cannot_do_is_named(home, line, words):
    assert words in Shell().fails(f"cbt {line}", 2)
