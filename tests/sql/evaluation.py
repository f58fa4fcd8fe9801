"""Runs queries that read no table, and gives their values as the engine holds them."""

from ostraca.model.errors import InvalidArgument, NotFound, OutOfRange
from ostraca.runtime.context import BLOCKING
from ostraca.sql.engine import QueryEngine
from ostraca.sql.statement import Statement

REFUSED = "refused"


def no_tables(name, by_view):
    raise NotFound(name)


def outcome(query):
    """The result's types and rows, or the kind of failure and its message."""
    try:
        statement = Statement(query, (), no_tables)
    except InvalidArgument as error:
        return REFUSED, str(error)
    rows = []
    try:
        run = QueryEngine(1 << 30).open(statement, {}, None, BLOCKING).run
        while not run.done:
            rows += run.step()
    except (InvalidArgument, OutOfRange) as error:
        return "failed", str(error)
    return [str(type) for _, type in statement.columns], rows
