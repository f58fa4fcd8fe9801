"""Calls on a backend's `Data`, for tests that go beneath the API."""

from ostraca.backend.data import ReadRequest, WriteRequest
from ostraca.runtime.context import BLOCKING


def read(data, *request):
    return data.read(ReadRequest(*request), BLOCKING).result()


def write(data, table, rows):
    return data.write(WriteRequest(table, rows), BLOCKING).result()
