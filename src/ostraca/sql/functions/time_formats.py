"""The format strings of FORMAT_TIMESTAMP, PARSE_TIMESTAMP and their twins for dates.

They resemble `strftime`'s, but know no locale and have the extensions that start with %E.
"""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, tzinfo

from ostraca.sql.functions import calendar
from ostraca.sql.functions.registry import check_format

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_ELEMENT = re.compile(r"%(E(?:\*|\d\d?)S|E4Y|Ez|.|$)|(\s+)|([^%\s]+)", re.DOTALL)
_SHORTHANDS = {
    "c": "%a %b %e %H:%M:%S %Y",
    "D": "%m/%d/%y",
    "F": "%Y-%m-%d",
    "h": "%b",
    "n": "\n",
    "R": "%H:%M",
    "r": "%I:%M:%S %p",
    "T": "%H:%M:%S",
    "t": "\t",
    "X": "%H:%M:%S",
    "x": "%m/%d/%y",
}
_OF_TIME = re.compile(r"[cHIklMPpRrSsTXZz]|E.*[Sz]")


def week_number(day: date, first_weekday: int) -> int:
    """Days before the year's first `first_weekday`, where Monday is 0, are in week 0."""
    return (day.timetuple().tm_yday + 6 - (day.weekday() - first_weekday) % 7) // 7


def _zone_name(civil: datetime) -> str:
    offset = calendar.offset_text(civil)
    if offset.endswith(":00"):
        return f"UTC{int(offset[:3]):+}" if int(offset[:3]) else "UTC"
    return f"UTC{offset.replace(':', '')}"


_WRITERS: dict[str, Callable[[datetime], object]] = {
    "%": lambda _: "%",
    "A": lambda t: WEEKDAYS[t.weekday()],
    "a": lambda t: WEEKDAYS[t.weekday()][:3],
    "B": lambda t: _MONTHS[t.month - 1],
    "b": lambda t: _MONTHS[t.month - 1][:3],
    "C": lambda t: f"{t.year // 100:02}",
    "d": lambda t: f"{t.day:02}",
    "E4Y": lambda t: f"{t.year:04}",
    "E*S": lambda t: f"{t.second:02}" + f".{t.microsecond:06}".rstrip("0").rstrip("."),
    "Ez": calendar.offset_text,
    "e": lambda t: f"{t.day:2}",
    "G": lambda t: t.isocalendar().year,
    "g": lambda t: f"{t.isocalendar().year % 100:02}",
    "H": lambda t: f"{t.hour:02}",
    "I": lambda t: f"{t.hour % 12 or 12:02}",
    "J": lambda t: f"{7 * (t.isocalendar().week - 1) + t.isoweekday():03}",
    "j": lambda t: f"{t.timetuple().tm_yday:03}",
    "k": lambda t: f"{t.hour:2}",
    "l": lambda t: f"{t.hour % 12 or 12:2}",
    "M": lambda t: f"{t.minute:02}",
    "m": lambda t: f"{t.month:02}",
    "P": lambda t: "am" if t.hour < 12 else "pm",
    "p": lambda t: "AM" if t.hour < 12 else "PM",
    "Q": lambda t: (t.month + 2) // 3,
    "S": lambda t: f"{t.second:02}",
    "s": lambda t: (t - calendar.EPOCH.replace(tzinfo=UTC)) // timedelta(seconds=1),
    "U": lambda t: f"{week_number(t, 6):02}",
    "u": lambda t: t.isoweekday(),
    "V": lambda t: f"{t.isocalendar().week:02}",
    "W": lambda t: f"{week_number(t, 0):02}",
    "w": lambda t: t.isoweekday() % 7,
    "Y": lambda t: t.year,
    "y": lambda t: f"{t.year % 100:02}",
    "Z": _zone_name,
    "z": lambda t: calendar.offset_text(t).replace(":", ""),
}


def format_time(pattern: str, civil: datetime, date_only: bool = False) -> str:
    def written(match: re.Match[str]) -> str:
        element = match[1]
        if not element or (date_only and _OF_TIME.fullmatch(element)):
            return match[0]
        if element in _SHORTHANDS:
            return format_time(_SHORTHANDS[element], civil)
        if element in _WRITERS:
            return str(_WRITERS[element](civil))
        if len(element) > 2:
            digits = int(element[1:-1])
            fraction = f"{civil.microsecond:06}".ljust(digits, "0")[:digits]
            return f"{civil.second:02}.{fraction}".rstrip(".")
        raise ValueError(f"the format element {match[0]} is not supported")

    check_format(pattern)
    return _ELEMENT.sub(written, pattern)


