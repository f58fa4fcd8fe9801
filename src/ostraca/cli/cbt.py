"""`ostraca cbt`: the verbs of `cbt`, with its defaults and its output, for its scripts.

Ostraca's own commands differ on purpose: they ask before they delete, show only the newest
version, doubt a small number after `@`, and read `\\xNN` as a byte.
"""

import inspect
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import ostraca
from ostraca.api.database import Database
from ostraca.api.micros import Micros
from ostraca.api.mutations import add_to_cell, set_cell
from ostraca.cli.cbt_forms import split_flags, truth
from ostraca.cli.cbt_output import ValueFormats, show_families
from ostraca.cli.parameters import Argument
from ostraca.cli.read_options import Cells, Rows
from ostraca.cli.reading import print_rows
from ostraca.cli.schema import parse_family
from ostraca.cli.target import Target
from ostraca.integrations.files.fields import Rules
from ostraca.integrations.files.importing import Import, ImportOptions
from ostraca.integrations.files.inputs import find_inputs
from ostraca.integrations.files.sources import Dialect, Source
from ostraca.integrations.files.times import TimeReader
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import (
    PASS_ALL,
    FamilyRegex,
    Filter,
    QualifierRegex,
    StripValue,
    chain,
    interleave,
)

_CELL = re.compile(r"([^:]+:[^=]*)=(.*?)(?:@(-1|[0-9]{1,18}))?", re.DOTALL)
_OPTION = re.compile(r"([-a-z]+)=(.*)", re.DOTALL)
_READING = "columns cells-per-column format-file keys-only include-stats"

Options = dict[str, str]


def cbt(
    words: Annotated[list[str], Argument(metavar="[FLAG]... VERB [ARGUMENT]...")],
) -> None:
    """Run a command of cbt's as cbt would: with its output, all versions, and no questions.

    It finds the tables by -data DIR or -server HOST:PORT, the OSTRACA_ variables, or else
    BIGTABLE_EMULATOR_HOST. It takes the project and instance from ~/.cbtrc too.

    Examples:
      ostraca cbt -project my-project -instance my-instance read users prefix=a
    """
    flags, (verb, *rest) = split_flags(words)
    if verb == "version":
        print(f"ostraca {ostraca.__version__}")
        return
    if verb not in _VERBS:
        raise InvalidArgument(
            f"{verb!r} is not one of {', '.join(_VERBS)}. For instances, clusters and app "
            "profiles, run cbt itself against 'ostraca serve'"
        )
    run, names = _VERBS[verb]
    parameters = list(inspect.signature(run).parameters.values())[2:]
    fixed = sum(it.default is it.empty and it.kind is not it.VAR_POSITIONAL for it in parameters)
    arguments, options = rest[:fixed], {}
    for word in rest[fixed:]:
        option = _OPTION.fullmatch(word)
        if option and option[1] == "authorized-view" and arguments:
            arguments[0] += f"/{option[2]}"
        elif option and option[1] in [*names.split(), "app-profile"]:
            options[option[1]] = option[2]
        else:
            arguments.append(word)
    try:
        inspect.signature(run).bind(None, options, *arguments)
    except TypeError:
        usage = [it.name.upper() for it in parameters] + [f"[{it}=]" for it in names.split()]
        raise InvalidArgument(f"usage: cbt {verb} {' '.join(usage)}") from None
    with _target(flags | options).open(create=verb == "createtable") as db:
        run(db, options, *arguments)


def _target(flags: Options) -> Target:
    def variable(name: str) -> str:
        return flags.get(name) or os.environ.get(f"OSTRACA_{name.upper().replace('-', '_')}", "")

    def file(name: str) -> Path | None:
        return Path(variable(name)) if variable(name) else None

    settings = Path.home() / ".cbtrc"
    lines = settings.read_text().splitlines() if settings.exists() else []
    saved = {name.strip(): value.strip() for name, _, value in (it.partition("=") for it in lines)}
    named = variable("data") or variable("server")
    return Target(
        data=Path(flags["data"]) if "data" in flags else None,
        server=flags.get("server") if named else os.environ.get("BIGTABLE_EMULATOR_HOST"),
        project=variable("project") or saved.get("project", "local"),
        instance=variable("instance") or saved.get("instance", "local"),
        app_profile=variable("app-profile") or "default",
        token_file=file("token-file"),
        tls=truth("OSTRACA_TLS", variable("tls") or "false"),
        tls_ca=file("cert-file") or file("tls-ca"),
        tls_cert=file("tls-cert"),
        tls_key=file("tls-key"),
    )


def _ls(db: Database, options: Options, table: str = "") -> None:
    for line in [show_families(db.table(table).schema)] if table else db.tables():
        print(line)


def _createtable(db: Database, options: Options, table: str) -> None:
    families, splits = (
        filter(None, options.get(it, "").split(",")) for it in ("families", "splits")
    )
    keys = map(os.fsencode, splits)
    db.create_table(table, dict(map(parse_family, families)), splits=keys, granularity="millis")


def _setgcpolicy(db: Database, options: Options, table: str, family: str, *policy: str) -> None:
    db.table(table).set_gc_policy(family, " ".join(word for word in policy if word != "force"))


