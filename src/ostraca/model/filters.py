"""Row filters, as plain data. Each maps a row's ordered cells to the cells that remain.

Patterns are RE2, work on bytes and must match the whole subject. Ranges include their start and
exclude their end; the next byte string after `x` is `x + b"\\0"`.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeAlias

from msgspec import Struct
from msgspec.structs import force_setattr

# Constructors take more than fields hold. msgspec allows no `__init__`, so only checkers see one.
_Text: TypeAlias = str | bytes


class _Filter(Struct, frozen=True, tag=True, array_like=True, cache_hash=True):
    pass


def _take_text(filter: _Filter, *names: str) -> None:
    """As everywhere, a `str` stands for its UTF-8."""
    for name in names:
        if isinstance(value := getattr(filter, name), str):
            force_setattr(filter, name, value.encode())


class _Several(_Filter, frozen=True):
    filters: "tuple[Filter, ...]"

    def __post_init__(self) -> None:
        force_setattr(self, "filters", tuple(self.filters))


class _Pattern(_Filter, frozen=True):
    pattern: bytes

    def __post_init__(self) -> None:
        _take_text(self, "pattern")


class PassAll(_Filter, frozen=True):
    """Every cell."""


class BlockAll(_Filter, frozen=True):
    """No cell."""


class Chain(_Several, frozen=True):
    """Each filter feeds the next."""

    if TYPE_CHECKING:

        def __init__(self, filters: "Iterable[Filter]") -> None: ...


class Interleave(_Several, frozen=True):
    """Every filter gets the same input, and the outputs are merged. Duplicates stay."""

    if TYPE_CHECKING:

        def __init__(self, filters: "Iterable[Filter]") -> None: ...


class Condition(_Filter, frozen=True):
    """`then` if `predicate` yields a cell, else `otherwise`; either gets the original input."""

    predicate: "Filter"
    then: "Filter" = BlockAll()
    otherwise: "Filter" = BlockAll()


class Sink(_Filter, frozen=True):
    """Sends its input straight to the result, past all enclosing filters."""


class KeyRegex(_Pattern, frozen=True):
    """Whole rows, by key."""

    if TYPE_CHECKING:

        def __init__(self, pattern: _Text) -> None: ...


class KeyPrefix(_Filter, frozen=True):
    """Whole rows, whose keys start so."""

    prefix: bytes

    if TYPE_CHECKING:

        def __init__(self, prefix: _Text) -> None: ...

    def __post_init__(self) -> None:
        _take_text(self, "prefix")


class Sample(_Filter, frozen=True):
    """The whole row, with this probability."""

    probability: float


class FamilyRegex(_Filter, frozen=True):
    """Families, by name."""

    pattern: str


class QualifierRegex(_Pattern, frozen=True):
    """Columns, by qualifier."""

    if TYPE_CHECKING:

        def __init__(self, pattern: _Text) -> None: ...


class ColumnRange(_Filter, frozen=True):
    """A family's columns, from the qualifier `start` up to but not including `end`."""

    family: str
    start: bytes = b""
    end: bytes | None = None

    if TYPE_CHECKING:

        def __init__(self, family: str, start: _Text = b"", end: _Text | None = None) -> None: ...

    def __post_init__(self) -> None:
        _take_text(self, "start", "end")


class TimeRange(_Filter, frozen=True):
    """Timestamps in microseconds."""

    start: int = 0
    end: int | None = None


class ValueRegex(_Pattern, frozen=True):
    """Cells, by value."""

    if TYPE_CHECKING:

        def __init__(self, pattern: _Text) -> None: ...


class ValueRange(_Filter, frozen=True):
    """Cells, with values from `start` up to but not including `end`."""

    start: bytes = b""
    end: bytes | None = None

    if TYPE_CHECKING:

        def __init__(self, start: _Text = b"", end: _Text | None = None) -> None: ...

    def __post_init__(self) -> None:
        _take_text(self, "start", "end")


class ValueBitmask(_Filter, frozen=True):
    """Values as long as `mask` that have all of its bits set."""

    mask: bytes

    if TYPE_CHECKING:

        def __init__(self, mask: _Text) -> None: ...

    def __post_init__(self) -> None:
        _take_text(self, "mask")


class SkipCells(_Filter, frozen=True):
    """All but the row's first `count` cells."""

    count: int


class FirstCells(_Filter, frozen=True):
    """The row's first `count` cells."""

    count: int


class Latest(_Filter, frozen=True):
    """The newest `count` cells of each column."""

    count: int


class StripValue(_Filter, frozen=True):
    """Every cell, with an empty value."""


class Label(_Filter, frozen=True):
    """Every cell, marked with `label`."""

    label: str


Filter: TypeAlias = (
    PassAll
    | BlockAll
    | Chain
    | Interleave
    | Condition
    | Sink
    | KeyRegex
    | KeyPrefix
    | Sample
    | FamilyRegex
    | QualifierRegex
    | ColumnRange
    | TimeRange
    | ValueRegex
    | ValueRange
    | ValueBitmask
    | SkipCells
    | FirstCells
    | Latest
    | StripValue
    | Label
)

DECODED_BYTES = 24  # The most that a byte of an encoded filter becomes.

PASS_ALL = PassAll()
KEYS_ONLY = Chain((FirstCells(1), StripValue()))


def chain(*filters: Filter) -> Filter:
    """`filters` in a row, without a `Chain` around fewer than two."""
    members = tuple([member for member in filters if not isinstance(member, PassAll)])
    return Chain(members) if len(members) > 1 else members[0] if members else PASS_ALL


def interleave(*filters: Filter) -> Filter:
    """`filters` side by side, without an `Interleave` around fewer than two."""
    return Interleave(filters) if len(filters) > 1 else filters[0] if filters else BlockAll()
