import shutil
import ssl
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection

import pytest
from playwright.sync_api import sync_playwright

from ostraca.client.credentials import new_secret
from ostraca.console.listener import Console
from ostraca.console.server_parts import ServerParts
from ostraca.service.access.tokens import Token
from ostraca.service.request_stats import RequestStats
from tests.support.servers import Running, serve_folder


@dataclass
class Served:
    server: Running
    console: Console
    stats: RequestStats

    def url(self, path=""):
        return self.console.url("127.0.0.1") + path

    def get(self, path, **headers):
        """The status, the body as text, and the headers."""
        if authority := self.server.authority:
            context = ssl.create_default_context(cafile=authority.ca)
            connection = HTTPSConnection("127.0.0.1", self.console.port, context=context)
        else:
            connection = HTTPConnection("127.0.0.1", self.console.port)
        connection.request(
            "GET", path, headers={k.replace("_", "-"): v for k, v in headers.items()}
        )
        with connection.getresponse() as answer:
            body = answer.read().decode(errors="replace")
        connection.close()
        return answer.status, body, answer.headers

    def token(self, name, *grants):
        secret, digest = new_secret()
        gate = self.server.server.authenticator
        gate.tokens.add(Token(name=name, grants=grants, digest=digest))
        gate.reload()
        return secret


@contextmanager
def _serve(folder, transport="plain", /, **site):
    stats = RequestStats()
    with serve_folder(folder, transport, interceptors=[stats]) as server:
        tls = server.authority and server.authority.server_tls(mutual=transport == "mutual")
        with Console("127.0.0.1", tls=tls) as console:
            console.start(
                ServerParts(
                    server.host,
                    server.server.authenticator,
                    server.server.queries,
                    server.server.replicator,
                    server.server.audit,
                    stats,
                    server.address,
                    **site,
                )
            )
            yield Served(server, console, stats)


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda *transport, **site: stack.enter_context(_serve(tmp_path, *transport, **site))


@pytest.fixture
def served(serve):
    return serve()


@pytest.fixture
def db(served):
    with served.server.connect() as db:
        yield db


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "the console's tests need chromium on PATH"
    with sync_playwright() as playwright:
        # The browser can resolve no name, so it reaches nothing beyond this machine.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[offline])
        yield browser
        browser.close()


@pytest.fixture
def page(browser, served):
    """A tab, which must log no error and ask nothing of any other address."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda r: r.url.startswith(served.url()) or faults.append(r.url))
        yield page
    assert [fault for fault in faults if "status of 40" not in fault] == []
