"""LIKE and the REGEXP functions, on RE2. In bytes, each byte is a character."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import re2

from ostraca.model.limits import MAX_VALUE_BYTES, MIB
from ostraca.sql.functions.registry import Topic, check_size
from ostraca.sql.limits import MAX_MATCH_WORK

if TYPE_CHECKING:
    from ostraca.sql.execution.meter import Meter

define = Topic("Regular expressions")

PATTERN_BYTES = MIB  # The most that RE2 may take for one pattern.
_PART_BYTES = 128  # What a match, or a part of a pattern, takes in Python.
_LIKE_PART = re.compile(r"(%+)|(_)|\\(.)|([^%_\\]+)|\\", re.DOTALL)
_REWRITE_PART = re.compile(r"\\(\d)|\\(\\)|([^\\]+)|\\", re.ASCII)


def _text(value: str | bytes) -> str:
    return value if isinstance(value, str) else value.decode("latin-1")


def _like(model: str | bytes, text: str) -> Any:
    return text if isinstance(model, str) else text.encode("latin-1")


class Regex:
    def __init__(self, pattern: str | bytes, meter: "Meter") -> None:
        self._meter = meter
        options = re2.Options()
        options.log_errors = False
        options.max_mem = PATTERN_BYTES
        if isinstance(pattern, bytes):
            options.encoding = re2.Options.Encoding.LATIN1
        try:
            # `re2.compile` would keep it in a cache of its own, where no query pays for it.
            self._compiled = re2._Regexp(pattern, options)
        except re2.error as error:
            raise ValueError(f"cannot parse regular expression: {_text(error.args[0])}") from None
        self._longest = MAX_MATCH_WORK // self._compiled.programsize
        self.groups: int = self._compiled.groups

    def matches(self, subject: Any) -> Iterator[Any]:
        if len(subject) > self._longest:
            raise ValueError(f"a pattern this large reads at most {self._longest} characters")
        for match in self._compiled.finditer(subject):
            yield match
            # Finding the next may take as long as finding the first.
            self._meter.make(_PART_BYTES * (1 + self.groups))
            self._meter.spend(len(subject))

    def extractable(self, subject: Any) -> Iterator[Any]:
        """An empty match after the last character does not count."""
        return (each for each in self.matches(subject) if each.start() < max(len(subject), 1))

    def found_in(self, subject: Any) -> bool:
        return next(self.matches(subject), None) is not None

    def wanted_group(self) -> int:
        if self.groups > 1:
            raise ValueError("the regular expression has more than one capturing group")
        return self.groups

    def nth_match(self, subject: Any, position: int, occurrence: int) -> Any:
        if position < 1 or occurrence < 1:
            raise ValueError("the position and the occurrence must be positive")
        if position > max(len(subject), 1):
            return None
        return next(islice(self.extractable(subject[position - 1 :]), occurrence - 1, None), None)


class LikePattern:
    def __init__(self, pattern: str | bytes, meter: "Meter") -> None:
        meter.make(_PART_BYTES * len(pattern))
        parts: list[str | None] = []  # Literal text, "" for % and None for _.
        for match in _LIKE_PART.finditer(_text(pattern)):
            if match.lastindex is None:
                raise ValueError("the LIKE pattern ends with a backslash")
            parts.append("" if match[1] else None if match[2] else match[3] or match[4])
        wild = [at for at, part in enumerate(parts) if not part]
        self.exact = not wild
        self.prefix = _like(pattern, "".join(map(str, parts[: wild[0]] if wild else parts)))
        self._regex = None
        self._pieces = []  # The text between percent signs.
        if None in parts:
            body = "".join("." if p is None else re.escape(p) if p else ".*" for p in parts)
            self._regex = Regex(_like(pattern, f"(?s)^{body}$"), meter)
        else:
            for start, end in zip([-1, *wild], [*wild, len(parts)], strict=True):
                self._pieces.append(_like(pattern, "".join(map(str, parts[start + 1 : end]))))

    def accepts(self, subject: Any) -> bool:
        if self._regex is not None:
            return self._regex.found_in(subject)
        if self.exact:
            return bool(subject == self.prefix)
        if not subject.startswith(self.prefix):
            return False
        at = len(self.prefix)
        for piece in self._pieces[1:-1]:
            if (at := subject.find(piece, at)) < 0:
                return False
            at += len(piece)
        return bool(subject.endswith(self._pieces[-1], at))


def _extract(subject: Any, regex: Regex, position: int = 1, occurrence: int = 1) -> Any:
    group = regex.wanted_group()
    match = regex.nth_match(subject, position, occurrence)
    return None if match is None else match.group(group)


def _extract_all(subject: Any, regex: Regex) -> list[Any]:
    group = regex.wanted_group()
    return [match.group(group) or subject[:0] for match in regex.extractable(subject)]


def _position(
    subject: Any, regex: Regex, position: int = 1, occurrence: int = 1, after: int = 0
) -> int:
    if after not in (0, 1):
        raise ValueError("the last argument must be 0 or 1")
    group = regex.wanted_group()
    match = regex.nth_match(subject, position, occurrence)
    if match is None or not match.re.pattern or match.start(group) < 0:
        return 0
    return int(position + match.span(group)[after])


def _replace(subject: Any, regex: Regex, replacement: Any) -> Any:
    rewrite: list[Any] = []
    check_size(_PART_BYTES * len(replacement), MAX_VALUE_BYTES)
    for part in _REWRITE_PART.finditer(_text(replacement)):
        if part.lastindex is None or int(part[1] or 0) > regex.groups:
            raise ValueError("a backslash must be followed by another, or by a group's number")
        rewrite.append(int(part[1]) if part[1] else _like(subject, part[2] or part[3]))
    pieces: list[Any] = []
    empty, done, size = subject[:0], 0, 0
    for match in regex.matches(subject):
        if pieces and match.end() == done:  # An empty match, right after another.
            continue
        pieces.append(subject[done : match.start()])
        for each in rewrite:
            pieces.append(match.group(each) or empty if isinstance(each, int) else each)
            check_size(size := size + len(pieces[-1]) + 8, MAX_VALUE_BYTES)
        done = match.end()
    return empty.join([*pieces, subject[done:]])


define("$LIKE(TEXT, TEXT) -> BOOL", lambda text, like: like.accepts(text), prepare={1: LikePattern})
for _signature, _function in (
    ("REGEXP_CONTAINS(TEXT, TEXT) -> BOOL", lambda text, regex: regex.found_in(text)),
    ("REGEXP_EXTRACT(TEXT, TEXT, INT64?, INT64?) -> TEXT", _extract),
    ("REGEXP_EXTRACT_ALL(TEXT, TEXT) -> ARRAY<TEXT>", _extract_all),
    ("REGEXP_INSTR(TEXT, TEXT, INT64?, INT64?, INT64?) -> INT64", _position),
    ("REGEXP_REPLACE(TEXT, TEXT, TEXT) -> TEXT", _replace),
):
    define(_signature, _function, prepare={1: Regex})
