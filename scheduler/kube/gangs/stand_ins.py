"""Pods that show autoscalers the members which do not exist yet. No scheduler ever binds one."""

import asyncio
import hashlib
import math
import time
from collections.abc import Callable, Coroutine
from typing import Any

import msgspec
from msgspec import Struct

from scheduler.kube import keys
from scheduler.kube.api import Api, Reply, pod_path, timestamp
from scheduler.kube.reporter import Reporter, subject_of
from scheduler.kube.schema import PodJson
from scheduler.model.effects import StandIns
from scheduler.model.gang import GangKey, Template
from scheduler.model.objects import Pod
from scheduler.model.refusal import Why
from scheduler.model.resources import CPU, PODS

_AT_ONCE = 8
_RETRY_SECONDS = 10.0
# One that nothing asks for may be from before a restart, and be asked for again in a moment.
_ORPHAN_SECONDS = 5.0
_REMOVAL_SECONDS = 10.0


class StandIn(Struct, frozen=True):
    # Stands for its gang.
    tag: str
    namespace: str
    name: str
    uid: str
    is_marked: bool


class StandInKeeper:
    def __init__(
        self,
        api: Api,
        reporter: Reporter,
        scheduler_name: str,
        may_write: Callable[[], bool],
        start: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        self._api = api
        self._reporter = reporter
        self._may_write = may_write
        self._start = start
        # A pod cannot be given this name later, so it marks what may be deleted.
        self.scheduler_name = f"{scheduler_name}-stand-in"
        self.image = ""
        self._wanted: dict[str, StandIns] = {}
        self._existing: dict[str, dict[str, StandIn]] = {}
        self._by_uid: dict[str, StandIn] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._stale: set[str] = set()
        self._later: dict[str, asyncio.TimerHandle] = {}
        self._refusals: dict[str, str] = {}
        # Before this, the engine may not yet have said what it wants.
        self._settled_at = math.inf

    def translate(self, pod: PodJson) -> StandIn | None:
        meta = pod.metadata
        if keys.STAND_IN not in meta.labels or meta.deletion_timestamp:
            return None
        is_marked = any(each.reason == Why.NO_NODE for each in pod.status.conditions)
        return StandIn(meta.labels[keys.STAND_IN], meta.namespace, meta.name, meta.uid, is_marked)

    def see(self, pod: StandIn) -> None:
        self._remember(pod)
        self._review_later(pod.tag, _ORPHAN_SECONDS)

    def forget(self, uid: str) -> None:
        if pod := self._by_uid.pop(uid, None):
            pods = self._existing.get(pod.tag, {})
            if pod.name in pods and pods[pod.name].uid == uid:
                del pods[pod.name]
                if not pods:
                    del self._existing[pod.tag]
            if pod.tag in self._wanted:
                self._review_later(pod.tag, 1.0)

    def want(self, stand_ins: StandIns) -> None:
        tag = _digest(stand_ins.gang)
        if stand_ins.pods:
            self._wanted[tag] = stand_ins
        else:
            self._wanted.pop(tag, None)
            self._refusals.pop(tag, None)
        self._review(tag)

    def change_leadership(self) -> None:
        self._wanted.clear()
        self._refusals.clear()
        for tag in self._existing:
            self._review_later(tag, _ORPHAN_SECONDS)

    def change_view(self, is_complete: bool) -> None:
        self._settled_at = time.monotonic() + _ORPHAN_SECONDS if is_complete else math.inf

    def has_any(self, gang: GangKey) -> bool:
        if not (self._existing or self._tasks):
            return False
        return (tag := _digest(gang)) in self._existing or tag in self._tasks

    async def remove(self, gang: GangKey) -> None:
        """They count against a ResourceQuota, which would then refuse the real members."""
        tag = _digest(gang)
        if tag not in self._tasks:
            self._review(tag)
        await asyncio.wait([self._tasks[tag]], timeout=_REMOVAL_SECONDS)

    def _remember(self, pod: StandIn) -> None:
        if (old := self._by_uid.get(pod.uid)) and old.tag != pod.tag:
            self.forget(pod.uid)
        self._by_uid[pod.uid] = self._existing.setdefault(pod.tag, {})[pod.name] = pod

    def _review_later(self, tag: str, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if timer := self._later.get(tag):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        self._later[tag] = loop.call_later(seconds, self._wake, tag)

    def _wake(self, tag: str) -> None:
        del self._later[tag]
        if tag in self._wanted or (wait := self._settled_at - time.monotonic()) <= 0:
            self._review(tag)
        elif tag in self._existing:
            self._review_later(tag, min(wait, _ORPHAN_SECONDS))

    def _review(self, tag: str) -> None:
        if timer := self._later.pop(tag, None):
            timer.cancel()
        self._stale.add(tag)
        if tag not in self._tasks:
            self._tasks[tag] = self._start(self._reconcile(tag))

    async def _reconcile(self, tag: str) -> None:
        try:
            while tag in self._stale:
                self._stale.discard(tag)
                await self._pass_over(tag)
        finally:
            del self._tasks[tag]

    async def _pass_over(self, tag: str) -> None:
        wanted, existing = self._wanted.get(tag), dict(self._existing.get(tag, {}))
        templates = _by_name(wanted) if wanted else {}
        names = [name for name in existing if name not in templates]
        names += [name for name in templates if not (name in existing and existing[name].is_marked)]

        async def mend(name: str) -> Reply:
            if name in existing:
                return await (self._mark if name in templates else self._delete)(existing[name])
            assert wanted
            return await self._create(tag, name, templates[name], wanted.owner)

        for first in range(0, len(names), _AT_ONCE):
            if tag in self._stale:
                return
            if not self._may_write():
                self._review_later(tag, _RETRY_SECONDS)
                return
            replies = await asyncio.gather(*map(mend, names[first : first + _AT_ONCE]))
            if failure := next((reply for reply in replies if not reply.ok), None):
                pause = failure.retry_after if failure.is_transient else _RETRY_SECONDS
                self._review_later(tag, pause)
                if wanted and not failure.is_transient and failure.status not in (404, 409):
                    self._complain(tag, wanted, failure.message)
                return

    async def _create(self, tag: str, name: str, template: Template, owner: Pod) -> Reply:
        manifest = self._manifest(tag, name, template, owner)
        path = f"/api/v1/namespaces/{owner.namespace}/pods"
        reply = await self._api.call("stand_in", "POST", path, manifest, expect=409)
        if not reply.ok:
            return reply
        pod = StandIn(tag, owner.namespace, name, reply.json()["metadata"]["uid"], False)
        self._remember(pod)
        return await self._mark(pod)

    async def _mark(self, pod: StandIn) -> Reply:
        condition = {
            "type": "PodScheduled",
            "status": "False",
            "reason": Why.NO_NODE,
            "message": "This pod stands in for a member of a gang that waits for nodes.",
            "lastTransitionTime": timestamp(),
        }
        path = f"{pod_path(pod.namespace, pod.name)}/status"
        patch = {"metadata": {"uid": pod.uid}, "status": {"conditions": [condition]}}
        reply = await self._api.call("stand_in", "PATCH", path, patch, expect=404)
        if reply.status == 404:
            self.forget(pod.uid)
        return reply

    async def _delete(self, pod: StandIn) -> Reply:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}
        path = pod_path(pod.namespace, pod.name)
        reply = await self._api.call("stand_in", "DELETE", path, options, expect=404)
        if reply.ok or reply.status in (404, 409):
            self.forget(pod.uid)
            return Reply(200, b"")
        return reply

    def _complain(self, tag: str, wanted: StandIns, message: str) -> None:
        if tag in self._wanted and self._refusals.get(tag) != message:
            self._refusals[tag] = message
            note = (
                f"Autoscalers cannot see all that gang {wanted.gang.name} needs, "
                f"because a stand-in pod was refused: {message}"
            )
            self._reporter.notify(subject_of(wanted.owner), "StandInRefused", note, "Scheduling")

    def _manifest(self, tag: str, name: str, template: Template, owner: Pod) -> dict[str, Any]:
        request = template.shape.request
        amounts = {n: f"{a}m" if n == CPU else str(a) for n, a in request if n != PODS}
        container = {
            "name": "stand-in",
            "image": self.image,
            "resources": {"requests": amounts, "limits": amounts},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        # As its controller, so that no ReplicaSet adopts it for its labels.
        reference = {"apiVersion": "v1", "kind": "Pod", "controller": True}
        return {
            "metadata": {
                "name": name,
                "labels": {**template.labels, keys.STAND_IN: tag},
                "ownerReferences": [{**reference, "name": owner.name, "uid": owner.uid}],
            },
            "spec": {
                **_placement(template),
                "schedulerName": self.scheduler_name,
                "priorityClassName": owner.priority_class,
                "automountServiceAccountToken": False,
                "restartPolicy": "Never",
                "securityContext": {
                    "runAsNonRoot": True,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [container],
            },
        }


def _placement(template: Template) -> dict[str, Any]:
    if template.spec:
        return msgspec.json.decode(template.spec, type=dict[str, Any])
    constraints = template.shape.constraints
    spec: dict[str, Any] = {
        "nodeSelector": dict(constraints.node_selector),
        "tolerations": constraints.tolerations,
    }
    if constraints.node_terms:
        required = {"nodeSelectorTerms": constraints.node_terms}
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}
        }
    return spec


def _by_name(wanted: StandIns) -> dict[str, Template]:
    """The same need gives the same names, so a new leader keeps the pods that it finds."""
    named: dict[str, Template] = {}
    prefix = f"{wanted.owner.name[:30].rstrip('.-')}-stand-in"
    for index, (template, number) in enumerate(wanted.pods):
        kind = _digest((wanted.owner.uid, index, template.shape.request, _placement(template)))
        named |= {f"{prefix}-{kind[:8]}-{n}": template for n in range(number)}
    return named


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:20]
