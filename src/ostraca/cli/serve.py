"""`ostraca serve`."""

import ctypes
import gc
import os
import platform
import resource
import select
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from ostraca.cli.cluster_options import NodeOptions, Services, with_node_options, with_services
from ostraca.cli.parameters import Option
from ostraca.cli.thrift_options import ThriftOptions, with_thrift_options
from ostraca.host.host import Host
from ostraca.local.folder import open_folder
from ostraca.model.errors import InvalidArgument
from ostraca.model.limits import MIB
from ostraca.rpc.addresses import host_of, is_loopback, join_address, socket_path, split_address
from ostraca.server.logs import LogFormat, LogLevel, logging_to_stderr
from ostraca.tabletserver.options import Options, parse_size

# How long a busy thread may keep the GIL from the one that receives calls.
_SWITCH_SECONDS = 0.0005
# More than a batch holds, so that its rows are gone before the collector would look at them.
_YOUNG_OBJECTS = 50_000
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8  # glibc's malloc.h.
# What is freed in one heap is of no use to the others. But a node's threads allocate without the
# GIL, and would wait for the lock of a heap that they shared.
_NODE_MALLOC = {_M_ARENA_MAX: 16}
# Only the first heap can grow by more than is asked for. The others make a system call each time.
_SERVER_MALLOC = {
    _M_ARENA_MAX: 1,
    _M_TOP_PAD: 4 * MIB,
    _M_MMAP_THRESHOLD: 16 * MIB,
    _M_TRIM_THRESHOLD: 32 * MIB,
}
_RELOAD_SECONDS = 5.0  # Between looks at the certificate's files.
_MAX_FILES = 65_536


def _option(heading: str, help: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, panel=heading)


def _pem(help: str) -> Any:
    return _option("Security", help, metavar="FILE")


