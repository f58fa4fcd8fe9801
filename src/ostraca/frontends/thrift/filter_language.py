"""HBase's filter language: `PrefixFilter('a') AND SKIP ValueFilter(!=, 'binary:x')`."""

import operator
import re
from collections.abc import Callable
from typing import Any, TypeAlias

import re2

from ostraca.frontends.thrift import cell_filters as c
from ostraca.frontends.thrift import filters as f
from ostraca.frontends.thrift.filters import (
    INCLUDE,
    NEXT_COLUMN,
    NEXT_FAMILY,
    SKIP,
    HBaseFilter,
    Test,
)
from ostraca.frontends.thrift.results import KeyValue
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MAX_FILTER_DEPTH, MIB

_MOST_PATTERNS = 32
_TOKEN = re.compile(rb"'(?:[^']++|'')*+'|[(),]|[^\s(),']++|'")
_OPERATORS: dict[bytes, Callable[[Any, Any], bool]] = {
    b"<": operator.lt,
    b"<=": operator.le,
    b"=": operator.eq,
    b"!=": operator.ne,
    b">=": operator.ge,
    b">": operator.gt,
}

_Words: TypeAlias = list[bytes]


def parse_filter(text: bytes) -> f.ScanFilter:
    tokens: _Words = _TOKEN.findall(text)[::-1]
    try:
        if sum(token.startswith(b"'regexstring:") for token in tokens) > _MOST_PATTERNS:
            raise ValueError(f"it may have at most {_MOST_PATTERNS} regular expressions")
        found = _either(tokens, 1)
        if tokens:
            raise ValueError(f"expected AND or OR before {_shown(tokens[-1])}")
    except ValueError as error:
        raise InvalidArgument(f"Incorrect Filter String {_shown(text)}: {error}") from None
    return f.ScanFilter(found)


def _either(tokens: _Words, depth: int) -> HBaseFilter:
    members = [_both(tokens, depth)]
    while _takes(tokens, b"OR"):
        members.append(_both(tokens, depth))
    return f.MustPassOne(members) if members[1:] else members[0]


def _both(tokens: _Words, depth: int) -> HBaseFilter:
    members = [_term(tokens, depth)]
    while _takes(tokens, b"AND"):
        members.append(_term(tokens, depth))
    return f.MustPassAll(members) if members[1:] else members[0]


def _term(tokens: _Words, depth: int) -> HBaseFilter:
    if depth > MAX_FILTER_DEPTH:
        raise ValueError(f"it may nest at most {MAX_FILTER_DEPTH} deep")
    if _takes(tokens, b"SKIP"):
        return f.Skip(_term(tokens, depth + 1))
    if _takes(tokens, b"WHILE"):
        return f.While(_term(tokens, depth + 1))
    if _takes(tokens, b"("):
        inner = _either(tokens, depth + 1)
        _expect(tokens, b")")
        return inner
    name = tokens.pop() if tokens else b""
    if (make := _FILTERS.get(name.removesuffix(b"Filter"))) is None or not name.endswith(b"Filter"):
        raise ValueError(f"there is no filter {_shown(name)}")
    _expect(tokens, b"(")
    words: _Words = []
    while not _takes(tokens, b")"):
        if words:
            _expect(tokens, b",")
        if not tokens or tokens[-1] in (b"(", b")", b",", b"'"):
            raise ValueError(f"the arguments of {_shown(name)} are not complete")
        words.append(tokens.pop())
    try:
        return make(*words)
    except TypeError:
        raise ValueError(f"{_shown(name)} does not take {len(words)} arguments") from None


def _takes(tokens: _Words, word: bytes) -> bool:
    return bool(tokens and tokens[-1] == word and tokens.pop())


def _expect(tokens: _Words, word: bytes) -> None:
    if not _takes(tokens, word):
        raise ValueError(f"expected {_shown(word)}")


def _shown(word: bytes) -> str:
    return repr(word[:200].decode("utf-8", "replace"))


# Arguments.


def _text(word: bytes) -> bytes:
    if not word.startswith(b"'"):
        raise ValueError(f"{_shown(word)} needs single quotes")
    return word[1:-1].replace(b"''", b"'")


def _number(word: bytes) -> int:
    if not re.fullmatch(rb"[0-9]{1,19}", word):
        raise ValueError(f"{_shown(word)} is not a whole number from 0")
    return int(word)


def _truth(word: bytes) -> bool:
    if word.lower() not in (b"true", b"false"):
        raise ValueError(f"{_shown(word)} is not true or false")
    return word.lower() == b"true"


def _column(family: bytes, qualifier: bytes) -> KeyValue:
    return KeyValue(_text(family), _text(qualifier), 0, b"")


