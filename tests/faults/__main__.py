"""Put a cluster through random faults, and check that each row's history is linearizable."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.faults.faults import FAULTS
from tests.faults.run import survive


def main():
    names = {fault.__name__: fault for fault in FAULTS}
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="how many")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--only", action="append", choices=names, help="repeatable")
    parser.add_argument("--follow", action="store_true", help="also check a change stream")
    arguments = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no server behind.
    kinds = [names[name] for name in arguments.only or names]
    faults = random.Random(arguments.seed).choices(kinds, k=arguments.faults)
    folder = Path(tempfile.mkdtemp(prefix="ostraca-faults-"))
    print(f"Seed {arguments.seed}. If the run fails, {folder} keeps its logs and history.")
    history = survive(folder, faults, arguments.seed, arguments.follow)
    unknown = sum(call.unknown for call in history.calls)
    print(
        f"{len(faults)} faults: {len(history.calls) - unknown:,} calls answered, "
        f"{unknown:,} with an unknown outcome, {history.refused:,} refused."
    )
    if violations := history.violations(folder):
        sys.exit(f"Not shown to be linearizable: {violations}. See ROW.html in {folder}.")
    print("Every row's history is linearizable.")
    if history.surprises:
        sys.exit(f"But some calls failed in ways that no fault excuses: {history.surprises}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
