"""A folder that a test reaches directly or through a server, and can close and open again."""

from contextlib import ExitStack, closing

import ostraca
from ostraca.local.folder import open_folder
from ostraca.server.server import Server
from ostraca.tabletserver.options import Options

WAYS = ["open", "connect"]


class Place:
    def __init__(self, path, way="open", options=None, world=None):
        self.path, self.way, self.world = path, way, world
        self.options = options or Options()
        self._open()

    def reopen(self):
        self.close()
        self._open()

    def crash(self):
        """Reopen with the memtables lost, so that the log is replayed."""
        self.folder.tablet_server.abandon()
        self.folder.delete_garbage = lambda: None
        self.reopen()

    def tidy(self):
        self.folder.tablet_server.catch_up()
        self.folder.tablet_server.release_log()
        self.folder.delete_garbage()

    def close(self):
        self._stack.close()

    def _open(self):
        self._stack = stack = ExitStack()
        self.folder = open_folder(self.path, self.options, world=self.world)
        stack.enter_context(closing(self.folder))
        if self.way == "open":
            self.db = ostraca.Database(self.folder)
        else:
            server = stack.enter_context(Server())
            server.start(self.folder)
            self.db = stack.enter_context(ostraca.connect(server.address))
