"""Makes `obstore` clients for a store's URL: its credentials, endpoint, proxy and authorities."""

import os
from collections.abc import Callable
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

from obstore.exceptions import BaseError
from obstore.store import ObjectStore, S3Store, from_url

from ostraca.model.errors import InvalidArgument

# With the start of each provider's variables. Not file://, because obstore does not sync files.
_SCHEMES = {"s3": "AWS", "gs": "GOOGLE", "az": "AZURE", "abfs": "AZURE", "abfss": "AZURE"}
_PROXY_OPTIONS = ("proxy_url", "proxy_ca_certificate", "proxy_excludes")
_S3_PARAMETERS = ("endpoint", "profile", "region")
# obstore relies on keys for this long, and botocore gives out none with under 10 minutes left.
_KEYS_LAST = timedelta(minutes=9)


def clients(url: str) -> Callable[[float, int], ObjectStore]:
    """Gives the client that waits so many seconds for an answer or its next bytes, and that repeats
    a failed request so many times. Each has connections of its own."""
    place, _, query = url.partition("?")
    scheme, _, path = place.partition("://")
    if scheme not in _SCHEMES:
        raise InvalidArgument(
            f"{url!r} is not an object store: write s3://BUCKET/PREFIX, gs://… or az://…"
        )
    parameters = dict(parse_qsl(query, keep_blank_values=True))
    if parameters.keys() - (_S3_PARAMETERS if scheme == "s3" else ()):
        raise InvalidArgument(
            f"cannot use {place}: only an s3:// URL takes parameters, which are "
            f"{', '.join(_S3_PARAMETERS)}"
        )
    # Plain HTTP is used only where the endpoint's URL asks for it.
    options: dict[str, Any] = {"allow_http": True, "timeout": timedelta(minutes=30)}
    for name in _PROXY_OPTIONS:  # obstore ignores these variables once it is given any option.
        if value := os.environ.get(f"{_SCHEMES[scheme]}_{name.upper()}"):
            options[name] = value
    connect: Callable[..., ObjectStore] = partial(from_url, place.rstrip("/"))
    if scheme == "s3":  # `from_url` refuses the one endpoint that outranks AWS_ENDPOINT_URL_S3.
        bucket, _, prefix = path.rstrip("/").partition("/")
        settings = _aws(place, bucket, parameters, options)
        connect = partial(S3Store, bucket, prefix=unquote(prefix) or None, **settings)

    @cache
    def client(seconds: float, retries: int) -> ObjectStore:
        limits = dict.fromkeys(["read_timeout", "connect_timeout"], timedelta(seconds=seconds))
        try:
            return connect(client_options=limits | options, retry_config={"max_retries": retries})
        except (BaseError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise InvalidArgument(f"cannot use the store {url}: {reason}") from error

    return client


def _aws(
    url: str, bucket: str, parameters: dict[str, str], options: dict[str, Any]
) -> dict[str, Any]:
    """Whatever AWS's own tools would use. Adds their certificate authorities to `options`."""
    import boto3
    from botocore.configprovider import ConfiguredEndpointProvider
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session
    from obstore.auth.boto3 import Boto3CredentialProvider

    core, config = Session(), {"s3_express": str(bucket.endswith("--x-s3")).lower()}
    settings: dict[str, Any] = {"config": config}
    try:
        region = parameters.get("region") or os.environ.get("AWS_REGION")
        profile = parameters.get("profile")
        session = boto3.Session(botocore_session=core, profile_name=profile, region_name=region)
        if session.region_name:
            config["region"] = session.region_name
        # A profile that the URL names outranks the variables, which may be for another store.
        configured = ConfiguredEndpointProvider(
            core.full_config, core.get_scoped_config(), "s3", {} if profile else os.environ
        )
        if endpoint := parameters.get("endpoint") or configured.provide():
            config["aws_endpoint_url_s3"] = endpoint
        if bundle := core.get_config_variable("ca_bundle"):
            options["root_certificate"] = Path(bundle).expanduser().read_bytes()
        if os.environ.get("AWS_SKIP_SIGNATURE", "").lower() in ("1", "true"):
            return settings
        if session.get_credentials() is None:
            raise InvalidArgument(
                f"found no credentials for {url}: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or for a public bucket AWS_SKIP_SIGNATURE=true"
            )
        provider = settings["credential_provider"] = Boto3CredentialProvider(
            session, ttl=_KEYS_LAST
        )
        provider()  # So that an expired login is named now.
    except (BotoCoreError, ClientError, OSError) as error:
        raise InvalidArgument(f"cannot use the store {url}: {error}") from error
    return settings
