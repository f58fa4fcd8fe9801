"""The admin API's raw message classes, as attributes of this module.

They load on first use, because importing them would nearly double the time a server takes to start.
"""

from importlib import import_module
from typing import Any, TypeAlias

from google.protobuf.message import DecodeError

from ostraca.model.errors import InvalidArgument

Proto: TypeAlias = Any  # Google ships no type information for raw messages.

_ELSEWHERE = {
    "CancelOperationRequest": "google.longrunning.operations_pb2",
    "DeleteOperationRequest": "google.longrunning.operations_pb2",
    "Empty": "google.protobuf.empty_pb2",
    "GetIamPolicyRequest": "google.iam.v1.iam_policy_pb2",
    "GetOperationRequest": "google.longrunning.operations_pb2",
    "ListOperationsRequest": "google.longrunning.operations_pb2",
    "ListOperationsResponse": "google.longrunning.operations_pb2",
    "Operation": "google.longrunning.operations_pb2",
    "Policy": "google.iam.v1.policy_pb2",
    "SetIamPolicyRequest": "google.iam.v1.iam_policy_pb2",
    "TestIamPermissionsRequest": "google.iam.v1.iam_policy_pb2",
    "TestIamPermissionsResponse": "google.iam.v1.iam_policy_pb2",
}
# The RPCs whose requests are not named after them.
_ODD_REQUESTS = {
    "UpdateCluster": "Cluster",
    "UpdateInstance": "Instance",
}


def request_of(rpc: str) -> Any:
    return __getattr__(_ODD_REQUESTS.get(rpc, f"{rpc}Request"))


def parse(kind: Any, request: bytes) -> Proto:
    try:
        return kind.FromString(request)
    except DecodeError as error:
        raise InvalidArgument(f"the request is not a valid {kind.__name__}") from error


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    if name in _ELSEWHERE:
        return getattr(import_module(_ELSEWHERE[name]), name)
    kind = getattr(import_module("google.cloud.bigtable_admin_v2.types"), name)
    return kind.pb() if hasattr(kind, "pb") else kind
