"""Dates and timestamps: their ranges, their time zones and their usual text."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

DAY = 86_400_000_000
MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001 - A civil time has no zone.

_EPOCH_ORDINAL = EPOCH.toordinal()
_FIRST_DAY, _LAST_DAY = 1 - _EPOCH_ORDINAL, date.max.toordinal() - _EPOCH_ORDINAL
_OFFSET = re.compile(r"(?:UTC)?([+-])(\d\d?)(?::(\d\d?)|(\d\d))?", re.ASCII)
_DATE = re.compile(r"(\d{1,5})-(\d\d?)-(\d\d?)", re.ASCII)
_TIMESTAMP = re.compile(
    _DATE.pattern + r"(?:[ Tt](\d\d?):(\d\d?):(\d\d?)(?:\.(\d{1,6}))?)?"
    r"(?:([Zz]|[+-][\d:]+)| (\S+))?",
    re.ASCII,
)


def checked_date(days: int) -> int:
    if not _FIRST_DAY <= days <= _LAST_DAY:
        raise ValueError("the date is out of range")
    return days


def checked_timestamp(micros: int) -> int:
    if not _FIRST_DAY <= micros // DAY <= _LAST_DAY:
        raise ValueError("the timestamp is out of range")
    return micros


def to_date(days: int) -> date:
    return date.fromordinal(days + _EPOCH_ORDINAL)


def from_date(day: date) -> int:
    return day.toordinal() - _EPOCH_ORDINAL


@lru_cache(maxsize=64)
def time_zone(name: str) -> tzinfo:
    if name in ("UTC", "Z", "z"):
        return UTC
    if offset := _OFFSET.fullmatch(name):
        hours, minutes = int(offset[2]), int(offset[3] or offset[4] or 0)
        if minutes < 60 and 60 * hours + minutes <= 60 * 14:
            return timezone(int(f"{offset[1]}1") * timedelta(hours=hours, minutes=minutes))
    try:
        return ZoneInfo(name)
    except (KeyError, OSError, ValueError):
        raise ValueError(f"invalid time zone: {name[:100]}") from None


def to_civil(micros: int, zone: tzinfo = UTC) -> datetime:
    return (EPOCH.replace(tzinfo=UTC) + micros * MICROSECOND).astimezone(zone)


def from_civil(civil: datetime, zone: tzinfo = UTC) -> int:
    """A time that a change of clocks skips or repeats takes the offset from before the change."""
    since = civil.replace(tzinfo=zone, fold=0) - EPOCH.replace(tzinfo=UTC)
    return checked_timestamp(since // MICROSECOND)


def date_to_timestamp(days: int, zone: tzinfo = UTC) -> int:
    return from_civil(EPOCH + timedelta(days), zone)


def timestamp_to_date(micros: int, zone: tzinfo = UTC) -> int:
    return micros // DAY if zone is UTC else from_date(to_civil(micros, zone))


def date_text(days: int) -> str:
    return to_date(days).isoformat()


def offset_minutes(civil: datetime) -> int:
    return int((civil.utcoffset() or timedelta()) / timedelta(minutes=1))


def offset_text(civil: datetime) -> str:
    """Such as `+05:30`."""
    minutes = offset_minutes(civil)
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def timestamp_text(micros: int, zone: tzinfo = UTC) -> str:
    civil = to_civil(micros, timezone(timedelta(minutes=offset_minutes(to_civil(micros, zone)))))
    fraction = f".{civil.microsecond:06}".removesuffix("000").removesuffix(".000")
    offset = offset_text(civil).removesuffix(":00")
    return f"{civil.date().isoformat()} {civil:%H:%M:%S}{fraction}{offset}"


def parse_date(text: str) -> int:
    if not (match := _DATE.fullmatch(text)):
        raise ValueError("invalid date")
    return from_date(date(*map(int, match.groups())))


def parse_timestamp(text: str, zone: tzinfo | None = None) -> int:
    if not (match := _TIMESTAMP.fullmatch(text)):
        raise ValueError("invalid timestamp")
    year, month, day, hour, minute, second = (int(each or 0) for each in match.groups()[:6])
    if own_zone := match[8] or match[9]:
        if zone is not None:
            raise ValueError("the timestamp has a time zone already")
        zone = time_zone(own_zone)
    micros = int((match[7] or "").ljust(6, "0"))
    return from_civil(civil_time(year, month, day, hour, minute, second, micros), zone or UTC)


def civil_time(
    year: int, month: int, day: int, hour: int, minute: int, second: int, micros: int
) -> datetime:
    """A leap second counts as the start of the next minute."""
    if second == 60:
        return civil_time(year, month, day, hour, minute, 59, 0) + timedelta(seconds=1)
    return EPOCH.replace(year, month, day, hour, minute, second, micros)