def _test(sign: bytes, comparator: bytes) -> Test:
    kind, colon, value = _text(comparator).partition(b":")
    if (holds := _OPERATORS.get(sign)) is None:
        raise ValueError(f"{_shown(sign)} is not one of < <= = != >= >")
    kind = kind if colon else b""
    if kind == b"binary":
        return lambda subject: holds(subject, value)
    if kind == b"binaryprefix":
        return lambda subject: holds(subject[: len(value)], value)
    if kind not in (b"substring", b"regexstring"):
        raise ValueError(
            "a comparator starts with binary:, binaryprefix:, substring: or regexstring:"
        )
    if sign not in (b"=", b"!="):
        raise ValueError(f"{_shown(kind)} takes only = and !=")
    if kind == b"substring":
        wanted = _lower(value)
        return lambda subject: holds(wanted in _lower(subject), True)
    options = re2.Options()
    options.dot_nl, options.log_errors, options.max_mem = True, False, MIB // 4
    try:
        re2.compile(value, options)
    except re2.error as error:
        raise ValueError(f"RE2 does not take the pattern: {error}") from None
    # Through RE2's own cache, so that an idle scanner holds no automaton.
    return lambda subject: holds(re2.search(value, subject, options) is not None, True)


def _lower(data: bytes) -> str:
    return data.decode("utf-8", "replace").lower()


# Filters that take more than a line.


def _comparing(part: str, otherwise: int) -> Callable[[bytes, bytes], HBaseFilter]:
    def make(sign: bytes, comparator: bytes) -> HBaseFilter:
        test = _test(sign, comparator)
        return c.ByCell(lambda cell: INCLUDE if test(getattr(cell, part)) else otherwise)

    return make


def _qualifiers(test: Test, last: bytes) -> HBaseFilter:
    """None that fails the test and comes after `last` is followed by one that passes."""

    def judge(cell: KeyValue) -> int:
        if test(cell.qualifier):
            return INCLUDE
        return NEXT_FAMILY if cell.qualifier > last else NEXT_COLUMN

    return c.ByCell(judge)


def _column_prefixes(*words: bytes) -> HBaseFilter:
    prefixes = tuple(map(_text, words)) or (b"",)
    return _qualifiers(lambda name: name.startswith(prefixes), max(prefixes))


def _column_range(low: bytes, with_low: bytes, high: bytes, with_high: bytes) -> HBaseFilter:
    start, end = _text(low), _text(high)
    start += b"\0" if not _truth(with_low) and start else b""
    end += b"\0" if _truth(with_high) and end else b""
    return _qualifiers(lambda name: start <= name and (not end or name < end), start)


def _timestamps(*words: bytes) -> HBaseFilter:
    times = set(map(_number, words))
    oldest = min(times, default=0)
    return c.ByCell(
        lambda cell: INCLUDE if cell.time in times else NEXT_COLUMN if cell.time < oldest else SKIP
    )


def _single_column(without_it: bool) -> Callable[..., HBaseFilter]:
    def make(
        family: bytes, qualifier: bytes, sign: bytes, value: bytes, *flags: bytes
    ) -> HBaseFilter:
        if len(flags) not in (0, 2):
            raise TypeError
        if_missing, latest_only = map(_truth, flags or (b"false", b"true"))
        column, test = _column(family, qualifier), _test(sign, value)
        return c.SingleColumnValue(column, test, if_missing, latest_only, without_it)

    return make


def _dependent(
    family: bytes, qualifier: bytes, drop: bytes = b"false", *test: bytes
) -> HBaseFilter:
    passes = _test(*test) if test else lambda value: True
    return c.DependentColumn(_column(family, qualifier), passes, _truth(drop))


_FILTERS: dict[bytes, Callable[..., HBaseFilter]] = {
    b"Row": lambda sign, comparator: f.ByKey(_test(sign, comparator)),
    b"Family": _comparing("family", NEXT_FAMILY),
    b"Qualifier": _comparing("qualifier", SKIP),
    b"Value": _comparing("value", SKIP),
    b"Prefix": lambda prefix: f.ByPrefix(_text(prefix)),
    b"InclusiveStop": lambda key: f.UpToKey(_text(key)),
    b"ColumnPrefix": lambda prefix: _column_prefixes(prefix),
    b"MultipleColumnPrefix": _column_prefixes,
    b"ColumnRange": _column_range,
    b"KeyOnly": lambda lengths=b"false": c.KeyOnly(_truth(lengths)),
    b"FirstKeyOnly": lambda: c.FirstKey(),
    b"Page": lambda rows: f.FirstRows(_number(rows)),
    b"ColumnPagination": lambda limit, offset: c.ColumnPage(_number(limit), _number(offset)),
    b"ColumnCountGet": lambda count: c.ColumnCount(_number(count)),
    b"Timestamps": _timestamps,
    b"SingleColumnValue": _single_column(False),
    b"SingleColumnValueExclude": _single_column(True),
    b"ColumnValue": lambda family, qualifier, *test: c.ColumnValueFilter(
        _column(family, qualifier), _test(*test)
    ),
    b"DependentColumn": _dependent,
}
