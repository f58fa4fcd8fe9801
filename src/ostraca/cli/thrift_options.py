"""The options of `ostraca serve` for HBase's Thrift API."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ostraca.cli.option_groups import option_group
from ostraca.cli.parameters import Option
from ostraca.model.errors import InvalidArgument
from ostraca.model.names import instance_path
from ostraca.rpc.addresses import is_loopback

if TYPE_CHECKING:
    from ostraca.frontends.thrift.port import ThriftPort
    from ostraca.rpc.tls import ServerTls


def _option(metavar: str, help: str, **settings: Any) -> Any:
    return Option(metavar=metavar, help=help, panel="HBase's Thrift API", **settings)


@dataclass(frozen=True)
class ThriftOptions:
    thrift_port: Annotated[
        int | None, _option("PORT", "Serve it on this port, usually 9090.", min=0, max=65535)
    ] = None
    thrift_host: Annotated[
        str | None, _option("ADDRESS", "By default 127.0.0.1 or, with --no-auth, the --host.")
    ] = None
    thrift_instance: Annotated[
        str, _option("PROJECT/INSTANCE", "The instance that is HBase's default namespace.")
    ] = "local/local"
    thrift_token_file: Annotated[
        Path | None, _option("FILE", "The token that all its callers act as.")
    ] = None

    def open(
        self, stack: ExitStack, host: str, tls: "ServerTls | None", no_auth: bool
    ) -> "ThriftPort | None":
        """Thrift carries no credentials, so only a certificate can tell strangers apart."""
        from ostraca.client.credentials import read_token
        from ostraca.frontends.thrift.port import ThriftPort
        from ostraca.server.server import bind

        if self.thrift_port is None:
            if self != ThriftOptions():
                raise InvalidArgument("the other --thrift options need --thrift-port")
            return None
        host = self.thrift_host or (host if no_auth else "127.0.0.1")
        if not (is_loopback(host) or no_auth or (tls and tls.client_ca)):
            raise InvalidArgument(
                f"other machines can reach {host}, and Thrift carries no token: require client "
                "certificates with --tls-client-ca, or add --no-auth to serve anyone there"
            )
        project, _, instance = self.thrift_instance.partition("/")
        if not (project and instance) or "/" in instance:
            raise InvalidArgument("--thrift-instance is PROJECT/INSTANCE, such as local/local")
        token = read_token(self.thrift_token_file) if self.thrift_token_file else ""
        sock = stack.enter_context(bind(host, self.thrift_port, None, "--thrift-port"))
        path = instance_path(project, instance)
        return ThriftPort(sock, path, token, None if is_loopback(host) else tls)


with_thrift_options = option_group(ThriftOptions)
