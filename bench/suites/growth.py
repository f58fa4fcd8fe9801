"""Growth: ten times the size.

Each case runs through the library with `--memory 64MiB`, in a process of its own, at a tenth of
its size and then at all of it. The ratio is of CPU time for each operation. Memory is the
process's highest resident size.
"""

import json
import subprocess
from collections.abc import Iterator

from bench.figures import Reading
from bench.growth import CASES, MEMORY
from bench.plan import MIB, Plan
from bench.process import ROOT

DEFAULT = False
FLAT = 2.0


def run(plan: Plan) -> Iterator[Reading]:
    def measure(*arguments: object) -> dict[str, float]:
        with plan.scratch() as folder:
            command = [plan.python, "-m", "bench.growth", folder, *arguments]
            found: dict[str, float] = json.loads(
                subprocess.check_output([*map(str, command)], cwd=ROOT)
            )
            return found

    for name, (case, size) in CASES.items():
        if not plan.wants(name):
            continue
        scaled = min(max(plan.scaled(size), 10), size)
        small, large = measure(name, scaled // 10), measure(name, scaled)
        title = (case.__doc__ or name).rstrip(".")
        limit = MEMORY / MIB + 150
        yield Reading(f"{title}: memory", large.pop("memory") / MIB, "MiB", at_most=limit)
        for step, seconds in large.items():
            yield Reading(f"{title}: {step}", seconds, "s")
            yield Reading(
                f"{title}: {step}, over that at a tenth",
                seconds / small[step],
                "times",
                at_most=FLAT,
            )
