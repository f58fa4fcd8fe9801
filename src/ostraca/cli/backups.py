"""Commands that copy tables to a backup, and back."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from typing import Annotated, Any

from ostraca.catalog.tables import TableChange
from ostraca.cli.arguments import TIME_FORMS, Json, Yes, parse_time
from ostraca.cli.backup_choice import TableNames, find_copies
from ostraca.cli.changes import confirm_rows, restore_moment_into, wanted_rows
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import counted, print_json, print_table
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import agrees, progress
from ostraca.integrations.backups.manifests import BackupManifest
from ostraca.integrations.backups.media import Medium, open_medium
from ostraca.integrations.backups.restoring import aged_families, restore_table, without_age_limit
from ostraca.integrations.backups.row_restoring import (
    WantedRows,
    check_fit,
    narrowed,
    restore_rows,
    unpacked,
)
from ostraca.integrations.backups.saving import Saver, prune, temporary_snapshot
from ostraca.integrations.backups.stored_files import Advance, verify
from ostraca.model.display import show_size, show_time
from ostraca.model.errors import (
    AlreadyExists,
    FailedPrecondition,
    InvalidArgument,
    NotFound,
    TableNotFound,
)
from ostraca.model.gc import format_policy
from ostraca.model.names import instance_path, split_table_path, table_path

_PLACE_HELP = "A folder, or s3://BUCKET/PREFIX, gs://… or az://…."

Tables = Annotated[
    list[str] | None,
    Argument(metavar="[TABLE]...", help="By default, every table of every instance."),
]


def _of_rows(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, panel="Some rows")


@with_target
def backup(
    target: Target,
    dest: Annotated[str, Argument(metavar="DEST", help=_PLACE_HELP)],
    tables: Tables = None,
    keep: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Then remove all but each table's N newest copies."),
    ] = None,
    quick: Annotated[
        bool, Option("--quick", help="Do not read back the files of earlier runs.")
    ] = False,
    json: Json = False,
) -> None:
    """Copy live tables to a folder or an object store. A repeat copies only what is new.

    Examples:
      ostraca backup /mnt/backups/shop
      ostraca backup s3://backups/shop users orders --keep 7
    """
    names = TableNames(target)
    medium = open_medium(dest)
    with target.open() as db, ExitStack() as held:
        chosen = [db.table_at(path).path for path in names.paths(tables)]
        paths = chosen or db.table_paths(names.scope)
        if not paths:
            raise NotFound("there are no tables to back up")
        saver = Saver(db, medium, recheck=not quick)
        # All at the start, so that the tables' copies are as close in time as can be.
        for snapshot in [held.enter_context(temporary_snapshot(db, path)) for path in paths]:
            name = names.show(snapshot.table.name)
            with _bar(f"Backing up {name}", snapshot.size) as advance:
                saved = saver.save(snapshot, advance)
            with suppress(TableNotFound):
                db.backups.note_backup(saved.table, saved.taken)
            if json:
                print_json(asdict(saved))
            else:
                print(
                    f"Backed up {name!r}: {show_size(saved.size)}, {show_size(saved.copied)} new."
                )
            if saved.replaced:
                replaced = counted(saved.replaced, "damaged file")
                print(f"warning: replaced {replaced} in {medium.url}", file=sys.stderr)
    if keep and (removed := prune(medium, paths, keep)) and not json:
        print(f"Removed {counted(removed, 'older backup')}.")


@with_target
def restore(
    target: Target,
    src: Annotated[str | None, Argument(metavar="[SRC]", help=_PLACE_HELP)] = None,
    tables: Tables = None,
    live: Annotated[
        str | None,
        Option("--table", metavar="TABLE", help="In place of SRC: this restorable table's past."),
    ] = None,
    new_name: Annotated[
        str | None, Option("--as", metavar="NAME", help="Give the one table this name.")
    ] = None,
    as_instance: Annotated[
        str | None, Option(metavar="ID", help="Put the tables of one instance in this one.")
    ] = None,
    into: Annotated[str | None, _of_rows("TABLE", "Write rows into this live table.")] = None,
    prefix: Annotated[str | None, _of_rows("KEY", "Rows whose keys start with this.")] = None,
    start: Annotated[str | None, _of_rows("KEY", "Rows from this key on.")] = None,
    end: Annotated[str | None, _of_rows("KEY", "Rows before this key.")] = None,
    replacing: Annotated[
        bool, Option("--replace", help="First empty each restored row.", panel="Some rows")
    ] = False,
    yes: Yes = False,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help=f"The moment, or the last copy by then: {TIME_FORMS}."),
    ] = None,
    age_limits: Annotated[
        bool | None,
        Option(
            "--keep-age-limits/--drop-age-limits",
            help="For families whose age limit would hide restored cells.",
        ),
    ] = None,
    listing: Annotated[bool, Option("--list", help="Only list the copies.")] = False,
    verifying: Annotated[
        bool, Option("--verify", help="Only check every byte that would be restored.")
    ] = False,
    json: Json = False,
) -> None:
    """Bring back tables with their data and schema, or some rows into a live table.

    Without --into, it never changes a table that exists. With --table and --at, it needs no
    backup, and gives the rows as they were just before that moment.

    Examples:
      ostraca restore /mnt/backups/shop --list
      ostraca restore s3://backups/shop users --as old-users --at 2d
      ostraca restore /mnt/backups/shop --as-instance staging
      ostraca restore /mnt/backups/shop users --into users --prefix 'guest#' --yes
      ostraca restore --table users --at 10m --as users-before
    """
    if sum(option is not None for option in (new_name, as_instance, into)) > 1:
        raise InvalidArgument("give only one of --as, --as-instance and --into")
    wanted = wanted_rows(prefix, start, end)
    if src is None or live is not None:
        name = into or new_name
        if src is not None or live is None or at is None or name is None:
            raise InvalidArgument(
                "name a backup as SRC, or else give --table, --at, and one of --as and --into"
            )
        if listing or verifying or age_limits is not None or (replacing and into is None):
            raise InvalidArgument("with --table, only --at, --as, --into and its options apply")
        _restore_moment(
            target, live, parse_time(at), name, bool(into), wanted, replacing, yes, json
        )
        return
    if into is None and (replacing or (prefix, start, end) != (None, None, None)):
        raise InvalidArgument("to restore some rows, name the table to write them to: --into TABLE")
    names = TableNames(target)
    medium = open_medium(src)
    copies = find_copies(
        medium, names, tables, None if at is None else parse_time(at), every=listing
    )
    if verifying:
        for copy in copies:
            with _bar(f"Verifying {names.show(copy.table.name)}", copy.size) as advance:
                for file in copy.files():
                    verify(medium, file, copy.digests[file.name], advance)
    if listing or verifying:
        _list(copies, names, json)
        if verifying and not json:
            print("Every byte is as it was written.")
        return
    if len(copies) > 1 and (new_name is not None or into is not None):
        raise InvalidArgument(
            f"{'--into' if into else '--as'} names one table: say which to restore"
        )
    if into is not None:
        count = _restore_rows(target, medium, copies[0], into, wanted, replacing, yes)
        if json:
            print_json({"table": into, "taken": copies[0].taken, "rows": count})
        else:
            when = show_time(copies[0].taken)
            print(f"Restored {counted(count, 'row')} from the copy of {when} into {into!r}.")
        return
    paths = [copy.table.name for copy in copies] if new_name is None else names.paths([new_name])
    if as_instance is not None:
        paths = _in_instance(paths, instance_path(target.project, as_instance))
    changes = [_age_changes(copy, names, age_limits) for copy in copies]
    with target.open(create=True) as db:
        for path in paths:
            with suppress(NotFound):
                db.table_at(path)
                raise AlreadyExists(
                    f"table {names.show(path)!r} already exists, so nothing was restored: "
                    "name the tables that you need, or give one another name with --as"
                )
        for copy, path, rules in zip(copies, paths, changes, strict=True):
            with _bar(f"Restoring {names.show(path)}", copy.size) as advance:
                restore_table(db, medium, copy, path, rules, advance)
            if json:
                print_json({"table": path, "taken": copy.taken, "size": copy.size})
            else:
                print(f"Restored {names.show(path)!r} as it was at {show_time(copy.taken)}.")


def _restore_moment(
    target: Target,
    table: str,
    moment: int,
    name: str,
    exists: bool,
    wanted: WantedRows,
    replacing: bool,
    yes: bool,
    json: bool,
) -> None:
    report: dict[str, object] = {"table": name, "taken": moment}
    what = repr(table)
    with target.open() as db:
        if exists:
            count = restore_moment_into(db, table, moment, name, wanted, replacing, yes)
            report["rows"], what = count, f"{counted(count, 'row')} of {what}"
        else:
            with progress("Replaying"):
                db.restore_table(table, name, at=moment, **vars(wanted))
    if json:
        print_json(report)
    else:
        print(f"Restored {what} from just before {show_time(moment)} into {name!r}.")


def _in_instance(paths: list[str], instance: str) -> list[str]:
    parts = [split_table_path(path) for path in paths]
    if len(sources := sorted({source for source, _ in parts})) > 1:
        raise InvalidArgument(
            f"the backup has several instances, such as {sources[0]} and {sources[1]}: "
            "choose one with --project and --instance, or name its tables"
        )
    return [table_path(instance, name) for _, name in parts]


def _restore_rows(
    target: Target,
    medium: Medium,
    copy: BackupManifest,
    into: str,
    wanted: WantedRows,
    replacing: bool,
    yes: bool,
) -> int:
    copy = narrowed(copy, wanted)
    with target.open() as db, ExitStack() as held:
        table = db.table(into)
        check_fit(copy.table.schema, table)
        with _bar(f"Fetching {copy.table.short_name}", copy.size) as advance:
            source = held.enter_context(unpacked(medium, copy, advance))
        count = source.count(**vars(wanted))
        confirm_rows(count, into, replacing, yes)
        for family in aged_families(copy, time.time_ns() // 1000):
            print(f"warning: an age limit may hide old cells of {family.name!r}", file=sys.stderr)
        db.backups.note_restore(table.path, copy.taken, count)
        with progress("Writing"):
            return restore_rows(source, table, wanted, replacing)


def _age_changes(copy: BackupManifest, names: TableNames, keep: bool | None) -> list[TableChange]:
    aged = aged_families(copy, time.time_ns() // 1000)
    if keep or not aged:
        return []
    rules = ", ".join(f"{family.name!r} ({format_policy(family.gc)})" for family in aged)
    danger = (
        f"Cells of {names.show(copy.table.name)!r} have aged since the backup, and may be "
        f"hidden and then dropped by the age limit of {rules}."
    )
    if keep is None and not agrees(f"{danger} Restore without the limit?"):
        raise FailedPrecondition(
            f"nothing was restored. {danger} To restore without the limit, add "
            "--drop-age-limits; to let those cells go, --keep-age-limits."
        )
    return [without_age_limit(family) for family in aged]


def _list(copies: list[BackupManifest], names: TableNames, json: bool) -> None:
    if json:
        for copy in copies:
            print_json({"table": copy.table.name, "taken": copy.taken, "size": copy.size})
        return
    print_table(
        ["Table", "Taken", "Size"],
        [[names.show(it.table.name), show_time(it.taken), show_size(it.size)] for it in copies],
    )


@contextmanager
def _bar(label: str, total: int) -> Iterator[Advance]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        show(done, max(done, total))

    with progress(label, "bytes") as show:
        yield advance
