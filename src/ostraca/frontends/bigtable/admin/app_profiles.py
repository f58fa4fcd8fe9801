"""The app profile RPCs. `ProfileCheck` applies the profiles to data calls."""

from functools import lru_cache

from ostraca.frontends.bigtable.admin import instance_store, paths
from ostraca.frontends.bigtable.admin import protos as pb
from ostraca.frontends.bigtable.admin.context import AdminContext
from ostraca.frontends.bigtable.admin.fields import apply_mask
from ostraca.frontends.bigtable.admin.instance_store import Instance
from ostraca.frontends.bigtable.admin.operations import finished
from ostraca.frontends.bigtable.admin.paging import page_of
from ostraca.frontends.bigtable.admin.protos import Proto
from ostraca.model.errors import AlreadyExists, Conflict, FailedPrecondition, InvalidArgument
from ostraca.model.names import check_profile_id
from ostraca.service.instances import DEFAULT_PROFILE

_MAX_PROFILES = 2000
_UPDATABLE = (
    "data_boost_isolation_read_only",
    "description",
    "etag",
    "multi_cluster_routing_use_any",
    "priority",
    "single_cluster_routing",
    "standard_isolation",
)


def create_app_profile(admin: AdminContext, request: Proto) -> Proto:
    id, profile = check_profile_id(request.app_profile_id), request.app_profile
    profile.name, profile.etag = f"{request.parent}/appProfiles/{id}", ""

    def create(instance: Instance) -> Proto:
        if id in instance.profiles:
            raise AlreadyExists(f"app profile {id!r} already exists in {instance.name}")
        if len(instance.profiles) >= _MAX_PROFILES:
            raise FailedPrecondition(f"an instance has at most {_MAX_PROFILES} app profiles")
        instance.profiles[id] = profile
        _settle(instance, profile, request.ignore_warnings)
        return profile

    return instance_store.edit(admin, request.parent, create)


def get_app_profile(admin: AdminContext, request: Proto) -> Proto:
    instance, id = paths.split(request.name, paths.APP_PROFILE)
    return instance_store.existing(admin, instance).profile(id)


def list_app_profiles(admin: AdminContext, request: Proto) -> Proto:
    instances = instance_store.listed(admin, request.parent)
    everything = [profile for instance in instances for profile in instance.profiles.values()]
    profiles, token = page_of(request, everything, lambda profile: [profile.name])
    return pb.ListAppProfilesResponse(app_profiles=profiles, next_page_token=token)


def update_app_profile(admin: AdminContext, request: Proto) -> Proto:
    parent, id = paths.split(request.app_profile.name, paths.APP_PROFILE)

    def update(instance: Instance) -> Proto:
        profile = instance.profile(id)
        if request.app_profile.etag != profile.etag:
            raise Conflict(f"the etag is not that of app profile {id!r}")
        had_transactions = _transaction_cluster(profile)
        apply_mask(request.update_mask, _UPDATABLE, request.app_profile, profile)
        _settle(instance, profile, request.ignore_warnings)
        if had_transactions and not _transaction_cluster(profile) and not request.ignore_warnings:
            raise _warning(f"single-row transactions that use {id!r} would start to fail")
        return profile

    profile = instance_store.edit(admin, parent, update)
    return finished(admin, profile, pb.UpdateAppProfileMetadata())


def delete_app_profile(admin: AdminContext, request: Proto) -> Proto:
    parent, id = paths.split(request.name, paths.APP_PROFILE)

    def delete(instance: Instance) -> None:
        instance.profile(id)
        if id == DEFAULT_PROFILE:
            raise FailedPrecondition("the default app profile cannot be deleted")
        if not request.ignore_warnings:
            raise _warning(f"requests that use {id!r} would start to fail")
        del instance.profiles[id]

    instance_store.edit(admin, parent, delete)
    return pb.Empty()


def _settle(instance: Instance, profile: Proto, ignore_warnings: bool) -> None:
    """Check a profile against its instance, and fill in its defaults."""
    if profile.HasField("multi_cluster_routing_use_any"):
        clusters = profile.multi_cluster_routing_use_any.cluster_ids
    elif profile.single_cluster_routing.cluster_id:
        clusters = [profile.single_cluster_routing.cluster_id]
    else:
        raise InvalidArgument(
            "an app profile needs multi-cluster routing, or a cluster to route to"
        )
    for cluster in clusters:
        instance.require_cluster(cluster)
    if len(profile.description) > 500:
        raise InvalidArgument("an app profile's description has at most 500 characters")
    if not profile.HasField("data_boost_isolation_read_only"):
        priority = profile.priority or profile.standard_isolation.priority
        profile.standard_isolation.priority = priority or profile.PRIORITY_HIGH
    elif not profile.HasField("single_cluster_routing") or _transaction_cluster(profile):
        raise InvalidArgument("Data Boost needs single-cluster routing without transactions")
    rivals = set(map(_transaction_cluster, instance.profiles.values())) - {""}
    if (
        instance.created
        and _transaction_cluster(profile)
        and len(rivals) > 1
        and not ignore_warnings
    ):
        raise _warning("another profile sends single-row transactions to a different cluster")


@lru_cache(256)
def routed_cluster(profile: bytes) -> str:
    """The one cluster to which a stored profile sends its calls, if there is only one."""
    return str(pb.parse(pb.AppProfile, profile).single_cluster_routing.cluster_id)


def _transaction_cluster(profile: Proto) -> str:
    routing = profile.single_cluster_routing
    return str(routing.cluster_id) if routing.allow_transactional_writes else ""


def _warning(text: str) -> FailedPrecondition:
    return FailedPrecondition(f"{text}; set ignore_warnings to go ahead")
