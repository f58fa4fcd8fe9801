import pytest

from tests.support.clusters import InnerCluster, proxied


@pytest.fixture
def cluster(tmp_path):
    with InnerCluster(tmp_path) as cluster:
        yield cluster


@pytest.fixture
def distant(tmp_path):
    """A cluster that reaches its store through its `proxy`."""
    with proxied() as (proxy, url), InnerCluster(tmp_path, store=url) as cluster:
        cluster.proxy = proxy
        yield cluster
