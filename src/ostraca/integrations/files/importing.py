"""Writes a file's records into a table."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field

from ostraca.api.database import Database
from ostraca.api.table import Table
from ostraca.integrations.files.chunks import Chunk, Chunker
from ostraca.integrations.files.repeats import Repeats
from ostraca.integrations.files.sources import Source
from ostraca.model.errors import AlreadyExists, Error, InvalidArgument, NotFound, OutcomeUnknown
from ostraca.model.escapes import escape
from ostraca.model.layout import Layout
from ostraca.model.mutations import Written
from ostraca.model.schema import Schema

_NOT_TEXT = "the text is in another encoding: name it, as in --encoding cp1252 or --encoding utf-16"


@dataclass
class Imported:
    rows: int = 0
    cells: int = 0
    new_table: bool = False
    new_families: list[str] = field(default_factory=list)
    # How many lines repeated a key, and how many had a key but no value; and the first of each.
    repeats: int = 0
    first_repeat: int = 0
    empty: int = 0
    first_empty: int = 0


class Import:
    """One run over a file. It creates the table and families that are missing.

    Records are written in chunks, in order. A chunk with a bad line is not written at all, so a
    small file leaves nothing behind. Whatever is raised has a note of what was written.
    """

    def __init__(
        self,
        db: Database,
        name: str,
        source: Source,
        *,
        allow_repeats: bool = False,
        allow_expired: bool = False,
        from_line: int = 0,
    ) -> None:
        self._db = db
        self._name = name
        self._source = source
        self._unit = source.place.unit
        self._allow_repeats = allow_repeats
        self._allow_expired = allow_expired
        self._from_line = from_line
        self._table: Table | None = None
        with suppress(NotFound):
            self._table = db.table(name)
        self._schema = self._table._entry().schema if self._table else Schema()
        self._families = [family.name for family in self._schema.families]
        self._done = Imported()
        self._sent: tuple[Chunk, Future[Written]] | None = None
        self._written_to = 0  # Every record that starts on or before this line is durable.
        self._in_part = ""  # What became of a chunk that failed.

    def run(self, advance: Callable[[], None] = lambda: None) -> Imported:
        """Calls `advance` after each chunk."""
        try:
            try:
                self._send_all(advance)
            finally:
                self._collect()
            self._create([])  # A file without rows makes an empty table.
        except BaseException as error:
            error.add_note(self._what_was_written())
            raise
        return self._done

    def _send_all(self, advance: Callable[[], None]) -> None:
        place = self._source.place
        chunker = None
        with closing(Repeats()) as repeats:
            while True:
                try:
                    chunker = chunker or Chunker(
                        self._source.records(self._families.copy()),
                        place,
                        Layout(self._schema),
                        self._from_line,
                        self._allow_expired,
                    )
                    chunk = chunker.next()
                except InvalidArgument as error:
                    raise self._at(place.number, error) from None
                except UnicodeError:
                    raise self._at(place.number, InvalidArgument(_NOT_TEXT)) from None
                if chunk is None:
                    return
                self._check_repeats(chunk, repeats.find(chunk))
                self._collect()  # A second chunk in flight could overtake the first.
                self._send(chunk)
                advance()

    def _check_repeats(self, chunk: Chunk, repeated: list[int]) -> None:
        if repeated and not self._allow_repeats:
            error = InvalidArgument(
                f"the key '{escape(chunk.keys[repeated[0]])}' is repeated, and would hide an "
                f"earlier {self._unit}'s values. Choose a unique --key (it may join several "
                f"columns), make the {self._unit}s versions with --timestamp-column, "
                "or let later ones win with --allow-repeats"
            )
            raise self._at(chunk.lines[repeated[0]], error)
        if repeated:
            self._done.repeats += len(repeated)
            self._done.first_repeat = self._done.first_repeat or chunk.lines[repeated[0]]

    def _send(self, chunk: Chunk) -> None:
        if chunk.empty_lines:
            self._done.empty += len(chunk.empty_lines)
            self._done.first_empty = self._done.first_empty or chunk.empty_lines[0]
        if not chunk.rows:
            return
        table = self._create(list(chunk.families))
        self._in_part = f"{self._span(chunk)} may or may not have been written."
        self._sent = chunk, table._backend.write(table._entry(), chunk.rows)

    def _create(self, families: list[str]) -> Table:
        """Imports may run side by side, so another may get there first."""
        if self._table is None:
            with suppress(AlreadyExists):
                self._db.create_table(self._name, families)
                self._done.new_table = True
                self._done.new_families += families
                self._families += families
            self._table = self._db.table(self._name)
        for family in families:
            if family not in self._families:
                with suppress(AlreadyExists):
                    self._table.create_family(family)
                    self._done.new_families.append(family)
                self._families.append(family)
        return self._table

    def _collect(self) -> None:
        if self._sent is None:
            return
        (chunk, answer), self._sent = self._sent, None
        try:
            failures = answer.result().failures
        except Error as error:
            failures = dict.fromkeys(range(len(chunk.rows)), error)
        if failures:
            first = min(failures)
            if not any(isinstance(error, OutcomeUnknown) for error in failures.values()):
                others = f" and {len(failures) - 1:,} more" if len(failures) > 1 else ""
                rest = f"{self._span(chunk)} were written, except for that row{others}."
                self._in_part = rest if len(failures) < len(chunk.rows) else ""
            raise self._at(chunk.row_lines[first], failures[first])
        self._in_part = ""
        self._written_to = chunk.lines[-1]
        self._done.rows += chunk.new_rows
        self._done.cells += chunk.cells

    def _span(self, chunk: Chunk) -> str:
        return f"{self._unit.capitalize()}s {chunk.lines[0]} to {chunk.lines[-1]}"

    def _at(self, line: int, error: Error) -> Error:
        where = f", {self._unit} {line}" if line else ""
        error.args = (f"{self._source.name}{where}: {error}",)
        return error

    def _what_was_written(self) -> str:
        if not self._written_to:
            return f"{self._in_part} Nothing else was." if self._in_part else "Nothing was written."
        before = f"Everything up to {self._unit} {self._written_to} was written."
        resume = f"To go on from there, add --from-line {self._written_to + 1}."
        return " ".join(filter(None, [before, self._in_part, resume]))
