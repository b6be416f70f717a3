"""What the API server would fill in or refuse when it is given a manifest."""

from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Raw

from scheduler.kube.json_struct import Json
from scheduler.kube.nesting import decode
from scheduler.kube.schema import Container, PodSpec, PodStatus, Present, Quantities, Requirements
from scheduler.model.resources import parse_quantity

Body = dict[str, Any]

DEFAULT_SCHEDULER = "default-scheduler"
BUILT_IN_PRIORITIES = {
    "system-cluster-critical": (2_000_000_000, ""),
    "system-node-critical": (2_000_001_000, ""),
}
_KUBELET_MAX_PODS = "110"
_QUANTITY_MAPS = ("requests", "limits", "allocatable", "capacity", "overhead", "allocatedResources")
_ANYTHING = msgspec.json.Decoder(dict[str, Any])


# A slip here would make a pod of no size.
class _Resources(Requirements, frozen=True, forbid_unknown_fields=True):
    limits: Quantities = {}
    claims: tuple[Present, ...] = ()


class _Container(Container, frozen=True):
    resources: _Resources = _Resources()


class Spec(PodSpec, frozen=True):
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: _Resources | None = None
    scheduler_name: str = DEFAULT_SCHEDULER
    host_network: bool = False


class Texts(Json, frozen=True):
    """Many pods have the same spec, so it is read once."""

    metadata: Raw = Raw()
    spec: Raw = Raw()
    status: PodStatus = PodStatus()


_SPEC = msgspec.json.Decoder(Spec)


def tidied(text: bytes | Raw) -> Body:
    """Without nulls, and with every quantity checked and as text."""
    body: Body = _tidy(decode(_ANYTHING, text))
    return body


def _tidy(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_tidy(each) for each in value if each is not None]
    if not isinstance(value, dict):
        return str(value) if key in ("capacity", "maximumVolumeSize") else value
    if key in ("labels", "annotations", "nodeSelector", "matchLabels", "data"):
        return {name: _text(key, name, each) for name, each in value.items()}
    if key in _QUANTITY_MAPS and "count" not in value:
        return _checked({name: str(each) for name, each in value.items() if each is not None})
    return {name: _tidy(each, name) for name, each in value.items() if each is not None}


def _text(where: str, name: str, value: object) -> str:
    if not isinstance(value, str | None):
        raise ValueError(f"{where}: the value of {name} must be text. Put it in quotes")
    return value or ""


def _checked(quantities: Quantities) -> Quantities:
    for name, text in quantities.items():
        try:
            parse_quantity(text)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return quantities


@lru_cache(maxsize=4096)
def read_spec(text: bytes) -> Spec:
    try:
        spec = decode(_SPEC, text)
    except msgspec.ValidationError:
        spec = None
    if spec is None or not _is_filled_in(spec):
        spec = _SPEC.decode(msgspec.json.encode(_fill_in_spec(tidied(text))))
    if not spec.containers:
        raise ValueError("spec.containers is missing")
    return spec


def _is_filled_in(spec: Spec) -> bool:
    sizes = (each.resources for each in (*spec.containers, *spec.init_containers))
    return not (spec.host_network or spec.resources) and all(
        each.limits.keys() <= _checked(each.requests).keys() for each in sizes
    )


def _fill_in_spec(spec: Body) -> Body:
    asked: set[str] = set()
    for container in (*spec.get("containers", ()), *spec.get("initContainers", ())):
        resources = container.setdefault("resources", {})
        resources["requests"] = resources.get("limits", {}) | resources.get("requests", {})
        asked.update(resources["requests"])
        for port in container.get("ports", ()) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port.get("containerPort", 0))
    if whole := spec.get("resources"):
        limits = {name: n for name, n in whole.get("limits", {}).items() if name not in asked}
        whole["requests"] = limits | whole.get("requests", {})
    return spec


def fill_in(kind: str, body: Body) -> None:
    """For all kinds but pods."""
    meta, status = body["metadata"], body.setdefault("status", {})
    if kind == "Node":
        room = status.get("allocatable") or status.get("capacity", {})
        if "uid" not in meta:
            if not room:
                raise KeyError("status.capacity")
            # A node that no kubelet has registered.
            room = {"pods": status.get("capacity", {}).get("pods", _KUBELET_MAX_PODS)} | room
            meta.setdefault("labels", {}).setdefault("kubernetes.io/hostname", meta["name"])
        status["allocatable"] = room
    elif kind == "Namespace":
        meta.setdefault("labels", {})["kubernetes.io/metadata.name"] = meta["name"]
    elif kind == "PersistentVolume":
        status.setdefault("phase", "Available")
