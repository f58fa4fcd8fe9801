"""Our HPACK against the `hpack` library's."""

import hpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ostraca.rpc.frames import ProtocolError
from ostraca.rpc.headers import MALFORMED, HeaderDecoder, encode

names = st.sampled_from([b":path", b"te", b"cookie", b"x"]) | st.binary(max_size=20)
values = st.sampled_from([b"", b"/", b"v" * 1500, b"w" * 4100]) | st.binary(max_size=200)
fields = st.tuples(names, values, st.booleans())


def decode(decoder, block):
    found = decoder.decode(b"?" + block + b"\xff", 1, len(block) + 1)
    return [(each.name.encode("latin-1"), each.value.encode("latin-1")) for each in found]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.lists(fields, max_size=6), st.booleans(), st.integers(0, 9000))))
def test_a_series_of_blocks_is_decoded_as_it_was_encoded(blocks):
    encoder, decoder = hpack.Encoder(), HeaderDecoder()
    for headers, huffman, table_size in blocks:
        if table_size <= 4096:
            encoder.header_table_size = table_size
        assert decode(decoder, encoder.encode(headers, huffman)) == [each[:2] for each in headers]


@settings(derandomize=True, deadline=None, max_examples=1000)
@given(st.binary(max_size=12))
def test_any_bytes_are_decoded_or_refused_as_by_the_library(block):
    try:
        expected = hpack.Decoder().decode(block, raw=True)
    except hpack.HPACKError:
        with pytest.raises(ProtocolError):
            decode(HeaderDecoder(), block)
    else:
        assert decode(HeaderDecoder(), block) == expected


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(names, values), max_size=6))
def test_the_library_decodes_our_blocks(headers):
    block = encode([(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers])
    assert hpack.Decoder().decode(block, raw=True) == headers


def test_a_block_that_comes_again_has_its_effect_on_the_table_again():
    decoder, plain, kept = HeaderDecoder(), encode([("a", "b")]), b"\x40\x01c\x01d"
    for _ in range(3):
        assert decode(decoder, plain) == [(b"a", b"b")]
        assert decode(decoder, kept) == decode(decoder, b"\xbe") == [(b"c", b"d")]
        assert decode(decoder, b"\x20\x3f\x45") == []  # Empties the table.


def test_a_bad_value_does_not_spoil_its_name():
    block = hpack.Encoder().encode([("x", "a\r\nb"), ("x", "a"), ("X", "a"), ("te", "gzip")])
    found = HeaderDecoder().decode(block, 0, len(block))
    assert [field.role == MALFORMED for field in found] == [True, False, True, True]
