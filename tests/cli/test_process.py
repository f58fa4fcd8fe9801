"""What only a process of its own shows: pipes, terminals, signals and imports."""

import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

import ostraca

COMMAND = [sys.executable, "-m", "ostraca"]


def at_a_terminal(line, typed=b""):
    """The exit code, and all that reached the screen."""
    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(
        COMMAND + line.split(), env=os.environ | {"TERM": "xterm"}, **streams
    )
    os.close(theirs)
    os.write(ours, typed)
    screen = b""
    with suppress(OSError):
        while data := os.read(ours, 1 << 16):
            screen += data
    os.close(ours)
    return process.wait(), screen.decode()


def test_a_terminal_is_asked_and_shown_progress(users):
    code, screen = at_a_terminal("deleteprefix users a", b"n\n")
    assert (code, users("count users")) == (1, "3\n")
    assert "start with a. Go on?" in screen
    code, screen = at_a_terminal("deleteprefix users a", b"y\n")
    assert (code, users("count users")) == (0, "1\n")
    assert "Deleting" in screen


@pytest.mark.parametrize("line", ["read t", "export t - --format csv"])
def test_a_closed_pipe_is_no_error(shell, tmp_path, line):
    with ostraca.open(tmp_path / "data") as db, db.create_table("t", ["f"]).batch() as batch:
        for number in range(300):
            batch.put(str(number), {"f:": b"x" * 5000})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(COMMAND + line.split(), **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_local_command_imports_nothing_heavy(users):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "read", "users"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "ostraca" in imported
    assert not imported & {"google", "grpc", "obstore", "pyarrow", "pydantic", "rich"}


def test_text_is_utf8_in_any_locale(users):
    users("set users k profile:name=Zoë")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*COMMAND, "lookup", "users", "k"]
    assert "Zoë".encode() in subprocess.check_output(command, env=os.environ | ascii_only)


def test_the_shell_completes_commands_and_options():
    def complete(words):
        asked = {"COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
        environment = os.environ | asked | {"_OSTRACA_COMPLETE": "bash_complete"}
        return subprocess.check_output(COMMAND, env=environment, text=True).split()

    assert complete("ostraca createt") == ["plain,createtable"]
    assert complete("ostraca read users --pre") == ["plain,--prefix"]


@pytest.mark.parametrize("program", ["zsh", "fish"])
def test_completion_is_installed_once(shell, tmp_path, monkeypatch, program):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SHELL", f"/bin/{program}")
    for _ in range(2):
        shell("--install-completion")
    texts = [path.read_text() for path in sorted(tmp_path.rglob("*")) if path.is_file()]
    assert texts[0].strip() == shell("--show-completion").strip()
    assert [text.count("source") for text in texts[1:]] == [1] * (program == "zsh")
