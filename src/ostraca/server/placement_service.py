"""Serves `Placement`, to administrators only: load gives away which rows exist, and who reads."""

from ostraca.client import placement as rpcs
from ostraca.client.backend_rpcs import TableRef
from ostraca.server.backend_service import serve
from ostraca.server.calls import Call, Method
from ostraca.server.table_lookup import resolve


def placement_methods() -> list[Method]:
    return [
        serve(rpcs.LOAD, lambda c, ref: c.backend.admin.placement().load(resolve(c.backend, ref))),
        serve(
            rpcs.HISTORY,
            lambda c, ref: c.backend.admin.placement().history(resolve(c.backend, ref)),
        ),
        serve(rpcs.OVERVIEW, lambda call, _: call.backend.admin.placement().overview()),
        serve(rpcs.MOVE, _move),
        serve(
            rpcs.SET_BALANCING, lambda call, on: call.backend.admin.placement().set_balancing(on)
        ),
    ]


def _move(call: Call, request: tuple[TableRef, bytes, str]) -> None:
    ref, key, address = request
    call.backend.admin.placement().move(resolve(call.backend, ref), key, address)
