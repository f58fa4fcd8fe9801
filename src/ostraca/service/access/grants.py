"""Rights, and what they are over: the whole server, an instance, a table, a view or a family."""

import re
from typing import Literal, Self, TypeAlias

from msgspec import Struct

from ostraca.model.errors import InvalidArgument
from ostraca.model.names import check_id, rows_path, short_name, split_rows_path

# `admin` includes the other two, and neither of those includes the other.
Right: TypeAlias = Literal["read", "write", "admin"]

# In Google's lists, the instance "-" stands for all of them, so no grant may name it.
_RESOURCE = re.compile(r"(projects/[^/]{1,128}/instances/(?!-(?:/|$))[^/]{1,128})(?:/tables/(.+))?")


class Grant(Struct, frozen=True, omit_defaults=True):
    """Follows names, so it holds for a table or family that is created later."""

    right: Right
    resource: str = (
        ""  # The full name of an instance, table or authorized view; or the whole server.
    )
    family: str = ""  # Of that table; or all of them.

    def __post_init__(self) -> None:
        table, view = split_rows_path(self.resource)
        match = _RESOURCE.fullmatch(table)
        if self.resource and not (match and self.resource.isprintable()):
            raise InvalidArgument(
                f"{self.resource[:400]!r} is not the full name of an instance or a table: "
                "projects/P/instances/I, or projects/P/instances/I/tables/T"
            )
        if match and match[2]:
            check_id("table", match[2])
        if view and (self.family or self.right == "admin"):
            raise InvalidArgument("a right to an authorized view is to read or write all of it")
        if self.family:
            check_id("family", self.family, 64)
            if not (match and match[2]):
                raise InvalidArgument("a right to a family must name the family's table")
        if not self.resource and self.right != "admin":
            raise InvalidArgument(f"a {self.right} right must name an instance or a table")

    @classmethod
    def parse(cls, right: Right, scope: str, instance: str) -> Self:
        """`scope` is `*`, `TABLE`, `TABLE:FAMILY` or `TABLE/VIEW`, or starts as a full name."""
        head, slash, last = scope.rpartition("/")
        name, colon, family = last.partition(":")
        if colon:
            check_id("family", family, 64)
        name = head + slash + name
        if "/" in head:
            return cls(right, name, family)
        return cls(right, instance if name == "*" else rows_path(instance, name), family)

    def covers(self, name: str) -> bool:
        """Whether the resource with this full name is the grant's own, or lies within it."""
        return not self.resource or f"{name}/".startswith(f"{self.resource}/")

    def scope(self, instance: str) -> str:
        """The shortest spelling that `parse` takes."""
        name = "*" if self.resource == instance else self.resource
        if name.startswith(f"{instance}/tables/"):
            name = short_name(name)
        return name + (f":{self.family}" if self.family else "")


ROOT = Grant("admin")
