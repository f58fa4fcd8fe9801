"""Runs the command line inside the test's process."""

import json
import re
import shlex
from pathlib import Path

from click.testing import CliRunner

from ostraca.cli.main import app


class Shell:
    def run(self, line, input=None):
        return CliRunner().invoke(
            app, shlex.split(line), input=input, catch_exceptions=False, prog_name="ostraca"
        )

    def __call__(self, line, input=None):
        """What a command that must succeed prints."""
        result = self.run(line, input)
        assert result.exit_code == 0, f"{line}: {result.output}"
        return result.stdout

    def fails(self, line, code, input=None):
        """What a command that must fail with `code` says about it."""
        result = self.run(line, input)
        assert result.exit_code == code, f"{line}: {result.output}"
        return result.stderr

    def follow(self, page, monkeypatch):
        """Run the sessions on a page of the manual, which must print what it shows."""
        monkeypatch.delenv("OSTRACA_DATA", raising=False)
        blocks = re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
        steps = re.findall(r"^\$ (\S+) (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)
        for program, line, shown in steps:
            if program == "export":
                monkeypatch.setenv(*line.split("="))
            elif program == "cat":
                Path(line).write_text(shown)
            else:
                output = self.run(line).output
                assert re.fullmatch(re.escape(shown).replace("…", ".*"), output), (
                    f"{line}\n{output}"
                )
        return len(steps)

    def json(self, line):
        return [json.loads(text) for text in self(f"{line} --json").split("\n")[:-1]]

    def keys(self, line):
        return self(f"{line} keys-only=true").split("\n")[:-1]

    def newest(self, table):
        """Each row's newest values, by column."""
        return {
            row["key"]: {f"{c['family']}:{c['qualifier']}": c["value"] for c in row["cells"]}
            for row in self.json(f"read {table}")
        }

    def everything(self, table):
        return self.json(f"read {table} cells-per-column=all")
