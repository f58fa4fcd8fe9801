"""Names of tables, families and app profiles."""

import re
from functools import lru_cache

from ostraca.model.errors import InvalidArgument

_ID = re.compile(r"[_a-zA-Z0-9][-_.a-zA-Z0-9]*")
AUTHORIZED_VIEWS = "/authorizedViews/"  # Between a table's full name and a view's own.
_TABLE_PATH = re.compile(r"(projects/[^/]{1,128}/instances/[^/]{1,128})/tables/(.*)", re.DOTALL)


def check_id(kind: str, name: str, longest: int = 50) -> str:
    if len(name) > longest or not _ID.fullmatch(name):
        raise InvalidArgument(
            f"{name[:100]!r} is not a valid {kind} name: use 1 to {longest} letters, digits, "
            "'_', '-' and '.', not starting with '-' or '.'"
        )
    return name


# Cached, because data requests carry these two.


@lru_cache(maxsize=1024)
def check_family_id(name: str) -> str:
    return check_id("family", name, 64)


@lru_cache(maxsize=1024)
def check_profile_id(name: str) -> str:
    return check_id("app profile", name)


def instance_path(project: str, instance: str) -> str:
    return f"projects/{project}/instances/{instance}"


def table_path(instance: str, table: str) -> str:
    """The full name of `table` in the instance with the path `instance`."""
    return f"{instance}/tables/{check_id('table', table)}"


def rows_path(instance: str, name: str) -> str:
    """The full name of a table, or of an authorized view, which is spelled `TABLE/VIEW`."""
    table, slash, view = name.partition("/")
    path = table_path(instance, table)
    return path + AUTHORIZED_VIEWS + check_id("authorized view", view) if slash else path


def split_rows_path(path: str) -> tuple[str, str]:
    """The table's full name, and the name of the authorized view if `path` is that of one."""
    if AUTHORIZED_VIEWS not in path:
        return path, ""
    match path.split("/", 7):
        case [*table, "authorizedViews", view] if len(table) == 6:
            return "/".join(table), check_id("authorized view", view)
    return path, ""


def short_name(path: str) -> str:
    """What `rows_path` takes to make `path`."""
    table, view = split_rows_path(path)
    return split_table_path(table)[1] + (view and f"/{view}")


def materialized_table(view: str) -> str:
    """The full name of the table that holds the rows of the view with this one of Google's."""
    match view.split("/", 5):
        case ["projects", project, "instances", instance, "materializedViews", id]:
            return f"{instance_path(project, instance)}/tables/{check_id('materialized view', id)}"
    raise InvalidArgument(
        f"{view[:400]!r} is not a view's full name: projects/P/instances/I/materializedViews/V"
    )


def materialized_path(table: str) -> str:
    return "/materializedViews/".join(split_table_path(table))


def view_path(instance: str, view: str) -> str:
    return f"{instance}/logicalViews/{check_id('logical view', view, 128)}"


def split_view_path(path: str) -> tuple[str, str]:
    """The instance's path and the view's own name."""
    instance, _, view = path.partition("/logicalViews/")
    if not _TABLE_PATH.fullmatch(f"{instance}/tables/"):
        raise InvalidArgument(
            f"{path[:400]!r} is not a view's full name: projects/P/instances/I/logicalViews/V"
        )
    return instance, check_id("logical view", view, 128)


def split_table_path(path: str) -> tuple[str, str]:
    """The instance's path and the table's own name."""
    match = _TABLE_PATH.fullmatch(path)
    if match is None:
        raise InvalidArgument(
            f"{path[:400]!r} is not a table's full name: projects/P/instances/I/tables/T"
        )
    return match[1], check_id("table", match[2])
