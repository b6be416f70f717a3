"""Judges a placement from the API's objects and the queue file, with none of Fairlead's logic."""

import json
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from functools import cache

from kubernetes.utils import parse_quantity

from scheduler.sandbox.api import Json
from scheduler.sandbox.objects import QUEUE_LABEL, USER_ANNOTATION

Amounts = dict[str, Decimal]

_quantity = cache(parse_quantity)


class Budget:
    """The room of a node, a queue or a user. A resource that it does not name is unlimited."""

    def __init__(self, name: str, limits: Json) -> None:
        self.name = name
        self.limits = _amounts(limits)
        self.used: Counter[str] = Counter()

    def has_room_for(self, size: Amounts) -> bool:
        return all(self.used[key] + size.get(key, 0) <= most for key, most in self.limits.items())

    def excesses(self) -> Iterator[str]:
        for resource, most in self.limits.items():
            if self.used[resource] > most:
                yield f"{self.name} uses {float(self.used[resource]):g} {resource} of {most}"


class Quotas:
    """The queue maxima and wildcard user limits of a queue file."""

    def __init__(self, queue_file: Json) -> None:
        self._queues = dict(_walk(queue_file["partitions"][0]["queues"]))
        self.budgets: dict[str, Budget] = {}

    def over(self, pod: Json) -> list[Budget]:
        metadata = pod["metadata"]
        user = json.loads(metadata.get("annotations", {}).get(USER_ANNOTATION, "{}")).get("user")
        path = metadata["labels"][QUEUE_LABEL]
        budgets = []
        while path:
            queue = self._queues[path]
            budgets.append(self._budget(f"queue {path}", queue.get("resources", {}).get("max", {})))
            for limit in queue.get("limits", ()):
                budgets.append(self._budget(f"user {user} in {path}", limit["maxresources"]))
            path = path.rpartition(".")[0]
        return budgets

    def _budget(self, name: str, limits: Json) -> Budget:
        if name not in self.budgets:
            self.budgets[name] = Budget(name, limits)
        return self.budgets[name]


def find_problems(nodes: list[Json], pods: list[Json], queue_file: Json | None) -> list[str]:
    """Without a queue file every pod must be bound. With one, only a full quota excuses a pod."""
    node_by_name = {node["metadata"]["name"]: node for node in nodes}
    rooms = {name: node_room(node) for name, node in node_by_name.items()}
    quotas = Quotas(queue_file) if queue_file else None
    problems, waiting = [], []
    for pod in pods:
        name, node_name = pod["metadata"]["name"], pod["spec"].get("nodeName")
        size, budgets = pod_size(pod), quotas.over(pod) if quotas else []
        if not node_name:
            waiting.append((name, size, budgets))
        elif node_name not in rooms:
            problems.append(f"pod {name} is on the unknown node {node_name}")
        else:
            if rule := broken_rule(pod, node_by_name[node_name]):
                problems.append(f"pod {name} on {node_name} violates {rule}")
            for budget in (rooms[node_name], *budgets):
                budget.used.update(size)
    for budget in (*rooms.values(), *(quotas.budgets.values() if quotas else ())):
        problems.extend(budget.excesses())
    for name, size, budgets in waiting:
        if all(budget.has_room_for(size) for budget in budgets):
            problems.append(f"pod {name} is not bound")
    return problems


def count_within_quota(pods: list[Json], queue_file: Json) -> int:
    """How many pods the quotas admit. In the workloads here the order makes no difference."""
    quotas, admitted = Quotas(queue_file), 0
    for pod in pods:
        size, budgets = pod_size(pod), quotas.over(pod)
        if all(budget.has_room_for(size) for budget in budgets):
            admitted += 1
            for budget in budgets:
                budget.used.update(size)
    return admitted


def node_room(node: Json) -> Budget:
    return Budget(f"node {node['metadata']['name']}", node["status"]["allocatable"])


def pod_size(pod: Json) -> Amounts:
    size = Counter(pods=Decimal(1))
    for container in pod["spec"]["containers"]:
        size.update(_amounts(container["resources"].get("requests", {})))
    return size


def broken_rule(pod: Json, node: Json) -> str | None:
    for key, value in pod["spec"].get("nodeSelector", {}).items():
        if node["metadata"]["labels"].get(key) != value:
            return f"the selector {key}={value}"
    for taint in node["spec"].get("taints", ()):
        tolerated = any(_covers(each, taint) for each in pod["spec"].get("tolerations", ()))
        if taint["effect"] != "PreferNoSchedule" and not tolerated:
            return f"the taint {taint['key']}"
    return None


def _covers(toleration: Json, taint: Json) -> bool:
    return (
        toleration.get("key") in (None, taint["key"])
        and toleration.get("effect") in (None, taint["effect"])
        and (
            toleration.get("operator") == "Exists" or toleration.get("value") == taint.get("value")
        )
    )


def _amounts(quantities: Json) -> Amounts:
    return {"cpu" if key == "vcore" else key: _quantity(text) for key, text in quantities.items()}


def _walk(queues: list[Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for queue in queues:
        path = prefix + queue["name"]
        yield path, queue
        yield from _walk(queue.get("queues", []), f"{path}.")
