"""Sets up a shell to complete commands and options."""

import os
from pathlib import Path

import click
from click.shell_completion import get_completion_class

from ostraca.model.errors import FailedPrecondition

# Under the home folder. Bash and fish look in these by themselves.
_FILES = {
    "bash": ".local/share/bash-completion/completions/ostraca",
    "fish": ".config/fish/completions/ostraca.fish",
    "zsh": ".zfunc/ostraca.zsh",
}


def script(command: click.Command) -> str:
    completion = get_completion_class(_shell())
    assert completion is not None
    return completion(command, {}, "ostraca", "_OSTRACA_COMPLETE").source()


def install(command: click.Command) -> Path:
    path = Path.home() / _FILES[_shell()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(script(command))
    if _shell() == "zsh":
        line = f"autoload -Uz compinit && compinit && source ~/{_FILES['zsh']}"
        with (Path.home() / ".zshrc").open("a+") as settings:
            settings.seek(0)
            if line not in settings.read():
                settings.write(f"\n{line}\n")
    return path


def _shell() -> str:
    if (shell := Path(os.environ.get("SHELL", "")).name) not in _FILES:
        raise FailedPrecondition(f"completion is for bash, zsh and fish, and SHELL is {shell!r}")
    return shell
