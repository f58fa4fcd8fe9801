"""Starting a real cluster, all on loopback."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from bench.plan import Plan
from bench.store_proxy import IS_DISTANT, distant_proxy
from ostraca.cluster.trial import Trial


@contextmanager
def start_cluster(plan: Plan, nodes: int, flags: Sequence[object] = ()) -> Iterator[Trial]:
    with (
        ExitStack() as stack,
        plan.scratch() as folder,
        closing(Trial(folder, str(plan.python))) as cluster,
    ):
        if IS_DISTANT:
            cluster.env |= stack.enter_context(closing(distant_proxy(cluster.minio.port))).env
        cluster.add_nodes([0] * nodes, flags)
        yield cluster
