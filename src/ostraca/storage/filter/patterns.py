# Compiled by mypyc.
"""RE2 patterns that work on bytes and match the whole subject.

RE2 builds a DFA's states as the subject leads to them, within the memory that it is given. Most
patterns have few, and match a byte in 2 ns. Some, such as `.*a.{999}`, need a new state for every
byte, and are thousands of times slower. A match runs without the GIL, but cannot be interrupted.
"""

import re
from collections.abc import Callable
from time import thread_time
from typing import Any, Final, final

import re2
from mypy_extensions import i64

from ostraca.model.errors import InvalidArgument, RowTooLarge
from ostraca.model.limits import KIB, MIB
from ostraca.runtime.sized_cache import SizedCache
from ostraca.storage.read_options import ReadOptions

_MOST_MEMORY: Final = 2 * MIB
_MOST_REPEATS: Final = 1000  # RE2's limit, also for the product of nested counts.
_MOST_COUNTED: Final = 100_000  # Of all counts together. No such program fits the memory.

# In the units of `ReadOptions.spend`.
_COMPILE_COST: Final = 200  # For each instruction.
_STATE_COST: Final = 150  # For a new state, and 3 more for each instruction.
_FIRST_TRIAL: Final = 10_000_000  # 20 ms.
_LONGEST_RISK: Final = 125_000_000  # A quarter of a second.
_RISK_PER_BYTE: Final = 200  # Past 600 KB, or trials would take quadratic time.

_TELLING_SECONDS: Final = 0.05  # A shorter trial may only have been building its first states.
_ALLOWED_SECONDS: Final = 1.0
_ALLOWED_PER_BYTE: Final = 20e-9

_ESCAPE: Final = re.compile(rb"\\x([0-9a-fA-F]{2})|\\([^0-9A-Za-z\x80-\xff])")
_LITERAL: Final = re.compile(rb"(?:[^\\.+*?()|\[\]{}^$]++|" + _ESCAPE.pattern + rb")*+")
_WILD_ENDS: Final = re.compile(
    rb"(?:\(\?s\))?(?:(?:\.|\\C)[*+])?(.*?)(?:(?:\.|\\C)[*+])?", re.DOTALL
)
_COUNT: Final = re.compile(rb"(?<!\\)\{(?:[0-9]{1,4},)?([0-9]{1,4}),?\}")


def literal(pattern: bytes) -> bytes | None:
    """The one subject that `pattern` matches, if it is nothing but escaped text."""
    if not _LITERAL.fullmatch(pattern):
        return None
    return _ESCAPE.sub(lambda match: match[2] or bytes([int(match[1], 16)]), pattern)


def needle(pattern: bytes) -> bytes:
    """Text that every match contains: all of `pattern` but wildcards at its ends, or nothing."""
    ends = _WILD_ENDS.fullmatch(pattern)
    return (ends and literal(ends[1])) or b""


@final
class _Automaton:
    def __init__(self, match: Callable[[bytes | memoryview], object], instructions: i64) -> None:
        self.match = match
        self.instructions = instructions


@final
class BytesRegex:
    """Its automaton lives in `cache`, and is built again if that has dropped it. So a filter may
    have any number of patterns, within a fixed amount of memory."""

    def __init__(self, pattern: bytes, cache: SizedCache, options: ReadOptions) -> None:
        self._pattern = pattern
        self._cache = cache
        self._text = literal(pattern)
        self._byte_cost: i64 = 0  # At worst.
        if self._text is None:
            self._byte_cost = _STATE_COST + 3 * self._automaton(False, options).instructions

    def matches(self, subject: bytes, options: ReadOptions) -> bool:
        if self._text is not None:
            return subject == self._text
        worst = self._byte_cost * (len(subject) + 1)
        options.spend(worst)
        automaton = self._automaton(worst > _FIRST_TRIAL, options)
        if worst > _LONGEST_RISK:
            self._try_prefixes(automaton, subject, options)
        return automaton.match(subject) is not None

    def _try_prefixes(self, automaton: _Automaton, subject: bytes, options: ReadOptions) -> None:
        """Raise if the match would be slow. Each trial adds only what cannot take very long."""
        size: i64 = len(subject)
        allowed = _ALLOWED_SECONDS + _ALLOWED_PER_BYTE * float(size)
        length = _FIRST_TRIAL // self._byte_cost
        while length < size:
            began = thread_time()
            automaton.match(memoryview(subject)[:length])
            seconds = thread_time() - began
            expected = seconds * float(size) / float(length)
            if seconds > _TELLING_SECONDS and expected > allowed:
                raise RowTooLarge(
                    f"the regular expression {self._pattern[:200]!r} would take {expected:.0f} s "
                    f"or more to match {size} bytes: avoid counted repeats after a wildcard"
                )
            options.context.check()
            risk = max(_LONGEST_RISK, _RISK_PER_BYTE * length)
            length += min(3 * length, risk // self._byte_cost)

    def _automaton(self, roomy: bool, options: ReadOptions) -> _Automaton:
        """A `roomy` one is for long subjects, which lead to more states."""
        pattern = self._pattern
        key: object = (pattern,) if roomy else pattern
        automaton: _Automaton | None = self._cache.get(key)
        if automaton is not None:
            return automaton
        instructions = _count_instructions(pattern, options)
        memory = _MOST_MEMORY if roomy else min(16 * KIB + KIB * instructions, _MOST_MEMORY)
        while (match := _compile(pattern, memory)) is None:
            if memory == _MOST_MEMORY:
                raise _bad(pattern, "pattern too large")
            memory = min(4 * memory, _MOST_MEMORY)
        automaton = _Automaton(match, instructions)
        self._cache.put(key, automaton, memory + len(pattern))
        return automaton


def _count_instructions(pattern: bytes, options: ReadOptions) -> i64:
    """Raises if the pattern is bad. RE2 holds the GIL while it expands repeats and compiles."""
    counts = [int(count) for count in _COUNT.findall(pattern)]
    if sum(counts) > _MOST_COUNTED or len(pattern) > _MOST_MEMORY:
        raise _bad(pattern, "pattern too large")
    copies: i64 = 1
    for count in counts:
        copies = min(copies * max(count, 1), _MOST_REPEATS)
    options.spend(_COMPILE_COST * (len(pattern) * copies + 200))
    try:
        instructions: i64 = re2.compile(pattern, _options(_MOST_MEMORY)).programsize
    except re2.error as error:
        reason = error.args[0]
        raise _bad(pattern, reason.decode("latin-1") if type(reason) is bytes else reason) from None
    re2.purge()  # Its own cache does not count bytes.
    return instructions


def _compile(pattern: bytes, memory: i64) -> Any:
    """A set of one pattern answers several times faster, as it builds no match object."""
    patterns = re2.Set.FullMatchSet(_options(memory))
    try:
        patterns.Add(pattern)
        patterns.Compile()
    except re2.error:
        return None
    return patterns.Match


def _options(memory: i64) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = memory
    options.never_capture = True
    return options


def _bad(pattern: bytes, reason: object) -> InvalidArgument:
    return InvalidArgument(f"bad regular expression {pattern[:200]!r}: {reason}")
