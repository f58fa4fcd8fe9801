"""What the catalog knows of a materialized view."""

from msgspec import Struct

from ostraca.model.errors import FailedPrecondition

# The outputs that have a meaning of their own, and the family of all that name no other.
KEY = "_key"
TIMESTAMP = "_timestamp"
DEFAULT_FAMILY = "default"


class ViewColumn(Struct, frozen=True, array_like=True):
    name: str
    kind: str  # Of its SQL type. A MAP is a family of its own.

    @property
    def cell(self) -> tuple[str, str]:
        """The family and qualifier. The name `a.b` stands for `a:b`."""
        if self.kind == "MAP":
            return self.name, ""
        family, dot, qualifier = self.name.partition(".")
        return (family, qualifier) if dot else (DEFAULT_FAMILY, self.name)


class ViewDefinition(Struct, frozen=True, omit_defaults=True):
    """In the entry of the table that holds the view's rows."""

    query: str
    source: str  # The full name of the table that it reads.
    state: str  # That of the table in which its maintainer keeps what it needs.
    columns: tuple[ViewColumn, ...]
    key: tuple[int, ...]  # The columns that make up a row key, by their places.
    indexed: tuple[tuple[str, bytes], ...] = ()  # Of an index: the source's columns in its key.
    filled: bool = False  # Whether every row of the source has been read once.

    @property
    def has_plain_key(self) -> bool:
        """Whether the row key is one column, as it is."""
        return len(self.key) == 1 and self.columns[self.key[0]].name == KEY

    def refuse_unless_filled(self, name: str) -> None:
        if not self.filled:
            raise FailedPrecondition(f"the materialized view {name!r} is still being filled")


class Dependent(Struct, frozen=True, omit_defaults=True):
    """In the entry of the table that a view reads."""

    needs: tuple[str, ...]  # The families and attributes that must stay as they are.
    revision: int = 0  # Rises when rows may change without a record in the stream.
