"""Tells a line of data from a header, so that a file without one does not lose its first row."""

import re
from collections.abc import Sequence

_VALUE = re.compile(
    r"""
      [-+]?[0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]+)?        # A number
    | [0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{1,4}(?:[T ].*)?  # A date
    | [^@\s]{1,64}@[^@\s.]{1,63}\.[^@\s]{1,200}           # An email address
    | [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
    """,
    re.VERBOSE,
)
_YEAR = re.compile(r"(?:18|19|20|21)[0-9]{2}")
_DIGITS = re.compile(r"[0-9]+")


def data_in(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str | None:
    """A field of `header` that looks like a value, given the `lines` that follow it."""
    values = [name for name in header if _VALUE.fullmatch(name)]
    years = len(values) > 1 and all(map(_YEAR.fullmatch, values)) and values == sorted(set(values))
    if values and not (years and not _YEAR.fullmatch(header[0])):
        return values[0]
    shapes = [_DIGITS.sub("0", name) for name in header]
    for line in lines:
        for index, (name, value) in enumerate(zip(header, line, strict=False)):
            alike = name and name not in values and shapes[index] == _DIGITS.sub("0", value)
            if alike and line[0] != header[0]:  # Files that were joined repeat their header.
                return name
    return None
