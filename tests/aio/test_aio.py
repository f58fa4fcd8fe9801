import asyncio
import inspect
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ostraca
from ostraca import aio
from tests.support.servers import serve_process


@pytest.fixture
def run(tmp_path):
    """Runs a coroutine function that takes a table."""

    async def main(body):
        async with aio.open(tmp_path / "data") as db:
            return await body(await db.create_table("t", {"f": "maxversions=2"}))

    return lambda body: asyncio.run(main(body))


@pytest.mark.parametrize("name", ["Database", "Table", "Batch"])
def test_every_public_name_has_an_async_twin_with_the_same_signature(name):
    blocking, twin = getattr(ostraca, name), getattr(aio, name)
    for attribute, member in inspect.getmembers(blocking):
        if not attribute.startswith("_"):
            assert hasattr(twin, attribute)
            if inspect.isfunction(member):
                parameters = inspect.signature(getattr(twin, attribute)).parameters
                assert parameters == inspect.signature(member).parameters


def test_reads_writes_and_errors_are_those_of_the_blocking_api(run):
    async def body(table):
        await table.put("k", {"f:q": "v"})
        assert await table.get("k", "f:q") == b"v"
        assert (await table.families)["f"].gc == "maxversions=2"
        with pytest.raises(ostraca.NotFound):
            await table.put("k", {"missing:q": "v"})
        counts = await asyncio.gather(*(table.increment("k", "f:n") for _ in range(50)))
        assert sorted(counts) == list(range(1, 51))

    run(body)


def test_gets_and_puts_to_a_server_take_no_thread(monkeypatch):
    async def main(running):
        async with aio.connect(running.address) as db:
            table = await db.create_table("t", ["f"])
            with monkeypatch.context() as patch:
                patch.setattr(ThreadPoolExecutor, "submit", None)
                await asyncio.gather(*(table.put(f"{n}", {"f:": f"{n}"}) for n in range(200)))
                values = await asyncio.gather(*(table.get(f"{n}", "f:") for n in range(200)))
            assert values == [b"%d" % n for n in range(200)]
            assert await table.row("absent") is None
            with pytest.raises(ostraca.NotFound):
                await table.put("k", {"missing:": ""})
            table.sync.put("blocking", {"f:": "calls still work on the loop's thread"})
            with table.sync.batch() as batch:
                batch.put("a", {"f:": ""})
                batch.put("b", {"f:": ""})

    with serve_process("--temporary") as running:
        asyncio.run(main(running))


def test_tasks_share_a_batch_and_a_scan_crosses_pages(run):
    async def load(batch, task):
        for number in range(100):
            await batch.put(f"{task}-{number:03}", {"f:": bytes(10_000)})

    async def body(table):
        async with table.batch() as batch:
            await asyncio.gather(*(load(batch, task) for task in range(5)))
        keys = [row.key.decode() async for row in table.scan()]
        assert keys == [f"{task}-{number:03}" for task in range(5) for number in range(100)]
        assert len(await table.scan(prefix="3-").to_pandas()) == 100

    run(body)


def test_a_cancelled_block_still_writes_the_calls_already_made(run):
    async def load(table, started):
        async with table.batch() as batch:
            await batch.put("k", {"f:": "v"})
            started.set()
            await asyncio.Event().wait()

    async def body(table):
        started = asyncio.Event()
        task = asyncio.create_task(load(table, started))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await table.get("k", "f:") == b"v"

    run(body)


def test_failed_rows_of_a_batch_are_reported(run):
    async def body(table):
        async with table.batch() as batch:
            await batch.put("", {"f:": "v"})

    with pytest.raises(ostraca.BatchError, match="non-empty"):
        run(body)


def test_batches_and_scans_never_call_the_back_end_on_the_event_loop(run):
    threads = set()

    class Watched:
        def __init__(self, backend):
            self.backend = backend

        def __getattr__(self, name):
            if name in ("data", "admin"):
                return Watched(getattr(self.backend, name))
            threads.add(threading.current_thread())
            return getattr(self.backend, name)

    async def body(table):
        table = aio.Table(ostraca.Table(Watched(table.sync._backend), table.path))
        async with table.batch() as batch:
            for key in "abc":
                await batch.put(key, {"f:": bytes(3 << 20)})
        assert len([row async for row in table.scan()]) == 3
        assert await table.key_order == "bytewise"

    run(body)
    assert threads
    assert threading.current_thread() not in threads
