import pytest

from ostraca.model.errors import FamilyNotFound, NotServing, OutcomeUnknown, Unavailable
from ostraca.model.mutations import SET, Mutation, RowWrite, Written
from ostraca.runtime.future import Future
from ostraca.service.admission.chunked_write import ChunkedWrite

ROWS = [RowWrite(b"%d" % n, [Mutation(SET, "f", b"", 0, bytes(40_000))]) for n in range(6)]


def write_in_chunks(*outcomes, commit_seconds=0.0):
    """Each chunk of two rows fails as a whole, or has these failures."""
    sent = []

    def write(rows):
        outcome, future = outcomes[len(sent)], Future()
        sent.append(rows)
        if isinstance(outcome, Exception):
            future.set_exception(outcome)
        else:
            written = Written({})
            written.failures = outcome
            future.set_result(written)
        return future

    chunks = ChunkedWrite(
        write, ROWS, lambda step: step(), 65536, lambda: len(sent) * commit_seconds
    )
    failures = chunks.answer.result().failures
    return sent, {index: type(error) for index, error in failures.items()}


def test_rows_are_sent_once_and_in_order_and_failures_keep_their_places():
    sent, failures = write_in_chunks({}, {1: FamilyNotFound()}, {})
    assert sent == [ROWS[:2], ROWS[2:4], ROWS[4:]]
    assert failures == {3: FamilyNotFound}


def test_a_slow_log_gets_larger_chunks():
    sent, _ = write_in_chunks({}, {}, commit_seconds=0.002)
    assert sent == [ROWS[:2], ROWS[2:]]


def test_rows_that_were_never_sent_are_not_said_to_be_in_doubt():
    _, failures = write_in_chunks({}, OutcomeUnknown())
    assert failures == {2: OutcomeUnknown, 3: OutcomeUnknown, 4: Unavailable, 5: Unavailable}


def test_nothing_overtakes_a_row_that_may_be_sent_again():
    _, failures = write_in_chunks({0: NotServing()})
    assert failures == dict.fromkeys([0, 2, 3, 4, 5], NotServing)


def test_the_write_fails_as_a_whole_only_if_its_first_chunk_does():
    with pytest.raises(NotServing):
        write_in_chunks(NotServing())
