"""A connection that cannot be made says why in plain words."""

import pytest

import ostraca
from tests.support.servers import serve_folder


@pytest.mark.parametrize(
    ("transport", "cause"), [("plain", "does not serve TLS"), ("tls", "signer is unknown")]
)
def test_a_failed_handshake_is_explained(tmp_path, transport, cause):
    with (
        serve_folder(tmp_path, transport) as server,
        pytest.raises(ostraca.Unavailable, match=cause),
    ):
        ostraca.connect(server.address, tls=True)
