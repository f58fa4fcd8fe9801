"""Serves `Streams` to our own client and to other nodes."""

from collections.abc import Callable
from functools import partial

from ostraca.backend.streams import ChangesRequest
from ostraca.catalog.tables import TableEntry
from ostraca.client.methods import encode
from ostraca.client.streams import AWAIT_CHANGES, READ_CHANGES, ChangesAnswer
from ostraca.frontends.native.backend import locate
from ostraca.model.changes import ChangePage
from ostraca.runtime.future import Future
from ostraca.service.access.caller import NODE
from ostraca.service.calls import Call, Method, Reply
from ostraca.service.profile_check import ProfileCheck
from ostraca.service.table_lookup import with_table


def stream_methods(profiles: ProfileCheck) -> list[Method]:
    method = partial(Method, inline=True, access="read", locate=locate)
    return [
        method(READ_CHANGES.path, partial(_handle, profiles, _read)),
        method(AWAIT_CHANGES.path, partial(_handle, profiles, _wait)),
    ]


def _handle(
    profiles: ProfileCheck, answer: Callable[[Call, ChangesRequest], Reply], call: Call
) -> Reply:
    message = READ_CHANGES.request(call.request)

    def handle(call: Call, table: TableEntry) -> Reply:
        return answer(call, message.request(table, call.caller is NODE))

    return with_table(call, handle, profiles, ref=message.table)


def _read(call: Call, request: ChangesRequest) -> Reply:
    page: Future[ChangePage] = call.compute(lambda: call.backend.streams.read(request, call))
    return page.then(lambda found: encode(ChangesAnswer.of(found)))


def _wait(call: Call, request: ChangesRequest) -> Reply:
    return call.backend.streams.wait(request, call).then(encode)
