"""Turns errors into one line on standard error, and an exit code that scripts can act on."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from ostraca.model import errors

INTERRUPTED = 130  # As if by SIGINT.
CLOSED_PIPE = 141  # As if SIGPIPE had ended the process.

# The first match counts. Every other failure is 1.
_EXIT_CODES: dict[type[BaseException], int] = {
    errors.InvalidArgument: 2,
    errors.NotFound: 3,
    FileNotFoundError: 3,
    errors.AlreadyExists: 4,
    errors.Unavailable: 5,
    errors.OutcomeUnknown: 6,
    errors.DataDamaged: 7,
    errors.Unauthenticated: 8,
    errors.PermissionDenied: 8,
}


def exit_code(error: BaseException) -> int:
    if isinstance(error, errors.BatchError):
        error = error.failures[0][1]
    return next((code for kind, code in _EXIT_CODES.items() if isinstance(error, kind)), 1)


@contextmanager
def reported() -> Iterator[None]:
    """Ostraca's and the operating system's errors end the command. Others are bugs, and escape."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(CLOSED_PIPE) from None
    except (errors.Error, OSError) as error:
        say(f"error: {_explain(error)}", *getattr(error, "__notes__", ()))
        raise click.exceptions.Exit(exit_code(error)) from None
    except KeyboardInterrupt as error:
        say(*getattr(error, "__notes__", ()))
        raise


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return str(error).replace("allow_expired=True", "--allow-expired")


def say(*messages: str) -> None:
    """Messages may quote stored data, so control codes are spelled out."""
    for message in messages:
        safe = (c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in message)
        print("".join(safe), file=sys.stderr)
