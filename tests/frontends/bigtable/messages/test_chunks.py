import pytest
from google.cloud.bigtable_v2.types import ReadRowsResponse

from ostraca.frontends.bigtable.messages.chunks import ChunkWriter
from ostraca.model.key_orders import KEY_ORDERS
from ostraca.model.packed_row import PackedRowWriter
from ostraca.model.page import Page
from tests.support.data_api import merge_chunks

MIB = 1 << 20


def responses_for(rows, qualifier=lambda index: b"q"):
    """`rows` has each key's values."""
    page = Page({2: "f"})
    for key, values in rows.items():
        run = PackedRowWriter()
        for index, value in enumerate(values):
            run.add(2, qualifier(index), 1 << 62, value)
        page.keys.append(key)
        page.rows.append(run.take())
    writer, encoded = ChunkWriter(page, KEY_ORDERS["bytewise"]), []
    while not writer.done():
        encoded.append(writer.next(True))
    assert max(map(len, encoded)) <= 4 * MIB
    assert writer.cells == sum(map(len, rows.values()))
    responses = [ReadRowsResponse.pb().FromString(each) for each in encoded]
    found = [(cell[0], cell[4]) for cell in merge_chunks(responses)]
    same = found == [(key, value) for key, values in rows.items() for value in values]
    assert same  # Too large for pytest to explain.
    return responses


def pieces_of(responses):
    return [chunk.value for response in responses for chunk in response.chunks]


@pytest.mark.parametrize("character", "é€😀")
@pytest.mark.parametrize("offset", range(4))
def test_text_is_never_cut_inside_a_character(character, offset):
    text = "a" * offset + character * 2_500_000
    pieces = pieces_of(responses_for({b"k": [text.encode()]}))
    assert len(pieces) > 1
    assert sum(len(piece.decode()) for piece in pieces) == len(text)


def test_bytes_that_are_no_text_are_cut_anywhere():
    assert len(responses_for({b"k": [b"\x80" * 5 * MIB]})) == 2


def test_a_value_that_fits_a_response_is_not_cut():
    values = [bytes(3 * MIB), bytes(3 * MIB), b"", bytes(4 * MIB - 64)]
    assert list(map(len, pieces_of(responses_for({b"k": values})))) == list(map(len, values))


def test_no_response_passes_4_mib_with_the_longest_key_and_qualifier():
    rows = {bytes(4096): [bytes(9 * MIB), b"v"]}
    assert len(responses_for(rows, lambda index: bytes([index]) * 16384)) == 3


def test_a_response_is_filled_to_its_last_byte():
    fitting = 4 * MIB - 35  # The rest is the key, the column, the timestamp and the framing.
    [whole] = responses_for({b"k": [bytes(fitting)]})
    assert whole.ByteSize() == 4 * MIB
    assert len(responses_for({b"k": [bytes(fitting + 1)]})) == 2


def test_a_row_that_grows_in_encoding_gets_a_response_of_its_own():
    """Copies of a cell share a timestamp in a run, and each chunk spells it out."""
    rows = {b"a": [b"v"], b"k": [b""] * 200_000, b"z": [b"v"]}
    assert all(response.chunks[-1].commit_row for response in responses_for(rows))
