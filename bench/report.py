"""Results as Markdown: a suite's in full, and the tables of the README and the manual."""

import os
import platform
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import geometric_mean

from bench.figures import OSTRACA, Figure, Outcome, Reading, Target, rivals
from bench.plan import CACHED, LARGE, MIB, Plan
from bench.process import ROOT
from bench.results import Results
from bench.suites import Suite

_TIMES = "\N{MULTIPLICATION SIGN}"

# The page lists these suites' claims. The others get a line each.
_IN_FULL = ("server", "library", "gigabytes", "storage")
_EMULATOR, _LIBRARIES = "Google's emulator", "The better of SQLite and RocksDB"
_SERVED = ("scan", "bulk-load", "point-read", "point-write")
_EMBEDDED = ("scan", "batch-load", "row-read", "put")
# Each line's first cells, its suite and state, and its workloads.
_HEADLINES = [
    (["Server", _EMULATOR, "Cached"], "server", CACHED, _SERVED),
    (["Server", _EMULATOR, "Ten times its memory"], "server", LARGE, _SERVED),
    (["Library", _LIBRARIES, "Cached"], "library", CACHED, _EMBEDDED),
    (["Library", _LIBRARIES, "Ten times its memory"], "library", LARGE, _EMBEDDED),
    (
        ["Library", _LIBRARIES, "5 GB of web pages"],
        "gigabytes",
        "5 GB",
        ("pages-scan", "pages-load", "pages-read", ""),
    ),
    (["Remote client", "Google's Python client", "Cached"], "client", CACHED, _EMBEDDED),
]


def section(suite: Suite, outcome: Outcome) -> str:
    parts = [f"### {suite.title}", suite.about]
    if outcome.failure:
        parts.append(f"**Failed:** {outcome.failure}")
    if suite.targets:
        verdicts = [_verdict(target, outcome.figures) for target in suite.targets]
        parts.append(_table(["Claim", "Target", "Mean", "Worst", "Worst case", "Result"], verdicts))
    if outcome.readings:
        parts.append(
            _table(["Claim", "Target", "Measured", "Result"], map(_line, outcome.readings))
        )
    if outcome.figures:
        parts.append(_details(suite, outcome.figures))
    parts += [f"Measured at {run}." for run in sorted({each.run for each in outcome.results()})]
    return "\n\n".join(filter(None, parts))


def with_tables(page: str, suites: Mapping[str, Suite], results: Results) -> str:
    """Make anew whatever a page has between the marks of a table."""
    tables = {
        "headlines": _headlines(results),
        "claims": _claims(suites, results),
        "suites": _other_suites(suites, results),
    }

    def fill(marked: re.Match[str]) -> str:
        return f"<!-- {marked[1]} -->\n{tables[marked[1]]}\n<!-- /{marked[1]} -->"

    return re.sub(rf"<!-- ({'|'.join(tables)}) -->.*?<!-- /\1 -->", fill, page, flags=re.DOTALL)


def _headlines(results: Results) -> str:
    def ratio(suite: str, state: str, workload: str) -> str:
        target = Target("", 1, [workload], ["*"], states=[state])
        figures = results.get(suite, Outcome()).figures
        peers = [f for f in figures if f.system == OSTRACA or not f.system.startswith(OSTRACA)]
        return "".join(f"{_number(score, 2)}{_TIMES}" for _, score in target.scores(peers))

    lines = [
        [*cells, *ratios]
        for cells, suite, state, workloads in _HEADLINES
        if any(ratios := [ratio(suite, state, workload) for workload in workloads])
    ]
    operations = ["Scan", "Bulk load", "Point read", "Point write"]
    return _table(["Interface", "Against", "Data", *operations], lines)


def _claims(suites: Mapping[str, Suite], results: Results) -> str:
    lines = []
    for name in filter(results.__contains__, _IN_FULL):
        for target in suites[name].targets:
            claim, bound, mean, worst, case, result = _verdict(target, results[name].figures)
            if mean:
                measured = mean if mean == worst else f"{mean}; worst {worst} ({case})"
                lines.append([f"`{name}`", claim, bound, measured, result])
        lines += [[f"`{name}`", *_line(reading)] for reading in results[name].readings]
    return _table(["Suite", "Claim", "Target", "Measured", "Result"], lines)


