"""The server with access control, against Google's emulator.

The point calls of the server suite, held to the same targets. Every call carries a token that has
rights to one instance. The root token would be cheaper, since its rights need no checking.
"""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bench.driver import compare
from bench.figures import OSTRACA, Figure
from bench.plan import CACHED, Plan
from bench.process import environment
from bench.servers import EMULATOR, Launcher, Server, flush_table, start_emulator, start_ostraca
from bench.suites.server import POINT_TARGETS
from bench.workloads import TABLES

TARGETS = POINT_TARGETS

_TABLES = {
    shape: [load, *points]
    for shape, (load, *others) in TABLES.items()
    if (points := [each for each in others if each.name.startswith(("point", "counters", "ycsb"))])
}


def run(plan: Plan) -> Iterator[Figure]:
    known: dict[str, Launcher] = {
        OSTRACA: partial(start_with_token, plan),
        EMULATOR: start_emulator,
    }
    launchers = [launch for name, launch in known.items() if plan.includes(name)]
    return compare(plan, launchers, [plan.cached] if CACHED in plan.states else [], _TABLES)


@contextmanager
def start_with_token(plan: Plan, memory: int) -> Iterator[Server]:
    with plan.scratch() as folder:
        root, token = folder / "root", folder / "token"
        with start_ostraca(plan, memory, ["--root-token-file", root]) as server:
            create = [plan.python, "-m", "ostraca", "token", "create", "driver", "--admin", "*"]
            create += ["--output", token, "--server", server.address, "--token-file", root]
            subprocess.run([*map(str, create)], env=environment(), capture_output=True, check=True)
            flush = partial(flush_table, server.address, token_file=root)
            yield replace(server, flush=flush, driver_options=["-token-file", token])
