"""Copies tables from one place to another, and notes in a file how far it has come."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ostraca.integrations.copying.places import Place, TableSpec
from ostraca.integrations.copying.ranges import RangeProgress, estimate, plan_ranges, read_ranges
from ostraca.integrations.copying.rows import RowCopy, fit_times
from ostraca.integrations.files.exporting import replacing
from ostraca.integrations.milliseconds import Milliseconds, SameMillisecond
from ostraca.model.errors import AlreadyExists, FailedPrecondition, InvalidArgument, NotFound
from ostraca.model.gc import clauses, format_policy, tightens
from ostraca.model.schema import Schema

# Takes the rows so far, and a guess at all of them.
Report = Callable[[int, int | None], None]


@dataclass
class Copied:
    rows: int
    cells: int
    resumed: bool
    times: Milliseconds  # What this run did to timestamps.
    notes: list[str] = field(default_factory=list)  # How the copy's schema differs.


class Copier:
    """Rows are read atomically, but a table that is being written is not copied as of one time."""

    def __init__(
        self,
        source: Place,
        target: Place,
        state: Path,
        *,
        workers: int = 4,
        merge: bool = False,
        same_millisecond: SameMillisecond = "stop",
    ) -> None:
        """With `merge`, a table that already has rows takes the copy's cells too."""
        self._source, self._target = source, target
        self._file = state
        self._workers = workers
        self._merge = merge
        self._same = same_millisecond
        self._state: dict[str, list[RangeProgress]] = {}
        if state.exists():
            try:
                self._state = msgspec.json.decode(
                    state.read_bytes(), type=dict[str, list[RangeProgress]]
                )
            except msgspec.DecodeError as error:
                raise InvalidArgument(f"{state} does not hold a copy's progress: {error}") from None

    def check(self, name: str, new_name: str) -> None:
        """Raise now what would stop this table's copy from starting."""
        schema = self._source.describe(name).schema
        try:
            found = self._target.describe(new_name).schema
        except NotFound:
            return
        _check_fit(new_name, schema, found)
        begun = f"{name}={new_name}" in self._state
        if not (self._merge or begun) and self._first_key(new_name, b""):
            raise AlreadyExists(
                f"the destination's table {new_name!r} already has rows. Add --merge to write "
                f"into it, copy to another name with {name}=NEW, or compare with --verify-only"
            )

    def copy(self, name: str, new_name: str, report: Report) -> Copied:
        spec = self._source.describe(name)
        made = self._create(new_name, spec)
        _check_fit(new_name, spec.schema, made.schema)
        ranges = self._state.get(f"{name}={new_name}") or plan_ranges(self._source, name)
        # The table may have been emptied or made anew since the progress was noted.
        ranges = self._state[f"{name}={new_name}"] = [
            RangeProgress(part.start, part.end)
            if part.last and self._first_key(new_name, part.last) != part.last
            else part
            for part in ranges
        ]
        resumed = any(part.last for part in ranges)
        times, counting = Milliseconds(self._same), threading.Lock()

        def write(rows: list[RowCopy]) -> None:
            if made.schema.granularity == "millis":
                with counting:
                    fit_times(rows, times)
            self._target.write(new_name, rows, made.schema)

        def note_progress() -> None:
            self._save()
            report(*estimate(ranges))

        note_progress()
        try:
            read_ranges(self._source, name, ranges, self._workers, write, note_progress)
        finally:
            self._save()
        rows, cells = sum(part.rows for part in ranges), sum(part.cells for part in ranges)
        return Copied(rows, cells, resumed, times, list(_differences(spec, made)))

    def finish(self) -> None:
        self._file.unlink(missing_ok=True)

    def _create(self, name: str, spec: TableSpec) -> TableSpec:
        try:
            return self._target.describe(name)
        except NotFound:
            self._target.create(name, spec)
            return self._target.describe(name)

    def _first_key(self, table: str, start: bytes) -> bytes:
        with closing(self._target.read(table, start, b"")) as batches:
            return next((rows[0].key for rows in batches), b"")

    def _save(self) -> None:
        with replacing(str(self._file)) as file:
            file.write(msgspec.json.encode(self._state))


def _check_fit(name: str, source: Schema, target: Schema) -> None:
    families = {family.name: family for family in target.families}
    for family in source.families:
        other = families.get(family.name)
        if other is None:
            fault = "is missing"
        elif tightens(family.gc, other.gc):
            fault = f"would drop cells, by the rule '{format_policy(other.gc)}'"
        elif other.aggregate not in (None, family.aggregate):
            fault = f"is a {other.aggregate} aggregate, unlike the source's"
        else:
            continue
        raise FailedPrecondition(
            f"in the destination's table {name!r}, the family {family.name!r} {fault}: "
            "change that table, or copy to a new one"
        )


def _differences(source: TableSpec, copy: TableSpec) -> Iterator[str]:
    if source.schema.key_order != copy.schema.key_order:
        yield f"its keys are in {copy.schema.key_order} order, not {source.schema.key_order}"
    for family in source.schema.families:
        other = copy.schema.family(family.name)
        if clauses(family.gc) != clauses(other.gc):
            yield f"the family {family.name!r} keeps more, by the rule '{format_policy(other.gc)}'"
        if family.aggregate != other.aggregate:
            cells = "sketches" if family.aggregate == "hll" else "8-byte integers"
            yield f"the family {family.name!r} holds plain {cells}, and is no aggregate"
    if source.key_parts and not copy.key_parts:
        yield "it does not know the parts of its keys"
    for setting in source.omitted:
        yield f"it does not have the source's {setting}"
