"""The scheduling cycle. It takes events and the time, and returns effects."""

import math
from collections.abc import Hashable, Iterable

from scheduler.config.schema import QueueFile
from scheduler.config.settings import Settings
from scheduler.engine.apps import Apps
from scheduler.engine.blockers import Blockers
from scheduler.engine.holds import Holds
from scheduler.engine.ledger import Grant, Ledger
from scheduler.engine.pods import Pods, admission_order
from scheduler.engine.reports import Reports
from scheduler.engine.survey import Survey
from scheduler.engine.timers import Timers
from scheduler.engine.volume_waits import VolumeWaits
from scheduler.model import events as ev
from scheduler.model.effects import Bind, Effect
from scheduler.model.objects import Namespace, Node, Pod
from scheduler.model.refusal import Refusal, Why
from scheduler.model.shape import Shape
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.fit import Fit
from scheduler.nodes.node_changes import changes_between
from scheduler.nodes.table import NodeTable
from scheduler.queues.app import Ask, Cohort
from scheduler.queues.headroom import find_shortage
from scheduler.queues.lots import Cause
from scheduler.queues.order import FairOrder
from scheduler.queues.queue import RECOVERY
from scheduler.queues.tree import QueueTree

# An urgent pod waits behind at most this many binds.
MAX_BINDS_IN_FLIGHT = 256
# Binds of unknown outcome leave that window, so that a few cannot stop the rest.
MAX_BINDS_DELAYED = 1024
# A few milliseconds of work, after which new events get their turn.
ATTEMPTS_PER_STEP = 128


class Configured(ev.Event, frozen=True):
    # None if there has never been a valid one; `problem` then says why.
    file: QueueFile | None
    settings: Settings
    problem: str = ""


