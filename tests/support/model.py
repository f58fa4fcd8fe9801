"""A table in a dictionary, simple enough to be plainly right."""

import re
from collections import namedtuple
from itertools import groupby

from ostraca.model import filters as f
from ostraca.model import gc
from ostraca.model import mutations as m

Cell = namedtuple("Cell", "family qualifier timestamp value label", defaults=[""])


def condemned(rule, newer, age):
    match rule:
        case gc.MaxVersions(count):
            return newer >= count
        case gc.MaxAge(micros):
            return age > micros
        case gc.AnyOf(rules):
            return any(condemned(member, newer, age) for member in rules)
        case gc.AllOf(rules):
            return all(condemned(member, newer, age) for member in rules)
    return False


class ModelTable:
    """Collects garbage at once, so it agrees only with an engine whose laziness cannot be seen."""

    def __init__(self):
        self.rules = {}  # By family, in creation order.
        self.aggregates = {}
        self.rows = {}  # Key -> (family, qualifier) -> timestamp -> value.

    def collect(self, key, now):
        for (family, _), versions in self.rows.get(key, {}).items():
            for newer, timestamp in enumerate(sorted(versions, reverse=True)):
                if family not in self.rules or condemned(
                    self.rules[family], newer, now - timestamp
                ):
                    del versions[timestamp]

    def collect_all(self, now):
        for key in self.rows:
            self.collect(key, now)

    def mutate(self, key, mutations, now):
        row = self.rows.setdefault(key, {})
        for mutation in mutations:
            self.collect(key, now)
            versions = row.setdefault((mutation.family, mutation.qualifier), {})
            time = now if mutation.timestamp == m.NOW else mutation.timestamp
            if mutation.kind == m.SET:
                versions[time] = mutation.value
            elif mutation.kind == m.ADD:
                fold = {"sum": sum, "min": min, "max": max}[self.aggregates[mutation.family]]
                inputs = [mutation.value, *([versions[time]] if time in versions else [])]
                versions[time] = m.pack_int(fold(map(m.unpack_int, inputs)))
            elif mutation.kind == m.DELETE_CELLS:
                for doomed in [t for t in versions if time <= t < (mutation.end or 2**63)]:
                    del versions[doomed]
            else:
                for column in list(row):
                    if mutation.kind == m.DELETE_ROW or column[0] == mutation.family:
                        del row[column]

    def modify(self, key, family, qualifier, change, now):
        self.collect(key, now)
        versions = self.rows.setdefault(key, {}).setdefault((family, qualifier), {})
        value = change(versions[max(versions)] if versions else None)
        versions[max([now, *versions])] = value
        return value

    def read(self, key, filter, now):
        self.collect(key, now)
        row = self.rows.get(key, {})
        cells = [Cell(*column, *version) for column in row for version in row[column].items()]
        sunk = []
        kept = self._filter(filter, key, self._ordered(cells), sunk)
        return self._ordered(sunk + kept)

    def _ordered(self, cells):
        order = list(self.rules)
        return sorted(cells, key=lambda c: (order.index(c.family), c.qualifier, -c.timestamp))

    def _filter(self, filter, key, cells, sunk):
        match filter:
            case f.Chain(filters):
                for member in filters:
                    cells = self._filter(member, key, cells, sunk)
                return cells
            case f.Interleave(filters):
                outputs = [self._filter(member, key, cells, sunk) for member in filters]
                return self._ordered([cell for output in outputs for cell in output])
            case f.Condition(predicate, then, otherwise):
                branch = then if self._filter(predicate, key, cells, sunk) else otherwise
                return self._filter(branch, key, cells, sunk)
            case f.Sink():
                sunk += cells
                return []
            case f.SkipCells(count):
                return cells[count:]
            case f.FirstCells(count):
                return cells[:count]
            case f.Latest(count):
                columns = groupby(cells, lambda cell: cell[:2])
                return [cell for _, column in columns for cell in list(column)[:count]]
            case f.StripValue():
                return [cell._replace(value=b"") for cell in cells]
            case f.Label(label):
                return [cell._replace(label=label) for cell in cells]
        return [cell for cell in cells if _passes(filter, key, cell)]


def _within(value, start, end):
    return start <= value and (end is None or value < end)


def _passes(filter, key, cell):
    match filter:
        case f.KeyRegex(pattern):
            return re.fullmatch(pattern, key)
        case f.KeyPrefix(prefix):
            return key.startswith(prefix)
        case f.FamilyRegex(pattern):
            return re.fullmatch(pattern, cell.family)
        case f.QualifierRegex(pattern):
            return re.fullmatch(pattern, cell.qualifier)
        case f.ValueRegex(pattern):
            return re.fullmatch(pattern, cell.value)
        case f.ColumnRange(family, start, end):
            return cell.family == family and _within(cell.qualifier, start, end)
        case f.TimeRange(start, end):
            return _within(cell.timestamp, start, end)
        case f.ValueRange(start, end):
            return _within(cell.value, start, end)
        case f.ValueBitmask(mask):
            same_length = len(mask) == len(cell.value)
            return same_length and all(v & b == b for v, b in zip(cell.value, mask, strict=True))
    return isinstance(filter, f.PassAll)