def _names(names: tuple[str, ...]) -> str:
    return "|".join(f"{name[:3]}(?:{name[3:]})?" for name in names)


_READERS = {
    element: (field, re.compile(rf"\s*({pattern})", re.ASCII | re.IGNORECASE))
    for elements, field, pattern in (
        ("%", "", "%"),
        ("A a", "", _names(WEEKDAYS)),
        ("B b", "month name", _names(_MONTHS)),
        ("C", "century", r"\d\d?"),
        ("d e", "day", r"\d\d?"),
        ("E4Y", "year", r"\d{4}"),
        ("E*S", "second", r"\d\d?(?:\.\d{1,6})?"),
        ("Ez z", "zone", r"Z|[+-]\d\d(?::?\d\d)?"),
        ("H k", "hour", r"\d\d?"),
        ("I l", "clock hour", r"1[0-2]|0?[1-9]"),
        ("j", "day of year", r"\d{1,3}"),
        ("M", "minute", r"\d\d?"),
        ("m", "month", r"\d\d?"),
        ("P p", "half", "[AP]M"),
        ("S", "second", r"\d\d?"),
        ("s", "epoch", r"-?\d{1,12}"),
        ("Y", "year", r"\d{1,4}"),
        ("y", "short year", r"\d\d?"),
        ("Z", "zone", r"\S+"),
    )
    for element in elements.split()
}
_SPACE = re.compile(r"\s*")


def _read(pattern: str, text: str, at: int, date_only: bool, fields: dict[str, str]) -> int:
    """Notes fields in the order of their last appearance, and returns where it stopped."""
    for match in _ELEMENT.finditer(pattern):
        element, literal = match[1], match[3]
        if element and date_only and _OF_TIME.fullmatch(element):
            raise ValueError(f"{match[0]} is not allowed for a date")
        if element in _SHORTHANDS:
            at = _read(_SHORTHANDS[element], text, at, date_only, fields)
        elif element is not None:
            is_fraction = element.startswith("E") and element.endswith("S")
            if (reader := _READERS.get("E*S" if is_fraction else element)) is None:
                raise ValueError(f"the format element {match[0]} is not supported")
            if not (found := reader[1].match(text, at)):
                raise ValueError(f"the input does not match {match[0]}")
            fields.pop(reader[0], None)
            fields[reader[0]], at = found[1], found.end()
        elif not literal:
            at = space.end() if (space := _SPACE.match(text, at)) else at
        elif text.startswith(literal, at):
            at += len(literal)
        else:
            raise ValueError(f"the input does not match {literal[:20]!r}")
    return at


def parse_time(pattern: str, text: str, zone: tzinfo = UTC, date_only: bool = False) -> int:
    """Of two elements that say the same thing, the later counts."""
    check_format(pattern)
    fields: dict[str, str] = {}
    text = text.strip()
    if _read(pattern.strip(), text, 0, date_only, fields) < len(text):
        raise ValueError("the input goes on after the format ends")
    if "epoch" in fields:
        return calendar.checked_timestamp(int(fields["epoch"]) * 1_000_000)
    year, month, day, hour, day_of_year = 1970, 1, 1, 0, None
    for field, value in fields.items():
        if field == "year":
            year = int(value)
        elif field in ("short year", "century"):
            short = int(fields.get("short year", 0))
            year = 100 * int(fields.get("century", 20 if short < 69 else 19)) + short
        elif field == "month name":
            month, day_of_year = [m[:3] for m in _MONTHS].index(value[:3].title()) + 1, None
        elif field == "month":
            month, day_of_year = int(value), None
        elif field == "day":
            day, day_of_year = int(value), None
        elif field == "day of year":
            month, day, day_of_year = 1, 1, int(value)
        elif field == "hour":
            hour = int(value)
        elif field == "clock hour":
            hour = int(value) % 12 + (12 if fields.get("half", "").upper() == "PM" else 0)
        elif field == "zone":
            zone = calendar.time_zone(value)
    second, _, fraction = fields.get("second", "0").partition(".")
    minute, micros = int(fields.get("minute", 0)), int(fraction.ljust(6, "0"))
    civil = calendar.civil_time(year, month, day, hour, minute, int(second), micros)
    if day_of_year is not None and (civil := civil + timedelta(day_of_year - 1)).year != year:
        raise ValueError(f"the year has no day {day_of_year}")
    return calendar.from_civil(civil, zone)
