"""Garbage-collection rules: which versions of a column a family keeps."""

import re
from typing import TypeAlias

from msgspec import Struct

from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_GC_RULE_DEPTH, MAX_GC_RULE_TERMS, MAX_TIMESTAMP


class MaxVersions(Struct, frozen=True, tag=True):
    count: int


class MaxAge(Struct, frozen=True, tag=True):
    micros: int


class AnyOf(Struct, frozen=True, tag=True):
    """A union: drops what any member would drop."""

    rules: "tuple[GcRule, ...]"


class AllOf(Struct, frozen=True, tag=True):
    """An intersection: drops only what every member would drop."""

    rules: "tuple[GcRule, ...]"


GcRule: TypeAlias = MaxVersions | MaxAge | AnyOf | AllOf

# (versions, age): drops a cell that has `versions` newer ones and is older than `age`
# microseconds. A zero means that this half always holds.
Clause: TypeAlias = tuple[int, int]

_UNITS = {"d": 86_400_000_000, "h": 3_600_000_000, "m": 60_000_000, "s": 1_000_000}
_UNITS |= {"ms": 1000, "us": 1}
_DURATION = re.compile(rf"([0-9]{{1,19}})({'|'.join(_UNITS)})")
_TOKEN = re.compile(r"[()]|&&|\|\||[^\s()&|]+|\S")
_OPERATORS: dict[str, type[AnyOf] | type[AllOf]] = {
    "or": AnyOf,
    "||": AnyOf,
    "and": AllOf,
    "&&": AllOf,
}


def check_rule(rule: GcRule, depth: int = 1) -> int:
    """Raise unless `rule` is within its limits, and return its number of terms."""
    if depth > MAX_GC_RULE_DEPTH:
        raise InvalidArgument(f"a GC rule may nest at most {MAX_GC_RULE_DEPTH} deep")
    if isinstance(rule, MaxVersions):
        if not 1 <= rule.count < 2**31:
            raise InvalidArgument(f"maxversions must be from 1 to {2**31 - 1}, not {rule.count}")
        return 1
    if isinstance(rule, MaxAge):
        if not 1000 <= rule.micros <= MAX_TIMESTAMP:
            raise InvalidArgument("maxage must be at least 1 ms, and below 292,000 years")
        return 1
    terms = sum(check_rule(member, depth + 1) for member in rule.rules)
    if terms > MAX_GC_RULE_TERMS:
        raise InvalidArgument(f"a GC rule may have at most {MAX_GC_RULE_TERMS} terms")
    return terms


def clauses(rule: GcRule | None) -> tuple[Clause, ...]:
    """The rule as a flat union of clauses, none of which another makes redundant."""
    if rule is None:
        return ()
    if isinstance(rule, MaxVersions):
        return ((rule.count, 0),)
    if isinstance(rule, MaxAge):
        return ((0, rule.micros),)
    members = [clauses(member) for member in rule.rules]
    if isinstance(rule, AnyOf) or not members:
        return _pruned([clause for member in members for clause in member])
    product = members[0]
    for member in members[1:]:
        product = _pruned([(max(v, w), max(a, b)) for v, a in product for w, b in member])
    return product


def tightens(old: GcRule | None, new: GcRule | None) -> bool:
    """Whether `new` could drop a cell that `old` keeps."""
    return not all(
        any(old_versions <= versions and old_age <= age for old_versions, old_age in clauses(old))
        for versions, age in clauses(new)
    )


def _pruned(union: list[Clause]) -> tuple[Clause, ...]:
    kept: list[Clause] = []
    for versions, age in sorted(union):
        if not kept or age < kept[-1][1]:
            kept.append((versions, age))
    return tuple(kept)


def parse_duration(text: str) -> int:
    """Microseconds in a duration such as `30d`."""
    match = _DURATION.fullmatch(text)
    if match is None:
        raise InvalidArgument(
            f"{text[:50]!r} is not a duration: write a whole number and one of "
            f"{', '.join(_UNITS)}, as in 30d"
        )
    return int(match[1]) * _UNITS[match[2]]


def format_duration(micros: int) -> str:
    return next(f"{micros // size}{unit}" for unit, size in _UNITS.items() if micros % size == 0)


def parse_policy(text: str) -> GcRule | None:
    """Read a policy in `cbt`'s spelling, such as `maxversions=3 or maxage=30d`, or `never`."""
    tokens = _TOKEN.findall(text.lower())[::-1]
    if tokens == ["never"]:
        return None
    try:
        rule = _parse_expression(tokens, 1)
        if tokens:
            raise InvalidArgument(f"expected 'and' or 'or' before {tokens[-1][:50]!r}")
        check_rule(rule)
    except InvalidArgument as error:
        raise InvalidArgument(f"bad GC policy {text[:200]!r}: {error}") from None
    return rule


def _parse_expression(tokens: list[str], depth: int) -> GcRule:
    terms = [_parse_term(tokens, depth)]
    kinds = set()
    while tokens and tokens[-1] in _OPERATORS:
        kinds.add(_OPERATORS[tokens.pop()])
        terms.append(_parse_term(tokens, depth))
    if len(kinds) > 1:
        raise InvalidArgument("add parentheses to say whether 'and' or 'or' comes first")
    return kinds.pop()(tuple(terms)) if kinds else terms[0]


def _parse_term(tokens: list[str], depth: int) -> GcRule:
    token = tokens.pop() if tokens else ""
    if token == "(":
        if depth > MAX_GC_RULE_DEPTH:
            raise InvalidArgument(f"a GC rule may nest at most {MAX_GC_RULE_DEPTH} deep")
        rule = _parse_expression(tokens, depth + 1)
        if not tokens or tokens.pop() != ")":
            raise InvalidArgument("a ')' is missing")
        return rule
    if match := re.fullmatch(r"maxversions=([0-9]{1,19})", token):
        return MaxVersions(int(match[1]))
    if token.startswith("maxage="):
        return MaxAge(parse_duration(token.removeprefix("maxage=")))
    raise InvalidArgument(f"expected maxversions=N or maxage=DURATION, not {token[:50]!r}")


def format_policy(rule: GcRule | None) -> str:
    """The rule in the spelling that `parse_policy` reads."""
    if isinstance(rule, MaxVersions):
        return f"maxversions={rule.count}"
    if isinstance(rule, MaxAge):
        return f"maxage={format_duration(rule.micros)}"
    if rule is None or not clauses(rule):
        return "never"
    return (" or " if isinstance(rule, AnyOf) else " and ").join(
        f"({format_policy(member)})" if isinstance(member, AnyOf | AllOf) else format_policy(member)
        for member in rule.rules
        if clauses(member)
    )
