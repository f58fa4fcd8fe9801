"""Run Ostraca beside its peers, and print the results as Markdown."""

import argparse
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import msgspec

from bench import results
from bench.figures import Outcome, Reading
from bench.plan import CACHED, STATES, Plan
from bench.process import ROOT, Failure
from bench.report import conditions, progress, section, with_tables
from bench.suites import Suite, find_suites
from bench.workloads import ALL

_SIZES = {
    "quick": {"scale": 0.1, "seconds": 0.2, "runs": 1, "states": [CACHED]},
    "default": {"scale": 1.0, "seconds": 2.0, "runs": 3, "states": STATES},
}
_DATA = Path("docs/performance.json")
_PAGES = ("docs/performance.md", "README.md")


def parse_arguments(suites: dict[str, Suite]) -> argparse.Namespace:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog=f"Workloads of the server suite: {', '.join(workload.name for workload in ALL)}.",
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(suites)}")
    add("--quick", dest="size", action="store_const", const="quick", help="small, cached data")
    add("--scale", type=float, help="multiplies the sizes of the data")
    add("--seconds", type=float, help="how long each workload runs")
    add("--runs", type=int, help="how often each suite runs, for its medians")
    add("--states", type=names, help=f"any of: {','.join(STATES)}")
    add("-w", "--workloads", type=names, default=["*"], help="patterns, such as 'ycsb-*,scan'")
    add("--systems", type=names, default=["*"], help="patterns, such as 'ostraca*'")
    add("--python", type=Path, default=Path(sys.executable), help="has the Ostraca to measure")
    add("--peer", action="append", default=[], metavar="NAME=COMMAND", help="with {port}, {data}")
    add("--attach", default="", metavar="COMMAND", help="a profiler; may use {pid} and {name}")
    add("--folder", type=Path, help="where to keep data; by default, with temporary files")
    add("--json", type=Path, metavar="FILE", help="also save the figures")
    add("--pages", type=Path, metavar="DIR", help="HTML files, for the gigabytes suite")
    add("--write", nargs="?", const=ROOT, type=Path, metavar="DIR", help=f"keep results in {_DATA}")
    add("--show", action="store_true", help=f"measure nothing, and print what {_DATA} has")
    arguments = parser.parse_args()
    for name, value in _SIZES[arguments.size or "default"].items():
        if getattr(arguments, name) is None:
            setattr(arguments, name, value)
    for name in {*arguments.suites} - {*suites} | {*arguments.states} - {*STATES}:
        parser.error(f"no suite or state is called {name!r}")
    if not all("=" in peer for peer in arguments.peer):
        parser.error("--peer takes NAME=COMMAND")
    if arguments.runs < 1:
        parser.error("--runs takes a count of one or more")
    if arguments.write and not all((arguments.write / page).is_file() for page in _PAGES):
        parser.error(f"--write updates {' and '.join(_PAGES)}, which {arguments.write} lacks")
    return arguments


def run_suite(plan: Plan, suite: Suite) -> Outcome:
    outcome, began = Outcome(), time.monotonic()
    try:
        for result in suite.run(plan):
            if isinstance(result, Reading):
                outcome.readings.append(result)
            elif plan.wants(result.workload):
                outcome.figures.append(result)
            else:
                continue
            print(f"{suite.name:9}", progress(result), file=sys.stderr)
    except Failure as failure:
        outcome.failure = str(failure)
    except Exception as error:  # The other suites can still run.
        traceback.print_exc()
        outcome.failure = repr(error)
    print(f"{suite.name:9} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return outcome


def keep(root: Path, name: str, outcome: Outcome, whole: bool) -> None:
    """Put a suite's results in the data file. Unless they are `whole`, its other cases stay."""
    kept = results.load(root / _DATA)
    kept[name] = outcome if whole else results.merged(kept.get(name, Outcome()), outcome)
    results.save(root / _DATA, kept)


def make_tables(root: Path, suites: dict[str, Suite]) -> None:
    kept = results.load(root / _DATA)
    for page in _PAGES:
        (root / page).write_text(with_tables((root / page).read_text(), suites, kept))


def main() -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no server behind.
    suites = find_suites()
    arguments = parse_arguments(suites)
    if arguments.show:
        kept = results.load(ROOT / _DATA)
        for name in filter(kept.__contains__, arguments.suites or kept):
            print(section(suites[name], kept[name]), end="\n\n")
        if arguments.write:
            make_tables(arguments.write, suites)
        return 0
    selection = (arguments.workloads, arguments.systems, tuple(arguments.states))
    chosen = arguments.suites or [name for name, suite in suites.items() if suite.default]
    outcomes: dict[str, Outcome] = {}
    with tempfile.TemporaryDirectory(prefix="ostraca-bench-", dir=arguments.folder) as folder:
        plan = Plan(
            Path(folder).absolute(),
            arguments.python.absolute(),
            arguments.scale,
            arguments.seconds,
            list(arguments.states),
            arguments.workloads,
            arguments.systems,
            dict(peer.split("=", 1) for peer in arguments.peer),
            arguments.attach,
            arguments.pages and arguments.pages.absolute(),
        )
        setting = conditions(plan, arguments.runs)
        for name in chosen:
            runs: list[Outcome] = []
            while len(runs) < arguments.runs and not any(run.failure for run in runs):
                runs.append(run_suite(plan, suites[name]))
            outcome = results.medians(runs)
            for result in outcome.results():
                result.run = setting
            if not (outcome.figures or outcome.readings or outcome.failure):
                continue
            outcomes[name] = outcome
            print(section(suites[name], outcome), end="\n\n", flush=True)
            if arguments.write and not outcome.failure:
                keep(arguments.write, name, outcome, selection == (["*"], ["*"], STATES))
                make_tables(arguments.write, suites)
    if arguments.json:
        arguments.json.write_bytes(msgspec.json.encode(outcomes))
    if not outcomes:
        print("Nothing was measured: check --workloads and --systems.", file=sys.stderr)
    return 0 if outcomes and not any(outcome.failure for outcome in outcomes.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
