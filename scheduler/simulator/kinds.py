"""The kinds that scheduling reads: where the API serves each, and what it tells the engine."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from scheduler.kube import schema, translate_cluster
from scheduler.kube.gangs.pod_groups import DIALECTS, PodGroupJson, translate_group
from scheduler.kube.translate_storage import STORAGE_KINDS
from scheduler.model import events as ev
from scheduler.simulator.defaults import Spec


class Kind(NamedTuple):
    name: str
    api_version: str
    plural: str
    schema: type[schema.Object]
    is_namespaced: bool = False
    # None for those that take more than the object alone.
    event: Callable[[Any], ev.Event] | None = None

    def path(self, namespace: str = "") -> str:
        base = "/api/v1" if self.api_version == "v1" else f"/apis/{self.api_version}"
        return f"{base}{f'/namespaces/{namespace}' if namespace else ''}/{self.plural}"


class _Pod(schema.PodJson, frozen=True):
    spec: Spec = Spec()


class _PriorityClass(schema.PriorityClassJson, frozen=True):
    global_default: bool = False
    preemption_policy: str = ""


def _budget(body: schema.BudgetJson) -> ev.Event:
    budget = translate_cluster.translate_budget(body)
    return ev.BudgetChanged(budget.namespace, budget.name, budget)


def _group(source: str, body: PodGroupJson) -> ev.Event:
    group = translate_group(source, body)
    return ev.GroupChanged(group.key, group)


def _storage(name: str, api_version: str, plural: str, is_namespaced: bool = False) -> Kind:
    kind = next(each for each in STORAGE_KINDS if each.plural == plural)

    def event(body: Any) -> ev.Event:
        value = kind.translate(body)
        return ev.StorageChanged(kind.value_type, value.name, value)

    return Kind(name, api_version, kind.plural, kind.schema, is_namespaced, event)


POD = Kind("Pod", "v1", "pods", _Pod, True)
CONFIGMAP = Kind("ConfigMap", "v1", "configmaps", schema.ConfigMapJson, True)
KINDS = (
    CONFIGMAP,
    Kind("Node", "v1", "nodes", schema.NodeJson),
    Kind(
        "Namespace",
        "v1",
        "namespaces",
        schema.Object,
        event=lambda body: ev.NamespaceSeen(translate_cluster.translate_namespace(body)),
    ),
    Kind(
        "PriorityClass",
        "scheduling.k8s.io/v1",
        "priorityclasses",
        _PriorityClass,
        event=lambda body: ev.PriorityClassSeen(translate_cluster.translate_priority_class(body)),
    ),
    Kind(
        "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", schema.BudgetJson, True, _budget
    ),
    _storage("StorageClass", "storage.k8s.io/v1", "storageclasses"),
    _storage("PersistentVolume", "v1", "persistentvolumes"),
    _storage("PersistentVolumeClaim", "v1", "persistentvolumeclaims", True),
    _storage("CSIDriver", "storage.k8s.io/v1", "csidrivers"),
    _storage("CSINode", "storage.k8s.io/v1", "csinodes"),
    _storage("CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities", True),
    _storage("VolumeAttachment", "storage.k8s.io/v1", "volumeattachments"),
    *(
        Kind(
            "PodGroup",
            f"{source}/{each.version}",
            "podgroups",
            PodGroupJson,
            True,
            partial(_group, source),
        )
        for source, each in DIALECTS.items()
    ),
    POD,
)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


BY_GROUP_AND_NAME = {(group_of(kind.api_version), kind.name): kind for kind in KINDS}
