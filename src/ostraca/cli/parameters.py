"""Commands from annotated functions: `count: Annotated[int, Option(help="...")] = 0`.

Click parses the words. Typer does the same, but takes longer to import than a whole command may.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import click

from ostraca.cli.cbt_forms import as_options

Function = TypeVar("Function", bound=Callable[..., None])


@dataclass(frozen=True)
class Argument:
    metavar: str | None = None
    help: str = ""
    min: float | None = None
    max: float | None = None
    clamp: bool = False
    parser: Callable[[str], object] | None = None


class Option:
    """It is named after its parameter, unless it has `names`. Help lists it under `panel`."""

    def __init__(
        self,
        *names: str,
        panel: str | None = None,
        envvar: str | None = None,
        hidden: bool = False,
        show_default: bool = True,
        **value: Any,
    ) -> None:
        self.names = names
        self.panel = panel or "Options"
        self.value = Argument(**value)
        self.settings = {"envvar": envvar, "hidden": hidden, "show_envvar": bool(envvar)}
        self.show_default = show_default


class Command(click.Command):
    def __init__(self, name: str, function: Callable[..., None]) -> None:
        self._panels: dict[str, str] = {}
        self._arguments: list[tuple[str, str]] = []
        parameters = inspect.signature(function).parameters.values()

        def run(**values: Any) -> None:
            function(**{key: _plain(value) for key, value in values.items()})

        params = [self._parameter(parameter) for parameter in parameters]
        super().__init__(name, callback=run, params=params, help=inspect.getdoc(function))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args if ctx.resilient_parsing else as_options(self, args))

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """As it is written, since examples must keep their lines."""
        formatter.write("".join(f"\n  {line}".rstrip(" ") for line in str(self.help).split("\n")))
        formatter.write("\n")

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        panels = defaultdict(list, {"Arguments": self._arguments, "Options": []})
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                panels[self._panels.get(str(param.name), "Options")].append(record)
        write_panels(formatter, panels.items())

    def _parameter(self, parameter: inspect.Parameter) -> click.Parameter:
        name, kind, default = parameter.name, parameter.annotation, parameter.default
        required = default is parameter.empty
        declared: Argument | Option = Argument() if required else Option()
        if get_origin(kind) is Annotated:
            kind, declared = get_args(kind)
        if get_origin(kind) in (Union, UnionType):
            (kind,) = (member for member in get_args(kind) if member is not NoneType)
        if many := get_origin(kind) is list:
            (kind,) = get_args(kind)
        value = declared if isinstance(declared, Argument) else declared.value
        settings: dict[str, Any] = {"metavar": value.metavar, "required": required}
        if not required and not many:
            settings["default"] = default
        if isinstance(declared, Argument):
            self._arguments.append((value.metavar or name.upper(), value.help))
            return click.Argument(
                [name], type=_type(kind, value), nargs=-1 if many else 1, **settings
            )
        self._panels[name] = declared.panel
        spelled = name.replace("_", "-")
        names = declared.names or [f"--{spelled}" + (f"/--no-{spelled}" if kind is bool else "")]
        settings |= {"is_flag": True} if kind is bool else {"type": _type(kind, value)}
        shown = declared.show_default and not required and bool(default)
        settings |= declared.settings | {"help": value.help, "show_default": shown}
        return click.Option([*names, name], multiple=many, **settings)


class Group(click.Group):
    """A command, such as `token`, that has commands of its own. One may be the `default`."""

    def __init__(self, name: str, help: str, default: str = "") -> None:
        super().__init__(name, help=help)
        self._default = default

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args[:1] and args[0] in (*self.commands, *ctx.help_option_names)
        if self._default and not named and not ctx.resilient_parsing:
            args = [self._default, *args]
        return super().parse_args(ctx, args)

    def subcommand(self, name: str = "") -> Callable[[Function], Function]:
        def add(function: Function) -> Function:
            self.add_command(Command(name or function.__name__.replace("_", "-"), function))
            return function

        return add


def write_panels(
    formatter: click.HelpFormatter, panels: Iterable[tuple[str, list[tuple[str, str]]]]
) -> None:
    for heading, rows in panels:
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)


def _type(kind: Any, value: Argument) -> Any:
    if value.parser:
        return value.parser
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if value.min is not None or value.max is not None:
        ranged: Any = click.IntRange if kind is int else click.FloatRange
        return ranged(value.min, value.max, clamp=value.clamp)
    return click.Path(path_type=Path) if kind is Path else kind


def _plain(value: object) -> object:
    """Of a parameter that may be repeated, Click gives a tuple."""
    return (list(value) or None) if isinstance(value, tuple) else value
