"""From manifests to a world, through the translation that a running scheduler uses."""

import math
import unicodedata
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import msgspec
from msgspec.structs import force_setattr, replace

from scheduler.kube.gangs.membership import read_membership
from scheduler.kube.nesting import decode
from scheduler.kube.schema import Metadata, PodJson, PodStatus
from scheduler.kube.selectors import requirements_of
from scheduler.kube.translate_cluster import translate_node
from scheduler.kube.translate_pod import translate_pod
from scheduler.model import events as ev
from scheduler.model.gang import GangKey
from scheduler.model.labels import Requirement, matches
from scheduler.model.lifetime import Lifetime
from scheduler.model.objects import Pod
from scheduler.model.storage import StorageClass, VolumeClaim, VolumePlan
from scheduler.simulator import defaults
from scheduler.simulator.cluster import Life
from scheduler.simulator.defaults import Body, Spec, Texts
from scheduler.simulator.files import Item
from scheduler.simulator.kinds import BY_GROUP_AND_NAME, CONFIGMAP, KINDS, POD, Kind, group_of
from scheduler.simulator.outcome import Waiting
from scheduler.simulator.volumes import bind_claim
from scheduler.simulator.workloads import WORKLOADS, Census, Key, end_of_job, expand
from scheduler.simulator.world import World

DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
# What a manifest of the wrong form makes the code that reads it raise.
_MALFORMED = (msgspec.DecodeError, ValueError, LookupError, TypeError, AttributeError)
_TEXTS, _METADATA = msgspec.json.Decoder(Texts), msgspec.json.Decoder(Metadata)
_CLAIM = BY_GROUP_AND_NAME["", "PersistentVolumeClaim"]
# When the clock starts if no object has a time. The engine takes 0 for "never".
_EPOCH = datetime(2000, 1, 1, tzinfo=UTC).timestamp()


