"""Runs queries that read no table, and gives their values as the engine holds them."""

from ostraca.model.errors import InvalidArgument, NotFound, OutOfRange
from ostraca.runtime.context import BLOCKING
from ostraca.sql.execution.run import QueryRun, given, start_meter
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
    rows, program = [], statement.program
    try:
        run = QueryRun(given([[]]), program.stages, start_meter(program, {}, BLOCKING, 1 << 30))
        while not run.done:
            rows += run.step()
    except (InvalidArgument, OutOfRange) as error:
        return "failed", str(error)
    return [str(type) for _, type in statement.columns], rows
