"""Questions and progress bars. Both use standard error, and only when a person is there."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

import click

from ostraca.model.errors import FailedPrecondition

# Takes the work done so far, and the whole if that is known.
Progress: TypeAlias = Callable[[int, int | None], None]


def agrees(question: str) -> bool:
    """Without a terminal to ask at, the answer is no."""
    return sys.stdin.isatty() and click.confirm(question, err=True)


def confirm(consequence: str, yes: bool) -> None:
    """Return only if the user accepts `consequence`, which is a sentence."""
    if yes or agrees(f"{consequence} Go on?"):
        return
    if sys.stdin.isatty():
        raise FailedPrecondition("nothing was changed")
    raise FailedPrecondition(f"nothing was changed. {consequence} To go on, add --yes.")


@contextmanager
def progress(label: str, unit: str = "", *, shown: bool = True) -> Iterator[Progress]:
    """A bar that vanishes when the work ends. `unit` is "bytes", another plural, or nothing."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich import progress as bars
    from rich.console import Console

    count = bars.TextColumn(f"{{task.completed:,.0f}} {unit}" if unit else "")
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn(binary_units=True) if unit == "bytes" else count,
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
