"""The mirrors of every watched kind, and what each of their changes tells the engine."""

import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

from scheduler.kube.config_source import ConfigSource
from scheduler.kube.mirror import Hooks, Mirror
from scheduler.kube.reporter import Reporter, Subject
from scheduler.kube.schema import ConfigMapJson, NodeJson, Object, PodJson, PriorityClassJson
from scheduler.kube.telemetry import Telemetry
from scheduler.kube.translate_cluster import (
    translate_namespace,
    translate_node,
    translate_priority_class,
)
from scheduler.kube.translate_pod import translate_pod
from scheduler.kube.translate_storage import STORAGE_KINDS, StorageKind
from scheduler.kube.unbound import Unbound
from scheduler.model import events as ev
from scheduler.model.objects import Namespace, Pod

logger = logging.getLogger(__name__)

# Their watch events bypass kopf's dispatch.
BUSY_KINDS = ("pods", "nodes", *(kind.plural for kind in STORAGE_KINDS))


class Cluster:
    def __init__(
        self,
        scheduler_names: Collection[str],
        unbound: Unbound,
        reporter: Reporter,
        config: ConfigSource,
        telemetry: Telemetry,
        post: Callable[[ev.Event], None],
    ) -> None:
        self._scheduler_names = frozenset(scheduler_names)
        self._unbound = unbound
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
        self._pods = Mirror(
            "pods", PodJson, self._translate_pod, self._pod_seen, self._pod_gone, hooks
        )
        self.mirrors: tuple[Mirror[Any, Any], ...] = (
            self._configmaps,
            self._pods,
            Mirror(
                "nodes",
                NodeJson,
                translate_node,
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
            *(self._storage_mirror(kind, hooks) for kind in STORAGE_KINDS),
        )

    def configmaps(self) -> Mapping[str, ConfigMapJson] | None:
        by_name = {each.metadata.name: each for each in self._configmaps.values.values()}
        return by_name if self._configmaps.is_complete else None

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

    def _check_completeness(self) -> None:
        self._config.review()
        if self._pods.is_complete:
            # The mirror never reports the end of a pod that only an abandoned list has shown.
            for uid in self._unbound.keys() - self._pods.values.keys():
                self._waits_no_longer(uid)
        complete = self._is_configured and all(mirror.is_complete for mirror in self.mirrors)
        if complete != self.is_complete:
            self.is_complete = complete
            self._synced.set(complete)
            self._post(ev.ViewChanged(complete))
            logger.info("The view of the cluster is %s", "complete" if complete else "being reread")

    def _translate_pod(self, body: PodJson) -> Pod | None:
        pod = translate_pod(body, self._scheduler_names)
        if pod and not pod.node:
            self._unbound.see(body)
        return pod

    def _pod_seen(self, pod: Pod) -> None:
        if pod.node:
            self._waits_no_longer(pod.uid)
        self._post(ev.PodSeen(pod))

    def _pod_gone(self, uid: str) -> None:
        self._waits_no_longer(uid)
        self._post(ev.PodGone(uid))

    def _waits_no_longer(self, uid: str) -> None:
        if self._unbound.pop(uid, None):
            self._reporter.withdraw(uid)

    def _namespace_seen(self, namespace: Namespace) -> None:
        if namespace.problem:
            logger.error("Namespace %s: %s", namespace.name, namespace.problem)
            subject = Subject("v1", "Namespace", namespace.name)
            self._reporter.notify(subject, "QuotaRefused", namespace.problem, is_warning=True)
        self._post(ev.NamespaceSeen(namespace))
