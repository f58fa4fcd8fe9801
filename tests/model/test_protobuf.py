"""Our reading and writing of protobuf, against the library's."""

from google.cloud.bigtable_v2 import types
from hypothesis import given
from hypothesis import strategies as st

from ostraca.frontends.bigtable.messages.chunks import ChunkWriter
from ostraca.frontends.bigtable.messages.mutations import parse_mutation
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.mutations import SET
from ostraca.model.packed_row import StoredCell, pack
from ostraca.model.page import Page
from ostraca.model.protobuf import fields_of
from tests.support.data_api import merge_chunks

# Lengths on either side of those at which a varint grows.
blobs = st.binary(max_size=5) | st.sampled_from([*range(110, 131), 16383, 16384]).map(bytes)
names = st.text("fgéÃ©", max_size=2)
FAMILIES = {2: "f", 4: "x" * 64}


@given(names, names, blobs, st.integers(-(2**63), 2**63 - 1), blobs)
def test_a_mutation_is_read_as_protobuf_wrote_it(family, guess, qualifier, timestamp, value):
    message = types.MutateRowRequest.pb()()
    cell = message.mutations.add().set_cell
    cell.family_name, cell.column_qualifier = family, qualifier
    cell.timestamp_micros, cell.value = timestamp, value
    field = fields_of(message.SerializeToString())
    assert field.next()
    read = parse_mutation(field, 1, guess)
    assert not field.next()
    assert (read.kind, read.family, read.qualifier) == (SET, family, qualifier)
    assert (read.timestamp, read.value) == (timestamp, value)


cells = st.tuples(
    st.sampled_from(list(FAMILIES)),
    blobs,
    st.integers(0, 2**63 - 1),
    blobs,
    st.sampled_from(["", "label"]),
)


@given(st.dictionaries(blobs.filter(len), st.lists(cells, min_size=1, max_size=6), max_size=4))
def test_protobuf_reads_chunks_as_the_cells_that_they_were(rows):
    page, expected = Page(FAMILIES), []
    for key, row in rows.items():
        stored = sorted(StoredCell(*cell) for cell in row)
        page.keys.append(key)
        page.rows.append(pack(stored))
        for cell in stored:
            place = (key, FAMILIES[cell.family], cell.qualifier, cell.timestamp)
            expected.append((*place, cell.value, *filter(None, [cell.label])))
    writer, responses = ChunkWriter(page, KEY_ORDERS["bytewise"]), []
    while not writer.done():
        responses.append(types.ReadRowsResponse.pb().FromString(writer.next(False)))
    assert merge_chunks(responses) == expected
