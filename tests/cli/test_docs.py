"""The manual's sessions and the examples in --help run, and every command is in the manual."""

import re
import shlex
from pathlib import Path

import pytest

from ostraca.cli.main import COMMANDS, app

DOCS = Path(__file__).parents[2] / "docs"
NAMES = [name for commands in COMMANDS.values() for name in commands]


def command_named(name):
    return app.get_command(None, name)


@pytest.mark.parametrize(
    "page", ["command-line.md", "import-export.md", "copy.md", "backups.md", "change-streams.md"]
)
def test_a_pages_sessions_print_what_they_show(shell, monkeypatch, page):
    assert shell.follow(DOCS / page, monkeypatch)


@pytest.mark.parametrize("name", NAMES)
def test_a_command_has_help_and_a_place_in_the_manual(shell, name):
    manual = (DOCS / "command-line.md").read_text("utf-8")
    names = [f"{name} {it}" for it in getattr(command_named(name), "commands", ())] or [name]
    for full in names:
        assert re.search(rf"^\| `{full}[ `]", manual, re.MULTILINE)
    assert any(f"ostraca {it}" in shell(f"{it} --help").partition("Example")[2] for it in names)


def examples(heading):
    return [
        line
        for name in COMMANDS[heading]
        for line in re.findall(r"^ +ostraca (.*)", command_named(name).help, re.MULTILINE)
    ]


@pytest.mark.parametrize("heading", ["Tables and families", "Reading and writing"])
def test_the_examples_in_help_run(shell, heading):
    create, *_ = (line for line in examples("Tables and families") if "createtable" in line)
    shell(create)
    shell(r"set users 'id\x00\x2a' profile:name=x timestamp=0")
    for line in examples(heading):
        if line != create:
            shell(line if "setgcpolicy" not in shlex.split(line) else f"{line} --yes")
