# Compiled by mypyc.
"""Turns what users pass into what the engine takes, or says what to write instead."""

import operator
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Final, Literal, SupportsIndex, TypeAlias

from ostraca.api.micros import Micros
from ostraca.api.projection import has_condition, projected, tested_columns
from ostraca.model.errors import InvalidArgument
from ostraca.model.filters import (
    PASS_ALL,
    ColumnRange,
    Filter,
    Latest,
    TimeRange,
    chain,
    interleave,
)
from ostraca.storage.filter.checking import check_filter

Text: TypeAlias = str | bytes
Time: TypeAlias = int | datetime
Versions: TypeAlias = int | Literal["all"]
# Values that stand for a missing one, such as "NA".
FrameNulls: TypeAlias = str | bytes | Iterable[str | bytes]

EPOCH: Final = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND: Final = timedelta(microseconds=1)

# As microseconds, numbers of 8 to 14 digits are before March 1973. They are far more likely to be
# a date in seconds or milliseconds. Smaller ones are version numbers.
DOUBTFUL_FROM: Final = 10_000_000
_DOUBTFUL_UNTIL: Final = 100_000_000_000_000
_YEAR_10000: Final = 253_402_300_800_000_000
_FOREVER: Final = 4_000_000_000_000_000_000  # From here on, a bound stands for no bound.
_REMEMBERED: Final = 4096

_columns: Final[dict[object, tuple[str, bytes]]] = {}
_selections: Final[dict[object, Filter]] = {}


def to_bytes(value: object, what: str) -> bytes:
    if type(value) is bytes:
        return value
    if isinstance(value, str):
        try:
            return value.encode()
        except UnicodeEncodeError as error:
            raise InvalidArgument(f"the {what} is not valid text: {error}") from None
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(memoryview(value))  # Not a subclass, which the catalog could not store.
    if isinstance(value, int | float):
        advice = f"write {str(value)!r} for text"
        if isinstance(value, int):
            advice += f", or ({value}).to_bytes(8, 'big', signed=True) for a counter"
    elif value is None:
        advice = "write b'' for an empty value, or use delete() to remove a cell"
    else:
        advice = "encode it first, as with json.dumps()"
    raise TypeError(f"a {what} must be str or bytes, not {type(value).__name__}: {advice}")


def mistaken_unit(number: int) -> str:
    """The unit that a timestamp seems to count, if that is not microseconds."""
    if DOUBTFUL_FROM <= number < _DOUBTFUL_UNTIL:
        return "seconds" if number < 100_000_000_000 else "milliseconds"
    return "nanoseconds" if _YEAR_10000 <= number < _FOREVER else ""


def to_micros(time: object) -> int:
    if isinstance(time, datetime):
        if time != time:  # pandas has a datetime that, like NaN, equals nothing.
            raise InvalidArgument("the timestamp is missing (NaT)")
        if time.utcoffset() is None:
            raise InvalidArgument(
                f"the datetime {time} has no time zone: add tzinfo=datetime.UTC, "
                "or call .astimezone() if it is local time"
            )
        micros: int = (time - EPOCH) // MICROSECOND
    elif (whole := _to_integer(time)) is not None:
        micros = whole
        if (unit := mistaken_unit(micros)) and not isinstance(time, Micros):
            raise InvalidArgument(
                f"the timestamp {micros} looks like {unit}, but timestamps count microseconds: "
                "convert it, or pass a datetime. If it does count microseconds, "
                f"write ostraca.Micros({micros})"
            )
    else:
        if isinstance(time, timedelta):
            advice = "for that long ago, subtract it from datetime.now(UTC)"
        elif isinstance(time, str):
            advice = "parse it with datetime.fromisoformat()"
        else:
            advice = "for seconds, write int(seconds * 1_000_000)"
        raise TypeError(
            "a timestamp must be integer microseconds or a datetime, "
            f"not {type(time).__name__}: {advice}"
        )
    if micros < 0:
        raise InvalidArgument(f"the timestamp {time} is before 1970")
    return micros


def to_cell_time(time: object) -> int:
    """The timestamp of a cell to be written."""
    micros = to_micros(time)
    if micros >= _YEAR_10000:
        raise InvalidArgument(
            f"the timestamp {micros} is past the year 9999: timestamps are microseconds, "
            "and this looks like nanoseconds"
        )
    return micros


