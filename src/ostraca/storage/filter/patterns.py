"""RE2 patterns that work on bytes and match the whole subject."""

import re
from collections.abc import Callable
from functools import lru_cache

import re2

from ostraca.model.errors import InvalidArgument

_OPTIONS = re2.Options()
_OPTIONS.encoding = re2.Options.Encoding.LATIN1
_OPTIONS.log_errors = False
_OPTIONS.max_mem = 2 << 20
_OPTIONS.never_capture = True

_ESCAPE = re.compile(rb"\\x([0-9a-fA-F]{2})|\\([^0-9A-Za-z\x80-\xff])")
_LITERAL = re.compile(rb"(?:[^\\.+*?()|\[\]{}^$]|" + _ESCAPE.pattern + rb")*+")
_WILD_ENDS = re.compile(rb"(?:\(\?s\))?(?:(?:\.|\\C)[*+])?(.*?)(?:(?:\.|\\C)[*+])?", re.DOTALL)


def literal(pattern: bytes) -> bytes | None:
    """The one subject that `pattern` matches, if it is nothing but escaped text."""
    if not _LITERAL.fullmatch(pattern):
        return None
    return _ESCAPE.sub(lambda match: match[2] or bytes([int(match[1], 16)]), pattern)


def needle(pattern: bytes) -> bytes:
    """Text that every match contains: all of `pattern` but wildcards at its ends, or nothing."""
    ends = _WILD_ENDS.fullmatch(pattern)
    return (ends and literal(ends[1])) or b""


@lru_cache(maxsize=128)
def matcher(pattern: bytes) -> Callable[[bytes], object]:
    """A function whose result is true for the subjects that match."""
    if (text := literal(pattern)) is not None:
        return text.__eq__
    try:
        re2.compile(pattern, _OPTIONS)  # Unlike a set, this says what is wrong.
        # A set of one pattern answers several times faster, as it builds no match object.
        patterns = re2.Set.FullMatchSet(_OPTIONS)
        patterns.Add(pattern)
        patterns.Compile()
    except re2.error as error:
        reason = error.args[0].decode("latin-1") if isinstance(error.args[0], bytes) else error
        raise InvalidArgument(f"bad regular expression {pattern[:200]!r}: {reason}") from None
    match: Callable[[bytes], object] = patterns.Match
    return match
