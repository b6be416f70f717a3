"""Work that comes and goes under ever new names, and leaves nothing behind.

Each story is a generator that yields the seconds to wait before its next act.
"""

import itertools
import random
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.batch_workloads import gang
from benchmarks.cluster import CONFIG_MAPS, NAMESPACES, NODES, config_map, pods_in
from benchmarks.rule_workloads import HOSTNAME
from benchmarks.workloads import queue_file
from scheduler.sandbox import kubelet, objects
from scheduler.sandbox.api import Api, ApiError, Json

Story = Iterator[float]

PODS_PER_JOB = 5
LIFE_SECONDS = (5, 10)
NODE_LIFE_SECONDS = 12
_GROUP, _VERSION = "scheduling.x-k8s.io", "v1alpha1"


def queues(edition: int) -> Json:
    """Each edition drops a queue of the one before, which drains, and changes a limit."""
    limits = [{"users": ["*"], "maxresources": {"vcore": 1000 + edition}}]
    urgent = {"resources": {"guaranteed": {"vcore": 100}}, "properties": {"preemption.delay": "1s"}}
    file = queue_file(
        [
            {"name": "batch", "limits": limits},
            {"name": "urgent", **urgent},
            {"name": "small", "resources": {"max": {"vcore": 3}}},
            {"name": "dynamic", "parent": True, "limits": [dict(limits[0])]},
            {"name": f"edition-{edition}"},
        ]
    )
    file["partitions"][0]["placementrules"] = [{"name": "provided", "create": True}]
    return file


def define_pod_groups(api: Api) -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": _GROUP,
        "scope": "Namespaced",
        "names": {"plural": "podgroups", "kind": "PodGroup"},
        "versions": [{"name": _VERSION, "served": True, "storage": True, "schema": schema}],
    }
    api.create(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        {"metadata": {"name": f"podgroups.{_GROUP}"}, "spec": spec},
    )


class Stories:
    def __init__(self, api: Api) -> None:
        self.pods_created = 0
        self._api = api
        self._random = random.Random(0)
        self._numbers = itertools.count()
        self._edition = 0
        self._kinds = itertools.cycle(
            (
                *(self._contested, self._plain, self._gang, self._apart, self._unschedulable),
                *(self._pod_group, self._over_quota, self._gang_with_holds, self._in_edition),
                *(self._plain, self._gang_with_stand_ins),
            )
        )

    def job(self) -> Story:
        """Every other job has a namespace of its own. A leak could hide in either sort."""
        number = next(self._numbers)
        name, kind = f"job-{number}", next(self._kinds)
        if number % 2:
            yield from kind(name, "default")
            return
        self._api.create(NAMESPACES, {"metadata": {"name": name}})
        yield from kind(name, name)
        self._api.delete(f"{NAMESPACES}/{name}")
        # As the namespace controller would.
        self._api.replace(f"{NAMESPACES}/{name}/finalize", {"metadata": {"name": name}, "spec": {}})

    def node(self, name: str, cores: int) -> Story:
        """It goes without a drain."""
        self._api.create(NODES, objects.node(name, cores, f"{4 * cores}Gi", labels={"rack": name}))
        yield NODE_LIFE_SECONDS
        self._api.delete(f"{NODES}/{name}")

    def reload(self) -> None:
        self._edition += 1
        self._api.replace(f"{CONFIG_MAPS}/fairlead-configs", config_map(queues(self._edition)))

    def _plain(self, name: str, namespace: str) -> Story:
        return self._live(namespace, self._pods(name, f"root.dynamic.{name}"))

    def _in_edition(self, name: str, namespace: str) -> Story:
        return self._live(namespace, self._pods(name, f"root.edition-{self._edition}"))

    def _over_quota(self, name: str, namespace: str) -> Story:
        return self._live(namespace, self._pods(name, "root.small"))

    def _unschedulable(self, name: str, namespace: str) -> Story:
        return self._live(namespace, self._pods(name, "root.batch", nodeSelector={name: "absent"}))

    def _apart(self, name: str, namespace: str) -> Story:
        term = {"labelSelector": {"matchLabels": {"app": name}}, "topologyKey": HOSTNAME}
        apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        pods = self._pods(name, "root.batch", labels={"app": name}, affinity=apart)
        return self._live(namespace, pods)

    def _gang(self, name: str, namespace: str) -> Story:
        return self._live(namespace, gang(name, PODS_PER_JOB, 1, f"root.dynamic.{name}", user=name))

    def _gang_with_holds(self, name: str, namespace: str) -> Story:
        members = gang(name, PODS_PER_JOB + 2, 1, "root.batch", user=name)
        return self._live(namespace, members[:PODS_PER_JOB])

    def _gang_with_stand_ins(self, name: str, namespace: str) -> Story:
        members = gang(name, PODS_PER_JOB + 1, 1, "root.batch", nodeSelector={name: "absent"})
        return self._live(namespace, members[:PODS_PER_JOB])

    def _pod_group(self, name: str, namespace: str) -> Story:
        groups = f"/apis/{_GROUP}/{_VERSION}/namespaces/{namespace}/podgroups"
        group = {"apiVersion": f"{_GROUP}/{_VERSION}", "kind": "PodGroup"}
        group |= {"metadata": {"name": name}, "spec": {"minMember": PODS_PER_JOB}}
        self._api.create(groups, group)
        pods = self._pods(name, "root.batch", labels={f"{_GROUP}/pod-group": name})
        yield from self._live(namespace, pods)
        self._api.delete(f"{groups}/{name}")

    def _contested(self, name: str, namespace: str) -> Story:
        """Pods fill a node of their own, and then one more preempts."""
        taint = {"key": name, "effect": "NoSchedule"}
        self._api.create(NODES, objects.node(name, PODS_PER_JOB - 1, taints=[taint]))
        spec = {"nodeSelector": {HOSTNAME: name}, "tolerations": [taint]}
        fillers = self._create(namespace, self._pods(name, "root.batch", **spec)[1:])
        yield 2
        yield from self._live(namespace, self._pods(f"{name}-urgent", "root.urgent", **spec)[:1])
        self._api.delete(f"{NODES}/{name}")
        self._delete(fillers)

    def _pods(self, app: str, queue: str, **fields: object) -> list[Json]:
        memory = f"{self._random.randrange(10**5, 10**6)}Ki"
        fields |= {"queue": queue, "app": app, "user": f"user-{app}", "groups": [f"group-{app}"]}
        return [objects.pod(f"{app}-{n}", 1, memory, **fields) for n in range(PODS_PER_JOB)]

    def _live(self, namespace: str, bodies: list[Json]) -> Story:
        """The pods succeed, fail or are cancelled, whether or not they have a node by then."""
        pods = self._create(namespace, bodies)
        yield self._random.uniform(*LIFE_SECONDS)
        phase = self._random.choice(("Succeeded", "Succeeded", "Failed", None))
        for pod in pods:
            with _unless_gone():
                if phase:
                    kubelet.finish_pod(self._api, pod, phase)
                else:
                    self._api.delete(_path(pod), grace=30)
        yield 2
        self._delete(pods)

    def _create(self, namespace: str, bodies: list[Json]) -> list[Json]:
        for body in bodies:
            body["metadata"]["namespace"] = namespace
        self.pods_created += len(bodies)
        return [self._api.create(pods_in(namespace), body) for body in bodies]

    def _delete(self, pods: list[Json]) -> None:
        for pod in pods:
            with _unless_gone():
                self._api.delete(_path(pod))


def _path(pod: Json) -> str:
    return f"{pods_in(pod['metadata']['namespace'])}/{pod['metadata']['name']}"


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
