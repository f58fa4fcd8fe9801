"""A read sees each write whole."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ostraca.tabletserver.options import Options
from tests.support.places import Place


def test_a_family_that_is_made_and_written_in_the_middle_of_a_page_is_seen(tmp_path):
    def read_and_interfere(*arguments):
        disk.read = read
        table.create_family("new")
        table.put("z", {"a:v": "2", "new:v": "2"})
        return read(*arguments)

    with closing(Place(tmp_path, "open", Options(background=False))) as place:
        table = place.db.create_table("t", ["a"])
        table.put("a", {"a:v": "1"})
        table.flush()
        table.put("z", {"a:v": "1"})
        disk = place.folder.files._disk
        read, disk.read = disk.read, read_and_interfere
        assert [cell.value for cell in list(table.scan())[-1].cells] == [b"2", b"2"]


def test_scans_see_no_half_of_a_write_while_families_are_added(tmp_path):
    def scan():
        while not writing.done():
            row = list(table.scan())[-1]
            assert row[f"n{row['a:v'].decode()}:v"] == row["a:v"]

    def write(numbers):
        for n in numbers:
            table.create_family(f"n{n}")
            table.put("z", {"a:v": str(n), f"n{n}:v": str(n)})

    with closing(Place(tmp_path)) as place, ThreadPoolExecutor(3) as pool:
        table = place.db.create_table("t", ["a"])
        with table.batch() as batch:
            for n in range(300):
                batch.put(f"{n}", {"a:v": ""})
        write([0])
        writing = pool.submit(write, range(1, 40))
        for thread in (pool.submit(scan), pool.submit(scan), writing):
            thread.result()
