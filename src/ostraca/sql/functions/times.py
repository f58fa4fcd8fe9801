"""Functions of dates and timestamps. The time zone is UTC unless an argument names another."""

from calendar import monthrange
from datetime import UTC, date, timedelta, tzinfo
from functools import partial

from ostraca.sql.functions import calendar as c
from ostraca.sql.functions.arithmetic import quotient
from ostraca.sql.functions.registry import Implementation, Topic, check_size
from ostraca.sql.functions.time_formats import WEEKDAYS, format_time, parse_time, week_number
from ostraca.sql.limits import MAX_GENERATED_ELEMENTS

define = Topic("Dates and timestamps")

_MICROS = {"MICROSECOND": 1, "MILLISECOND": 1000, "SECOND": 10**6, "MINUTE": 60 * 10**6}
_MICROS |= {"HOUR": 3600 * 10**6, "DAY": c.DAY}
_DAYS = {"DAY": 1, "WEEK": 7}
_MONTHS = {"MONTH": 1, "QUARTER": 3, "YEAR": 12}
# The day that each kind of week starts on, where Monday is 0.
_WEEKS = {"WEEK": 6, "ISOWEEK": 0} | {f"WEEK({d.upper()})": i for i, d in enumerate(WEEKDAYS)}
_PERIODS = (*_WEEKS, *_MONTHS, "ISOYEAR")
_OF_DATES = ("DAY", "DAYOFWEEK", "DAYOFYEAR", *_PERIODS)


def _add_to_date(days: int, count: int, part: str, sign: int = 1) -> int:
    if part in _DAYS:
        return c.checked_date(days + sign * count * _DAYS[part])
    start = c.to_date(days)
    year, month = divmod(12 * start.year + start.month - 1 + sign * count * _MONTHS[part], 12)
    first = date(year, month + 1, 1)
    return c.from_date(first) + min(start.day, monthrange(year, month + 1)[1]) - 1


def _add_to_timestamp(micros: int, count: int, part: str, sign: int = 1) -> int:
    return c.checked_timestamp(micros + sign * count * _MICROS[part])


def _period(days: int, part: str) -> int:
    """Numbers the weeks, months or other periods in order."""
    if part in _WEEKS:
        return (days + 3 - _WEEKS[part]) // 7
    day = c.to_date(days)
    if part in _MONTHS:
        return (12 * day.year + day.month - 1) // _MONTHS[part]
    return day.isocalendar().year if part == "ISOYEAR" else days


def _period_start(period: int, part: str) -> int:
    """May lie just out of range."""
    if part in _WEEKS:
        return 7 * period - 3 + _WEEKS[part]
    if part in _MONTHS:
        year, month = divmod(period * _MONTHS[part], 12)
        return c.from_date(date(year, month + 1, 1)) if year < 10_000 else c.from_date(date.max) + 1
    return c.from_date(date.fromisocalendar(period, 1, 1)) if part == "ISOYEAR" else period


def _truncate_date(days: int, part: str) -> int:
    return c.checked_date(_period_start(_period(days, part), part))


def _last_day(days: int, part: str = "MONTH") -> int:
    return c.checked_date(_period_start(_period(days, part) + 1, part) - 1)


def _truncate_timestamp(micros: int, part: str, zone: tzinfo = UTC) -> int:
    if part in _MICROS and part != "DAY":
        offset = (c.to_civil(micros, zone).utcoffset() or timedelta()) // c.MICROSECOND
        return c.checked_timestamp(micros - (micros + offset) % _MICROS[part])
    return c.date_to_timestamp(_truncate_date(c.timestamp_to_date(micros, zone), part), zone)


def _extract_from_date(days: int, part: str) -> int:
    day = c.to_date(days)
    if part.startswith("ISO"):
        return day.isocalendar().year if part == "ISOYEAR" else day.isocalendar().week
    if part in _WEEKS:
        return week_number(day, _WEEKS[part])
    if part == "DAYOFWEEK":
        return day.isoweekday() % 7 + 1
    if part == "DAYOFYEAR":
        return day.timetuple().tm_yday
    return (day.month + 2) // 3 if part == "QUARTER" else int(getattr(day, part.lower()))


def _extract(micros: int, part: str, zone: tzinfo = UTC) -> int:
    if part in _OF_DATES:
        return _extract_from_date(c.timestamp_to_date(micros, zone), part)
    civil = c.to_civil(micros, zone)
    return civil.microsecond // 1000 if part == "MILLISECOND" else int(getattr(civil, part.lower()))


