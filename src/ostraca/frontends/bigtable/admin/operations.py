"""Long-running operations. Each is finished when it is returned; the newest can be looked up."""

from contextlib import suppress

from ostraca.frontends.bigtable.admin import paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import pack, timestamp
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.frontends.bigtable.admin.records import OperationRecord
from ostraca.model.errors import Error, NotFound

KEPT = 100


def finished(admin: AdminContext, response: Proto, metadata: Proto) -> Proto:
    """Record the operation that gave `response`. Fills in whichever times `metadata` has."""
    resource = getattr(response, "name", None) or metadata.name
    catalog, world = admin.host.catalog, admin.host.world
    start, end = timestamp(admin.started), timestamp(world.micros())
    known = {
        "start_time": start,
        "request_time": start,
        "end_time": end,
        "finish_time": end,
        "progress": pb.OperationProgress(progress_percent=100, start_time=start, end_time=end),
    }
    for name in known.keys() & metadata.DESCRIPTOR.fields_by_name.keys():
        getattr(metadata, name).CopyFrom(known[name])
    id = f"{admin.started:017}{world.new_id() % 10**9:09}"
    operation = pb.Operation(name=f"operations/{resource}/operations/{id}", done=True)
    operation.response.Pack(response)
    operation.metadata.Pack(metadata)
    # The work is done and the answer says so. A failure to keep its record must not say otherwise.
    with suppress(Error):
        catalog.change(new=[OperationRecord(id, pack(operation))])
        for record in catalog.scan(OperationRecord)[:-KEPT]:
            catalog.change(old=[record])
    return operation


def get_operation(admin: AdminContext, request: Proto) -> Proto:
    record = admin.host.catalog.get(OperationRecord, paths.id_of(request.name)[:100])
    if record and (operation := pb.Operation.FromString(record.operation)).name == request.name:
        return operation
    raise NotFound(f"operation {request.name[:400]!r} is not among the newest {KEPT}")


def cancel_operation(admin: AdminContext, request: Proto) -> Proto:
    """It is always too late, which the protocol allows."""
    get_operation(admin, request)
    return pb.Empty()


def delete_operation(admin: AdminContext, request: Proto) -> Proto:
    operation = get_operation(admin, request)
    admin.host.catalog.change(old=[OperationRecord(paths.id_of(operation.name), pack(operation))])
    return pb.Empty()


def list_operations(admin: AdminContext, request: Proto) -> Proto:
    prefix = f"{request.name or 'operations'}/"
    records = admin.host.catalog.scan(OperationRecord)
    stored = (pb.Operation.FromString(record.operation) for record in records)
    wanted = [operation for operation in stored if operation.name.startswith(prefix)]
    operations, token = page_of(request, wanted, lambda operation: [paths.id_of(operation.name)])
    return pb.ListOperationsResponse(operations=operations, next_page_token=token)
