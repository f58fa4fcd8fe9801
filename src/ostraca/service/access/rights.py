# Compiled by mypyc.
"""What a set of grants allows on one table."""

from collections.abc import Sequence
from typing import final

from ostraca.model.errors import PermissionDenied
from ostraca.model.mutations import APPEND, DELETE_ROW, INCREMENT, Mutation
from ostraca.service.access.grants import Grant, Right


@final
class Families:
    """Some families of a table, or the table as a whole."""

    def __init__(self, grants: Sequence[Grant]) -> None:
        self.names = frozenset(grant.family for grant in grants)
        self.whole = "" in self.names

    def has(self, family: str) -> bool:
        return self.whole or family in self.names


@final
class TableRights:
    """A refusal depends only on names, never on what exists or is stored."""

    def __init__(self, caller: str, grants: Sequence[Grant], table: str) -> None:
        self._caller = caller
        self._table = table
        grants = [grant for grant in grants if grant.covers(table)]
        self.see = Families(grants)
        self.read = Families([grant for grant in grants if grant.right != "write"])
        self.write = Families([grant for grant in grants if grant.right != "read"])
        self.admin = Families([grant for grant in grants if grant.right == "admin"])

    def require(self, right: Right, family: str = "") -> None:
        """With no family, the right to the table as a whole."""
        held = self.read if right == "read" else self.write if right == "write" else self.admin
        if not held.has(family):
            part = f"family {family[:100]!r}" if family else "the whole"
            raise refusal(self._caller, f"{right} right to {part} of {self._table[:400]}")

    def require_some(self, families: Families, right: str = "right") -> None:
        if not families.names:
            raise refusal(self._caller, f"{right} to {self._table[:400]}")

    def check_mutations(self, mutations: list[Mutation]) -> None:
        for mutation in mutations:
            kind = mutation.kind
            self.require("write", "" if kind == DELETE_ROW else mutation.family)
            if kind == INCREMENT or kind == APPEND:  # These answer with the cell.
                self.require("read", mutation.family)


def refusal(caller: str, lacking: str) -> PermissionDenied:
    return PermissionDenied(f"token {caller!r} has no {lacking}")
