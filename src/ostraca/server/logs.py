"""The server's log: one line for each event, with fields, as text or as JSON."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener, WatchedFileHandler
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, TypeAlias

from ostraca.model.escapes import escape

LogFormat: TypeAlias = Literal["text", "json"]
LogLevel: TypeAlias = Literal["debug", "info", "warning", "error"]

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_WORD = re.compile(r"[\w./:@\[\]+-]+", re.ASCII)


class LineFormatter(logging.Formatter):
    """Fields are a record's `extra`. Nothing that a client sent can start a line of its own."""

    def __init__(self, style: LogFormat) -> None:
        super().__init__()
        self._json = style == "json"

    def format(self, record: logging.LogRecord) -> str:
        time = f"{datetime.fromtimestamp(record.created, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"
        level, message = record.levelname.lower(), record.getMessage()
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        trace = self.formatException(record.exc_info) if record.exc_info else ""
        if self._json:
            head = {"time": time, "level": level, "logger": record.name, "message": message}
            return json.dumps(head | fields | ({"trace": trace} if trace else {}), default=_text)
        pairs = [f"{name}={_word(value)}" for name, value in fields.items()]
        line = " ".join([time, level.ljust(7), _printable(message), *pairs])
        return "\n    ".join([line, *map(_printable, trace.splitlines())])


@contextmanager
def logging_to_stderr(
    style: LogFormat, level: LogLevel, audit_file: Path | None = None
) -> Iterator[None]:
    """Audit events are written at any `level`. An `audit_file` gets them too, as JSON."""
    logging.getLogger("ostraca").setLevel(level.upper())
    audit = logging.getLogger("ostraca.audit")
    audit.setLevel(logging.INFO)
    with ExitStack() as stack:
        stack.enter_context(_writing(logging.root, style, logging.StreamHandler()))
        if audit_file is not None:
            audit_file.touch(0o600)
            file = stack.enter_context(closing(WatchedFileHandler(audit_file, encoding="utf-8")))
            stack.enter_context(_writing(audit, "json", file))
        yield


@contextmanager
def _writing(logger: logging.Logger, style: LogFormat, sink: logging.Handler) -> Iterator[None]:
    """A thread of its own writes the lines, so that a stalled reader stalls no request."""
    lines: SimpleQueue[logging.LogRecord] = SimpleQueue()
    handler = QueueHandler(lines)
    handler.setFormatter(LineFormatter(style))
    writer = QueueListener(lines, sink)
    logger.addHandler(handler)
    writer.start()
    try:
        yield
    finally:
        logger.removeHandler(handler)
        writer.stop()


def _text(value: object) -> str:
    return escape(value) if isinstance(value, bytes) else str(value)


def _word(value: object) -> str:
    text = _text(value)
    return text if _WORD.fullmatch(text) else json.dumps(text)


def _printable(text: str) -> str:
    return text if text.isprintable() else escape(text.encode(errors="backslashreplace"))
