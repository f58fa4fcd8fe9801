"""What the admin services keep in the catalog. Google's messages are stored serialized."""

from ostraca.catalog.catalog import Catalog
from ostraca.catalog.records import LogicalViewRecord, NamedRecord
from ostraca.service.instances import InstanceRecord


class PolicyRecord(NamedRecord, frozen=True):
    """The IAM policy of the resource with this name."""

    KIND = "policies"

    owner: int  # The resource's id. A later resource of the same name does not inherit the policy.
    policy: bytes


class OperationRecord(NamedRecord, frozen=True):
    """A finished long-running operation. Its name is its id, and ids sort by time."""

    KIND = "operations"

    operation: bytes


def forget_everything(catalog: Catalog) -> None:
    """Remove every instance, view, policy and operation, as for a server that is emptied."""
    for kind in (InstanceRecord, LogicalViewRecord, PolicyRecord, OperationRecord):
        for record in catalog.scan(kind):
            catalog.change(old=[record])
