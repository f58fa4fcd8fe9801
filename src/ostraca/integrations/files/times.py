# Compiled by mypyc.
"""Timestamps from text."""

import re
from datetime import datetime, tzinfo
from typing import Final, final
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from mypy_extensions import i64

from ostraca.api.arguments import mistaken_unit, to_cell_time
from ostraca.api.micros import Micros
from ostraca.model.errors import InvalidArgument

NANOSECONDS: Final = {"s": 1_000_000_000, "ms": 1_000_000, "us": 1000, "ns": 1}

_NUMBER: Final = re.compile(r"([0-9]{1,19})(?:\.([0-9]{1,9}))?")
_SHEET_DATE: Final = re.compile(r"(?:19[7-9]|20[0-9])[0-9]|[2-5][0-9]{4}")
_EXCEL_NUMBER: Final = re.compile(r"[0-9.]+[eE]\+?[0-9]+")


@final
class TimeReader:
    """Numbers count `unit`s, one of `NANOSECONDS`, since 1970.

    `format` is `strptime`'s, and without one other times are in ISO 8601. `zone` is for the times
    that name none. Errors name the options of `import` only if they are `offered`.
    """

    def __init__(
        self, unit: str = "", format: str = "", zone: str = "", offered: bool = True
    ) -> None:
        if unit and (format or unit not in NANOSECONDS):
            raise InvalidArgument("--timestamp-unit is s, ms, us or ns, and goes with no format")
        if format and not re.search("%[YyGcx]", format):
            raise InvalidArgument(f"the format {format!r} has no year: write it like %d/%m/%Y")
        if "%Z" in format:  # `strptime` would read the name, and drop it.
            raise InvalidArgument("a zone's name can mean several zones: use %z, or give the zone")
        self.is_default = not (unit or format or zone)
        self._offered = offered
        self._unit = unit
        self._format = format
        self._zone = _to_zone(zone) if zone else None
        self._last = ""  # Neighbouring lines often have the same time.
        self._micros: i64 = 0

    def text(self, text: str) -> i64:
        if text != self._last or not text:
            self._micros = self._parse(text.strip())
            self._last = text
        return self._micros

    def in_column(self, text: str) -> i64:
        """Small numbers are versions, unless the column starts with one that may be a date."""
        if not (self._last or self._unit or self._format) and _SHEET_DATE.fullmatch(text):
            raise InvalidArgument(
                f"the time {text} looks like a year, or like a spreadsheet's count of days. Give a "
                "--timestamp-format, or save it as a date; for a version, --timestamp-unit us"
            )
        return self.text(text)

    def number(self, number: int, decimals: int = 0) -> i64:
        """With no unit it counts microseconds, unless it looks like a date in another."""
        if not self._unit and (decimals or mistaken_unit(number)):
            raise InvalidArgument(
                f"the time {number // 10**decimals} does not look like microseconds since 1970: "
                f"say what it counts with --timestamp-unit {', '.join(NANOSECONDS)}, "
                "or how it is written with --timestamp-format"
            )
        return to_cell_time(
            Micros(number * NANOSECONDS[self._unit or "us"] // 10 ** (decimals + 3))
        )

    def _parse(self, text: str) -> i64:
        if self._format:
            try:
                moment = datetime.strptime(text, self._format)  # noqa: DTZ007
            except (ValueError, re.error) as error:
                raise InvalidArgument(f"{text[:50]!r} is not a time: {error!s:.200}") from None
        elif number := _NUMBER.fullmatch(text):
            fraction = number[2] or ""
            return self.number(int(number[1] + fraction), len(fraction))
        else:
            moment = self._from_iso(text)
        return to_cell_time(self._zoned(moment, text) if moment.utcoffset() is None else moment)

    def _from_iso(self, text: str) -> datetime:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            advice = "write it like 2027-01-02T15:04:05Z, or as microseconds since 1970"
            if _EXCEL_NUMBER.fullmatch(text):
                advice = "a spreadsheet seems to have rounded it"
            elif self._offered:
                advice = "say how it is written, as in --timestamp-format '%d/%m/%Y %H:%M'"
            raise InvalidArgument(f"{text[:50]!r} is not a time: {advice}") from None

    def _zoned(self, moment: datetime, text: str) -> datetime:
        if self._zone is None:
            advice = "give one, as in --timestamp-zone UTC, Europe/Paris or +05:30"
            if not self._offered:
                iso = moment.isoformat()
                advice = f"write {iso}Z for UTC, or {iso}+01:00 for an offset"
            raise InvalidArgument(f"{text!r} has no time zone: {advice}")
        zoned = moment.replace(tzinfo=self._zone)
        if zoned.utcoffset() != zoned.replace(fold=1).utcoffset():
            raise InvalidArgument(
                f"the clocks of {self._zone} changed at {text!r}, which they showed twice or "
                f"never. Write it with an offset, as {zoned.isoformat()}, or give a fixed one as "
                "--timestamp-zone"
            )
        return zoned


def _to_zone(name: str) -> tzinfo | None:
    try:
        return datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else ZoneInfo(name)
    except (ValueError, ZoneInfoNotFoundError, OSError):
        raise InvalidArgument(
            f"{name[:50]!r} is not a time zone: write it like UTC, Europe/Paris or +05:30"
        ) from None
