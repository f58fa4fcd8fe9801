"""Gets and puts one cell at a time through a Python client, in a process of its own.

Each line of input names a call and its seconds. The answer is a `Timing`.
"""

import asyncio
import inspect
import os
import sys
import time
import warnings
from collections.abc import Callable
from itertools import count
from typing import Any, TypeAlias

import msgspec

import ostraca
from bench.figures import Timing, timing

TABLE, ROWS, VALUE = "cells", 100, b"v" * 100

# Functions of a key, which may be coroutines: one that gets its value, and one that puts it.
Calls: TypeAlias = dict[str, Callable[[bytes], Any]]


async def ostraca_calls(address: str, awaited: bool) -> Calls:
    from ostraca import aio

    table: Any
    if awaited:
        table = await (await aio.connect(address)).table(TABLE)
    else:
        table = ostraca.connect(address).table(TABLE)
    return {
        "get": lambda key: table.get(key, "f:c"),
        "put": lambda key: table.put(key, {"f:c": VALUE}),
    }


async def google_calls(address: str, awaited: bool) -> Calls:
    from google.cloud.bigtable import data

    os.environ["BIGTABLE_EMULATOR_HOST"] = address
    warnings.filterwarnings("ignore", "Connecting to Bigtable emulator")
    client = data.BigtableDataClientAsync if awaited else data.BigtableDataClient
    table: Any = client(project="local").get_table("local", TABLE)
    newest = data.row_filters.CellsColumnLimitFilter(1)

    def get(key: bytes) -> Any:
        return table.read_row(key, row_filter=newest)[0].value

    async def await_get(key: bytes) -> Any:
        return (await table.read_row(key, row_filter=newest))[0].value

    return {
        "get": await_get if awaited else get,
        "put": lambda key: table.mutate_row(key, data.SetCell("f", b"c", VALUE)),
    }


async def repeat(call: Callable[[bytes], Any], expected: bytes | None, seconds: float) -> Timing:
    times, began = [], time.perf_counter()
    end = began + seconds
    for number in count():
        result = call(b"%d" % (number % ROWS))
        if inspect.iscoroutine(result):
            result = await result
        assert expected is None or result == expected, result
        times.append((now := time.perf_counter()) - began)
        if (began := now) > end:
            break
    return timing(len(times), times)


async def main(system: str, style: str, address: str) -> None:
    calls = await {"ostraca": ostraca_calls, "google": google_calls}[system](
        address, style == "asyncio"
    )
    for line in sys.stdin:
        name, seconds = msgspec.json.decode(line)
        done = await repeat(calls[name], VALUE if name == "get" else None, seconds)
        print(msgspec.json.encode(done).decode(), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
