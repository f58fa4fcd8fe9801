"""Commands that list, create and change tables and families."""

from dataclasses import asdict
from typing import Annotated

from ostraca.api.arguments import to_micros
from ostraca.api.database import DeletedTable
from ostraca.api.family import Family
from ostraca.api.table import Table
from ostraca.cli.arguments import FamilyName, Json, TableName, Yes, parse_bytes, parse_list
from ostraca.cli.gc_explanation import explain
from ostraca.cli.parameters import Argument, Option
from ostraca.cli.printing import print_json, print_table, show_size, show_time
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm
from ostraca.model.errors import FamilyNotFound, InvalidArgument
from ostraca.model.filters import KEYS_ONLY
from ostraca.model.gc import parse_policy, tightens
from ostraca.model.names import check_id
from ostraca.model.schema import DEFAULT_GROUP, Aggregate, Granularity, KeyOrderName

_TYPES: dict[str, Aggregate | None] = {
    "": None,
    "intsum": "sum",
    "intmin": "min",
    "intmax": "max",
    "inthll": "hll",
}
_TYPES["stringutf8bytes"] = None  # cbt's name for text, which is stored as any bytes are.
_FAMILY_FORM = "NAME:POLICY:TYPE:GROUP"
_FAMILY_HELP = (
    "All but NAME is optional. POLICY is as for setgcpolicy, TYPE is intsum, intmin, intmax or "
    "inthll, and GROUP is a locality group."
)


@with_target
def ls(
    target: Target,
    table: Annotated[
        str | None, Argument(metavar="[TABLE]", help="List this table's families.")
    ] = None,
    deleted: Annotated[
        bool, Option("--deleted", help="List the tables that undeletetable can bring back.")
    ] = False,
    json: Json = False,
) -> None:
    """List the tables, or one table's families.

    Examples:
      ostraca ls
      ostraca ls users --json
      ostraca ls --deleted
    """
    with target.open() as db:
        if deleted:
            _list_deleted([it for it in db.deleted_tables() if table in (None, it.name)], json)
        elif table is not None:
            _describe(db.table(table), json)
        elif json:
            for name in db.tables():
                print_json({"table": name})
        else:
            for name in db.tables():
                print(name)


@with_target
def createtable(
    target: Target,
    table: TableName,
    families: Annotated[
        list[str] | None, Option(metavar=f"{_FAMILY_FORM},...", help=_FAMILY_HELP)
    ] = None,
    splits: Annotated[
        list[str] | None, Option(metavar="KEY,...", help="Start tablets at these keys.")
    ] = None,
    key_order: Annotated[KeyOrderName, Option(help="How row keys sort.")] = "bytewise",
    granularity: Annotated[Granularity, Option(help="Of timestamps.")] = "micros",
) -> None:
    """Create a table, and the data folder if there is none.

    Examples:
      ostraca createtable users families=profile:maxversions=3,visits:never:intsum
      ostraca createtable events 'families=log:maxage=30d||maxversions=1' splits=g,p
    """
    check_id("table", table)
    specs: dict[str, Family] = {}
    for item in parse_list(",".join(families or [])):
        name, family = parse_family(item)
        if specs.setdefault(name, family) is not family:
            raise InvalidArgument(f"the family {name!r} is named twice")
    keys = [parse_bytes(key) for key in parse_list(",".join(splits or []))]
    with target.open(create=True) as db:
        db.create_table(table, specs, splits=keys, key_order=key_order, granularity=granularity)


@with_target
def createfamily(
    target: Target,
    table: TableName,
    family: Annotated[str, Argument(metavar=_FAMILY_FORM, help=_FAMILY_HELP)],
) -> None:
    """Add a column family to a table.

    Examples:
      ostraca createfamily users notes
      ostraca createfamily users sessions:maxage=7d
    """
    with target.open() as db:
        db.table(table).create_family(*parse_family(family))


@with_target
def setgcpolicy(
    target: Target,
    table: TableName,
    family: FamilyName,
    policy: Annotated[
        list[str],
        Argument(
            metavar="POLICY...",
            help="maxversions=N and maxage=DURATION, joined by 'and' or 'or'; or never.",
        ),
    ],
    yes: Yes = False,
) -> None:
    """Choose which versions a family keeps. The rule applies to old cells too.

    With 'or', a cell is dropped when it is past either limit; with 'and', only when past both.

    Examples:
      ostraca setgcpolicy users profile maxversions=5
      ostraca setgcpolicy users profile maxage=30d and maxversions=1 --yes
    """
    words = [word for word in policy if word != "force"]  # cbt's way to say --yes.
    text = " ".join(words)
    new = parse_policy(text)
    with target.open() as db:
        changed = db.table(table)
        old = parse_policy(find_family(changed, family).gc)
        unasked = not yes and words == policy
        if unasked and tightens(old, new) and _has_cells(changed, family):
            confirm(
                f"Family {family!r} currently {explain(old)}. The new rule {explain(new)}, "
                "at once and for good.",
                yes=False,
            )
        changed.set_gc_policy(family, text, force=not unasked)
    print(f"Family {family!r} {explain(new)}.")


