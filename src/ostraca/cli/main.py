"""The table of commands. A command's module is imported only when the command is used."""

import io
import os
import sys
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

import ostraca
from ostraca.cli.cbt_forms import split_flags
from ostraca.cli.failures import INTERRUPTED, reported
from ostraca.cli.parameters import Command, write_panels
from ostraca.model import packed_row as run

# By heading in the help: each command's module in this package, and its function or Group.
COMMANDS = {
    "Start here": {
        "demo": "demo:demo",
        "serve": "serve:serve",
        "cbt": "cbt:cbt",
    },
    "Tables and families": {
        "ls": "schema:ls",
        "createtable": "schema:createtable",
        "createfamily": "schema:createfamily",
        "setgcpolicy": "schema:setgcpolicy",
        "updatetable": "schema:updatetable",
        "renametable": "schema:renametable",
    },
    "Reading and writing": {
        "set": "writing:set_",
        "addtocell": "writing:addtocell",
        "lookup": "reading:lookup",
        "read": "reading:read",
        "count": "reading:count",
        "sql": "sql:sql",
    },
    "Change streams": {
        "changes": "changes:changes",
    },
    "Indexes and views": {
        "index": "views:index",
        "view": "views:view",
    },
    "Deleting": {
        "deletecolumn": "deleting:deletecolumn",
        "deleterow": "deleting:deleterow",
        "deleteprefix": "deleting:deleteprefix",
        "deleteallrows": "deleting:deleteallrows",
        "deletefamily": "deleting:deletefamily",
        "deletetable": "deleting:deletetable",
        "undeletetable": "deleting:undeletetable",
        "compact": "deleting:compact",
    },
    "Files and backups": {
        "import": "transfer:import_",
        "export": "transfer:export",
        "copy": "copying:copy",
        "backup": "backups:backup",
        "restore": "backups:restore",
        "check": "checking:check",
        "repair": "checking:repair",
    },
    "Clusters and tablets": {
        "status": "cluster:status",
        "drain": "cluster:drain",
        "cluster": "cluster:cluster",
        "tablets": "placement:tablets",
        "hot": "placement:hot",
        "split": "placement:split",
        "move": "placement:move",
        "pool": "placement:pool",
        "balancing": "placement:balancing",
    },
    "Sites": {
        "replicate": "replication:replicate",
        "replication": "replication:replication",
    },
    "Access": {
        "token": "access:token",
        "authview": "authorized_views:authview",
        "profile": "profiles:profile",
    },
}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for commands in COMMANDS.values() for name in commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for commands in COMMANDS.values():
            if cmd_name in commands:
                module, attribute = commands[cmd_name].split(":")
                found = getattr(import_module(f"{__package__}.{module}"), attribute)
                return found if isinstance(found, click.Group) else Command(cmd_name, found)
        if ctx.resilient_parsing:
            return None
        alike = get_close_matches(cmd_name, self.list_commands(ctx))
        guess = f" Did you mean {' or '.join(map(repr, alike))}?" if alike else ""
        raise click.UsageError(f"No such command {cmd_name!r}.{guess}", ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        def row(name: str) -> tuple[str, str]:
            return name, str(getattr(self.get_command(ctx, name), "help", "")).partition("\n")[0]

        write_panels(formatter, [(it, list(map(row, names))) for it, names in COMMANDS.items()])

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Meets habits from `cbt`: its `help` and `version`, and flags before the command."""
        first = "" if ctx.resilient_parsing or not args else args[0]
        if first == "help":
            args = [*args[1:], "--help"]
        elif first == "version":
            args = ["--version"]
        elif first == "cbt" and args[1:] not in (["--help"], ["-h"]):
            args = [first, "--", *args[1:]]
        elif first.startswith("-") and first not in self._option_names(ctx):
            with reported():
                flags, words = split_flags(args)
            options = [
                f"--{name.replace('cert-file', 'tls-ca')}={it}" for name, it in flags.items()
            ]
            end = words.index("--") if "--" in words else len(words)
            args = [*words[:end], *options, *words[end:]]
        return super().parse_args(ctx, args)

    def _option_names(self, ctx: Any) -> list[str]:
        return [name for option in self.get_params(ctx) for name in option.opts]

    def invoke(self, ctx: Any) -> Any:
        try:
            with reported():
                return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(
    cls=_Root,
    invoke_without_command=True,
    subcommand_metavar="COMMAND [ARGS]...",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.option("--version", is_flag=True, help="Show the version.")
@click.option("--install-completion", is_flag=True, help="Let your shell complete commands.")
@click.option("--show-completion", is_flag=True, help="Print the script that does so.")
def app(version: bool, install_completion: bool, show_completion: bool) -> None:
    """Bigtable for anyone to run: sorted, versioned tables in a folder, a server or a cluster.

    After a command, say where the tables are: --data DIR or --server HOST:PORT.
    """
    if version:
        build = "interpreted" if str(run.__file__).endswith(".py") else "compiled"
        print(f"ostraca {ostraca.__version__} ({build})")
    if install_completion or show_completion:
        from ostraca.cli.completion import install, script

        print(script(app) if show_completion else f"Wrote {install(app)}. Open a new terminal.")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Keys and values are UTF-8 in every locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # gRPC would print each failed handshake, and bury the error that says what to do.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    app(prog_name="ostraca")
