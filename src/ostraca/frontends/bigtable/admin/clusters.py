"""The RPCs on an instance's clusters. These are settings only: `ostraca replicate` makes copies."""

from ostraca.frontends.bigtable.admin import instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask
from ostraca.frontends.bigtable.admin.instance_store import Instance
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import AlreadyExists, FailedPrecondition, InvalidArgument

_LONGEST_ID = 50  # Google documents 30, but its own tests of the service use longer ids.


def add_cluster(instance: Instance, id: str, given: Proto) -> Proto:
    if paths.check_dns_id("cluster", id, _LONGEST_ID) in instance.clusters:
        raise AlreadyExists(f"cluster {id!r} already exists in {instance.name}")
    cluster = pb.Cluster(
        name=f"{instance.name}/clusters/{id}",
        location=paths.checked(given.location, paths.LOCATION),
        state="READY",
        serve_nodes=given.serve_nodes,
        node_scaling_factor=given.node_scaling_factor,
        default_storage_type=given.default_storage_type or "SSD",
    )
    for field in ("cluster_config", "encryption_config"):
        if getattr(given, field).ByteSize():
            getattr(cluster, field).CopyFrom(getattr(given, field))
    for other in instance.clusters.values():
        if other.location == cluster.location:
            raise InvalidArgument(f"{other.name} is already in the zone {cluster.location}")
        if other.default_storage_type != cluster.default_storage_type:
            raise InvalidArgument("all clusters of an instance have one default_storage_type")
    _refuse_both_scalings(given)
    _settle_scaling(cluster)
    instance.clusters[id] = cluster
    return cluster


def create_cluster(admin: AdminContext, request: Proto) -> Proto:
    cluster = instance_store.edit(
        admin,
        request.parent,
        lambda instance: add_cluster(instance, request.cluster_id, request.cluster),
    )
    return finished(admin, cluster, pb.CreateClusterMetadata(original_request=request))


def get_cluster(admin: AdminContext, request: Proto) -> Proto:
    instance, id = paths.split(request.name, paths.CLUSTER)
    return instance_store.existing(admin, instance).cluster(id)


def list_clusters(admin: AdminContext, request: Proto) -> Proto:
    instances = instance_store.listed(admin, request.parent)
    return pb.ListClustersResponse(
        clusters=[cluster for instance in instances for cluster in instance.clusters.values()]
    )


def update_cluster(admin: AdminContext, request: Proto) -> Proto:
    partial = pb.PartialUpdateClusterRequest(
        cluster={"name": request.name, "serve_nodes": request.serve_nodes},
        update_mask={"paths": ["serve_nodes"]},
    )
    cluster = _update(admin, partial)
    return finished(admin, cluster, pb.UpdateClusterMetadata(original_request=request))


def partial_update_cluster(admin: AdminContext, request: Proto) -> Proto:
    cluster = _update(admin, request)
    return finished(admin, cluster, pb.PartialUpdateClusterMetadata(original_request=request))


def delete_cluster(admin: AdminContext, request: Proto) -> Proto:
    parent, id = paths.split(request.name, paths.CLUSTER)

    def delete(instance: Instance) -> None:
        instance.cluster(id)
        if len(instance.clusters) == 1:
            raise FailedPrecondition("cannot delete an instance's last cluster")
        if admin.backend.backups.snapshots(f"{request.name}/backups/"):
            raise FailedPrecondition(f"cannot delete cluster {id!r}: it holds backups")
        for name, profile in instance.profiles.items():
            group = profile.multi_cluster_routing_use_any.cluster_ids
            if profile.single_cluster_routing.cluster_id == id or list(group) == [id]:
                raise FailedPrecondition(
                    f"cannot delete cluster {id!r}: app profile {name!r} routes only to it"
                )
            if id in group:
                group.remove(id)
        del instance.clusters[id]

    instance_store.edit(admin, parent, delete)
    return pb.Empty()


def _update(admin: AdminContext, request: Proto) -> Proto:
    parent, id = paths.split(request.cluster.name, paths.CLUSTER)

    def update(instance: Instance) -> Proto:
        cluster, allowed = instance.cluster(id), ("serve_nodes", "cluster_config")
        nodes = cluster.serve_nodes
        fields = apply_mask(request.update_mask, allowed, request.cluster, cluster)
        if len(fields) == 2:
            _refuse_both_scalings(request.cluster)
        if cluster.cluster_config.ByteSize():
            cluster.serve_nodes = nodes  # It is the autoscaler's to set.
        elif "serve_nodes" not in fields or not cluster.serve_nodes:
            raise InvalidArgument("a cluster without autoscaling needs serve_nodes")
        _settle_scaling(cluster)
        return cluster

    return instance_store.edit(admin, parent, update)


def _refuse_both_scalings(cluster: Proto) -> None:
    if cluster.serve_nodes and cluster.cluster_config.cluster_autoscaling_config.ByteSize():
        raise InvalidArgument("a cluster has serve_nodes or autoscaling, not both")


def _settle_scaling(cluster: Proto) -> None:
    """Check the autoscaling settings, and give the cluster a number of nodes that fits them."""
    if cluster.serve_nodes < 0:
        raise InvalidArgument("serve_nodes cannot be negative")
    autoscaling = cluster.cluster_config.cluster_autoscaling_config
    if not autoscaling.ByteSize():
        cluster.ClearField("cluster_config")
        cluster.serve_nodes = cluster.serve_nodes or 1
        return
    limits, targets = autoscaling.autoscaling_limits, autoscaling.autoscaling_targets
    least, most = limits.min_serve_nodes, limits.max_serve_nodes
    if not 1 <= least <= most:
        raise InvalidArgument("autoscaling needs 1 <= min_serve_nodes <= max_serve_nodes")
    if not 10 <= targets.cpu_utilization_percent <= 80:
        raise InvalidArgument("cpu_utilization_percent must be from 10 to 80")
    usual = 8192 if cluster.default_storage_type == pb.StorageType.HDD else 2560
    targets.storage_utilization_gib_per_node = targets.storage_utilization_gib_per_node or usual
    if not usual <= targets.storage_utilization_gib_per_node <= 2 * usual:
        raise InvalidArgument(f"storage_utilization_gib_per_node must be {usual} to {2 * usual}")
    cluster.serve_nodes = min(max(cluster.serve_nodes, least), most)
