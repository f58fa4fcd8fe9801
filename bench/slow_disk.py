"""`python -m bench.slow_disk read|sync ARGUMENTS` is `ostraca ARGUMENTS`, with that call slowed."""

import runpy
import sys
import time

from ostraca.storage.disk import RealDisk

DELAY = 0.04


def slow_down(name: str) -> None:
    real = getattr(RealDisk, name)

    def slowly(*arguments: object) -> object:
        time.sleep(DELAY)
        return real(*arguments)

    setattr(RealDisk, name, slowly)
    if name == "read":
        setattr(RealDisk, "read_cached", lambda *arguments: None)  # noqa: B010


if __name__ == "__main__":
    slow_down(sys.argv.pop(1))
    runpy.run_module("ostraca", run_name="__main__")
