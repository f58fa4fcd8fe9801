"""The prompt of `ostraca sql`, with history and completion."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

import ostraca
from ostraca.cli.failures import say
from ostraca.sql.functions.registry import OVERLOADS
from ostraca.sql.syntax.lexer import RESERVED, is_complete, split_statements

_LEAVING = ("exit", "quit", "\\q")
_WORDS = ("EXPLAIN", "UNPACK", "_key", "_timestamp", "with_history", "as_of", "latest_n")


def converse(db: ostraca.Database, run: Callable[[str], None]) -> None:
    keys = KeyBindings()

    @keys.add("enter")
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if is_complete(buffer.text) or buffer.text.strip().lower() in _LEAVING:
            buffer.validate_and_handle()
        else:
            buffer.newline()

    session = PromptSession[str](
        "sql> ",
        multiline=True,
        prompt_continuation="...> ",
        key_bindings=keys,
        history=_history(),
        completer=WordCompleter(_words(db), ignore_case=True),
        complete_while_typing=False,
    )
    print("End a query with a semicolon. Tab completes names, and Ctrl-D leaves.", file=sys.stderr)
    while True:
        try:
            text = session.prompt()
            if text.strip(" \n;").lower() in _LEAVING:
                return
            for statement in split_statements(text):
                run(statement)
        except EOFError:
            return
        except KeyboardInterrupt:
            continue
        except ostraca.Error as error:
            say(f"error: {error}")


def _history() -> History:
    """Queries may hold secrets, so only their user can read the file."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "ostraca"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sql_history").touch(0o600)
    except OSError:
        return InMemoryHistory()
    return FileHistory(folder / "sql_history")


def _words(db: ostraca.Database) -> list[str]:
    """The names of tables, views and families come first."""
    tables = db.tables()
    names = [*tables, *db.views()]
    for name in tables:
        with suppress(ostraca.NotFound):
            names += db.table(name).families
    quoted = [n if n.isidentifier() and n.upper() not in RESERVED else f"`{n}`" for n in names]
    functions = [name for name in OVERLOADS if not name.startswith("$")]
    return list(dict.fromkeys([*quoted, *_WORDS, *sorted(RESERVED), *sorted(functions)]))
