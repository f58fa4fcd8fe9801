"""Writes the records of files into a table."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field

from ostraca.api.database import Database
from ostraca.integrations.files.chunks import Chunk, Chunker
from ostraca.integrations.files.duplicate_keys import Repeats
from ostraca.integrations.files.fields import Mapper, Rules
from ostraca.integrations.files.import_target import ImportTarget
from ostraca.integrations.files.sources import Source
from ostraca.model.errors import BatchError, Error, InvalidArgument, OutcomeUnknown
from ostraca.model.escapes import escape
from ostraca.model.mutations import DELETE_ROW, Mutation

_NOT_TEXT = "the text is in another encoding: name it, as in --encoding cp1252 or --encoding utf-16"


@dataclass(frozen=True)
class ImportOptions:
    allow_repeats: bool = False
    allow_expired: bool = False
    replace_rows: bool = False  # A row that a file has loses all its other cells.
    dry_run: bool = False
    keep_partial: bool = False  # A new table stays, with what was written, if the import fails.
    from_file: str = ""
    from_line: int = 0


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
    older_versions: int = 0  # Left out, since the file does not give their times.
    misordered: str = ""  # Advice, if numbers in the keys do not sort as numbers.


class Import:
    """One run over some files. It creates the table and families that are missing.

    Records are written in chunks, in order. A chunk with a bad line is not written at all, so a
    small file leaves nothing behind. Whatever is raised has a note of what was written.
    """

    def __init__(
        self, db: Database, name: str, sources: list[Source], rules: Rules, options: ImportOptions
    ) -> None:
        names = [source.name for source in sources]
        if options.from_file not in ("", *names):
            raise InvalidArgument(f"--from-file names {options.from_file!r}, which is not given")
        self._first = names.index(options.from_file) if options.from_file else 0
        self._sources = sources
        self._options = options
        self._target = target = ImportTarget(db, name, options.keep_partial, options.dry_run)
        self._mapper = Mapper(rules, list(target.families), target.key_parts)
        self._done = Imported(new_table=target.is_new)
        self._writer = ThreadPoolExecutor(1, "ostraca-import")
        self._sent: tuple[Source, Chunk, Future[None]] | None = None
        # Every record that starts on or before this line of this file is durable.
        self._written_to: tuple[Source, int] | None = None
        self._in_part = ""  # What became of a chunk that failed.

    def run(self, advance: Callable[[int], None] = lambda read: None) -> Imported:
        """Tells `advance` how many bytes of the files have been read."""
        try:
            with self._writer, closing(Repeats()) as records, closing(Repeats()) as rows:
                try:
                    self._send_all(records, rows, advance)
                finally:
                    self._collect()
            self._target.finish(self._mapper.key)
        except BaseException as error:
            error.add_note(self._target.abandon(self._mapper.key) or self._what_was_written())
            raise
        self._done.new_families = self._target.new_families
        self._done.older_versions = self._mapper.older_versions
        return self._done

    def _send_all(self, records: Repeats, rows: Repeats, advance: Callable[[int], None]) -> None:
        options, read = self._options, 0
        for index, source in enumerate(self._sources):
            # Rows that an earlier run replaced must not be replaced again, so it is all read.
            if index >= self._first or options.replace_rows:
                first_line = {self._first: options.from_line}.get(index, 0)
                with closing(source):
                    next_chunk = self._chunks(
                        source, first_line if index >= self._first else 1 << 62
                    )
                    while chunk := next_chunk():
                        self._check_numbers(source, next_chunk)
                        self._check_repeats(source, chunk, records)
                        if options.replace_rows:
                            _replace_rows(chunk, rows)
                        self._collect()  # A second chunk in flight could overtake the first.
                        self._send(source, chunk)
                        advance(read + source.bytes_read())
            read += source.size

    def _chunks(self, source: Source, first_line: int) -> Callable[[], Chunk | None]:
        chunker: Chunker | None = None

        def next_chunk() -> Chunk | None:
            nonlocal chunker
            try:
                chunker = chunker or Chunker(
                    source.records(self._mapper),
                    source.place,
                    self._target.layout,
                    first_line,
                    self._options.allow_expired,
                    self._options.replace_rows,
                )
                return chunker.next()
            except InvalidArgument as error:
                raise _at(source, source.place.number, error) from None
            except UnicodeError:
                raise _at(source, source.place.number, InvalidArgument(_NOT_TEXT)) from None

        return next_chunk

    def _check_numbers(self, source: Source, next_chunk: Callable[[], Chunk | None]) -> None:
        """A key of one part is mostly an id, and an old table's keys are settled: those warn."""
        key, numbers = self._mapper.key, self._mapper.numbers
        self._done.misordered = ""
        if key and numbers and numbers.misordered() and self._target.sorts_as_text:
            if len(key.parts) > 1 and self._target.is_empty:
                advice = numbers.advice()
                while numbers.misordered() and next_chunk():  # For the widest of each part.
                    advice = numbers.advice() if numbers.misordered() else advice
                raise _at(source, 0, InvalidArgument(advice))
            self._done.misordered = numbers.advice()

    def _check_repeats(self, source: Source, chunk: Chunk, seen: Repeats) -> None:
        repeated, unit = seen.find(chunk.identities, chunk.keys), source.place.unit
        if repeated and not self._options.allow_repeats:
            error = InvalidArgument(
                f"the key '{escape(chunk.keys[repeated[0]])}' is repeated, and would hide an "
                f"earlier {unit}'s values. Choose a unique --key (it may join several "
                f"columns), make the {unit}s versions with --timestamp-column, "
                "or let later ones win with --allow-repeats"
            )
            raise _at(source, chunk.lines[repeated[0]], error)
        if repeated:
            self._done.repeats += len(repeated)
            self._done.first_repeat = self._done.first_repeat or chunk.lines[repeated[0]]

    def _send(self, source: Source, chunk: Chunk) -> None:
        if chunk.empty_lines:
            self._done.empty += len(chunk.empty_lines)
            self._done.first_empty = self._done.first_empty or chunk.empty_lines[0]
        if chunk.rows:
            self._target.add_families(chunk.families)
            self._in_part = f"{_span(source, chunk)} may or may not have been written."
            sent = self._writer.submit(self._target.write, chunk.rows, self._options.allow_expired)
            self._sent = source, chunk, sent

    def _collect(self) -> None:
        if self._sent is None:
            return
        (source, chunk, answer), self._sent = self._sent, None
        try:
            answer.result()
        except BatchError as failed:
            (key, first), count = failed.failures[0], len(failed.failures)
            if not any(isinstance(error, OutcomeUnknown) for _, error in failed.failures):
                others = f" and {count - 1:,} more" if count > 1 else ""
                rest = f"{_span(source, chunk)} were written, except for that row{others}."
                self._in_part = rest if count < len(chunk.rows) else ""
            raise _at(source, next(r.line for r in chunk.rows if r.key == key), first) from None
        self._in_part = ""
        self._written_to = source, max([chunk.rows[-1].line, *chunk.lines[-1:]])
        self._done.rows += chunk.new_rows
        self._done.cells += chunk.cells

    def _what_was_written(self) -> str:
        if not self._written_to:
            return f"{self._in_part} Nothing else was." if self._in_part else "Nothing was written."
        source, line = self._written_to
        end, resume = f"{source.place.unit} {line}", f"--from-line {line + 1}"
        if len(self._sources) > 1:
            end, resume = f"{end} of {source.name}", f"--from-file {source.name} {resume}"
        sentences = [f"Everything up to {end} was written.", self._in_part]
        return " ".join([*filter(None, sentences), f"To go on from there, add {resume}."])


def _replace_rows(chunk: Chunk, seen: Repeats) -> None:
    """Delete each row within the first write to it."""
    keys = [*chunk.passed_keys, *(row.key for row in chunk.rows)]
    repeated = set(seen.find(list(map(hash, keys)), keys))
    for index, row in enumerate(chunk.rows, len(chunk.passed_keys)):
        if index not in repeated:
            row.mutations.insert(0, Mutation(DELETE_ROW))
    chunk.rows = [row for row in chunk.rows if row.mutations]


def _span(source: Source, chunk: Chunk) -> str:
    last = max([chunk.rows[-1].line, *chunk.lines[-1:]])
    return f"{source.place.unit.capitalize()}s {chunk.rows[0].line} to {last}"


def _at(source: Source, line: int, error: Error) -> Error:
    where = f", {source.place.unit} {line}" if line else ""
    error.args = (f"{source.name}{where}: {error}",)
    return error
