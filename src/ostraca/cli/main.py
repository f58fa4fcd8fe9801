"""The table of commands. A command's module is imported only when the command is used."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import ostraca
from ostraca.cli.cbt_forms import CbtCommand, split_flags
from ostraca.cli.failures import reported
from ostraca.model import packed_row as run

# By heading in the help: each command's module in this package, and its function or Typer app.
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
    "Access": {
        "token": "access:token",
        "profile": "profiles:profile",
    },
}


class _LazyCommands(Mapping[str, Any]):
    def __init__(self) -> None:
        self._places = {
            name: (heading, *f"{__package__}.{place}".split(":"))
            for heading, commands in COMMANDS.items()
            for name, place in commands.items()
        }

    def __getitem__(self, name: str) -> Any:
        heading, module, attribute = self._places[name]
        found = getattr(import_module(module), attribute)
        holder = typer.Typer()
        if isinstance(found, typer.Typer):
            for command in found.registered_commands:
                command.cls = CbtCommand
            holder.add_typer(found, name=name, rich_help_panel=heading)
        else:
            holder.command(name, cls=CbtCommand, rich_help_panel=heading)(found)
        return typer.main.get_group(holder).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class _Root(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        settings["commands"] = _LazyCommands()
        super().__init__(**settings)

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
        with reported():
            return super().invoke(ctx)


app = typer.Typer(
    cls=_Root,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        build = "interpreted" if str(run.__file__).endswith(".py") else "compiled"
        print(f"ostraca {ostraca.__version__} ({build})")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Bigtable for anyone to run: sorted, versioned tables in a folder, a server or a cluster.

    After a command, say where the tables are: --data DIR or --server HOST:PORT.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # Keys and values are UTF-8 in every locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # gRPC would print each failed handshake, and bury the error that says what to do.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    app(prog_name="ostraca")
