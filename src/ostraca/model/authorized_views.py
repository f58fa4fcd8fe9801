"""Authorized views: named parts of a table, to which a token can be held."""

from collections.abc import Mapping

from msgspec import Struct, field

from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import KIB, MAX_KEY_BYTES, MAX_QUALIFIER_BYTES
from ostraca.model.names import check_family_id, check_id
from ostraca.model.ranges import KeyRange, single_key, union, with_prefix

MAX_TERMS = 100  # Row prefixes, qualifiers and qualifier prefixes, in one view.
# In one table, whose entry holds them all.
MAX_VIEWS = 1000
MAX_BYTES = 256 * KIB
_TERM_BYTES = 8


class FamilySubset(Struct, frozen=True, omit_defaults=True):
    """Some columns of a family. The empty prefix stands for all of them."""

    qualifiers: tuple[bytes, ...] = ()
    prefixes: tuple[bytes, ...] = ()

    def has(self, qualifier: bytes) -> bool:
        return qualifier in self.qualifiers or qualifier.startswith(self.prefixes)

    def ranges(self) -> list[KeyRange]:
        """Of qualifiers, sorted and disjoint."""
        return union([*map(single_key, self.qualifiers), *map(with_prefix, self.prefixes)])


class AuthorizedView(Struct, frozen=True, omit_defaults=True):
    """The columns that `families` name, in the rows whose keys start with one of `row_prefixes`."""

    row_prefixes: tuple[bytes, ...] = ()
    families: dict[str, FamilySubset] = field(default_factory=dict)
    deletion_protection: bool = False


def check_views(views: Mapping[str, AuthorizedView]) -> None:
    """Raise unless one table may have all of these, by their names."""
    size = 0
    for name, view in views.items():
        check_id("authorized view", name)
        columns = [q for each in view.families.values() for q in (*each.qualifiers, *each.prefixes)]
        if max(len(view.row_prefixes) + len(columns), len(view.families)) > MAX_TERMS:
            raise InvalidArgument(
                f"an authorized view has at most {MAX_TERMS} row prefixes, qualifiers and "
                "qualifier prefixes"
            )
        if any(len(prefix) > MAX_KEY_BYTES for prefix in view.row_prefixes):
            raise InvalidArgument(f"a row prefix has at most {MAX_KEY_BYTES} bytes")
        if any(len(qualifier) > MAX_QUALIFIER_BYTES for qualifier in columns):
            raise InvalidArgument(f"a qualifier has at most {MAX_QUALIFIER_BYTES} bytes")
        terms = (name, *map(check_family_id, view.families), *view.row_prefixes, *columns)
        size += sum(len(term) + _TERM_BYTES for term in terms)
    if len(views) > MAX_VIEWS or size > MAX_BYTES:
        raise InvalidArgument(
            f"a table has at most {MAX_VIEWS} authorized views, of {MAX_BYTES} bytes together"
        )
