"""What a pod takes from its node, exactly as Kubernetes computes it."""

import math
from functools import lru_cache

from scheduler.kube.schema import Container, ContainerStatus, PodJson, Quantities
from scheduler.model.resources import (
    CPU,
    MAX_AMOUNT,
    MAX_QUANTITY_LENGTH,
    MEMORY,
    PODS,
    parse_quantity,
)
from scheduler.model.shape import Request

# Kubernetes keeps quantities to a billionth, sums them exactly and rounds up once.
_NANO = 10**9
Exact = dict[str, int]


def pod_request(pod: PodJson) -> Request:
    spec, status = pod.spec, pod.status
    total: Exact = {}
    resize = _Resize(pod) if status.container_statuses or status.init_container_statuses else None
    held = resize.held_by if resize else _asked
    for container in spec.containers:
        _add(total, held(container))
    sidecars: Exact = {}
    peak: Exact = {}
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            _add(sidecars, held(container))
        else:
            # In what it does not ask for, the sidecars so far are within the total anyway.
            asked = _asked(container)
            _raise_to(peak, {name: n + sidecars.get(name, 0) for name, n in asked.items()})
    if spec.init_containers:
        _raise_to(_add(total, sidecars), peak)
    if spec.resources:
        for name, amount in _exact(spec.resources.requests).items():
            if name in (CPU, MEMORY) or name.startswith("hugepages-"):
                total[name] = amount
    if spec.overhead:
        _add(total, _exact(spec.overhead))
    total[PODS] = _NANO
    return tuple(sorted([(name, _round_up(name, n)) for name, n in total.items() if n]))


def node_room(allocatable: Quantities) -> dict[str, int]:
    return {name: _round_up(name, amount) for name, amount in _exact(allocatable).items()}


def _asked(container: Container) -> Exact:
    return _exact(container.resources.requests)


class _Resize:
    """During a resize a container holds the largest of the old and the new amounts."""

    def __init__(self, pod: PodJson) -> None:
        status = pod.status
        self._statuses: dict[str, ContainerStatus] = {
            each.name: each
            for each in reversed((*status.container_statuses, *status.init_container_statuses))
            if each.resources is not None
        }
        self._is_infeasible = bool(self._statuses) and any(
            condition.type == "PodResizePending" and condition.reason == "Infeasible"
            for condition in status.conditions
        )

    def held_by(self, container: Container) -> Exact:
        status = self._statuses.get(container.name)
        if status is None or status.resources is None:
            return _asked(container)
        held = _raise_to(_exact(status.resources.requests), _exact(status.allocated_resources))
        return held if self._is_infeasible else _raise_to(held, _asked(container))


def _exact(quantities: Quantities) -> Exact:
    return {name: _nanos(text[: MAX_QUANTITY_LENGTH + 1]) for name, text in quantities.items()}


@lru_cache(maxsize=4096)
def _nanos(text: str) -> int:
    try:
        return math.ceil(parse_quantity(text) * _NANO)
    except ValueError:
        # The API server has checked the form, so the number is beyond all measure.
        return MAX_AMOUNT * _NANO


def _round_up(name: str, nanos: int) -> int:
    return min(MAX_AMOUNT, -(-nanos // (_NANO // 1000 if name == CPU else _NANO)))


def _add(total: Exact, more: Exact) -> Exact:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount
    return total


def _raise_to(total: Exact, other: Exact) -> Exact:
    for name, amount in other.items():
        total[name] = max(total.get(name, 0), amount)
    return total
