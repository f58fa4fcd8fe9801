"""Running SQL queries: one from the arguments, several from standard input, or at a prompt."""

import json
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Annotated, Literal

from ostraca.api.query import QueryResult
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import print_json
from ostraca.cli.target import Target, with_target
from ostraca.integrations.files.csv_writer import readable_field
from ostraca.model.errors import InvalidArgument
from ostraca.sql.display import to_json, to_text
from ostraca.sql.syntax.lexer import split_statements

_MEASURED_ROWS = 1000  # A table's columns are as wide as these need.
_WIDEST_PADDING = 60


@with_target
def sql(
    target: Target,
    query: Annotated[
        str | None, Argument(metavar="[QUERY]", help="Without one: a prompt, or standard input.")
    ] = None,
    format: Annotated[
        Literal["table", "csv", "json"], Option(help="JSON has one object a line.")
    ] = "table",
    param: Annotated[
        list[str] | None, Option(metavar="NAME=TEXT", help="Text that @NAME stands for.")
    ] = None,
    view_param: Annotated[
        list[str] | None, Option(metavar="NAME=TEXT", help="For a view's VIEW_PARAMETERS.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Show the plan, and run nothing.")] = False,
) -> None:
    """Run a GoogleSQL query, or open a prompt for them.

    Examples:
      ostraca sql "SELECT _key, profile['city'] AS city FROM users LIMIT 10"
      ostraca sql "SELECT profile FROM users WHERE _key = @who" --param who=ada --format json
      ostraca sql "SELECT * FROM users WHERE _key LIKE 'a%'" --explain
    """
    parameters, of_views = _pairs(param), _pairs(view_param)
    if "view_parameters" in parameters:
        raise InvalidArgument("a parameter cannot be named view_parameters")
    with target.open() as db:

        def run(text: str) -> None:
            if explain:
                print(_printable(db.explain(text, view_parameters=of_views, **parameters)))
            else:
                _PRINTERS[format](db.sql(text, view_parameters=of_views, **parameters))

        if query is not None:
            run(query)
        elif sys.stdin.isatty():
            from ostraca.cli.sql_prompt import converse

            converse(db, run)
        else:
            for statement in split_statements(_decoded(sys.stdin.buffer.read())):
                run(statement)


def _decoded(script: bytes) -> str:
    utf16 = script.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        return script.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise InvalidArgument(f"the queries are not UTF-8, at byte {error.start}") from None


def _pairs(words: list[str] | None) -> dict[str, str]:
    pairs = {}
    for word in words or ():
        name, equals, value = word.partition("=")
        if not equals:
            raise InvalidArgument(f"{word[:100]!r} is not a parameter: write NAME=TEXT")
        pairs[name.removeprefix("@")] = value
    return pairs


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else to_text(c) for c in text)


def _print_table(result: QueryResult) -> None:
    if result.is_plan:
        print(_printable("\n".join(line for (line,) in result)))
        return
    lines: Iterator[list[str]] = ([to_text(value) for value in row] for row in result)
    first = [[to_text(name) for name in result.columns], *islice(lines, _MEASURED_ROWS)]
    widths = [min(max(map(len, each)), _WIDEST_PADDING) for each in zip(*first, strict=True)]
    pads = [str.rjust if type.startswith(("INT", "FLOAT")) else str.ljust for type in result.types]
    for line in chain(first, lines):
        print(
            "  ".join(
                pad(text, n) for pad, text, n in zip(pads, line, widths, strict=True)
            ).rstrip()
        )


def _csv_field(value: object) -> bytes:
    if value is None:
        return b""
    if isinstance(value, dict | list | tuple):
        value = json.dumps(to_json(value), ensure_ascii=False)
    elif not isinstance(value, bytes | str):
        return to_text(value).encode()
    return readable_field(value if isinstance(value, bytes) else value.encode(), True) or b'""'


def _print_csv(result: QueryResult) -> None:
    for row in chain([result.columns], result):
        print(b",".join(map(_csv_field, row)).decode())


def _print_json(result: QueryResult) -> None:
    if len(set(result.columns)) < len(result.columns):
        raise InvalidArgument("JSON needs a name of its own for each column: add AS")
    for row in result:
        print_json(dict(zip(result.columns, map(to_json, row), strict=True)))


_PRINTERS: dict[str, Callable[[QueryResult], None]] = {
    "table": _print_table,
    "csv": _print_csv,
    "json": _print_json,
}
