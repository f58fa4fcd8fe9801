"""The server with TLS and access control, against itself without.

Each workload of the server suite, on cached data. Every call carries a token. The handshake
is not timed.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import trustme

from bench.driver import compare
from bench.figures import OSTRACA, Figure, Target
from bench.plan import CACHED, Plan
from bench.process import HOST
from bench.servers import Launcher, Server, flush_table, start_ostraca

TLS = "ostraca-tls"
TARGETS = [Target("Each workload", 0.7, peers=[OSTRACA], system=TLS)]


def run(plan: Plan) -> Iterator[Figure]:
    known: dict[str, Launcher] = {
        TLS: partial(start_with_tls, plan),
        OSTRACA: partial(start_ostraca, plan),
    }
    launchers = [launch for name, launch in known.items() if plan.includes(name)]
    return compare(plan, launchers, [plan.cached] if CACHED in plan.states else [])


@contextmanager
def start_with_tls(plan: Plan, memory: int) -> Iterator[Server]:
    authority = trustme.CA()
    issued = authority.issue_cert(HOST)
    with (
        authority.cert_pem.tempfile() as ca,
        issued.cert_chain_pems[0].tempfile() as cert,
        issued.private_key_pem.tempfile() as key,
        plan.scratch() as folder,
    ):
        token = folder / "token"
        options = ["--tls-cert", cert, "--tls-key", key, "--root-token-file", token]
        with start_ostraca(plan, memory, options) as server:
            flush = partial(flush_table, server.address, tls_ca=ca, token_file=token)
            trust = ["-ca", ca, "-token-file", token]
            yield replace(server, name=TLS, flush=flush, driver_options=trust)
