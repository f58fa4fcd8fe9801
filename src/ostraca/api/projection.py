"""Choosing the cells that a read returns, without hiding the others from its conditions."""

from collections.abc import Iterator

from ostraca.model.filters import (
    BlockAll,
    Chain,
    ColumnRange,
    Condition,
    Filter,
    FirstCells,
    Interleave,
    Sink,
    SkipCells,
    chain,
)


def has_condition(filter: Filter) -> bool:
    return any(isinstance(term, Condition) for term in _terms(filter))


def projected(filter: Filter, choice: Filter) -> Filter:
    """`filter`, with `choice` applied on each way to its result just after the last predicate."""
    if isinstance(filter, BlockAll):
        return filter
    if not has_condition(filter):
        return chain(choice, filter)
    if isinstance(filter, Condition):
        branches = (projected(branch, choice) for branch in (filter.then, filter.otherwise))
        return Condition(filter.predicate, *branches)
    members = _members(filter)
    if isinstance(filter, Interleave):
        return Interleave([projected(member, choice) for member in members])
    last = max(at for at, member in enumerate(members) if has_condition(member))
    before = (_with_sinks_projected(member, choice) for member in members[:last])
    return Chain([*before, projected(members[last], choice), *members[last + 1 :]])


def tested_columns(filter: Filter) -> list[tuple[str, bytes | None]] | None:
    """The columns and families that the predicates need, or None if any cell may matter."""
    needed: list[tuple[str, bytes | None]] = []
    for term in _terms(filter):
        if isinstance(term, FirstCells | SkipCells):
            return None
        if isinstance(term, Condition):
            first = term.predicate
            while isinstance(first, Chain):
                first = first.filters[0]
            if not isinstance(first, ColumnRange):
                return None
            needed.append((first.family, first.start if first.end == first.start + b"\0" else None))
    return needed


def _with_sinks_projected(filter: Filter, choice: Filter) -> Filter:
    if isinstance(filter, Chain | Interleave):
        return type(filter)([_with_sinks_projected(member, choice) for member in filter.filters])
    return chain(choice, filter) if isinstance(filter, Sink) else filter


def _members(filter: Filter) -> tuple[Filter, ...]:
    if isinstance(filter, Condition):
        return (filter.predicate, filter.then, filter.otherwise)
    return filter.filters if isinstance(filter, Chain | Interleave) else ()


def _terms(filter: Filter) -> Iterator[Filter]:
    yield filter
    for member in _members(filter):
        yield from _terms(member)
