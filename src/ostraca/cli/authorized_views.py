"""`ostraca authview`."""

from collections.abc import Iterable
from typing import Annotated, Any

from ostraca.cli.arguments import Json, TableName, Yes, parse_bytes
from ostraca.cli.parameters import Argument, Group, Option
from ostraca.cli.printing import print_json, print_table
from ostraca.cli.target import Target, with_target
from ostraca.cli.terminal import confirm
from ostraca.model.authorized_views import AuthorizedView
from ostraca.model.escapes import escape

authview = Group("authview", help="Name parts of a table, to which tokens can be held.")

Name = Annotated[str, Argument(metavar="VIEW", help="The authorized view's name.")]


@authview.subcommand()
@with_target
def create(
    target: Target,
    table: TableName,
    name: Name,
    row_prefix: Annotated[
        list[str], Option(metavar="PREFIX", help="Rows that start so. '' is every row.")
    ],
    column: Annotated[
        list[str] | None, Option(metavar="FAMILY[:QUALIFIER]", help="A family or a column.")
    ] = None,
    column_prefix: Annotated[
        list[str] | None, Option(metavar="FAMILY:PREFIX", help="Columns that start so.")
    ] = None,
    protect: Annotated[bool, Option("--protect", help="Refuse to delete it.")] = False,
    replace: Annotated[bool, Option("--replace", help="If it exists, define it anew.")] = False,
) -> None:
    """Create an authorized view. Other commands and tokens then name it as TABLE/VIEW.

    Repeat an option for several.

    Examples:
      ostraca authview create users support --row-prefix a --column profile:city
    """
    with target.open() as db:
        db.table(table).create_authorized_view(
            name,
            row_prefixes=map(parse_bytes, row_prefix),
            columns=map(parse_bytes, column or ()),
            column_prefixes=map(parse_bytes, column_prefix or ()),
            deletion_protection=protect,
            replace=replace,
        )


@authview.subcommand("list")
@with_target
def list_(target: Target, table: TableName, json: Json = False) -> None:
    """List a table's authorized views."""
    with target.open() as db:
        views = [_described(*each) for each in db.table(table).authorized_views().items()]
    if json:
        for view in views:
            print_json(view)
    else:
        header = ["VIEW", "ROW PREFIXES", "COLUMNS", "COLUMN PREFIXES", "PROTECTED"]
        print_table(header, ([_shown(value) for value in view.values()] for view in views))


@authview.subcommand()
@with_target
def delete(target: Target, table: TableName, name: Name, yes: Yes = False) -> None:
    """Delete an authorized view. No row changes."""
    with target.open() as db:
        if name in db.table(table).authorized_views():
            confirm(f"Calls through the authorized view {name!r} will fail.", yes)
        db.table(table).delete_authorized_view(name)


def _described(name: str, view: AuthorizedView) -> dict[str, Any]:
    def spelled(family: str, qualifiers: Iterable[bytes]) -> list[str]:
        return [f"{family}:{escape(each)}" for each in qualifiers]

    columns, prefixes = [], []
    for family, each in view.families.items():
        columns += [family] * (b"" in each.prefixes) + spelled(family, each.qualifiers)
        prefixes += spelled(family, filter(None, each.prefixes))
    return {
        "name": name,
        "row_prefixes": [escape(prefix) for prefix in view.row_prefixes],
        "columns": columns,
        "column_prefixes": prefixes,
        "deletion_protection": view.deletion_protection,
    }


def _shown(value: str | bool | list[str]) -> str:
    if isinstance(value, list):
        return " ".join(each or "''" for each in value)
    return value if isinstance(value, str) else "yes" if value else "no"
