import pytest

from tests.support.servers import Authority


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "pem")


@pytest.fixture(params=["plain", "tls"])
def tls(request, authority):
    return authority.server_tls() if request.param == "tls" else None
