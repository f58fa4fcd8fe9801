"""The options that choose rows and cells, for every command that reads."""

import os
import sys
from dataclasses import dataclass
from typing import Annotated, Any

from ostraca.api.arguments import Versions
from ostraca.api.table import Table
from ostraca.cli.arguments import TIME_FORMS, parse_bytes, parse_list, parse_time
from ostraca.cli.option_groups import option_group
from ostraca.cli.parameters import Option
from ostraca.cli.schema import find_family
from ostraca.model import filters
from ostraca.model.errors import InvalidArgument


def _option(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, panel="What to read")


@dataclass(frozen=True)
class Rows:
    prefix: Annotated[str | None, _option("KEY", "Rows whose keys start with this.")] = None
    start: Annotated[str | None, _option("KEY", "Rows from this key on.")] = None
    end: Annotated[str | None, _option("KEY", "Rows before this key.")] = None
    site: Annotated[str | None, _option("HOST", "A site's pages, in URL order.")] = None
    regex: Annotated[str | None, _option("RE2", "Rows whose whole keys match.")] = None

    def arguments(self, then: filters.Filter = filters.PASS_ALL) -> dict[str, Any]:
        """For `Table.scan`."""
        bounds = {"prefix": self.prefix, "start": self.start, "end": self.end, "site": self.site}
        if self.regex:
            then = filters.chain(filters.KeyRegex(os.fsencode(self.regex)), then)
        return {name: parse_bytes(key) for name, key in bounds.items() if key} | {"filter": then}


@dataclass(frozen=True)
class Cells:
    columns: Annotated[
        str | None, _option("LIST", "Families and columns, such as anchor,meta:title.")
    ] = None
    cells_per_column: Annotated[
        str | None, _option("N|all", "How many versions of each column, newest first.")
    ] = None
    at: Annotated[str | None, _option("TIME", f"Read as of this time: {TIME_FORMS}.")] = None
    since: Annotated[str | None, _option("TIME", "Cells from this time on.")] = None

    def arguments(self, table: Table, rows: Rows, versions: Versions = 1) -> dict[str, Any]:
        """For `Table.scan`. `versions` holds unless the user chose."""
        columns, pattern = self._columns(table)
        return rows.arguments(pattern) | {
            "columns": columns,
            "versions": self._versions(versions),
            "at": None if self.at is None else parse_time(self.at),
            "since": None if self.since is None else parse_time(self.since),
        }

    def _versions(self, default: Versions) -> Versions:
        wanted = self.cells_per_column
        if wanted is None:
            return default
        if wanted == "all":
            return "all"
        if not (wanted.isdecimal() and len(wanted) < 10 and int(wanted) > 0):
            raise InvalidArgument(f"cells-per-column takes a number from 1, or all, not {wanted!r}")
        return int(wanted)

    def _columns(self, table: Table) -> tuple[list[bytes] | None, filters.Filter]:
        """Exact names if that is all there is, since those are sought; else a filter."""
        if not self.columns:
            return None, filters.PASS_ALL
        wanted = _named_columns(table, self.columns)
        if wanted and not any("*" in (qualifier or "") for _, qualifier in wanted):
            names = [family if q is None else f"{family}:{q}" for family, q in wanted]
            return list(map(parse_bytes, names)), filters.PASS_ALL
        by_family: dict[str, list[str | None]] = {}
        for family, qualifier in wanted:
            by_family.setdefault(family, []).append(qualifier)
        return None, filters.interleave(*map(_any_of, by_family, by_family.values()))


def _named_columns(table: Table, listed: str) -> list[tuple[str, str | None]]:
    """Families, each with a qualifier as it was typed, or with None for all of its columns."""
    families = table.families
    wanted: list[tuple[str, str | None]] = []
    for item in parse_list(listed):
        family, colon, qualifier = item.partition(":")
        if not colon and family not in families:
            family, qualifier = "", family  # As in `cbt`, but it may be a slip.
            print(
                f"warning: there is no family {item!r}, so that is taken as a qualifier in any "
                f"family. If you mean that, write {':' + item!r}",
                file=sys.stderr,
            )
        if family:
            find_family(table, family)
            wanted.append((family, qualifier or None))
        else:
            wanted += [(name, qualifier) for name in families]
    return wanted


def _any_of(family: str, qualifiers: list[str | None]) -> filters.Filter:
    """One pattern for them all: an interleave would repeat a cell that two of them match."""
    if None in qualifiers:
        return filters.ColumnRange(family)
    patterns = [
        os.fsencode(q) if "*" in q else b"".join(rb"\x%02x" % byte for byte in parse_bytes(q))
        for q in qualifiers
        if q is not None
    ]
    either = b"|".join(b"(?:%b)" % each for each in patterns) if patterns[1:] else patterns[0]
    return filters.chain(filters.ColumnRange(family), filters.QualifierRegex(either))


with_rows = option_group(Rows)
with_cells = option_group(Cells)