class Reader:
    """Of objects with the same name the last counts, as with `kubectl apply`."""

    def __init__(
        self, world: World, scheduler_names: Collection[str], pool: tuple[Requirement, ...] = ()
    ) -> None:
        self._world = world
        self._scheduler_names = frozenset(scheduler_names)
        self._pool = pool
        self._objects: dict[Kind, dict[tuple[str, str], tuple[Item, Body]]] = {k: {} for k in KINDS}
        self._workloads: dict[Key, tuple[Item, Body]] = {}
        self._pods: dict[tuple[str, str], tuple[Item, Metadata, Spec, PodStatus]] = {}
        world.priorities = self._priorities = defaults.BUILT_IN_PRIORITIES | world.priorities
        self._live = {(pod.namespace, pod.name): pod for pod, _ in world.pods}
        self._job_ends: dict[tuple[str, str], float] = {}
        self._serial = 0

    def read(self, items: Iterable[Item]) -> World:
        world = self._world
        for item in items:
            try:
                self._collect(item)
            except _MALFORMED as error:
                self._complain(item, error)
        self._expand_workloads()
        times = (meta.created for _, meta, _, _ in self._pods.values() if meta.creation_timestamp)
        world.start = world.start or max(times, default=_EPOCH) + 1
        self._note_job_ends()
        for kind in KINDS:
            if kind.name != "PodDisruptionBudget":
                self._translate_all(kind)
        self._translate_pods()
        self._translate_all(BY_GROUP_AND_NAME["policy", "PodDisruptionBudget"])
        self._add_namespaces()
        return world

    def _complain(self, item: Item, error: Exception, name: str = "") -> None:
        if not name:
            meta = msgspec.json.decode(item.text).get("metadata")
            name = meta.get("name", "") if isinstance(meta, dict) else ""
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        if isinstance(error, TypeError | AttributeError):
            cause = f"a field has the wrong form, so check the indentation ({error})"
        self._world.problems.append(f"{item.source}: {item.kind} {name} is left out: {cause}")

    def _collect(self, item: Item) -> None:
        if item.kind == "Pod":
            self._collect_pod(item, item.text)
            return
        name = (group_of(item.api_version), item.kind)
        if kind := BY_GROUP_AND_NAME.get(name):
            self._collect_object(item, kind, defaults.tidied(item.text))
        elif name in WORKLOADS:
            body = defaults.tidied(item.text)
            meta = self._named(body["metadata"], True)
            self._workloads[meta["namespace"], item.kind, meta["name"]] = item, body
        elif name == ("fairlead", "Snapshot"):
            self._world.start = float(msgspec.json.decode(item.text)["takenAt"])
        elif not item.api_version:
            raise KeyError("apiVersion")
        elif meant := _meant_kind(*name):
            raise ValueError(f"Kubernetes has no such kind. Did you mean {meant}?")
        else:
            self._world.skipped[item.kind] += 1

    def _named(self, meta: Body, is_namespaced: bool) -> Body:
        if not meta.get("name") and "generateName" in meta:
            self._serial += 1
            meta["name"] = f"{meta['generateName']}{self._serial}"
        if not meta.get("name"):
            raise KeyError("metadata.name")
        meta["namespace"] = (meta.get("namespace") or "default") if is_namespaced else ""
        msgspec.convert(meta, Metadata)
        return meta

    def _collect_object(self, item: Item, kind: Kind, body: Body) -> None:
        meta = self._named(body["metadata"], kind.is_namespaced)
        self._objects[kind][meta["namespace"], meta["name"]] = item, body

    def _collect_pod(self, item: Item, text: bytes | msgspec.Raw) -> None:
        try:
            texts = decode(_TEXTS, text)
            meta = decode(_METADATA, texts.metadata or b"{}")
        except msgspec.ValidationError:
            meta = None
        if meta is None or not meta.name:
            body = defaults.tidied(text)
            meta = msgspec.convert(self._named(body["metadata"], True), Metadata)
            texts = _TEXTS.decode(msgspec.json.encode(body))
        if not meta.namespace:
            force_setattr(meta, "namespace", "default")
        if (meta.namespace, meta.name) in self._live:
            raise ValueError("the cluster has a pod of that name")
        spec = defaults.read_spec(bytes(texts.spec) or b"{}")
        self._pods[meta.namespace, meta.name] = item, meta, spec, texts.status

    def _expand_workloads(self) -> None:
        if not self._workloads:
            return
        census = Census()
        for pod in self._live.values():
            census.count_translated(pod)
        for _, meta, _, status in self._pods.values():
            census.count(meta, status.phase)
        for key, (item, workload) in self._workloads.items():
            try:
                for kind, body in expand(key, workload, census, self._workloads):
                    name = (key[0], body["metadata"]["name"])
                    if kind == POD.name:
                        self._collect_pod(item, msgspec.json.encode(body))
                        census.names.add(name)
                    elif name not in self._objects[_CLAIM]:
                        self._collect_object(item, _CLAIM, body)
            except _MALFORMED as error:
                self._complain(item, error)

    def _note_job_ends(self) -> None:
        for (namespace, kind, name), (item, body) in self._workloads.items():
            try:
                if kind == "Job" and (end := end_of_job(body, self._world.start)):
                    self._job_ends[namespace, name] = end
            except _MALFORMED as error:
                self._complain(item, error)

    def _translate_all(self, kind: Kind) -> None:
        for item, body in self._objects[kind].values():
            try:
                self._translate(kind, body)
            except _MALFORMED as error:
                self._complain(item, error)

    def _translate(self, kind: Kind, body: Body) -> None:
        world, meta = self._world, body["metadata"]
        defaults.fill_in(kind.name, body)
        is_new = "uid" not in meta
        meta.setdefault("uid", f"{meta['namespace']}.{meta['name']}")
        if kind is _CLAIM and is_new:
            body["spec"].setdefault("storageClassName", world.default_storage_class)
        elif kind.name == "PodDisruptionBudget" and not body["status"]:
            body["status"] = self._budget_status(body)
        found: Any = msgspec.json.decode(msgspec.json.encode(body), type=kind.schema)
        if kind is CONFIGMAP:
            world.configmaps[meta["name"]] = found
        elif kind.name == "Node":
            world.events.append(ev.NodeSeen(translate_node(found, self._pool)))
        elif kind.event:
            world.events.append(event := kind.event(found))
            if is_new and isinstance(claim := getattr(event, "value", None), VolumeClaim):
                self._provision_at_once(claim)
        if kind.name == "PriorityClass":
            for name in (meta["name"], *([""] if found.global_default else [])):
                self._priorities[name] = found.value, found.preemption_policy
        elif (
            kind.name == "StorageClass" and found.metadata.annotations.get(DEFAULT_CLASS) == "true"
        ):
            world.default_storage_class = meta["name"]

    def _provision_at_once(self, claim: VolumeClaim) -> None:
        values = (e.value for e in self._world.events if isinstance(e, ev.StorageChanged))
        classes = (each for each in values if isinstance(each, StorageClass))
        found = next((each for each in classes if each.name == claim.storage_class), None)
        if found and found.provisioner and not (found.waits_for_consumer or claim.volume):
            self._world.events += bind_claim(VolumePlan(claim, None), found, None)

    def _budget_status(self, budget: Body) -> Body:
        """As the disruption controller counts, with every pod that has a node taken for ready."""
        spec, meta = budget["spec"], budget["metadata"]
        parsed: Any = msgspec.convert(
            budget, BY_GROUP_AND_NAME["policy", "PodDisruptionBudget"].schema
        )
        selector = requirements_of(parsed.spec.selector)
        pods = [
            pod
            for pod, _ in (*self._world.pods, *self._world.new_pods)
            if pod.namespace == meta["namespace"] and matches(selector, pod.labels)
        ]
        given = spec.get("maxUnavailable", spec.get("minAvailable", 0))
        if isinstance(given, str):
            given = math.ceil(int(given.removesuffix("%")) * len(pods) / 100)
        needed = len(pods) - given if "maxUnavailable" in spec else given
        ready = sum(bool(pod.node) and not pod.terminating for pod in pods)
        generation = meta.get("generation", 0)
        return {"disruptionsAllowed": max(0, ready - needed), "observedGeneration": generation}

    def _translate_pods(self) -> None:
        world, uids = self._world, {pod.uid for pod in self._live.values()}
        now = datetime.fromtimestamp(int(world.start), UTC)
        for item, meta, spec, status in self._pods.values():
            into = world.pods if meta.creation_timestamp else world.new_pods
            # A copied manifest may repeat the UID of its original.
            if not meta.uid or meta.uid in uids:
                force_setattr(meta, "uid", meta.key)
            uids.add(meta.uid)
            if not meta.creation_timestamp:
                force_setattr(meta, "creation_timestamp", now)
            try:
                body = PodJson(meta, self._with_priority(spec), status)
                if pod := translate_pod(body, self._scheduler_names):
                    into.append((pod, self._life(pod, meta, spec)))
                else:
                    self._set_aside(body)
            except _MALFORMED as error:
                self._complain(item, error, meta.name)

    def _life(self, pod: Pod, meta: Metadata, spec: Spec) -> Life:
        end = math.inf
        for owner in meta.owner_references:
            if owner.kind == "Job":
                end = self._job_ends.get((meta.namespace, owner.name), end)
        return Life.of(pod.lifetime or _graceful(spec.termination_grace_period_seconds), end)

    def _with_priority(self, spec: Spec) -> Spec:
        name = spec.priority_class_name
        if spec.priority is not None or not (name or name in self._priorities):
            return spec
        if name not in self._priorities:
            raise ValueError(f"there is no PriorityClass {name}")
        value, policy = self._priorities[name]
        return replace(spec, priority=value, preemption_policy=spec.preemption_policy or policy)

    def _set_aside(self, pod: PodJson) -> None:
        meta, name = pod.metadata, pod.spec.scheduler_name
        if pod.status.phase == "Succeeded" and (gang := read_membership(meta)):
            self._world.succeeded[GangKey(meta.namespace, gang.source, gang.group)] += 1
        if pod.status.phase in ("Succeeded", "Failed") or meta.deletion_timestamp:
            return
        reason, message = "SchedulingGated", "It has scheduling gates."
        if name not in self._scheduler_names:
            reason = "OtherScheduler"
            message = f"Its schedulerName is {name}. To include it, add --scheduler-name {name}."
        self._world.aside.append(Waiting(meta.namespace, meta.name, "", reason, message))

    def _add_namespaces(self) -> None:
        events = self._world.events
        known = {each.namespace.name for each in events if isinstance(each, ev.NamespaceSeen)}
        for name in sorted({namespace for namespace, _ in self._pods} - known):
            self._translate(
                BY_GROUP_AND_NAME["", "Namespace"], {"metadata": {"name": name, "namespace": ""}}
            )


@lru_cache(maxsize=256)
def _graceful(seconds: int) -> Lifetime:
    """The engine keeps no grace period for a running pod that has no deadline."""
    return Lifetime(grace=seconds)


@lru_cache(maxsize=256)
def _meant_kind(group: str, kind: str) -> str | None:
    """A slip must not pass for another program's kind. Only theirs have a dot in the group."""
    letters = "".join(filter(str.isalpha, unicodedata.normalize("NFKC", kind))).lower()
    for known_group, name in (*BY_GROUP_AND_NAME, *WORKLOADS):
        if letters == name.lower() and (group == known_group or "." not in group):
            return f"{name}, of the {known_group or 'core'} API group"
    return None
