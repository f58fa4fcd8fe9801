"""Prepares queries, and keeps the latest of them ready."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TypeAlias

import msgspec
import xxhash

from ostraca.catalog.tables import TableEntry
from ostraca.model.errors import InvalidArgument, NotFound
from ostraca.runtime.context import BLOCKING, Context
from ostraca.sql import plan as p
from ostraca.sql.analysis.analyzer import Finder, analyze
from ostraca.sql.execution.program import Program
from ostraca.sql.messages import PLAN_COLUMNS
from ostraca.sql.planning.optimizer import optimize
from ostraca.sql.planning.splitting import split
from ostraca.sql.syntax.lexer import QueryRefused
from ostraca.sql.syntax.parser import parse
from ostraca.sql.types import UNTYPED, SqlType

# Names in lower case.
ParameterTypes: TypeAlias = tuple[tuple[str, SqlType], ...]


class Statement:
    """A checked query, for the tables and views that `find` gave when it was made.

    With `loose`, a parameter converts as a literal would, so that text can stand for bytes.
    `view` names the view that the query is to define, if any. `context` is checked for each term,
    and between the passes over them, each of which the limits on a query keep short.
    """

    def __init__(
        self,
        text: str,
        types: ParameterTypes,
        find: Finder,
        loose: bool = False,
        explain: bool = False,
        view: str = "",
        context: Context = BLOCKING,
    ) -> None:
        self._found: list[tuple[str, bool, TableEntry | str]] = []

        def noted(name: str, by_view: bool) -> TableEntry | str:
            self._found.append((name, by_view, found := find(name, by_view)))
            return found

        try:
            query = parse(text)
            parameters = {name: _parameter(name, type, loose) for name, type in types}
            plan = analyze(query, parameters, noted, view, context)
        except QueryRefused as fault:
            raise fault.located(text) from None
        table = self._found[-1][2] if self._found else None
        self.table = table if isinstance(table, TableEntry) else None
        self.by_view = len(self._found) > 1  # Whether a view reads the table, with its own rights.
        self.plan = optimize(plan, not self.table or self.table.schema.key_order == "bytewise")
        context.check()
        self.program = Program(self.plan, self.table)
        self.types = dict(types)
        self.explain = explain or query.explain
        self.columns = [(name, column.type) for name, column in self.plan.outputs]
        if self.explain:
            self.columns = PLAN_COLUMNS
        self.size = 4096 + 8 * len(text) + 512 * self.program.size
        # Whether rows come out as they are read, so that a run can stop and resume.
        self.streams = all(isinstance(s, (*p.ROW_STEPS, p.LimitStep)) for s in self.plan.steps)

    @cached_property
    def gathering(self) -> Program | None:
        """In a cluster, what is left to do with the rows that `fragment` gives."""
        return Program(parts[1], None) if (parts := split(self.plan)) else None

    @cached_property
    def fragment(self) -> bytes:
        """The plan for the owner of each tablet, in MessagePack."""
        return msgspec.msgpack.encode(parts[0]) if (parts := split(self.plan)) else b""

    def is_current(self, find: Callable[[str, bool], object]) -> bool:
        try:
            for name, by_view, found in self._found:
                if (now := find(name, by_view)) is not found and now != found:
                    return False
        except NotFound:
            return False
        return True

    @cached_property
    def fingerprint(self) -> int:
        """Changes if the result's columns do, or what a family, table or view's name means."""
        scan, table = self.plan.scan, self.table
        read = {each.name for each in scan.columns} if scan else ()
        families = [f.id for f in table.schema.families if f.name in read] if table else []
        meanings = [found if isinstance(found, str) else found.id for *_, found in self._found]
        return xxhash.xxh64_intdigest(msgspec.msgpack.encode((self.columns, families, meanings)))


def _parameter(name: str, type: SqlType, loose: bool) -> p.Expression:
    """Python's None says no more of its type than NULL does."""
    return p.Constant(type, None, True) if type == UNTYPED else p.ParameterRef(type, name, loose)


def parameter_types(types: Mapping[str, SqlType]) -> ParameterTypes:
    lowered = {name.lower(): type for name, type in types.items()}
    if len(lowered) < len(types):
        raise InvalidArgument("two parameters have names that differ only in letter case")
    if any(name.startswith((":", "$")) for name in lowered):
        raise InvalidArgument("a parameter's name cannot start with ':' or '$'")
    return tuple(sorted(lowered.items()))
