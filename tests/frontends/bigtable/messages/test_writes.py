import pytest
from google.cloud.bigtable_v2 import types

from ostraca.frontends.bigtable.messages import writes
from ostraca.model.errors import InvalidArgument
from ostraca.model.layout import Layout
from ostraca.model.schema import AddFamily, Schema
from tests.support.data_api import append, set_cell

LAYOUT = Layout(Schema().changed(AddFamily("f")))
VALUE_BYTES = 10 << 20

PARSERS = {
    "MutateRow": lambda request: writes.parse_mutate_row(request, LAYOUT, None),
    "CheckAndMutateRow": lambda request: writes.parse_check_and_mutate(request, LAYOUT),
    "ReadModifyWriteRow": lambda request: writes.parse_read_modify_write(request, LAYOUT),
}


@pytest.mark.parametrize(
    ("rpc", "field", "make"),
    [
        ("MutateRow", "mutations", set_cell),
        ("CheckAndMutateRow", "false_mutations", set_cell),
        ("ReadModifyWriteRow", "rules", append),
    ],
)
def test_the_mutations_of_one_row_have_at_most_200_mib(rpc, field, make):
    def part(size):
        message = getattr(types, f"{rpc}Request").pb()(row_key=b"k", **{field: [make(bytes(size))]})
        return message.SerializeToString()

    # Messages merge when they are joined. Each qualifier has one byte.
    full = part(VALUE_BYTES - 1) * 20
    assert PARSERS[rpc](full).key == b"k"
    with pytest.raises(InvalidArgument, match="at most 209715200 bytes"):
        PARSERS[rpc](full + part(0))