def _cells(words: tuple[str, ...]) -> list[tuple[bytes, bytes, Micros]]:
    """Each column, value and time. Go's client rounds times down to milliseconds."""
    now, cells = time.time_ns() // 1000, []
    for word in words:
        if (match := _CELL.fullmatch(word)) is None:
            raise InvalidArgument(f"{word[:100]!r} is not a cell: write FAMILY:COLUMN=VALUE")
        micros = now if match[3] in (None, "-1") else int(match[3])
        cells.append((os.fsencode(match[1]), os.fsencode(match[2]), Micros(micros // 1000 * 1000)))
    return cells


def _set(db: Database, options: Options, table: str, row: str, *cells: str) -> None:
    mutations = [set_cell(*cell) for cell in _cells(cells)]
    db.table(table).mutate(os.fsencode(row), mutations, allow_expired=True)


def _addtocell(db: Database, options: Options, table: str, row: str, *cells: str) -> None:
    try:
        mutations = [add_to_cell(column, int(value, 0), at) for column, value, at in _cells(cells)]
    except ValueError as error:
        raise InvalidArgument(f"addtocell takes whole numbers: {error}") from None
    db.table(table).mutate(os.fsencode(row), mutations, allow_expired=True)


def _read(db: Database, options: Options, table: str) -> None:
    _print(db, options, table, {})


def _lookup(db: Database, options: Options, table: str, row: str) -> None:
    _print(db, options, table, {"keys": [os.fsencode(row)]})


def _print(db: Database, options: Options, table: str, where: dict[str, Any]) -> None:
    source, count = db.table(table), options.get("count") or "0"
    if not count.isdecimal():
        raise InvalidArgument(f"count= takes a whole number, not {count!r}")
    cells = Cells(None, options.get("cells-per-column") or None)
    chosen = cells.arguments(source, Rows(regex=options.get("regex")), versions="all") | where
    chosen |= {it: os.fsencode(options[it]) for it in ("prefix", "start", "end") if options.get(it)}
    chosen |= {"limit": int(count) or None, "reverse": truth("reversed", options.get("reversed"))}
    if columns := [it for it in options.get("columns", "").split(",") if it]:
        chosen["filter"] = chain(chosen["filter"], interleave(*map(_column_filter, columns)))
    if truth("keys-only", options.get("keys-only")):
        chosen["filter"] = chain(chosen["filter"], StripValue())
    formats = ValueFormats.load(Path(file) if (file := options.get("format-file")) else None)

    def show(row: ostraca.Row) -> None:
        print(formats.show_row(row))

    if not print_rows(source.scan(**chosen), show, options.get("include-stats", "")) and where:
        print("-" * 40, '""', "", sep="\n")


def _column_filter(column: str) -> Filter:
    """Both halves are regular expressions. A name without a colon is a qualifier."""
    family, _, qualifier = column.rpartition(":")
    if ":" in family:
        raise InvalidArgument(f"{column!r} is not FAMILY:QUALIFIER")
    return chain(
        FamilyRegex(family) if family else PASS_ALL,
        QualifierRegex(os.fsencode(qualifier)) if qualifier else PASS_ALL,
    )


def _import(db: Database, options: Options, table: str, file: str) -> None:
    db.table(table)
    if (times := options.get("timestamp", "now")) not in ("now", "value-encoded"):
        raise InvalidArgument(f"timestamp= is now or value-encoded, not {times!r}")
    rules = Rules(
        family=options.get("column-family", ""),
        timestamp=time.time_ns() // 1_000_000 * 1000,
        times=TimeReader("" if times == "now" else "us"),
        value_encoded=times != "now",
    )
    sources = [Source(it, Dialect("csv", delimiter=",", header=True)) for it in find_inputs(file)]
    Import(db, table, sources, rules, ImportOptions(allow_repeats=True, allow_expired=True)).run()


def _deletecolumn(
    db: Database, options: Options, table: str, row: str, family: str, column: str
) -> None:
    db.table(table).delete(os.fsencode(row), [os.fsencode(f"{family}:{column}")])


# Each verb's function, and the options that it takes besides `app-profile`.
_VERBS: dict[str, tuple[Callable[..., object], str]] = {
    "addtocell": (_addtocell, ""),
    "count": (
        lambda db, it, table: print(
            db.table(table).count(prefix=os.fsencode(it.get("prefix", "")))
        ),
        "prefix",
    ),
    "createfamily": (
        lambda db, _, table, family: db.table(table).create_family(*parse_family(family)),
        "",
    ),
    "createtable": (_createtable, "families splits"),
    "deleteallrows": (lambda db, _, table: db.table(table).delete_all_rows(), ""),
    "deletecolumn": (_deletecolumn, ""),
    "deletefamily": (lambda db, _, table, family: db.table(table).delete_family(family), ""),
    "deleterow": (lambda db, _, table, row: db.table(table).delete(os.fsencode(row)), ""),
    "deletetable": (lambda db, _, table: db.delete_table(table), ""),
    "import": (_import, "column-family batch-size workers timestamp"),
    "lookup": (_lookup, _READING),
    "ls": (_ls, ""),
    "read": (_read, f"{_READING} start end prefix regex reversed count"),
    "set": (_set, ""),
    "setgcpolicy": (_setgcpolicy, ""),
}
