"""A deletion that fails part of the way never claims to have changed nothing."""

import itertools
from contextlib import closing

import pytest

import ostraca
from ostraca.model.errors import StorageFailed
from ostraca.tabletserver.options import Options
from tests.support.places import WAYS, Place


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("appends", "error"), [(0, ostraca.Unavailable), (1, ostraca.OutcomeUnknown)]
)
def test_a_disk_that_fills_in_a_natural_order_table(tmp_path, way, appends, error):
    def append_until_full(record):
        if next(count) >= appends:
            raise StorageFailed("the disk is full")
        append(record)

    with closing(Place(tmp_path, way, Options(background=False))) as place:
        table = place.db.create_table("t", ["f"], key_order="natural")
        with table.batch() as batch:
            for n in range(5000):
                batch.put(f"a{n}", {"f:": "v"})
        log, count = place.folder.tablet_server.log, itertools.count()
        append, log.append = log.append, append_until_full
        if way == "connect":
            place.db._backend.connection.patience = 0
        with pytest.raises(error):
            table.delete_prefix("a")
        assert (table.count() == 5000) == (error is ostraca.Unavailable)
