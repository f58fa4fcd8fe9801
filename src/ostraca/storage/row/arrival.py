# Compiled by mypyc.
"""Works out what a change from another site does to a row that may have had later ones."""

from typing import final

from mypy_extensions import i64

from ostraca.model.changes import ChangeRecorder, arrived, is_plain, mutations_of, token_of
from ostraca.model.layout import Layout
from ostraca.model.mutations import ADD, SET, Mutation
from ostraca.model.packed_row import PackedRowWriter
from ostraca.storage.row.evaluator import RowEvaluator, aggregated
from ostraca.storage.row.notes import RecentChanges, is_delete, note, origin_column, stamp


@final
class Arrival:
    """`change` is a packed row to put on top of the row, and `recorded` is for the journal.

    Both are empty for a change that has arrived before. Otherwise it loses what later changes
    overrule, and what later changes wrote is put back after its deletes.
    """

    def __init__(
        self, arrival: Mutation, evaluator: RowEvaluator, later: RecentChanges, layout: Layout
    ) -> None:
        self.change = self.recorded = b""
        time: i64 = arrival.timestamp
        origin = origin_column(arrival.end)
        restored = b""
        if not later.stamps and is_plain(arrival.value, layout.names):
            change = own = arrival.value
        else:
            at = stamp(time, origin)
            if at in later.stamps:
                return
            sent = mutations_of(arrival.value, layout.names)
            kept = [mutation for mutation in sent if not later.overrules(at, mutation)]
            written = later.written_after(at, [each for each in kept if is_delete(each)])
            restoring = _restoring(written, at, evaluator, later, layout)
            recorder = evaluator.recorder = ChangeRecorder()
            evaluator.apply_resolved(kept, token_of(arrival.value))
            own = recorder.take()
            change = evaluator.apply_resolved(restoring, b"")
            restored = recorder.take()
        self.change = change + note(own, time, origin, PackedRowWriter())
        self.recorded = arrived(own, restored, time, origin)


def _restoring(
    written: list[list[Mutation]],
    at: int,
    evaluator: RowEvaluator,
    later: RecentChanges,
    layout: Layout,
) -> list[Mutation]:
    """A cell stays as it is, but an aggregate that no later delete has reset keeps only its later
    inputs."""
    restoring: list[Mutation] = []
    for writes in written:
        last, family = writes[0], layout.family(writes[0].family)
        value: bytes | None = b""
        if last.kind == ADD and not later.overrules(at, last):
            for each in writes:
                value = aggregated(family.aggregate, value or b"", each.value)
        else:
            value = evaluator.stored_value(family, last.qualifier, last.timestamp)
        if value is not None:
            kind = ADD if family.aggregate else SET
            restoring.append(Mutation(kind, last.family, last.qualifier, last.timestamp, value))
    return restoring
