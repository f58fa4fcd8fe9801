import inspect

import pytest

from ostraca.client.status import pack_error, to_status, unpack_error
from ostraca.model import errors

KINDS = [
    kind
    for _, kind in inspect.getmembers(errors, inspect.isclass)
    if issubclass(kind, errors.Error)
]


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {errors.BatchError}, key=str))
def test_an_error_keeps_its_class_and_message(kind):
    error = unpack_error(pack_error(kind("naïve 100%\n")))
    assert (type(error), str(error)) == (kind, "naïve 100%\n")


def test_details_come_through():
    assert unpack_error(pack_error(errors.Overloaded("busy", 1.5))).retry_after == 1.5
    assert unpack_error(pack_error(errors.RowTooLarge("large", b"\xff\0"))).key == b"\xff\0"


def test_an_unknown_outcome_has_a_code_that_no_client_retries():
    assert to_status(errors.OutcomeUnknown("?")).code == 2
