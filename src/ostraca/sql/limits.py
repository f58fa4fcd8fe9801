"""What one query may ask for. All but the last four are checked before it runs."""

from typing import Final

from ostraca.model.limits import MIB

MAX_QUERY_CHARACTERS: Final = MIB
MAX_QUERY_TOKENS: Final = 50_000  # Also of the terms that views and aliases expand to.
MAX_QUERY_DEPTH: Final = 100
MAX_QUERY_STEPS: Final = 200
MAX_VIEW_DEPTH: Final = 10
MAX_COLUMNS: Final = 2_000
MAX_TYPE_DEPTH: Final = 15
MAX_TYPE_SIZE: Final = 1_000

# These two are GoogleSQL's own.
MAX_GENERATED_BYTES: Final = MIB
MAX_GENERATED_ELEMENTS: Final = 16_000
# Of a format string, whose elements are worked through without a look at the deadline.
MAX_FORMAT_CHARACTERS: Final = 10_000
# A pattern's compiled size times its subject's length, which bounds the time of one match.
MAX_MATCH_WORK: Final = 1 << 28
