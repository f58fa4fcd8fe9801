"""A program for the last release to run: `released_writer.py PLACE STEPS`.

It prints the number of steps done after each, and ends at the last or when its input is closed.
"""

import select
import sys
from contextlib import suppress
from pathlib import Path

import ostraca

ROWS = 60


def step(number):
    """A row, and its new value: small, large, or None for a delete."""
    size = (0, 10, 20_000, 20_000, 10, 20_000, 20_000)[number % 7]
    return b"%02d" % (number * 13 % ROWS), b"%05d" % number * size or None


def rows_after(steps):
    return {key: value for key, value in dict(map(step, range(steps))).items() if value}


def take_step(table, number):
    key, value = step(number)
    if value:
        table.put(key, {"f:": value})
    else:
        table.delete(key)
    if number % 25 == 24:
        table.flush()


def main(place, steps):
    with ostraca.open(place) if Path(place).is_dir() else ostraca.connect(place.split(",")) as db:
        table = db.create_table("t", {"f": "maxversions=1"}, splits=["20", "40"])
        done = 0
        for _ in range(int(steps)):
            with suppress(ostraca.OutcomeUnknown):
                take_step(table, done)
                done += 1
                print(done, flush=True)
            if select.select([sys.stdin], [], [], 0.005)[0]:
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
