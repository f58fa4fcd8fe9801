import json
import re
import shlex
import subprocess
from pathlib import Path

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from tests.support.servers import TRANSPORTS, serve_folder

PAGE = Path(__file__).parents[4] / "docs/compatibility.md"


@pytest.fixture(scope="module", params=TRANSPORTS)
def channel(request, tmp_path_factory):
    with (
        serve_folder(tmp_path_factory.mktemp("methods"), request.param) as running,
        running.channel() as channel,
    ):
        yield channel


def test_health_is_reported_for_the_server_and_for_its_services(channel):
    check = HealthStub(channel).Check
    for service in ("", "google.bigtable.v2.Bigtable"):
        assert check(HealthCheckRequest(service=service)).status == HealthCheckResponse.SERVING
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        check(HealthCheckRequest(service="other"))


def test_reflection_alone_is_enough_to_call_with_googles_own_field_names(channel):
    pool = DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
    service = pool.FindServiceByName("google.bigtable.admin.v2.BigtableTableAdmin")
    method = service.methods_by_name["CreateTable"]
    integer = {"int64_type": {"encoding": {"big_endian_bytes": {}}}}
    families = {"n": {"value_type": {"aggregate_type": {"input_type": integer, "min": {}}}}}
    request = {
        "parent": "projects/p/instances/i",
        "table_id": "t",
        "table": {"column_families": families},
    }
    call = channel.unary_unary(f"/{service.full_name}/{method.name}")
    answer = call(ParseDict(request, GetMessageClass(method.input_type)()).SerializeToString())
    table = MessageToDict(GetMessageClass(method.output_type).FromString(answer))
    assert "min" in table["columnFamilies"]["n"]["valueType"]["aggregateType"]


def test_the_manuals_grpcurl_command_lists_tables(running):
    with running.connect() as db:
        db.create_table("t")
    command = re.search(r"^grpcurl .*?ListTables$", PAGE.read_text(), re.M | re.S)[0]
    words = shlex.split(command.replace("\\\n", "").replace("127.0.0.1:8086", running.address))
    tables = json.loads(subprocess.check_output(words))["tables"]
    assert tables == [{"name": "projects/local/instances/local/tables/t"}]


def test_the_manual_says_of_each_rpc_whether_it_works(channel):
    documented = {}
    for service, works, missing in re.findall(
        r"^\| `([\w.]+)` \|(.*)\|(.*)\|$", PAGE.read_text(), re.M
    ):
        documented |= {(service, rpc): True for rpc in re.findall(r"\w+", works)}
        documented |= {(service, rpc): False for rpc in re.findall(r"\w+", missing)}
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = DescriptorPool(database)
    found = {
        (service.name, method.name): is_served(channel, f"/{service.full_name}/{method.name}")
        for service in map(pool.FindServiceByName, database.get_services())
        for method in service.methods
    }
    assert documented == found


def is_served(channel, path):
    try:
        next(channel.unary_stream(path)(b""), None)
    except grpc.RpcError as error:
        return error.code() != grpc.StatusCode.UNIMPLEMENTED
    return True
