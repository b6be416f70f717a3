"""What a pod says about preempting and being preempted."""

from collections.abc import Mapping

from scheduler.kube import keys
from scheduler.kube.pod_rules import PodRules
from scheduler.kube.schema import PodJson
from scheduler.model.eviction import Conduct

_ORDINARY = Conduct()
# How Spark, Ray and Kubeflow mark the pod that a job cannot lose.
_LEADS = {
    ("spark-role", "driver"),
    ("ray.io/node-type", "head"),
    *(("training.kubeflow.org/job-role", role) for role in ("master", "launcher")),
    *(("training.kubeflow.org/replica-type", role) for role in ("master", "chief", "launcher")),
}
_LEADING_ROLES = {"spark-driver", "headgroup", "driver", "head", "master", "launcher"}


def read_conduct(pod: PodJson, rules: PodRules, role: str) -> Conduct:
    meta = pod.metadata
    conduct = Conduct(
        pod.spec.preemption_policy != "Never",
        welcomes_eviction(meta.annotations),
        role in _LEADING_ROLES or not _LEADS.isdisjoint(meta.labels.items()),
        any(owner.kind == "DaemonSet" for owner in meta.owner_references) and _names_node(rules),
    )
    return _ORDINARY if conduct == _ORDINARY else conduct


def welcomes_eviction(annotations: Mapping[str, str]) -> bool | None:
    text = annotations.get(keys.ALLOW_PREEMPTION)
    return text == "true" if text in ("true", "false") else None


def _names_node(rules: PodRules) -> bool:
    terms = rules.constraints().node_terms or ()
    fields = [[each for each in term.match_fields if each.operator == "In"] for term in terms]
    return all(fields) and len({name for each in fields for name in each[0].values}) == 1