@with_services
@with_node_options
@with_thrift_options
def serve(
    services: Services,
    node: NodeOptions,
    thrift: ThriftOptions,
    data: Annotated[
        Path | None, _option("Data", "The data folder. Or set OSTRACA_DATA.", metavar="DIR")
    ] = None,
    temporary: Annotated[
        bool, _option("Data", "Use a folder that is deleted on exit.", "--temporary")
    ] = False,
    memory: Annotated[
        str, _option("Data", "For memtables, caches and requests.", metavar="SIZE")
    ] = "512MiB",
    tablet_size: Annotated[
        str, _option("Data", "A tablet splits above this size.", metavar="SIZE")
    ] = "256MiB",
    no_gc: Annotated[
        bool, _option("Data", "Keep showing cells that a GC rule excludes.", "--no-gc")
    ] = False,
    host: Annotated[
        str, _option("Network", "The address to listen on.", metavar="ADDRESS")
    ] = "127.0.0.1",
    port: Annotated[
        int,
        Option(min=0, max=65535, help="0 picks a free one.", panel="Network"),
    ] = 8086,
    advertise: Annotated[
        str | None, _option("Network", "Where others reach this server.", metavar="HOST[:PORT]")
    ] = None,
    address: Annotated[
        str | None,
        _option(
            "Network", "A Unix socket, or in place of --host and --port.", metavar="PATH|HOST:PORT"
        ),
    ] = None,
    http_port: Annotated[
        int | None,
        Option(
            min=0,
            max=65535,
            help="For the console, /metrics and /healthz. By default, --port plus 1000.",
            panel="Network",
        ),
    ] = None,
    http_name: Annotated[
        list[str] | None,
        _option("Network", "Another host name for the console. Repeatable.", metavar="NAME"),
    ] = None,
    log_format: Annotated[LogFormat, _option("Logs", "Of the lines on standard error.")] = "text",
    log_level: Annotated[LogLevel, _option("Logs", "The least that is logged.")] = "info",
    audit_file: Annotated[
        Path | None, _option("Logs", "Also append audit events to this file.", metavar="FILE")
    ] = None,
    slow_ms: Annotated[
        float,
        Option(min=0, help="Log requests that take this long.", panel="Logs"),
    ] = 1000,
    tls_cert: Annotated[Path | None, _pem("The server's PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, _pem("Its unencrypted PEM key.")] = None,
    tls_client_ca: Annotated[
        Path | None, _pem("Admit only clients whose certificates this CA signed.")
    ] = None,
    root_token_file: Annotated[
        Path | None, _pem("Store this file's secret as the token 'root'. It is made if missing.")
    ] = None,
    no_auth: Annotated[
        bool, _option("Security", "Need no TLS or tokens to serve other machines.", "--no-auth")
    ] = False,
) -> None:
    """Serve tables to Google's Bigtable clients and to ostraca.connect.

    Examples:
      ostraca serve --data data
      ostraca serve --etcd 127.0.0.1:2379 --store s3://bucket/ostraca --cache cache
    """
    # Imported here, so that listing the commands does not load gRPC and Google's messages.
    from ostraca.console.listener import Console
    from ostraca.console.server_parts import ServerParts
    from ostraca.rpc.tls import ServerTls
    from ostraca.server.server import Server
    from ostraca.server.startup import check_tokens, check_transport
    from ostraca.service.request_stats import RequestStats

    if (largest := parse_size(tablet_size)) < MIB:
        raise InvalidArgument(f"--tablet-size must be at least 1MiB, not {largest} bytes")
    options = Options(memory=parse_size(memory), collect=not no_gc, tablet_size=largest)
    path = None
    if address is not None and "/" in address:
        path, port = Path(socket_path(address) or address), 0
    elif address is not None:
        host, port = _host_and_port(address)
    tls = ServerTls.of(tls_cert, tls_key, tls_client_ca)
    needs_tokens = not no_auth and check_transport(host, tls)
    in_cluster = _is_node(services, node, has_folder=bool(data or temporary))
    if path and (in_cluster or advertise):
        raise InvalidArgument("other machines cannot reach a Unix socket: give --host and --port")
    await_signal = stop_on_signals()
    signal.signal(signal.SIGHUP, lambda number, frame: None)  # `await_signal` tells of it.
    _tune_process(_NODE_MALLOC if in_cluster else _SERVER_MALLOC)
    with ExitStack() as stack:
        stack.enter_context(logging_to_stderr(log_format, log_level, audit_file))
        place = services.store if in_cluster else _folder(stack, data, temporary)
        server = stack.enter_context(Server(host, port, tls, path))
        address = server.address if path else _advertised(advertise, host, server.port)
        console = stack.enter_context(Console(host, http_port, port, tls))
        thrift_port = thrift.open(stack, host, tls, no_auth)
        backend: Host
        cluster = None
        if isinstance(place, Path):
            backend = stack.enter_context(closing(open_folder(place, options)))
            backend.announce(address)
        else:
            from ostraca.cluster.host import join_cluster
            from ostraca.frontends.native.cluster import ClusterService

            if advertise is None and address != server.address:
                raise InvalidArgument(f"with --host {host}, give other nodes --advertise HOST")
            settings = node.settings(services, address, options, tls_cert, tls_key)
            backend = stack.enter_context(closing(join_cluster(settings)))
            cluster = ClusterService(backend)
        stack.callback(server.stop)  # Before the backend closes.
        check_tokens(backend.catalog, backend.world, root_token_file, needs_tokens)
        requests = RequestStats(slow_ms / 1000)
        server.start(
            backend,
            interceptors=[requests],
            needs_tokens=needs_tokens,
            cluster=cluster,
            thrift=thrift_port,
        )
        name = host_of(address)
        names = (name, host, *(http_name or ()))
        public, lifecycle = not is_loopback(host), cluster.host.lifecycle if cluster else None
        disk = place if isinstance(place, Path) else node.cache
        parts = (
            backend,
            server.authenticator,
            server.queries,
            server.replicator,
            server.audit,
            requests,
        )
        console.start(ServerParts(*parts, address, names, public, lifecycle, tls, disk))
        stack.callback(console.stop)
        print(f"Ostraca is serving {place} on {server.address}{' with TLS' if tls else ''}")
        if server.authenticator.enforcing:
            print("Access control is on: callers need tokens")
        elif not tls:
            print(f"export BIGTABLE_EMULATOR_HOST={address}")
        if thrift_port is not None:
            print(f"HBase's Thrift API: {thrift_port.address}")
        print(f"Console: {console.url(name)}")
        sys.stdout.flush()
        gc.freeze()  # What has been imported is never garbage, and need not be searched again.
        while (number := await_signal(_RELOAD_SECONDS if tls else None)) in (None, signal.SIGHUP):
            if tls is not None:
                tls.reload(always=number is not None)
        if cluster is not None:
            cluster.host.lifecycle.hand_over()


def _is_node(services: Services, node: NodeOptions, has_folder: bool) -> bool:
    """Any of a cluster's options makes the server one of its nodes."""
    given = [
        f"--{name.replace('_', '-')}"
        for group in (services, node)
        for name, value in asdict(group).items()
        if value != getattr(type(group), name)
    ]
    if given and has_folder:
        raise InvalidArgument(
            f"{given[0]} is for a cluster's node, which has no data folder: it takes --cache DIR"
        )
    return bool(given)


def _tune_process(malloc: dict[int, int]) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)  # Each connection is a file.
    with suppress(ValueError):  # The system may allow fewer than `hard` says.
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MAX_FILES)), hard))
    if platform.libc_ver()[0] == "glibc":
        for setting, value in malloc.items():
            ctypes.CDLL(None).mallopt(setting, value)


def _folder(stack: ExitStack, data: Path | None, temporary: bool) -> Path:
    if temporary and data is None:
        return Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ostraca-")))
    if not temporary and (folder := data or os.environ.get("OSTRACA_DATA")):
        return Path(folder)
    raise InvalidArgument("give one of --data DIR, to keep the tables, and --temporary")


def _host_and_port(address: str) -> tuple[str, int]:
    """As in --port, 0 picks a free one."""
    host, _, port = address.rpartition(":")
    return (host.strip("[]"), 0) if host and port == "0" else split_address(address)


def _advertised(advertise: str | None, host: str, port: int) -> str:
    if advertise is None:
        return join_address({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host.strip("[]"), host), port)
    has_port = advertise.count(":") == 1 or "]:" in advertise
    return join_address(*split_address(advertise if has_port else join_address(advertise, port)))


def stop_on_signals(*others: signal.Signals) -> Callable[..., int | None]:
    """A function that waits for SIGINT, SIGTERM or `others`, unless one has come since this call.

    It may be given a time in seconds, and returns the signal's number, or None if none came.
    A second signal ends the process at once, which loses no acknowledged write either.
    """
    # A signal may reach any thread, and would not wake the main one from waiting for a lock.
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    for number in (signal.SIGINT, signal.SIGTERM, *others):
        signal.signal(number, lambda number, frame: signal.signal(number, signal.SIG_DFL))

    def wait(seconds: float | None = None) -> int | None:
        return os.read(woken, 1)[0] if select.select([woken], [], [], seconds)[0] else None

    return wait
