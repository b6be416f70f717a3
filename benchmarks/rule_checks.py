"""Judges spreading, pod affinity and volumes from the API's objects, with none of Fairlead's logic.

It reads what the workloads use: one namespace, `matchLabels`, and `In` for a volume's nodes.
No pod ends during a run, so a rule that held at each bind still holds at the end.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from scheduler.sandbox.api import Json

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class _Placement:
    def __init__(self, nodes: list[Json], pods: list[Json]) -> None:
        self.labels = {node["metadata"]["name"]: node["metadata"]["labels"] for node in nodes}
        self.pods = [pod for pod in pods if pod["spec"].get("nodeName") in self.labels]

    def domain(self, pod: Json, term: Json) -> str | None:
        return self.labels[pod["spec"]["nodeName"]].get(term["topologyKey"])

    def count(self, pods: list[Json], term: Json) -> Counter[str]:
        """Those that the term selects, by domain."""
        domains = (self.domain(pod, term) for pod in pods if _selects(term, pod))
        return Counter(domain for domain in domains if domain is not None)

    def by_term(self, terms_of: Callable[[Json], list[Json]]) -> list[tuple[Json, list[Json]]]:
        """Each distinct term, with the pods that have it."""
        holders = defaultdict(list)
        for pod in self.pods:
            for term in terms_of(pod["spec"]):
                holders[json.dumps(term, sort_keys=True)].append(pod)
        return [(json.loads(text), pods) for text, pods in holders.items()]


def find_broken_rules(nodes: list[Json], pods: list[Json], storage: Json) -> list[str]:
    placement = _Placement(nodes, pods)
    return [
        *_skews(placement),
        *_anti_affinities(placement),
        *_affinities(placement),
        *_volumes(placement, storage),
    ]


def _skews(placement: _Placement) -> Iterator[str]:
    for term, holders in placement.by_term(lambda spec: spec.get("topologySpreadConstraints", [])):
        if term["whenUnsatisfiable"] != "DoNotSchedule":
            continue
        key, counts = term["topologyKey"], placement.count(placement.pods, term)
        for pod in holders:
            if placement.domain(pod, term) is None:
                yield f"{_title(pod)} is in no {key}"
        sizes = [counts[labels[key]] for labels in placement.labels.values() if key in labels]
        if sizes and (skew := max(sizes) - min(sizes)) > term["maxSkew"]:
            yield f"the pods with {_selector(term)} have a skew of {skew} over {key}"


def _anti_affinities(placement: _Placement) -> Iterator[str]:
    for term, holders in placement.by_term(_required("podAntiAffinity")):
        counts = placement.count(placement.pods, term)
        for pod in holders:
            if counts[placement.domain(pod, term)] > _selects(term, pod):
                yield f"{_title(pod)} violates its anti-affinity to {_selector(term)}"


def _affinities(placement: _Placement) -> Iterator[str]:
    for term, holders in placement.by_term(_required("podAffinity")):
        # Holders cannot vouch for each other, or an app that is split in two would pass.
        hosts = placement.count(placement.pods, term) - placement.count(holders, term)
        founded = set(placement.count(holders, term)) - set(hosts)
        if len(founded) > 1:
            yield f"the pods with {_selector(term)} are split over {', '.join(sorted(founded))}"
        for pod in holders:
            domain = placement.domain(pod, term)
            if domain not in hosts and domain not in founded:
                yield f"{_title(pod)} violates its affinity to {_selector(term)}"


def _volumes(placement: _Placement, storage: Json) -> Iterator[str]:
    claims, volumes = (
        {each["metadata"]["name"]: each["spec"] for each in storage.get(plural, ())}
        for plural in ("persistentvolumeclaims", "persistentvolumes")
    )
    for pod in placement.pods:
        labels = placement.labels[pod["spec"]["nodeName"]]
        for source in pod["spec"].get("volumes", ()):
            if claim := source.get("persistentVolumeClaim"):
                name = claims[claim["claimName"]]["volumeName"]
                terms = volumes[name]["nodeAffinity"]["required"]["nodeSelectorTerms"]
                if not any(_admits(term, labels) for term in terms):
                    yield f"{_title(pod)} violates the node affinity of {name}"


def _admits(term: Json, labels: Json) -> bool:
    return all(labels.get(each["key"]) in each["values"] for each in term["matchExpressions"])


def _required(kind: str) -> Callable[[Json], list[Json]]:
    return lambda spec: spec.get("affinity", {}).get(kind, {}).get(_REQUIRED, [])


def _selects(term: Json, pod: Json) -> bool:
    return term["labelSelector"]["matchLabels"].items() <= pod["metadata"].get("labels", {}).items()


def _selector(term: Json) -> str:
    return ",".join(f"{key}={value}" for key, value in term["labelSelector"]["matchLabels"].items())


def _title(pod: Json) -> str:
    return f"pod {pod['metadata']['name']} on {pod['spec']['nodeName']}"
