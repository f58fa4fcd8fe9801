"""gRPC reflection, so that tools such as `grpcurl` need no proto files.

Google's Python package describes the messages but not the services, and spells a few fields with
a trailing underscore. The descriptors served here are its own with both put right.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Any, get_args, get_type_hints

from google.protobuf import descriptor_pool
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FileDescriptorProto,
    ServiceDescriptorProto,
)
from google.protobuf.message import DecodeError
from grpc_reflection.v1alpha import reflection
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

from ostraca.rpc.server import Handler, ServerCall, Service
from ostraca.rpc.status import Code, Status
from ostraca.service.calls import Lane

# Each service that has no descriptor, with the package that has its generated client.
_GENERATED = {
    "google.bigtable.v2.Bigtable": "google.cloud.bigtable_v2",
    "google.bigtable.admin.v2.BigtableTableAdmin": "google.cloud.bigtable_admin_v2",
    "google.bigtable.admin.v2.BigtableInstanceAdmin": "google.cloud.bigtable_admin_v2",
}
_DESCRIBED = {
    "google.longrunning.Operations": "google.longrunning.operations_pb2",
    "grpc.health.v1.Health": "grpc_health.v1.health_pb2",
    reflection.SERVICE_NAME: "grpc_reflection.v1alpha.reflection_pb2",
}
_STREAMING = {
    "ExecuteQuery",
    "GenerateInitialChangeStreamPartitions",
    "MutateRows",
    "ReadChangeStream",
    "ReadRows",
    "SampleRowKeys",
}
SERVICE_NAMES = [*_GENERATED, *_DESCRIBED]
_QUESTION_BYTES = 2048


def reflection_services(threads: Lane) -> dict[str, Service]:
    """The two versions of the protocol differ only in name."""
    path = "/grpc.reflection.{}.ServerReflection/ServerReflectionInfo"
    return {path.format(each): partial(_Reflection, threads) for each in ("v1", "v1alpha")}


class _Reflection(Handler):
    """Reads a question only when the one before has been answered."""

    def __init__(self, threads: Lane, call: ServerCall) -> None:
        self._threads = threads
        self._call = call
        self._busy = False
        self._next: Callable[[], None] | None = None
        call.streams_requests, call.limit = True, _QUESTION_BYTES

    def reserve(self, size: int) -> bool:
        if self._busy:
            self._next = self._call.resume
        return not self._busy

    def receive(self, message: bytes) -> None:
        self._busy = True
        self._threads.wait(partial(self._answer, message))  # The first one builds the descriptors.

    def receive_end(self) -> None:
        if self._busy:
            self._next = self._call.finish
        else:
            self._call.finish()

    def _answer(self, message: bytes) -> None:
        try:
            question = ServerReflectionRequest.FromString(message)
        except DecodeError:
            self._call.fail(Status(Code.INVALID_ARGUMENT, "the request is no question"))
            return
        servicer = reflection.ReflectionServicer(SERVICE_NAMES, _pool())
        [answer] = servicer.ServerReflectionInfo([question], None)
        self._call.send(answer.SerializeToString(), self._answered)

    def _answered(self) -> None:
        self._busy, then, self._next = False, self._next, None
        if then is not None:
            then()


@cache
def _pool() -> Any:
    pool = descriptor_pool.DescriptorPool()
    added: set[str] = set()

    def add(file: Any) -> None:
        if file.name not in added:
            added.add(file.name)
            for dependency in file.dependencies:
                add(dependency)
            proto = FileDescriptorProto.FromString(file.serialized_pb)
            _respell(proto.message_type)
            pool.Add(proto)

    for module in _DESCRIBED.values():
        add(import_module(module).DESCRIPTOR)
    for full_name, python_package in _GENERATED.items():
        package, _, name = full_name.rpartition(".")
        service = ServiceDescriptorProto(name=name)
        files: dict[str, Any] = {}
        for rpc, request, response in _rpcs(python_package, name):
            service.method.add(
                name=rpc,
                input_type=f".{request.full_name}",
                output_type=f".{response.full_name}",
                server_streaming=rpc in _STREAMING,
            )
            files |= {message.file.name: message.file for message in (request, response)}
        for file in files.values():
            add(file)
        pool.Add(
            FileDescriptorProto(
                name=f"{full_name.replace('.', '/')}.proto",
                package=package,
                dependency=files,
                service=[service],
                syntax="proto3",
            )
        )
    return pool


def _rpcs(package: str, service: str) -> Iterator[tuple[str, Any, Any]]:
    """Names, requests and responses, from the generated client's annotations."""
    module = f"{package}.services.{re.sub('(?<=.)(?=[A-Z])', '_', service).lower()}"
    transport = getattr(import_module(f"{module}.transports"), f"{service}GrpcTransport")
    for name, member in vars(transport).items():
        hint = get_type_hints(member.fget).get("return") if isinstance(member, property) else None
        if len(get_args(hint)) == 2:
            (request,), response = get_args(hint)
            yield name.title().replace("_", ""), _descriptor(request), _descriptor(response)


def _descriptor(message: Any) -> Any:
    return (message.pb() if hasattr(message, "pb") else message).DESCRIPTOR


def _respell(messages: Sequence[DescriptorProto]) -> None:
    for message in messages:
        for field in message.field:
            field.name = field.name.removesuffix("_")
        _respell(message.nested_type)