def _to_integer(value: object) -> int | None:
    """Takes NumPy's integers too, and no bool."""
    if type(value) is int:
        return value
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        return None
    return operator.index(value)


def to_count(value: object, what: str, least: int) -> int:
    number = _to_integer(value)
    if number is None:
        raise TypeError(f"{what} must be an integer, not {value!r}")
    if not least <= number < 1 << 63:
        raise InvalidArgument(f"{what} must be from {least} to 2**63 - 1, not {number}")
    return number


def to_name(name: object, what: str) -> str:
    """The name of a table or family, as a plain `str`."""
    if not isinstance(name, str | bytes):
        raise TypeError(f"a {what} name must be a str, not {name!r}")
    return to_bytes(name, f"{what} name").decode(errors="replace")


def split_name(name: object) -> tuple[str, bytes | None]:
    """The family and qualifier of `family:qualifier`. A bare family has no qualifier."""
    family, colon, qualifier = to_bytes(name, "column").partition(b":")
    return family.decode(errors="replace"), qualifier if colon else None


def to_column(name: object) -> tuple[str, bytes]:
    column = _columns.get(name)
    if column is not None:
        return column
    family, qualifier = split_name(name)
    if qualifier is None:
        raise InvalidArgument(
            f"{family!r} names a family, not a column: write '{family}:qualifier', "
            f"or '{family}:' for the empty qualifier"
        )
    if len(qualifier) < 256:
        if len(_columns) >= _REMEMBERED:
            _columns.clear()
        _columns[name] = (family, qualifier)
    return family, qualifier


def to_names(columns: object) -> tuple[object, ...]:
    """One family or column, or several, as a tuple that is not empty."""
    if isinstance(columns, str | bytes):
        return (columns,)
    if not isinstance(columns, Iterable):
        raise TypeError(f"columns must be a list of families and columns, not {columns!r}")
    names = tuple(columns)
    if not names:
        raise InvalidArgument("columns is empty: name at least one, or leave it out to mean all")
    return names


def to_filter(
    columns: object, versions: object, since: object, at: object, then: Filter | None
) -> Filter:
    """The filter for a read's arguments. `then` sees only the cells that the others select.

    Its predicates are the exception: `columns` and `since` hide nothing from them.
    """
    names = None if columns is None else to_names(columns)
    plain = since is None and at is None and then is None and (names is None or len(names) <= 32)
    key = names if type(versions) is int and versions == 1 else (names, versions, type(versions))
    if plain:
        known = _selections.get(key)
        if known is not None:
            return known
    wanted = None if names is None else [split_name(name) for name in names]
    start = 0 if since is None else to_micros(since)
    end = None if at is None else to_micros(at) + 1
    if end is not None and start > end:
        raise InvalidArgument(f"since ({since}) is later than at ({at}), the last time to read")
    newest: Filter = PASS_ALL
    if not isinstance(versions, str) or versions != "all":
        newest = Latest(to_count(versions, "versions (or 'all')", 1))
    if then is not None and (wanted or start):
        check_filter(then)  # Which bounds the walks through it.
        if has_condition(then):
            then = projected(then, chain(_in_columns(wanted), _in_time(start, None)))
            tested = tested_columns(then)
            wanted, start = None if wanted is None or tested is None else wanted + tested, 0
    selection = chain(
        _in_columns(wanted), _in_time(start, end), newest, PASS_ALL if then is None else then
    )
    if plain:
        if len(_selections) >= _REMEMBERED:
            _selections.clear()
        _selections[key] = selection
    return selection


def _in_time(start: int, end: int | None) -> Filter:
    return TimeRange(start, end) if start or end is not None else PASS_ALL


def _in_columns(names: list[tuple[str, bytes | None]] | None) -> Filter:
    if names is None:
        return PASS_ALL
    wanted = dict.fromkeys(names)
    ranges: list[Filter] = []
    for family, qualifier in wanted:
        if qualifier is None:
            ranges.append(ColumnRange(family))
        elif (family, None) not in wanted:
            ranges.append(ColumnRange(family, qualifier, qualifier + b"\0"))
    return interleave(*ranges)