def _other_suites(suites: Mapping[str, Suite], results: Results) -> str:
    lines = []
    for name, suite in suites.items():
        outcome = results.get(name, Outcome())
        verdicts = [_verdict(target, outcome.figures)[-1] for target in suite.targets]
        verdicts += [_line(reading)[-1] for reading in outcome.readings]
        judged = [verdict for verdict in verdicts if verdict not in ("", "not measured")]
        met = f"{judged.count('met')} of {len(judged)}" if judged else ""
        commits = sorted({each.run.partition(",")[0] for each in outcome.results()})
        lines.append([f"`{name}`", suite.title, met, ", ".join(commits) or "not measured"])
    return _table(["Suite", "What it measures", "Targets met", "At commit"], lines)


def progress(result: Figure | Reading) -> str:
    if isinstance(result, Reading):
        return f"{result.claim}: {_amount(result.value, result.unit)}"
    case = f"{result.state:8} {result.workload:22} {result.system:14}"
    if result.timing.error:
        return f"{case} {result.timing.error}"
    return (
        f"{case} {_number(result.rate):>10}/s "
        f"{_time(result.cpu_each):>9} CPU/{result.unit:5} p99 {_time(result.p99)}"
    )


def conditions(plan: Plan, runs: int) -> str:
    commit = subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], cwd=ROOT, text=True)
    machine = f"{os.cpu_count()} cores of {_processor()}"
    options = f"--scale {plan.scale:g} --seconds {plan.seconds:g} --runs {runs}"
    return f"{commit.strip()}, on {machine}, with {options}"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.+)", info.read_text())
    return found[1] if found else platform.machine()


def _verdict(target: Target, figures: Sequence[Figure]) -> list[str]:
    def show(score: float) -> str:
        if target.peers:
            return _ratio(score)
        return f"{_number(score)}/s" if target.metric == "rate" else _time(score)

    scores = list(target.scores(figures))
    if not scores:
        return [target.claim, show(target.bound), "", "", "", "not measured"]
    figure, worst = min(scores, key=lambda pair: target.margin(pair[1]))
    missed = sum(target.margin(score) < 1 for _, score in scores)
    return [
        target.claim,
        show(target.bound),
        show(geometric_mean(score for _, score in scores)),
        show(worst),
        f"{figure.workload}, {figure.state}",
        f"**missed** in {missed} of {len(scores)}" if missed else "met",
    ]


def _line(reading: Reading) -> list[str]:
    bounds = [
        f"{word} {_amount(bound, reading.unit)}"
        for word, bound in (("at least", reading.at_least), ("at most", reading.at_most))
        if bound is not None
    ]
    result = "" if not bounds else "met" if reading.met else "**missed**"
    return [reading.claim, ", ".join(bounds), _amount(reading.value, reading.unit), result]


def _details(suite: Suite, figures: Sequence[Figure]) -> str:
    """The figures of one case stand together. Each peer's line has our advantage over it."""
    subjects = {target.system for target in suite.targets} or {figures[0].system}
    cases = list(dict.fromkeys((figure.state, figure.workload) for figure in figures))
    lines = []
    for figure in sorted(figures, key=lambda figure: cases.index((figure.state, figure.workload))):
        ours = [other for other in rivals(figure, figures) if other.system in subjects]
        compared = ours[0] if ours and figure.system not in subjects else None
        case = [figure.workload, figure.state, figure.system]
        if figure.timing.error:
            lines.append([*case, "no right answer", *[""] * 7])
            continue
        lines.append(
            [
                *case,
                f"{_number(figure.rate)} {figure.unit}s/s",
                *map(_time, (figure.p50, figure.p99, figure.cpu_each)),
                *(_number(size / MIB) if size else "" for size in (figure.memory, figure.disk)),
                _ratio(compared.advantage(figure, "cpu_each")) if compared else "",
                _ratio(compared.advantage(figure, "rate")) if compared else "",
            ]
        )
    measures = ["Throughput", "p50", "p99", "CPU each", "Memory, MiB", "Disk, MiB"]
    return _table(["Workload", "Data", "System", *measures, "CPU ratio", "Speed ratio"], lines)


def _table(header: list[str], lines: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def _number(value: float, digits: int = 3) -> str:
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _ratio(value: float) -> str:
    return _number(value) + _TIMES


def _amount(value: float, unit: str) -> str:
    if unit == "s":
        return _time(value)
    return _ratio(value) if unit == "x" else f"{_number(value)} {unit}".rstrip()


def _time(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{_number(seconds * 1e6)} \N{MICRO SIGN}s"
    return f"{_number(seconds * 1e3)} ms" if seconds < 1 else f"{_number(seconds)} s"