def steps(first: int, last: int, step: int = 1) -> list[int]:
    if step == 0:
        raise ValueError("the step must not be 0")
    check_size((last - first) // step + 1, MAX_GENERATED_ELEMENTS)
    return list(range(first, last + (1 if step > 0 else -1), step))


def _dates(first: int, last: int, count: int = 1, part: str = "DAY") -> list[int]:
    if part in _DAYS or count == 0:
        return steps(first, last, count * _DAYS.get(part, 0))
    days: list[int] = []
    while (last - first) * count >= 0:
        check_size(len(days) + 1, MAX_GENERATED_ELEMENTS)
        days.append(first)
        try:
            first = _add_to_date(first, count, part)
        except (ValueError, OverflowError):
            break
    return days


def _zoned(signature: str, function: Implementation, **options: object) -> None:
    """Its last argument names a time zone."""
    position = signature.partition(")")[0].count(", ")
    define(signature, function, prepare={position: c.time_zone}, **options)


# The resolver hands the query's time to these two, before the written arguments.
define("CURRENT_TIMESTAMP() -> TIMESTAMP", lambda now: now)
define("CURRENT_DATE(STRING?) -> DATE", c.timestamp_to_date, prepare={1: c.time_zone})
define("DATE(INT64, INT64, INT64) -> DATE", lambda *parts: c.from_date(date(*parts)))
_zoned("DATE(TIMESTAMP, STRING?) -> DATE", c.timestamp_to_date)
define("DATE(DATE) -> DATE", lambda days: days)
define("DATE(STRING) -> DATE", lambda text: c.timestamp_to_date(c.parse_timestamp(text)))
_zoned("TIMESTAMP(STRING, STRING?) -> TIMESTAMP", c.parse_timestamp)
_zoned("TIMESTAMP(DATE, STRING?) -> TIMESTAMP", c.date_to_timestamp)
define("TIMESTAMP(TIMESTAMP) -> TIMESTAMP", lambda micros: micros)
_zoned("STRING(TIMESTAMP, STRING?) -> STRING", c.timestamp_text)
define("EXTRACT(DATE, KEYWORD) -> INT64", _extract_from_date, keywords=_OF_DATES)
_zoned("EXTRACT(TIMESTAMP, KEYWORD, STRING?) -> INT64", _extract, keywords=(*_MICROS, *_OF_DATES))
define("LAST_DAY(DATE, KEYWORD?) -> DATE", _last_day, keywords=_PERIODS)
define("$+(DATE, INT64) -> DATE", lambda days, count: c.checked_date(days + count))
define("$+(INT64, DATE) -> DATE", lambda count, days: c.checked_date(days + count))
define("$-(DATE, INT64) -> DATE", lambda days, count: c.checked_date(days - count))
# The functions of dates take timestamps too.
for _verb, _sign in (("ADD", 1), ("SUB", -1)):
    for _names, _type, _add, _parts in (
        ("DATE_{0}", "DATE", _add_to_date, (*_DAYS, *_MONTHS)),
        ("DATE_{0},TIMESTAMP_{0}", "TIMESTAMP", _add_to_timestamp, tuple(_MICROS)),
    ):
        define(
            f"{_names.format(_verb)}({_type}, INTERVAL, KEYWORD) -> {_type}",
            partial(_add, sign=_sign),
            keywords=_parts,
        )
define(
    "DATE_DIFF(DATE, DATE, KEYWORD) -> INT64",
    lambda later, earlier, part: _period(later, part) - _period(earlier, part),
    keywords=("DAY", *_PERIODS),
)
define(
    "DATE_DIFF,TIMESTAMP_DIFF(TIMESTAMP, TIMESTAMP, KEYWORD) -> INT64",
    lambda later, earlier, part: quotient(later - earlier, _MICROS[part]),
    keywords=tuple(_MICROS),
)
define("DATE_TRUNC(DATE, KEYWORD) -> DATE", _truncate_date, keywords=("DAY", *_PERIODS))
_zoned(
    "DATE_TRUNC,TIMESTAMP_TRUNC(TIMESTAMP, KEYWORD, STRING?) -> TIMESTAMP",
    _truncate_timestamp,
    keywords=(*_MICROS, *_PERIODS),
)
define(
    "FORMAT_DATE(STRING, DATE) -> STRING",
    lambda pattern, days: format_time(pattern, c.to_civil(days * c.DAY), date_only=True),
)
_zoned(
    "FORMAT_DATE,FORMAT_TIMESTAMP(STRING, TIMESTAMP, STRING?) -> STRING",
    lambda pattern, micros, zone=UTC: format_time(pattern, c.to_civil(micros, zone)),
)
define(
    "PARSE_DATE(STRING, STRING) -> DATE",
    lambda form, text: parse_time(form, text, UTC, True) // c.DAY,
)
_zoned("PARSE_TIMESTAMP(STRING, STRING, STRING?) -> TIMESTAMP", parse_time)
define("DATE_FROM_UNIX_DATE(INT64) -> DATE", c.checked_date)
define("UNIX_DATE(DATE) -> INT64", lambda days: days)
for _name, _unit in (("SECONDS", 10**6), ("MILLIS", 1000), ("MICROS", 1)):
    define(
        f"TIMESTAMP_{_name},TIMESTAMP_FROM_UNIX_{_name}(INT64) -> TIMESTAMP",
        lambda count, unit=_unit: c.checked_timestamp(count * unit),
    )
    define(f"TIMESTAMP_FROM_UNIX_{_name}(TIMESTAMP) -> TIMESTAMP", lambda micros: micros)
    define(f"UNIX_{_name}(TIMESTAMP) -> INT64", lambda micros, unit=_unit: micros // unit)
define(
    "GENERATE_DATE_ARRAY(DATE, DATE, INTERVAL?, KEYWORD?) -> ARRAY<DATE>",
    _dates,
    keywords=(*_DAYS, *_MONTHS),
)
define(
    "GENERATE_TIMESTAMP_ARRAY(TIMESTAMP, TIMESTAMP, INTERVAL, KEYWORD) -> ARRAY<TIMESTAMP>",
    lambda first, last, count, part: steps(first, last, count * _MICROS[part]),
    keywords=tuple(_MICROS),
)
