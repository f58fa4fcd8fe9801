"""Every function and operator. Importing a module enters its functions in the registry."""

from ostraca.sql.functions import (
    aggregates,
    arithmetic,
    arrays,
    casts,
    comparisons,
    decoders,
    formatting,
    json,
    numbers,
    patterns,
    strings,
    times,
)

__all__ = [
    "aggregates",
    "arithmetic",
    "arrays",
    "casts",
    "comparisons",
    "decoders",
    "formatting",
    "json",
    "numbers",
    "patterns",
    "strings",
    "times",
]
