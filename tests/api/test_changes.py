import asyncio
import re
from contextlib import closing
from pathlib import Path

import pytest

import ostraca
from ostraca import aio
from ostraca.local.check import check
from ostraca.local.repair import repair
from ostraca.tabletserver.options import Options
from tests.support.followers import cells_of
from tests.support.places import Place
from tests.support.world import FakeWorld

MINUTE = 60_000_000


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path / "db", "open", Options(background=False), FakeWorld())) as place:
        yield place


def journals(place):
    return sorted(place.path.glob("sstables/*.journal"))


def test_the_guides_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/change-streams.md").read_text("utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 2
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("restorable", [False, True])
def test_retention_bounds_the_disk_and_a_reader_that_is_too_slow_is_told(place, restorable):
    table = place.db.create_table("t", ["f"])
    table.set_change_stream("1h", restorable=restorable)
    stalled, sizes = table.changes().token, []
    for step in range(24):
        table.put("k", {"f:": str(step)}, timestamp=ostraca.Micros(0))
        table.flush()
        place.world.advance(10 * MINUTE)
        place.folder.admin.remove_expired()
        place.tidy()
        sizes.append(sum(file.stat().st_size for file in journals(place)))
    assert 0 < max(sizes[12:]) < 1.1 * max(sizes[:12])
    assert [int(change.mutations[0].value) for change in table.changes()] == list(range(18, 24))
    with pytest.raises(ostraca.FailedPrecondition, match="expired"):
        table.changes(stalled)
    if restorable:
        moment = ostraca.Micros(place.world.wall - 59 * MINUTE)
        assert place.db.restore_table("t", "u", at=moment).get("k", "f:") == b"18"
    table.set_change_stream(None)
    place.folder.admin.remove_expired()
    place.tidy()
    assert (journals(place), place.folder.backups.snapshots("")) == ([], [])


def test_a_token_is_refused_by_any_other_stream(place):
    table = place.db.create_table("t", ["f"], change_stream="1h")
    token = table.changes().token
    with pytest.raises(ostraca.InvalidArgument, match="not a token"):
        table.changes(token[:-1])
    table.set_change_stream(None)
    table.set_change_stream("1h")
    with pytest.raises(ostraca.FailedPrecondition, match="not from the present"):
        table.changes(token)


def test_repair_starts_the_stream_after_a_damaged_journal_file(place):
    table = place.db.create_table("t", ["f"], change_stream="1h")
    token = table.changes().token
    table.put("lost", {"f:": "v"})
    table.flush()
    (damaged,) = journals(place)
    table.put("kept", {"f:": "v"})
    table.flush()
    cells = cells_of(table)
    place.close()
    damaged.write_bytes(b"!" + damaged.read_bytes()[1:])
    assert "the change stream of table" in check(place.path).problems[0]
    assert "its changes up to" in repair(place.path).lost[0]
    assert check(place.path).problems == []
    place.reopen()
    table = place.db.table("t")
    assert cells_of(table) == cells
    assert [change.key for change in table.changes()] == [b"kept"]
    with pytest.raises(ostraca.FailedPrecondition):
        table.changes(token)


def test_a_follower_that_is_cancelled_while_it_waits_loses_no_change(tmp_path):
    async def main():
        async with aio.open(tmp_path / "data") as db:
            table = await db.create_table("t", ["f"], change_stream="1h")
            changes = await table.changes("now", follow=True)
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(anext(changes), 0.02)
            await table.put("k", {"f:": "v"})
            assert (await anext(changes)).key == b"k"
            assert [change async for change in table.changes(changes.token)] == []

    asyncio.run(main())