@with_target
def updatetable(
    target: Target,
    table: TableName,
    protected: Annotated[
        bool | None,
        Option(
            "--deletion-protection/--no-deletion-protection",
            help="Refuse to delete the table or its families.",
        ),
    ] = None,
    cache_reservation: Annotated[
        str | None, Option(metavar="SIZE", help="Keep this much of each node's cache for it.")
    ] = None,
    change_stream: Annotated[
        str | None, Option(metavar="DURATION", help="Keep every change this long; or off.")
    ] = None,
    restorable: Annotated[
        str | None,
        Option(metavar="DURATION", help="That, and allow restore --at as far back; or off."),
    ] = None,
    yes: Yes = False,
) -> None:
    """Change a table's deletion protection, reserved cache memory or change stream.

    Examples:
      ostraca updatetable users deletion-protection=true
      ostraca updatetable users --cache-reservation 64MiB
      ostraca updatetable users --restorable 7d
      ostraca updatetable users --change-stream off --yes
    """
    if (protected, cache_reservation, change_stream, restorable) == (None,) * 4:
        raise InvalidArgument(
            "say what to change: --deletion-protection, --cache-reservation, --change-stream or "
            "--restorable"
        )
    if change_stream is not None and restorable is not None:
        raise InvalidArgument("give only one of --change-stream and --restorable")
    with target.open() as db:
        if change_stream is not None or restorable is not None:
            _set_stream(db.table(table), change_stream, restorable, yes)
        if cache_reservation is not None:
            db.table(table).set_cache_reservation(cache_reservation)
        if protected is not None:
            db.table(table).set_deletion_protection(protected)


@with_target
def renametable(
    target: Target,
    table: TableName,
    new_name: Annotated[str, Argument(metavar="NAME", help="Its new name.")],
) -> None:
    """Give a table another name. No rows are copied.

    Examples:
      ostraca renametable users people
    """
    with target.open() as db:
        db.rename_table(table, new_name)


def _set_stream(table: Table, retention: str | None, restorable: str | None, yes: bool) -> None:
    if "off" not in (retention, restorable):
        table.set_change_stream(retention or restorable or "", restorable=bool(restorable) or None)
    elif (stream := table.change_stream) and (retention or stream.restorable):
        lost = "changes" if retention else "snapshots"
        confirm(f"This discards the {lost} that {table.name!r} has kept.", yes)
        table.set_change_stream(None if retention else stream.retention, restorable=False)


def find_family(table: Table, name: str) -> Family:
    """If it is missing, the error lists those that there are."""
    if name not in (families := table.families):
        others = ", ".join(families) or "none"
        raise FamilyNotFound(f"table {table.name!r} has no family {name!r}; it has: {others}")
    return families[name]


def _has_cells(table: Table, family: str) -> bool:
    return any(table.scan(columns=[family], filter=KEYS_ONLY, limit=1))


def parse_family(word: str) -> tuple[str, Family]:
    name, policy, kind, group = (*word.split(":", 3), "", "", "")[:4]
    if kind.lower() not in _TYPES:
        raise InvalidArgument(f"a family's type is intsum, intmin, intmax or inthll, not {kind!r}")
    return check_id("family", name, 64), Family(
        gc=policy or None, aggregate=_TYPES[kind.lower()], locality_group=group or DEFAULT_GROUP
    )


def _list_deleted(tables: list[DeletedTable], json: bool) -> None:
    rows = [
        (it.name, show_time(to_micros(it.deleted)), show_time(to_micros(it.expires)), it.size)
        for it in tables
    ]
    if json:
        for row in rows:
            print_json(dict(zip(("table", "deleted", "expires", "size"), row, strict=True)))
    else:
        header = ["Table", "Deleted", "Kept until", "Size"]
        print_table(header, [(*row[:3], show_size(row[3])) for row in rows])


def _describe(table: Table, json: bool) -> None:
    families = table.families
    if json:
        print_json(
            {
                "table": table.name,
                "key_order": table.key_order,
                "granularity": table.granularity,
                "deletion_protection": table.deletion_protection,
                "families": {name: asdict(family) for name, family in families.items()},
            }
        )
        return
    print_table(
        ["Family", "GC policy", "Type", "Locality group"],
        [
            [name, it.gc, f"int{it.aggregate}" if it.aggregate else "bytes", it.locality_group]
            for name, it in families.items()
        ],
    )
