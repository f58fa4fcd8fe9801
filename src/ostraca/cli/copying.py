"""The command that copies tables between Ostraca, Cloud Bigtable and HBase."""

import hashlib
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from ostraca.cli.arguments import Json
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import counted, print_json
from ostraca.cli.terminal import progress
from ostraca.cli.transfer import SameMillisecondOption, report_rounding
from ostraca.integrations.copying.copier import Copied, Copier
from ostraca.integrations.copying.places import identity, open_place
from ostraca.integrations.copying.verifying import Compared, compare
from ostraca.model.errors import Error, FailedPrecondition, InvalidArgument
from ostraca.model.escapes import escape
from ostraca.model.names import check_id

_PLACES = "A folder, HOST:PORT, bigtable://PROJECT/INSTANCE or hbase://HOST:PORT."


def copy(
    origin: Annotated[str, Option("--from", metavar="PLACE", help=_PLACES)],
    destination: Annotated[str, Option("--to", metavar="PLACE", help="Likewise.")],
    tables: Annotated[
        list[str] | None,
        Argument(metavar="[TABLE]...", help="By default, all. OLD=NEW renames the copy."),
    ] = None,
    verify: Annotated[
        bool, Option("--verify", help="Then compare both sides, and name rows that differ.")
    ] = False,
    verify_only: Annotated[
        bool, Option("--verify-only", help="Only compare; write nothing.")
    ] = False,
    merge: Annotated[
        bool, Option("--merge", help="Write into tables that already have rows.")
    ] = False,
    same_millisecond: SameMillisecondOption = "stop",
    workers: Annotated[int, Option(min=1, max=256, help="Key ranges at a time.")] = 4,
    state: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where to note progress, if not in the current folder."),
    ] = None,
    json: Json = False,
) -> None:
    """Copy tables, with their rules and every version. If it stops, run it again to go on.

    A place takes options as a URL does: 'HOST:PORT?instance=shop&tls-ca=ca.pem&token-file=token'.

    Examples:
      ostraca copy --from bigtable://my-project/my-instance --to data --verify
      ostraca copy users --from hbase://thrift.example:9090 --to 127.0.0.1:8086
    """
    ends = identity(origin), identity(destination)
    digest = hashlib.sha256("\0".join(ends).encode(errors="replace")).hexdigest()
    state = state or Path(f"ostraca-copy-{digest[:12]}.json")
    with ExitStack() as stack:
        source = target = stack.enter_context(closing(open_place(origin)))
        pairs = [_names(word, destination) for word in tables or source.tables()]
        if not pairs:
            raise FailedPrecondition(f"{origin} has no tables: check its ?project= and &instance=")
        if len({new for _, new in pairs}) < len(pairs):
            raise InvalidArgument("two tables would be copied to one name")
        if ends[0] != ends[1]:
            target = stack.enter_context(closing(open_place(destination, create=not verify_only)))
        elif any(old == new for old, new in pairs):
            raise InvalidArgument(
                "--from and --to are the same: name each copy, as in users=users2"
            )
        if not verify_only:
            copier = Copier(
                source,
                target,
                state,
                workers=workers,
                merge=merge,
                same_millisecond=same_millisecond,
            )
            _copy_all(copier, pairs, json)
        unequal = []
        for pair in pairs if verify or verify_only else []:
            with progress(f"Comparing {pair[0]}", "rows") as show:
                found = compare(source, target, pair, workers, same_millisecond, show)
            _print_compared(pair[0], found, json)
            unequal += [pair[0]] if found.differences or found.more else []
    if unequal:
        raise FailedPrecondition(f"the two sides differ in: {', '.join(unequal)}")


def _names(word: str, destination: str) -> tuple[str, str]:
    old, _, new = word.partition("=")
    if ":" in (new or old) and not destination.startswith("hbase://"):
        raise InvalidArgument(
            f"{old!r} has an HBase namespace: name its copy, as in {old}={old.replace(':', '.')}"
        )
    check_id("table", (new or old).rpartition(":")[2])
    return old, new or old


def _copy_all(copier: Copier, pairs: list[tuple[str, str]], json: bool) -> None:
    for pair in pairs:
        copier.check(*pair)
    try:
        for old, new in pairs:
            with progress(f"Copying {old}", "rows") as show:
                copied = copier.copy(old, new, show)
            _print_copied(old, copied, json)
    except (Error, KeyboardInterrupt) as error:
        error.add_note("The copy is not complete. Run it again, in this folder, to go on.")
        raise
    copier.finish()


def _print_copied(table: str, copied: Copied, json: bool) -> None:
    if json:
        print_json({"table": table, "rows": copied.rows, "cells": copied.cells})
    else:
        rest = ", going on from an earlier run" if copied.resumed else ""
        amount = f"{counted(copied.rows, 'row')} ({counted(copied.cells, 'cell')})"
        print(f"Copied {amount} of {table!r}{rest}.", flush=True)
    report_rounding(copied.times)
    for note in copied.notes:
        print(f"note: in the copy of {table!r}, {note}", file=sys.stderr)


def _print_compared(table: str, found: Compared, json: bool) -> None:
    if json:
        rows = [{"key": escape(key), "is": how} for key, how in found.differences]
        print_json(
            {"table": table, "compared": found.rows, "differences": rows, "more": found.more}
        )
        return
    for key, how in found.differences:
        print(f"{how:9}  {table}  {escape(key)}")
    if found.differences:
        least = "at least " if found.more else ""
        print(
            f"The two sides of {table!r} differ in {least}{counted(len(found.differences), 'row')}."
        )
    elif found.more:
        print(f"{table!r} changed while it was being compared.")
    else:
        print(f"Both sides have the same {counted(found.rows, 'row')} of {table!r}.")
