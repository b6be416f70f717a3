"""The dialects in which a PodGroup object declares the gang: scheduler-plugins' and Volcano's."""

from collections.abc import Callable
from typing import NamedTuple

from scheduler.kube.gangs.locality import read_localities
from scheduler.kube.gangs.task_groups import MAX_GROUPS
from scheduler.kube.json_struct import Json
from scheduler.kube.schema import Metadata, Object
from scheduler.model.gang import (
    DEFAULT_TIMEOUT_SECONDS,
    MAX_MEMBERS,
    MAX_RESOURCES,
    Declaration,
    GangKey,
    Group,
    Membership,
    Role,
)
from scheduler.model.resources import parse_amounts
from scheduler.model.shape import as_request

_VOLCANO_ROLE = "volcano.sh/task-spec"
# Volcano's operators repeat each request under the names that a ResourceQuota uses.
_QUOTA_PREFIXES = ("requests.", "limits.", "count/")


class _Spec(Json, frozen=True):
    min_member: int = 0
    min_resources: dict[str, str | int | float] | None = None
    schedule_timeout_seconds: int | None = None
    min_task_member: dict[str, int] | None = None
    queue: str = ""


class _Status(Json, frozen=True):
    phase: str = ""


class PodGroupJson(Object, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class Dialect(NamedTuple):
    source: str
    version: str
    # The name of a pod's group, and its role there.
    read_pod: Callable[[Metadata], tuple[str | None, str | None]]

    def path(self, namespace: str = "") -> str:
        scope = f"/namespaces/{namespace}" if namespace else ""
        return f"/apis/{self.source}/{self.version}{scope}/podgroups"


COSCHEDULING = Dialect(
    "scheduling.x-k8s.io",
    "v1alpha1",
    lambda pod: (pod.labels.get("scheduling.x-k8s.io/pod-group"), None),
)
VOLCANO = Dialect(
    "scheduling.volcano.sh",
    "v1beta1",
    lambda pod: (
        pod.annotations.get("scheduling.k8s.io/group-name"),
        pod.annotations.get(_VOLCANO_ROLE) or pod.labels.get(_VOLCANO_ROLE),
    ),
)
DIALECTS = {dialect.source: dialect for dialect in (COSCHEDULING, VOLCANO)}


def read_membership(pod: Metadata) -> Membership | None:
    for dialect in DIALECTS.values():
        group, role = dialect.read_pod(pod)
        if group:
            # No object has a longer name.
            return Membership(dialect.source, group[:254], role or "")
    return None


def translate_group(source: str, body: PodGroupJson) -> Group:
    meta, spec = body.metadata, body.spec
    key = GangKey(meta.namespace, source, meta.name)
    if spec.min_member > MAX_MEMBERS:
        return Group(key, Declaration(), problem=f"minMember is above {MAX_MEMBERS:,}")
    quantities = (spec.min_resources or {}).items()
    try:
        asked = {n: q for n, q in quantities if not n.startswith(_QUOTA_PREFIXES)}
        total = parse_amounts(asked, MAX_RESOURCES)
    except ValueError as error:
        return Group(key, Declaration(), problem=f"minResources: {str(error)[:500]}")
    roles = tuple(Role(name, n) for name, n in (spec.min_task_member or {}).items() if n > 0)
    if sum(role.count for role in roles) > spec.min_member:
        # As in Volcano, minimums that add up to more than the whole are void.
        roles = ()
    if len(roles) > MAX_GROUPS:
        return Group(key, Declaration(), problem=f"minTaskMember has more than {MAX_GROUPS} tasks")
    declaration = Declaration(
        roles,
        max(0, spec.min_member),
        as_request(total),
        # The MPI operator writes 0 when it means the default.
        min(max(0, spec.schedule_timeout_seconds or 0), 2**31) or DEFAULT_TIMEOUT_SECONDS,
        localities=read_localities(meta.annotations, meta.labels),
    )
    # Volcano's API fills in "default", so that names no queue.
    return Group(
        key, declaration, meta.created, "" if spec.queue == "default" else spec.queue[:2048]
    )
