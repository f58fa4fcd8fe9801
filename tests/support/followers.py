"""A reader of a change stream that keeps only its token, and rebuilds the table from it."""

from collections import defaultdict

from ostraca.api.arguments import EPOCH, MICROSECOND
from tests.support.model import ModelTable


class Follower:
    """`replica` has no GC rules: whatever leaves it, the stream has removed."""

    def __init__(self, aggregates=None):
        self.replica = ModelTable()
        self.replica.rules = defaultdict(lambda: None)
        self.replica.aggregates = {} if aggregates is None else aggregates
        self.token = None
        self.watermark = 0
        self.count = 0

    def read(self, table, most=None):
        """Go on from the token, to the end of what has been written or for `most` changes."""
        changes = table.changes(self.token)
        for seen, change in enumerate(changes, 1):
            self.apply(change)
            self.token = change.token
            if seen == most:
                return self
        self.token = changes.token
        self.pass_watermark(changes.watermark)
        return self

    def apply(self, change):
        assert change.timestamp >= self.watermark, f"{change} is behind a watermark"
        self.watermark = change.timestamp
        self.count += 1
        for mutation in change.mutations:
            self.replica.rules.setdefault(mutation.family, None)
        self.replica.mutate(change.key, change.mutations, 0)

    def pass_watermark(self, time):
        micros = (time - EPOCH) // MICROSECOND
        assert micros >= self.watermark, "the watermark has gone back"
        self.watermark = micros

    def forget_family(self, name):
        for row in self.replica.rows.values():
            for column in [column for column in row if column[0] == name]:
                del row[column]

    def cells(self):
        return cells_of_model(self.replica)


def cells_of_model(model):
    return {
        (key, *column, timestamp): value
        for key, row in model.rows.items()
        for column, versions in row.items()
        for timestamp, value in versions.items()
    }


def cells_of(table):
    return {
        (row.key, cell.family, cell.qualifier, cell.timestamp): cell.value
        for row in table.scan(versions="all")
        for cell in row.cells
    }
