"""The mirrors of every watched kind, and what each of their changes tells the engine."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from scheduler.kube.config_source import ConfigSource
from scheduler.kube.gangs.pod_groups import (
    DIALECTS,
    VOLCANO,
    Dialect,
    PodGroupJson,
    translate_group,
)
from scheduler.kube.gangs.stand_ins import StandIn, StandInKeeper
from scheduler.kube.mirror import Hooks, Mirror
from scheduler.kube.reporter import Reporter, Subject
from scheduler.kube.schema import (
    BudgetJson,
    ConfigMapJson,
    NodeJson,
    Object,
    PodJson,
    PriorityClassJson,
)
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.translate_cluster import (
    translate_budget,
    translate_namespace,
    translate_node,
    translate_priority_class,
)
from scheduler.kube.translate_pod import translate_pod
from scheduler.kube.translate_storage import STORAGE_KINDS, StorageKind
from scheduler.kube.unbound import Unbound
from scheduler.model import events as ev
from scheduler.model.gang import GangKey, Group
from scheduler.model.labels import Requirement
from scheduler.model.objects import Namespace, Pod

logger = logging.getLogger(__name__)

# Their watch events bypass kopf's dispatch.
BUSY_KINDS = ("pods", "nodes", "poddisruptionbudgets", *(kind.plural for kind in STORAGE_KINDS))


class Cluster:
    def __init__(
        self,
        scheduler_names: Collection[str],
        pool: tuple[Requirement, ...],
        unbound: Unbound,
        stand_ins: StandInKeeper,
        reporter: Reporter,
        config: ConfigSource,
        telemetry: Telemetry,
        post: Callable[[ev.Event], None],
        on_volcano_group: Callable[[GangKey], None],
    ) -> None:
        self._scheduler_names = frozenset(scheduler_names)
        self.unbound = unbound
        self.stand_ins = stand_ins
        self.groups: dict[GangKey, Group] = {}
        self.volcano_phases: dict[GangKey, str] = {}
        self._on_volcano_group = on_volcano_group
        self._reporter = reporter
        self._config = config
        self._synced = telemetry.synced
        self._post = post
        self._is_configured = False
        self.is_complete = False

        hooks = Hooks(
            self._check_completeness, lambda kind: telemetry.unreadable.labels(kind).inc()
        )
        self._configmaps = Mirror(
            "configmaps",
            ConfigMapJson,
            lambda body: body if config.reads(body.metadata.name) else None,
            lambda _: config.review(),
            lambda _: config.review(),
            hooks,
        )
        self.pods = Mirror(
            "pods", PodJson, self._translate_pod, self._pod_seen, self._pod_gone, hooks
        )
        self.mirrors: tuple[Mirror[Any, Any], ...] = (
            self._configmaps,
            self.pods,
            Mirror(
                "nodes",
                NodeJson,
                lambda body: translate_node(body, pool),
                lambda node: post(ev.NodeSeen(node)),
                lambda name: post(ev.NodeGone(name)),
                hooks,
            ),
            Mirror(
                "namespaces",
                Object,
                translate_namespace,
                self._namespace_seen,
                lambda name: post(ev.NamespaceGone(name)),
                hooks,
            ),
            Mirror(
                "priorityclasses",
                PriorityClassJson,
                translate_priority_class,
                lambda priority_class: post(ev.PriorityClassSeen(priority_class)),
                lambda name: post(ev.PriorityClassGone(name)),
                hooks,
            ),
            Mirror(
                "poddisruptionbudgets",
                BudgetJson,
                translate_budget,
                lambda budget: post(ev.BudgetChanged(budget.namespace, budget.name, budget)),
                lambda key: post(ev.BudgetChanged(*key.partition("/")[::2], None)),
                hooks,
            ),
            *(self._storage_mirror(kind, hooks) for kind in STORAGE_KINDS),
        )
        # By path. These kinds may not exist, so kopf does not watch them.
        self.group_mirrors = {
            each.path(): self._group_mirror(each, hooks) for each in DIALECTS.values()
        }
        self._all_mirrors = (*self.mirrors, *self.group_mirrors.values())
        self._stale = telemetry.stale
        self._show_staleness()

    def problems(self) -> list[str]:
        """What keeps the view from being complete."""
        found = [
            f"{mirror.plural}: {mirror.problem or 'being listed'}"
            for mirror in self._all_mirrors
            if not mirror.is_complete
        ]
        return found if found or self.is_complete else ["the config: being read"]

    def configmaps(self) -> Mapping[str, ConfigMapJson] | None:
        by_name = {each.metadata.name: each for each in self._configmaps.values.values()}
        return by_name if self._configmaps.is_complete else None

    def stays(self, uid: str) -> bool:
        """Whether the pod has neither ended nor begun to."""
        pod = self.pods.values.get(uid)
        return isinstance(pod, Pod) and not pod.terminating

    def config_delivered(self) -> None:
        self._is_configured = True
        self._check_completeness()

    def _storage_mirror(self, kind: StorageKind, hooks: Hooks) -> Mirror[Any, Any]:
        return Mirror(
            kind.plural,
            kind.schema,
            kind.translate,
            lambda value: self._post(ev.StorageChanged(kind.value_type, value.name, value)),
            lambda name: self._post(ev.StorageChanged(kind.value_type, name, None)),
            hooks,
        )

    def _group_mirror(self, dialect: Dialect, hooks: Hooks) -> Mirror[Any, Any]:
        def seen(found: tuple[Group, str]) -> None:
            group, phase = found
            if self.groups.get(group.key) != group:
                self.groups[group.key] = group
                self._post(ev.GroupChanged(group.key, group))
            if dialect is VOLCANO:
                self.volcano_phases[group.key] = phase
                self._on_volcano_group(group.key)

        def gone(name: str) -> None:
            namespace, _, name = name.partition("/")
            key = GangKey(namespace, dialect.source, name)
            del self.groups[key]
            self.volcano_phases.pop(key, None)
            self._post(ev.GroupChanged(key, None))

        def translate(body: PodGroupJson) -> tuple[Group, str]:
            return translate_group(dialect.source, body), body.status.phase

        return Mirror(f"podgroups.{dialect.source}", PodGroupJson, translate, seen, gone, hooks)

    def _check_completeness(self) -> None:
        self._config.review()
        if self.pods.is_complete:
            # The mirror never reports the end of a pod that only an abandoned list has shown.
            for uid in self.unbound.keys() - self.pods.values.keys():
                self._waits_no_longer(uid)
        self._show_staleness()
        complete = self._is_configured and all(mirror.is_complete for mirror in self._all_mirrors)
        if complete != self.is_complete:
            self.is_complete = complete
            self._synced.set(complete)
            self.stand_ins.change_view(complete)
            self._post(ev.ViewChanged(complete))
            logger.info("The view of the cluster is %s", "complete" if complete else "being reread")

    def _show_staleness(self) -> None:
        for mirror in self._all_mirrors:
            self._stale.labels(mirror.plural).set(not mirror.is_complete)

    def _translate_pod(self, body: PodJson) -> Pod | StandIn | None:
        if body.spec.scheduler_name == self.stand_ins.scheduler_name and not body.spec.node_name:
            return self.stand_ins.translate(body)
        pod = translate_pod(body, self._scheduler_names)
        if pod and not pod.node:
            self.unbound.see(body)
        return pod

    def _pod_seen(self, pod: Pod | StandIn) -> None:
        if isinstance(pod, StandIn):
            self.stand_ins.see(pod)
            return
        if pod.node:
            self._waits_no_longer(pod.uid)
        self._post(ev.PodSeen(pod))

    def _pod_gone(self, uid: str) -> None:
        self._waits_no_longer(uid)
        self.stand_ins.forget(uid)
        self._post(ev.PodGone(uid))

    def _waits_no_longer(self, uid: str) -> None:
        if self.unbound.pop(uid, None):
            self._reporter.withdraw(uid)

    def _namespace_seen(self, namespace: Namespace) -> None:
        if namespace.problem:
            logger.error("Namespace %s: %s", namespace.name, namespace.problem)
            subject = Subject("v1", "Namespace", namespace.name)
            self._reporter.notify(subject, "QuotaRefused", namespace.problem)
        self._post(ev.NamespaceSeen(namespace))
