"""The pods that the controllers of Jobs, Deployments, ReplicaSets and StatefulSets would add."""

from collections import Counter
from collections.abc import Container, Iterator
from datetime import datetime
from itertools import count, islice

from scheduler.kube.schema import Metadata
from scheduler.model.objects import Pod
from scheduler.simulator.defaults import Body

# Namespace, kind and name.
Key = tuple[str, str, str]

WORKLOADS = {
    ("batch", "Job"),
    ("apps", "Deployment"),
    ("apps", "ReplicaSet"),
    ("apps", "StatefulSet"),
}
MAX_REPLICAS = 1_000_000
_HASH_LABEL, _HASH = "pod-template-hash", "simulated"


class Census:
    """The pods that workloads have already."""

    def __init__(self) -> None:
        self.active: Counter[Key] = Counter()
        self.succeeded: Counter[Key] = Counter()
        self.names: set[tuple[str, str]] = set()

    def count(self, meta: Metadata, phase: str) -> None:
        self.names.add((meta.namespace, meta.name))
        if phase == "Failed" or meta.deletion_timestamp:
            return
        tally = self.succeeded if phase == "Succeeded" else self.active
        for owner in meta.owner_references:
            tally[meta.namespace, owner.kind, owner.name] += 1
            if owner.kind == "ReplicaSet" and (suffix := meta.labels.get(_HASH_LABEL)):
                tally[meta.namespace, "Deployment", owner.name.removesuffix(f"-{suffix}")] += 1

    def count_translated(self, pod: Pod) -> None:
        """It has lost its owner references, but its default app is named after its controller."""
        self.names.add((pod.namespace, pod.name))
        if pod.terminating:
            return
        if job := pod.labels.get("job-name"):
            self.active[pod.namespace, "Job", job] += 1
        elif pod.claim:
            word, _, name = pod.claim.default_app.partition("-")
            for kind in (kind for _, kind in WORKLOADS if kind.lower() == word):
                self.active[pod.namespace, kind, name] += 1


def expand(
    key: Key, workload: Body, census: Census, workloads: Container[Key]
) -> Iterator[tuple[str, Body]]:
    """The kind and the manifest of each pod that is missing, and of its claims."""
    namespace, kind, name = key
    meta, spec = workload["metadata"], workload["spec"]
    owners = meta.get("ownerReferences", ())
    if any((namespace, each["kind"], each["name"]) in workloads for each in owners):
        return
    template = spec["template"]
    owner = {"kind": kind, "name": name, "uid": meta.get("uid", "/".join(key)), "controller": True}
    labels = template.get("metadata", {}).get("labels", {})
    if kind == "Deployment":
        owner |= {"kind": "ReplicaSet", "name": f"{name}-{_HASH}"}
        labels = labels | {_HASH_LABEL: _HASH}
    elif kind == "Job":
        labels = labels | {"job-name": name, "batch.kubernetes.io/job-name": name}
    shared = {
        "namespace": namespace,
        "labels": labels,
        "annotations": template.get("metadata", {}).get("annotations", {}),
        "ownerReferences": [owner],
    }
    names = (f"{name}-{n}" for n in count(spec.get("ordinals", {}).get("start", 0)))
    free = (each for each in names if (namespace, each) not in census.names)
    for pod_name in islice(free, max(0, _wanted(key, workload, census) - census.active[key])):
        pod_spec = template["spec"]
        for claim in spec.get("volumeClaimTemplates", ()):
            volume = claim["metadata"]["name"]
            claim_meta = {"name": f"{volume}-{pod_name}", "namespace": namespace}
            yield "PersistentVolumeClaim", {"metadata": claim_meta, "spec": dict(claim["spec"])}
            mount = {"name": volume, "persistentVolumeClaim": {"claimName": claim_meta["name"]}}
            pod_spec = pod_spec | {"volumes": [*pod_spec.get("volumes", ()), mount]}
        yield "Pod", {"metadata": shared | {"name": pod_name}, "spec": pod_spec}


def end_of_job(job: Body, now: float) -> float | None:
    """When its deadline is up. One that has not started starts now."""
    seconds, started = (
        job["spec"].get("activeDeadlineSeconds"),
        job.get("status", {}).get("startTime"),
    )
    if seconds is None or job["spec"].get("suspend"):
        return None
    if type(seconds) is not int or seconds < 0:
        raise ValueError("spec.activeDeadlineSeconds must be a number of seconds, without quotes")
    return (datetime.fromisoformat(started).timestamp() if started else now) + seconds


def _wanted(key: Key, workload: Body, census: Census) -> int:
    spec, status = workload["spec"], workload.get("status", {})
    field = "parallelism" if key[1] == "Job" else "replicas"
    wanted = spec.get(field, 1)
    if type(wanted) is not int or not 0 <= wanted <= MAX_REPLICAS:
        raise ValueError(
            f"spec.{field} must be a number from 0 to {MAX_REPLICAS:,}, without quotes"
        )
    if workload["metadata"].get("deletionTimestamp") or spec.get("suspend"):
        return 0
    if key[1] != "Job":
        return wanted
    ends = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
    if any(
        each["type"] in ends and each["status"] == "True" for each in status.get("conditions", ())
    ):
        return 0
    done = max(status.get("succeeded", 0), census.succeeded[key])
    if "completions" in spec:
        return min(wanted, int(spec["completions"] - done))
    return 0 if done else wanted
