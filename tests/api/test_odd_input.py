"""Arguments of nearly the right type either work or are refused. They never poison a folder."""

from contextlib import closing
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

import ostraca
from ostraca import filters, mutations
from ostraca.catalog.tables import SetAttribute
from ostraca.model.mutations import SET, Mutation, RowWrite
from ostraca.model.schema import LocalityGroup
from tests.support import requests
from tests.support.places import Place


@pytest.fixture
def place(tmp_path):
    with closing(Place(tmp_path)) as place:
        yield place


def test_numpy_scalars_count_as_bytes_text_and_integers(db):
    table = db.create_table(np.str_("t"), np.array(["f"]), splits=np.array([b"m"]))
    table.put(np.bytes_(b"a"), {np.str_("f:q"): np.bytes_(b"v")}, timestamp=np.int64(7))
    assert table.increment("z", "f:n", np.int64(2)) == 2
    table.flush()
    table.set_gc_policy(np.str_("f"), "maxversions=1")
    rows = list(table.scan(limit=np.int64(1), versions=np.int32(2)))
    assert [(row.key, *row.cells[0]) for row in rows] == [(b"a", "f", b"q", 7, b"v")]
    table.delete_family(np.str_("f"))


def test_a_flag_may_be_anything_true_or_false(place):
    group = LocalityGroup("hot", in_memory=1)
    place.db.create_table("t", locality_groups=[group], deletion_protection=1)
    place.db.create_table("u").set_deletion_protection(None)
    place.reopen()
    assert place.db.table("t").deletion_protection is True
    assert place.db.table("t").locality_groups[1].in_memory is True
    assert place.db.table("u").deletion_protection is False


def test_the_catalog_takes_no_record_that_it_could_not_read_back(place):
    table = place.db.create_table("t")
    with pytest.raises(ostraca.InvalidArgument, match="block_size"):
        table.set_locality_group(LocalityGroup("g", block_size=8e3))
    with pytest.raises(ostraca.InvalidArgument, match="attributes"):
        place.folder.admin.alter_table(table.path, [SetAttribute("name", 5)])
    place.reopen()
    assert len(place.db.table("t").locality_groups) == 1


def test_a_row_that_trips_the_engine_fails_alone(place):
    table = place.db.create_table("t", ["f"])
    good, bad = (RowWrite(key, [Mutation(SET, "f", b"", 0, b"v")]) for key in (b"good", b"bad"))
    bad.predicate = filters.FamilyRegex("\udc80")
    written = requests.write(place.folder.data, place.folder.table(table.path), [good, bad])
    assert list(written.failures) == [1]
    assert [row.key for row in table.scan()] == [b"good"]


def test_a_prefix_longer_than_any_key_leaves_no_trace(web):
    for key in "az":
        web.put(key, {"anchor:": ""})
    web.flush()
    web.delete_prefix("m" * 100_000)
    assert [tablet.files for tablet in web.tablets()] == [1]


def test_a_batch_lists_the_rows_of_a_chunk_that_could_not_be_sent(place):
    def write_on_after_an_error():
        with place.db.create_table("t", ["f"]).batch() as batch:
            batch.put("small", {"f:": ""})
            place.db.delete_table("t")
            with pytest.raises(ostraca.NotFound):
                batch.put("large", {"f:": bytes(2 << 20)})

    with pytest.raises(ostraca.BatchError) as caught:
        write_on_after_an_error()
    assert [key for key, _ in caught.value.failures] == [b"small", b"large"]


@pytest.mark.parametrize("site", ["*.example.com", ".example.com"])
def test_a_wildcard_site_is_refused_rather_than_found_empty(db, site):
    table = db.create_table("t", ["f"], key_order="url")
    with pytest.raises(ostraca.InvalidArgument, match="includes its subdomains"):
        table.count(site=site)


def test_one_mutation_needs_no_list(db):
    table = db.create_table("t", ["f"])
    table.mutate("k", mutations.set_cell("f:q", "v"))
    assert table.check_and_mutate("k", then=mutations.delete_row())
    assert table.count() == 0


@pytest.mark.parametrize(
    ("times", "error", "advice"),
    [
        ({"since": timedelta(hours=1)}, TypeError, "subtract it"),
        ({"at": "2027-01-02T15:00Z"}, TypeError, "fromisoformat"),
        ({"at": pd.NaT}, ostraca.InvalidArgument, "missing"),
        ({"since": 9, "at": 5}, ostraca.InvalidArgument, r"since \(9\) is later than at \(5\)"),
    ],
)
def test_a_wrong_time_is_explained_in_the_callers_terms(db, times, error, advice):
    with pytest.raises(error, match=advice):
        db.create_table("t", ["f"]).count(**times)
