"""From a pod's JSON to the engine's `Pod`."""

import re
from collections.abc import Container
from datetime import datetime

from scheduler.kube import keys
from scheduler.kube.conduct import read_conduct
from scheduler.kube.gangs.membership import read_membership, read_progress
from scheduler.kube.identities import read_identity, read_record, service_account
from scheduler.kube.pod_rules import PodRules
from scheduler.kube.pod_size import pod_request
from scheduler.kube.rule_limits import above
from scheduler.kube.schema import Metadata, PodJson
from scheduler.model.gang import GangKey, Placeholder
from scheduler.model.lifetime import USUAL, JobKey, Lifetime
from scheduler.model.objects import Claim, Pod
from scheduler.model.refusal import Refusal, Why
from scheduler.model.resources import MAX_RESOURCE_TYPES
from scheduler.model.shape import Constraints, Shape

# Annotations may be far longer than labels, and these go into the Binding and into messages.
MAX_NAME_LENGTH = 2048
_OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
_UNIQUE_SUFFIX = "-uniqueautogen"


def translate_pod(pod: PodJson, scheduler_names: Container[str]) -> Pod | None:
    """None for a pod that neither takes room nor waits for us."""
    meta, spec = pod.metadata, pod.spec
    node, is_ours = spec.node_name, spec.scheduler_name in scheduler_names
    if pod.status.phase in ("Succeeded", "Failed"):
        return None
    if not node and (not is_ours or meta.deletion_timestamp or spec.scheduling_gates):
        return None
    rules, request = PodRules(pod), pod_request(pod)
    excess = "" if node else rules.excess() or above(len(request), MAX_RESOURCE_TYPES, "resources")
    if node:
        shape, preferences = Shape(request), None
    elif excess:
        # Tolerations can be added while a bind is in flight. If that fails, no node may do.
        shape, preferences = Shape(request, Constraints(node_terms=())), None
    else:
        needs, preferences = rules.needs_and_preferences()
        shape = Shape(request, rules.constraints(), needs)
    placeholder = _placeholder(pod) if is_ours and meta.name.startswith("tg-") else None
    claim = _claim(pod, rules, excess) if is_ours and not placeholder else None
    return Pod(
        meta.uid,
        meta.namespace,
        meta.name,
        rules.shared(shape, len(request)),
        node,
        claim=claim,
        record=read_record(meta.annotations) if node and claim else None,
        created=meta.created,
        priority=spec.priority,
        priority_class=spec.priority_class_name,
        labels=meta.labels,
        terminating=meta.deletion_timestamp is not None,
        preferences=preferences,
        presence=rules.presence(),
        grace_ends=_seconds(meta.deletion_timestamp),
        progress=read_progress(meta.annotations) if node and claim and claim.gang else None,
        placeholder=placeholder,
        lifetime=_lifetime(pod) if spec.active_deadline_seconds or not node else None,
    )


def _lifetime(pod: PodJson) -> Lifetime | None:
    meta, spec, job = pod.metadata, pod.spec, None
    for owner in () if spec.node_name else meta.owner_references:
        # Owners are free text, and this one goes into a path.
        if owner.kind == "Job" and owner.controller and _OBJECT_NAME.fullmatch(owner.name):
            job = JobKey(meta.namespace, owner.name, owner.uid)
    deadline, grace = spec.active_deadline_seconds, spec.termination_grace_period_seconds
    if not (deadline or job) and grace == USUAL.grace:
        return None
    return Lifetime(deadline, grace, _seconds(pod.status.start_time) if spec.node_name else 0, job)


def _placeholder(pod: PodJson) -> Placeholder | None:
    """Never a pod that we have bound, or an annotation would take it out of its queue."""
    meta = pod.metadata
    if (
        all(meta.annotations.get(mark) != "true" for mark in keys.PLACEHOLDER_MARKS)
        or all(container.name != "pause" for container in pod.spec.containers)
        or keys.RECORDED_QUEUE in meta.annotations
    ):
        return None
    gang = GangKey(meta.namespace, "", _app_id(meta))
    return Placeholder(gang, meta.annotations.get(keys.TASK_GROUP, ""))


def _claim(pod: PodJson, rules: PodRules, excess: str) -> Claim:
    meta, spec = pod.metadata, pod.spec
    gang = read_membership(meta)
    app = _app_id(meta)
    queue = _first_value(meta, keys.QUEUE, keys.OTHER_QUEUE_LABELS)
    stamp, obstacle = None, None
    if spec.resource_claims:
        text = "Fairlead does not support dynamic resource allocation (spec.resourceClaims)."
        obstacle = Refusal(Why.UNSUPPORTED, text)
    if excess:
        obstacle = Refusal(Why.UNSUPPORTED, f"The pod's spec is too large: {excess}.")
    for key, value in ((keys.APP_ID, app), (keys.QUEUE, queue)):
        if len(value) > MAX_NAME_LENGTH:
            text = f"Annotation {key} is longer than {MAX_NAME_LENGTH:,} characters."
            obstacle = Refusal(Why.INVALID, text)
    if keys.USER_INFO in meta.annotations:
        try:
            stamp = read_identity(meta.annotations[keys.USER_INFO])
        except ValueError as error:
            form = '{"user": "NAME", "groups": ["GROUP"]}'
            obstacle = Refusal(Why.INVALID, f"Annotation {keys.USER_INFO} must be {form}: {error}.")
    return Claim(
        service_account=service_account(meta.namespace, spec.service_account_name),
        default_app=f"podgroup-{gang.group}" if gang and gang.group else _default_app(meta),
        app=app[:MAX_NAME_LENGTH],
        queue=queue[:MAX_NAME_LENGTH],
        stamp=stamp,
        owner_pod=next((owner.uid for owner in meta.owner_references if owner.kind == "Pod"), ""),
        gang=gang,
        obstacle=obstacle,
        conduct=read_conduct(pod, rules, gang.role if gang else ""),
    )


def _app_id(meta: Metadata) -> str:
    app = _first_value(meta, keys.APP_ID, keys.OTHER_APP_ID_LABELS)
    # YuniKorn's webhook writes this where it means the pod's UID, which it does not know yet.
    if app.endswith(_UNIQUE_SUFFIX):
        return f"{app.removesuffix(_UNIQUE_SUFFIX)}-{meta.uid}"
    return app


def _first_value(meta: Metadata, key: str, other_labels: tuple[str, ...]) -> str:
    value = meta.labels.get(key) or meta.annotations.get(key)
    for label in other_labels:
        value = value or meta.labels.get(label)
    return value or ""


def _default_app(meta: Metadata) -> str:
    for owner in meta.owner_references:
        if owner.controller:
            # A Deployment names each ReplicaSet after itself and the hash of the template.
            suffix = f"-{meta.labels.get('pod-template-hash')}"
            if owner.kind == "ReplicaSet" and owner.name.endswith(suffix):
                return f"deployment-{owner.name.removesuffix(suffix)}"
            return f"{owner.kind.lower()}-{owner.name}"[:MAX_NAME_LENGTH]
    return f"pod-{meta.name}"


def _seconds(timestamp: str | None) -> int:
    """A grace period can be so long that its end is no date."""
    try:
        return int(datetime.fromisoformat(timestamp).timestamp()) if timestamp else 0
    except (ValueError, OverflowError):
        return 0
