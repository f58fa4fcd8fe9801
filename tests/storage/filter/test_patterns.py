from contextlib import suppress

import re2
from hypothesis import given, settings
from hypothesis import strategies as st

from ostraca.storage.filter.patterns import literal, needle

PARTS = [
    b"a",
    b"C",
    b".",
    b"*",
    b"+",
    b"?",
    b"|",
    b"\\",
    b".*",
    rb"\C*",
    rb"\x61",
    b"\xff",
    b"(?s)",
]
OPTIONS = re2.Options()
OPTIONS.encoding = re2.Options.Encoding.LATIN1
OPTIONS.log_errors = False


def made_of(parts):
    return st.lists(st.sampled_from(parts), max_size=4).map(b"".join)


@settings(max_examples=500)
@given(made_of(PARTS), st.lists(made_of([b"a", b"C", b".", b"\\", b"\xff", b"\n"]), min_size=8))
def test_the_short_cuts_agree_with_re2(pattern, subjects):
    with suppress(re2.error):
        for subject in [*subjects, needle(pattern)]:
            matches = bool(re2.fullmatch(pattern, subject, OPTIONS))
            assert not matches or needle(pattern) in subject
            assert literal(pattern) is None or matches == (subject == literal(pattern))


def test_common_patterns_have_a_needle():
    assert [needle(p) for p in (b".*ab.*", rb"a\.b\C*", b"(?s).+ab", b"a|b")] == [
        b"ab",
        b"a.b",
        b"ab",
        b"",
    ]
