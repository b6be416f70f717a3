"""Hard constraints that Fairlead does not check. A pod that has one waits: we never guess."""

from collections.abc import Iterator

from scheduler.kube.schema import PodSpec

# Claims tie a pod to nodes or zones; in-line disks clash on a node or count against its limit.
_PLACED_VOLUMES = frozenset(
    {
        "persistentVolumeClaim",
        "ephemeral",
        "awsElasticBlockStore",
        "azureDisk",
        "azureFile",
        "cinder",
        "gcePersistentDisk",
        "iscsi",
        "portworxVolume",
        "rbd",
        "vsphereVolume",
    }
)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def unsupported_fields(spec: PodSpec) -> Iterator[str]:
    for container in spec.containers:
        if container.ports and any(port.host_port for port in container.ports):
            yield "spec.containers[].ports[].hostPort"
    for container in spec.init_containers:
        if container.restart_policy == "Always" and any(p.host_port for p in container.ports):
            yield "spec.initContainers[].ports[].hostPort"
    if spec.affinity.pod_affinity.required_during_scheduling_ignored_during_execution:
        yield f"spec.affinity.podAffinity.{_REQUIRED}"
    if spec.affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution:
        yield f"spec.affinity.podAntiAffinity.{_REQUIRED}"
    for spread in spec.topology_spread_constraints:
        if spread.when_unsatisfiable == "DoNotSchedule":
            yield "spec.topologySpreadConstraints with DoNotSchedule"
    for volume in spec.volumes:
        for kind in _PLACED_VOLUMES.intersection(volume):
            yield f"spec.volumes[].{kind}"
    if spec.resource_claims:
        yield "spec.resourceClaims"
