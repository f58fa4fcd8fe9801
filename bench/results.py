"""The data file, which keeps the latest result of every case, and taking medians for it."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

import msgspec
from msgspec.structs import replace

from bench.figures import Figure, Outcome, Reading

Results = dict[str, Outcome]


def medians(runs: Sequence[Outcome]) -> Outcome:
    """Of each case, the run with the median CPU time; of each reading, the median.

    Every run gives its readings in the same order. A run that failed stands for them all.
    """
    if failed := [run for run in runs if run.failure]:
        return failed[0]
    cases: dict[object, list[Figure]] = {}
    for figure in (figure for run in runs for figure in run.figures):
        cases.setdefault(_case(figure), []).append(figure)
    readings = [
        replace(same[0], value=median(reading.value for reading in same))
        for same in zip(*(run.readings for run in runs), strict=False)
    ]
    return Outcome([_middle(figures) for figures in cases.values()], readings)


def merged(old: Outcome, new: Outcome) -> Outcome:
    """`new`, with the cases of `old` that it did not measure."""
    figures = {_case(figure): figure for figure in old.figures + new.figures}
    readings: dict[str, Reading] = {each.claim: each for each in old.readings + new.readings}
    return replace(new, figures=list(figures.values()), readings=list(readings.values()))


def load(path: Path) -> Results:
    return msgspec.json.decode(path.read_bytes(), type=Results) if path.exists() else {}


def save(path: Path, results: Results) -> None:
    """One result to a line, so that a change shows which were measured again."""

    def lines(items: Sequence[object]) -> bytes:
        return b"[%b]" % b",".join(b"\n  " + msgspec.json.encode(item) for item in items)

    suites = [
        b'"%b": {"figures": %b, "readings": %b}'
        % (name.encode(), lines(outcome.figures), lines(outcome.readings))
        for name, outcome in sorted(results.items())
    ]
    path.write_bytes(b"{\n%b\n}\n" % b",\n".join(suites))


def _case(figure: Figure) -> tuple[str, str, str]:
    return figure.state, figure.workload, figure.system


def _middle(figures: list[Figure]) -> Figure:
    wrong = [figure for figure in figures if figure.timing.error]
    return wrong[0] if wrong else sorted(figures, key=lambda f: f.cpu_each)[len(figures) // 2]
