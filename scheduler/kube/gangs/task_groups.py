"""YuniKorn's dialect, in which annotations on any pod of an app declare its gang."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from scheduler.kube import keys
from scheduler.kube.gangs.locality import read_localities
from scheduler.kube.pod_rules import PodRules
from scheduler.kube.rule_limits import MAX_NODE_LABELS, above
from scheduler.kube.schema import PodJson
from scheduler.kube.text_cache import cached_by_length
from scheduler.model.gang import (
    DEFAULT_TIMEOUT_SECONDS,
    MAX_MEMBERS,
    MAX_RESOURCES,
    Declaration,
    Membership,
    Role,
    Style,
    Template,
)
from scheduler.model.resources import PODS, parse_amounts
from scheduler.model.shape import Shape, as_request

MAX_GROUPS = 100
# Of one group's labels and rules, as JSON. They are applied to every member in one step.
MAX_RULE_BYTES = 16_384
MAX_GROUP_TERMS = 32


class _TaskGroup(Struct, rename="camel"):
    name: Annotated[str, Meta(min_length=1)]
    min_member: Annotated[int, Meta(ge=0)]
    min_resource: dict[str, str | int | float]
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: list[Any] = []
    affinity: dict[str, Any] = {}
    topology_spread_constraints: list[Any] = []


# YuniKorn reads these keys in any case.
_SPELLINGS = {name.lower(): name for name in _TaskGroup.__struct_encode_fields__}


def read_membership(namespace: str, annotations: Mapping[str, str]) -> Membership | None:
    text, role = annotations.get(keys.TASK_GROUPS, ""), annotations.get(keys.TASK_GROUP, "")
    if not text.strip():
        return Membership(role=role) if role else None
    timeout, style = _read_parameters(annotations.get(keys.GANG_PARAMETERS, ""))
    declared = _read_declaration(text, namespace, timeout, style)
    if isinstance(declared, str):
        return Membership(role=role, problem=f"Annotation {keys.TASK_GROUPS}: {declared}.")
    return Membership(role=role, declaration=declared)


@cached_by_length
def _read_parameters(text: str) -> tuple[float, Style]:
    policy = dict(item.partition("=")[::2] for item in text.split())
    seconds = policy.get("placeholderTimeoutInSeconds", "")
    is_number = seconds.isascii() and seconds.isdigit() and len(seconds) < 19
    style = Style.HARD if policy.get("gangSchedulingStyle") == "Hard" else Style.SOFT
    return (is_number and int(seconds)) or DEFAULT_TIMEOUT_SECONDS, style


@cached_by_length
def _read_declaration(text: str, namespace: str, timeout: float, style: Style) -> Declaration | str:
    """The declaration, or what is wrong with it."""
    try:
        items = _without_nulls(msgspec.json.decode(text, type=list[dict[str, Any]]))
        spelled = [{_SPELLINGS.get(k.lower(), k): v for k, v in item.items()} for item in items]
        groups = msgspec.convert(spelled, list[_TaskGroup])
        members = sum(group.min_member for group in groups)
        if members > MAX_MEMBERS or len(groups) > MAX_GROUPS:
            return f"a gang has at most {MAX_MEMBERS:,} members in {MAX_GROUPS} groups"
        if len({group.name for group in groups}) < len(groups):
            return "two groups have the same name"
        node_labels: set[str] = set()
        roles = tuple(_read_role(namespace, group, node_labels) for group in groups)
    except (ValueError, msgspec.DecodeError) as error:
        return str(error)[:500]
    except RecursionError:
        return "it is nested too deeply"
    excess = above(len(node_labels), MAX_NODE_LABELS, "node labels in its groups' rules")
    return excess or Declaration(roles, members, timeout=timeout, style=style)


def _read_role(namespace: str, group: _TaskGroup, node_labels: set[str]) -> Role:
    """Adds the node labels that the group's rules read."""
    placement = {
        "nodeSelector": group.node_selector,
        "tolerations": group.tolerations,
        "affinity": group.affinity,
        "topologySpreadConstraints": group.topology_spread_constraints,
    }
    spec = {key: value for key, value in placement.items() if value}
    metadata = {"namespace": namespace, "labels": group.labels}
    try:
        amounts = parse_amounts(group.min_resource, MAX_RESOURCES)
        if PODS in amounts:
            raise ValueError("minResource is for one member, so it cannot name pods")
        pod = msgspec.json.encode({"metadata": metadata, "spec": spec})
        if len(pod) > MAX_RULE_BYTES:
            raise ValueError(f"its labels and rules are longer than {MAX_RULE_BYTES:,} bytes")
        rules = PodRules(msgspec.json.decode(pod, type=PodJson))
        weight = rules.weight()
        if weight.pod_terms > MAX_GROUP_TERMS:
            raise ValueError(f"it has more than {MAX_GROUP_TERMS} rules about other pods")
        if excess := rules.excess():
            raise ValueError(excess)
        node_labels.update(weight.node_labels)
        needs, preferences = rules.needs_and_preferences()
    except (ValueError, msgspec.DecodeError) as error:
        raise ValueError(f"group {group.name[:63]}: {error}") from None
    template = Template(
        Shape(as_request(amounts | {PODS: 1}), rules.constraints(), needs),
        group.labels,
        preferences,
        rules.presence(),
        read_localities(group.annotations, group.labels),
        msgspec.json.encode(spec),
    )
    return Role(group.name, group.min_member, template)


def _without_nulls(value: Any) -> Any:
    """Go programs write null for whatever they leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