class Engine:
    def __init__(self) -> None:
        self._effects: list[Effect] = []
        self.timers = Timers()
        self.nodes = NodeTable()
        grants: dict[str, Grant] = {}
        self._waiting_shapes: Subscriptions[Shape] = Subscriptions()
        self._waiting_for_volumes: Subscriptions[Ask] = Subscriptions()
        self.fit = Fit(self.nodes, grants, self._announce)
        self.ledger = Ledger(grants, self.fit)
        self.holds = Holds()
        self.tree = QueueTree(on_come_or_go=self.holds.wake)
        self.blockers = Blockers(self.ledger, self.fit, self._waiting_shapes)
        self.order = FairOrder(self.tree.root, self.nodes.capacity, self.blockers.drop)
        self.reports = Reports(self._effects)
        self.survey = Survey(self.blockers, self.fit, self.reports)
        self.apps = Apps(self.tree, self.order, self.ledger, self.blockers, self.holds, self.timers)
        self.volume_waits = VolumeWaits(self.fit.storage, self.timers, self._waiting_for_volumes)
        self.pods = Pods(
            self.tree,
            self.order,
            self.ledger,
            self.apps,
            self.holds,
            self.reports,
            self.timers,
            self.fit.neighbours,
            self.volume_waits,
        )
        self.in_flight: set[str] = set()
        self.delayed: set[str] = set()
        self.attempts = 0
        self._leading = False
        self._view_complete = False
        self._cluster_resized = False
        self._slice_ran_out = False
        # Until the first complete view, pods are only collected: their order must not matter.
        self._early_pods: dict[str, Pod] | None = {}

    @property
    def next_due(self) -> float:
        """When `step` has work even without events."""
        if not self._is_placing:
            return self.timers.next_due
        return -math.inf if self._slice_ran_out else min(self.timers.next_due, self.survey.next_due)

    def step(self, events: Iterable[ev.Event], now: float) -> list[Effect]:
        self.timers.now = now
        changed = self.timers.next_due <= now
        self.timers.run_due()
        for event in events:
            self._apply(event)
            changed = True
        while self._is_placing and self._waiting_for_volumes.woken:
            self._settle_volume_waits()
        self._wake()
        if self._is_placing:
            changed |= self._place_some()
            if changed:
                self.survey.request(now)
            self.survey.run_slice(now)
        # Also where nothing is placed, so that no list of stale things can grow.
        self.order.refresh()
        effects = self._effects.copy()
        self._effects.clear()
        return effects

    @property
    def _is_placing(self) -> bool:
        return self._leading and self._view_complete

    def _wake(self) -> None:
        while self.holds.woken:
            self.pods.readmit(self.holds.woken)
        if self._cluster_resized:
            self._cluster_resized = False
            self.order.cluster_resized()
        for blocker in self.blockers.take_cleared():
            self.order.offer(blocker)

    def _place_some(self) -> bool:
        """Returns whether anything was tried."""
        before = self.attempts
        self._slice_ran_out = False
        while len(self.in_flight) < MAX_BINDS_IN_FLIGHT and len(self.delayed) < MAX_BINDS_DELAYED:
            if self.attempts - before == ATTEMPTS_PER_STEP:
                self._slice_ran_out = True
                break
            # A placement can bring what others wait for, such as a pod to be near.
            if self._waiting_shapes.woken:
                self._wake()
            cohort = self.order.next()
            if cohort is None:
                break
            self.attempts += 1
            self._attempt(cohort)
        return self.attempts > before

    def _attempt(self, cohort: Cohort) -> None:
        """Place the cohort's first ask, or park them all."""
        ask, member = cohort.asks.first(), cohort.member
        if shortage := find_shortage(member, cohort.shape.request):
            self._park(cohort, shortage.simplified())
            return
        shape, stances = self.fit.with_stances(ask.pod, cohort.shape)
        known = self.blockers.known_misfit(shape)
        if choice := None if known else self.fit.choose(ask.pod, shape, stances):
            self.pods.place(ask, cohort, choice.host.name)
            if choice.volumes:
                self.volume_waits.begin(ask, choice.host, choice.volumes)
            self._send(Bind(ask.pod, choice.host.name, member.record, choice.volumes))
        elif shape is cohort.shape:
            self._park(cohort, known or self.blockers.note_misfit(shape))
        else:
            # What bars this ask may not bar the others, so it is refused apart from them.
            self.order.regroup(ask, cohort, shape)

    def _park(self, cohort: Cohort, cause: Cause) -> None:
        self.order.park(cohort, self.blockers.close_for(cohort, cause))

    def _send(self, bind: Bind) -> None:
        self.in_flight.add(bind.pod.uid)
        self._effects.append(bind)

    def _await_volumes(self, ask: Ask) -> None:
        wait = self.volume_waits.waits[ask]
        self.volume_waits.written(ask)
        claims = ", ".join(plan.claim.name.partition("/")[2] for plan in wait.plans)
        text = (
            f"Node {wait.host.name} holds room for this pod until its claims are bound: {claims}."
        )
        self.reports.show(ask, Refusal(Why.WAITING_FOR_VOLUMES, text))

    def _settle_volume_waits(self) -> None:
        for ask, problem in self.volume_waits.take_settled():
            node = self.ledger.grants[ask.pod.uid].host.name
            if problem:
                self.pods.give_up_node(ask, f"Node {node} was given up, because {problem}.")
            elif ask.member:
                self.reports.clear(ask)
                self._send(Bind(ask.pod, node, ask.member.record))

    def _announce(self, change: Hashable) -> None:
        self._waiting_shapes.wake(change)
        self._waiting_for_volumes.wake(change)

    def _apply(self, event: ev.Event) -> None:
        match event:
            case ev.PodSeen(pod) if self._early_pods is not None:
                self._early_pods[pod.uid] = pod
            case ev.PodSeen(pod):
                self.pods.see(pod)
                if pod.node:
                    self._end_bind(pod.uid)
            case ev.BindAnswered(uid):
                self._end_bind(uid)
                if (ask := self.pods.asks.get(uid)) and ask in self.volume_waits.waits:
                    self._await_volumes(ask)
            case ev.PodGone(uid):
                if self._early_pods:
                    self._early_pods.pop(uid, None)
                self.pods.forget(uid)
                self._end_bind(uid)
            case ev.BindRefused(uid, message):
                self._end_bind(uid)
                if ask := self.pods.unconfirmed(uid):
                    self.pods.refuse_bind(ask, message)
            case ev.BindDelayed(uid, message):
                self._end_bind(uid)
                if ask := self.pods.unconfirmed(uid):
                    self.delayed.add(uid)
                    self.reports.show(ask, Refusal(Why.BIND_DELAYED, message))
            case ev.NodeSeen(node):
                self._change_node(node.name, node)
            case ev.NodeGone(name):
                self._change_node(name, None)
            case ev.NamespaceSeen(namespace):
                self._see_namespace(namespace)
            case ev.NamespaceGone(name):
                self.pods.admission.namespaces.pop(name, None)
                self.apps.set_namespace_quota(name, None)
                self.pods.relabel_namespace(name, {})
            case ev.StorageChanged(kind, name, value):
                self.fit.storage.change(kind, name, value)
            case ev.PriorityClassSeen(priority_class):
                self.pods.priority_classes[priority_class.name] = priority_class.value
            case ev.PriorityClassGone(name):
                self.pods.priority_classes.pop(name, None)
            case Configured():
                self._configure(event)
            case ev.ViewChanged(complete):
                self._change_view(complete)
            case ev.LeadershipChanged(leading):
                self._change_leadership(leading)
            case _:
                raise TypeError(f"unknown event {event!r}")

    def _end_bind(self, uid: str) -> None:
        self.in_flight.discard(uid)
        self.delayed.discard(uid)

    def _change_node(self, name: str, node: Node | None) -> None:
        host = self.nodes.hosts.get(name)
        for change in changes_between(host.node if host else None, node):
            self._announce(change)
        if node:
            self.blockers.node_changed(self.fit.put_node(node))
        else:
            self.fit.remove_node(name)
        self._cluster_resized = True

    def _configure(self, event: Configured) -> None:
        partition = event.file.partition if event.file else None
        self.pods.admission.configure(partition, event.settings, event.problem)
        self.holds.wake_all()
        if partition is None:
            return
        policy = partition.nodesortpolicy
        self.nodes.set_order(policy.type == "binpacking", policy.resourceweights)
        self.tree.configure(partition.root)
        self.apps.follow_config()
        self.blockers.limits_changed()
        self.order.rerank(self.tree.queues.values(), with_apps=True)
        self._retry_recovered()

    def _see_namespace(self, namespace: Namespace) -> None:
        name = namespace.name
        before = self.pods.admission.namespaces.get(name)
        self.pods.admission.namespaces[name] = namespace
        if namespace.quota or not namespace.problem:
            self.apps.set_namespace_quota(name, namespace.quota)
        self.pods.relabel_namespace(name, namespace.labels)
        self.holds.wake(name)
        if before is None or before.parent_queue != namespace.parent_queue:
            self._retry_recovered(name)

    def _retry_recovered(self, namespace: str | None = None) -> None:
        """Pods in the recovery queue are under no quota, so they leave as soon as a rule allows."""
        recovery = self.tree.queues.get(RECOVERY)
        if recovery is None:
            return
        apps = [app for app in recovery.apps if namespace in (None, app.namespace)]
        for app in apps:
            # An app that moves has not completed.
            app.ran = app.ran and not app.members
        self.pods.readmit(
            ask for app in apps for member in app.members.values() for ask in member.asks
        )

    def _change_view(self, complete: bool) -> None:
        self._view_complete = complete
        if complete and self._early_pods is not None:
            pods, self._early_pods = self._early_pods, None
            for pod in sorted(pods.values(), key=lambda pod: (*admission_order(pod), pod.name)):
                self.pods.see(pod)

    def _change_leadership(self, leading: bool) -> None:
        self._leading = leading
        if leading:
            return
        # The next leader decides these afresh, and any bind that did land shows in the watch.
        self.in_flight.clear()
        self.delayed.clear()
        for uid in self.pods.asks:
            if ask := self.pods.unconfirmed(uid):
                self.pods.take_back(ask)
