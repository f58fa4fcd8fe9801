"""Runs the command line inside the test's process."""

import json
import shlex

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
