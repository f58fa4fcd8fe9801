"""The `filter` and `order_by` languages of ListBackups."""

import operator
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

from ostraca.frontends.bigtable.admin import paths
from ostraca.frontends.bigtable.admin.fields import micros_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import InvalidArgument

Test: TypeAlias = Callable[[Proto], bool]

_TEXTS = ("name", "source_table", "state")
_TIMES = ("start_time", "end_time", "expire_time")
_FIELDS = (*_TEXTS, *_TIMES, "size_bytes")

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "!=": operator.ne,
    ":": operator.eq,
}
# A whole comparison, a parenthesis, or any other word.
_TOKEN = re.compile(r"""(\w+)\s*(<=|>=|!=|[<>=:])\s*("[^"]*"|[^\s()"]+)|[()]|[^\s()]+""")
_MAX_FILTER_CHARS = 2000
_MAX_DEPTH = 20


def value_of(backup: Proto, field: str) -> int | str:
    if field == "state":
        return str(backup.State.Name(backup.state))
    value: Proto = getattr(backup, field)
    return micros_of(value) if field in _TIMES else value


def parse_order(text: str) -> list[tuple[str, bool]]:
    """Fields, each with whether it descends. The name comes last, to break ties."""
    order = []
    for term in (text.strip() or "start_time desc").lower().split(","):
        field, *direction = term.split() or [""]
        if field not in _FIELDS or direction not in ([], ["asc"], ["desc"]):
            raise InvalidArgument(
                f"cannot order by {term[:100]!r}: write one of {', '.join(_FIELDS)}, "
                "and then 'desc' if it should descend"
            )
        order.append((field, direction == ["desc"]))
    return [*dict.fromkeys(order), ("name", False)]


def parse_filter(text: str) -> Test:
    """As in all of Google's list filters, OR binds tighter than AND, and AND may be left out."""
    if len(text) > _MAX_FILTER_CHARS:
        raise InvalidArgument(f"a filter has at most {_MAX_FILTER_CHARS} characters")
    if not text.strip():
        return lambda backup: True
    tokens = list(_TOKEN.finditer(text.lower()))[::-1]
    test = _conjunction(tokens, 0)
    if tokens:
        raise InvalidArgument("the filter has a ')' with no '('")
    return test


def _take(tokens: list[re.Match[str]], word: str) -> bool:
    return bool(tokens and tokens[-1][0] == word and tokens.pop())


def _conjunction(tokens: list[re.Match[str]], depth: int) -> Test:
    tests = [_disjunction(tokens, depth)]
    while _take(tokens, "and") or (tokens and tokens[-1][0] != ")"):
        tests.append(_disjunction(tokens, depth))
    return lambda backup: all(test(backup) for test in tests)


def _disjunction(tokens: list[re.Match[str]], depth: int) -> Test:
    tests = [_term(tokens, depth)]
    while _take(tokens, "or"):
        tests.append(_term(tokens, depth))
    return lambda backup: any(test(backup) for test in tests)


def _term(tokens: list[re.Match[str]], depth: int) -> Test:
    if depth > _MAX_DEPTH:
        raise InvalidArgument(f"a filter may nest at most {_MAX_DEPTH} deep")
    if _take(tokens, "not"):
        negated = _term(tokens, depth + 1)
        return lambda backup: not negated(backup)
    if _take(tokens, "("):
        test = _conjunction(tokens, depth + 1)
        if not _take(tokens, ")"):
            raise InvalidArgument("the filter has a '(' with no ')'")
        return test
    if not tokens or tokens[-1][1] not in _FIELDS:
        found = repr(tokens[-1][0][:100]) if tokens else "its end"
        raise InvalidArgument(
            f"the filter needs a comparison on one of {', '.join(_FIELDS)} at {found}"
        )
    return _comparison(*tokens.pop().groups())


def _comparison(field: str, symbol: str, literal: str) -> Test:
    compare, text = _COMPARISONS[symbol], literal.strip('"')
    if field not in _TEXTS:
        number = _number(field, text)
        return lambda backup: compare(value_of(backup, field), number)

    def test(backup: Proto) -> bool:
        value = str(value_of(backup, field)).lower()
        if symbol == ":" and text == literal:  # Without quotes, it means "contains".
            return text in value
        return compare(value if "/" in text else paths.id_of(value), text)

    return test


def _number(field: str, text: str) -> int:
    try:
        if field not in _TIMES:
            return int(text)
        since_epoch = datetime.fromisoformat(text.upper()) - datetime.fromtimestamp(0, UTC)
        return since_epoch // timedelta(microseconds=1)
    except (TypeError, ValueError):
        wanted = "a time such as 2030-01-31T12:00:00Z" if field in _TIMES else "a whole number"
        raise InvalidArgument(f"{field} compares with {wanted}, not {text[:100]!r}") from None
