"""The scheduling cycle. It takes events and the time, and returns effects."""

import math
from collections.abc import Iterable, Iterator

from scheduler.config.schema import Partition, QueueFile
from scheduler.config.settings import Settings
from scheduler.engine.metering import HistoryFound
from scheduler.engine.parts import Parts
from scheduler.engine.pods import admission_order
from scheduler.model import events as ev
from scheduler.model.effects import Effect
from scheduler.model.gang import GangKey, Group
from scheduler.model.objects import Namespace, Node, Pod
from scheduler.model.refusal import Refusal, Why
from scheduler.nodes.node_changes import changes_between
from scheduler.queues.app import Cohort
from scheduler.queues.gang import Phase
from scheduler.queues.tree import room_for

# A few milliseconds of work, after which new events get their turn.
ATTEMPTS_PER_STEP = 128


class Configured(ev.Event, frozen=True):
    # None if there has never been a valid one; `problem` then says why.
    file: QueueFile | None
    settings: Settings
    problem: str = ""


class Engine(Parts):
    def __init__(self) -> None:
        super().__init__()
        self.attempts = 0
        self.file: QueueFile | None = None
        self._leading = False
        self._view_complete = False
        self._cluster_resized = False
        self._slice_ran_out = False
        self._is_new_to_leading = True
        # Until the first complete view, pods are only collected: their order must not matter.
        self._early_pods: dict[str, Pod] | None = {}

    @property
    def next_due(self) -> float:
        """When `step` has work even without events."""
        if not self.is_placing:
            return self.timers.next_due
        if self._slice_ran_out:
            return -math.inf
        parts = (self.timers, self.survey, self.preemptor, self.evictions, self.rounds)
        return min(part.next_due for part in parts)

    def step(self, events: Iterable[ev.Event], now: float) -> list[Effect]:
        self.timers.now = now
        self.metering.begin_step(now)
        changed = self.timers.next_due <= now
        self.timers.run_due()
        for event in events:
            self._apply(event)
            changed = True
        if self.metering.found is not None and self._early_pods is None:
            self.metering.take_up_found()
        self._wake()
        if self.is_placing:
            if self._is_new_to_leading:
                self._take_over()
            self.gangs.placeholders.evict_due()
            if changed:
                self.preemptor.request()
            # First, since it looks only at the parked, and the preemptor puts some back in line.
            has_new_terms, placed = self.rounds.run_due(), self.placer.binds
            self.preemptor.run_due()
            has_tried = self._place_some()
            # An attempt that a round has asked for, and that has failed, is no news to it.
            if (
                changed
                or self.placer.binds > placed
                or (has_tried and not self.rounds.is_up_to_date)
            ):
                self.rounds.request()
            changed |= has_tried or has_new_terms
            if self.evictions.send_due():
                self.preemptor.request()
            if changed:
                self.survey.request(now)
            self.survey.run_slice(now)
        # Also where nothing is placed, so that no list of stale things can grow.
        self.order.refresh()
        self.metering.note_changes()
        effects = self._effects.copy()
        self._effects.clear()
        return effects

    @property
    def has_listed(self) -> bool:
        """Whether its view has ever been complete."""
        return self._early_pods is None

    @property
    def is_placing(self) -> bool:
        return self._leading and self._view_complete

    @property
    def _has_loose_ends(self) -> bool:
        return bool(self.deferred.woken or self.tree.relieved) or (
            self.is_placing
            and bool(
                self._waiting_for_volumes.woken or self.pledges.waiting.woken or self.gangs.marked
            )
        )

    def _wake(self) -> None:
        """Act on what has changed. Room that is already promised is handed out here, first."""
        while self._has_loose_ends:
            self.pods.readmit(self.deferred.woken)
            self._hand_out_queues()
            if self.is_placing:
                self.placer.settle_volume_waits()
                self.placer.settle_pledges()
                self.gangs.review()
        if self.is_placing and self.holds.roles:
            # A gang that runs has been promised its room before anybody reserved it.
            with self.book.lifted(self.book.on_nodes if self.holds.has_homeless else ()):
                self.holds.find_homes(has_new_room=bool(self.ledger.relieved_hosts))
        if self.book.by_account:
            self.book.follow_releases(self.timers.now)
        if self._cluster_resized:
            self._cluster_resized = False
            self.order.cluster_resized()
        for blocker in self.blockers.take_cleared():
            self.order.offer(blocker)

    def _hand_out_queues(self) -> None:
        """One pod at a time, since thousands may wait for the room that one queue has left."""
        relieved, self.tree.relieved = self.tree.relieved, {}
        for namespace in relieved:
            for ask in self.deferred.waiting_on(room_for(namespace)):
                if not self.tree.has_room(namespace):
                    break
                self.pods.readmit([ask])

    def _take_over(self) -> None:
        """Room that an earlier leader had promised must be promised again before any is given."""
        self._is_new_to_leading = False
        if self.ledger.leaving:
            self.placer.renew_pledges(self._cohorts())
        self.rounds.run(list(self._cohorts()))

    def _cohorts(self) -> Iterator[Cohort]:
        members = (each for app in self.apps.by_id.values() for each in app.members.values())
        return (cohort for member in members for cohort in member.cohorts.values())

    def _place_some(self) -> bool:
        """Returns whether anything was tried."""
        before, effort, placer = self.attempts, 0, self.placer
        self._slice_ran_out = False
        while True:
            # A placement can bring what others wait for, such as a pod to be near.
            has_room = self.ledger.relieved_hosts or self.ledger.relieved_accounts
            if has_room or self._waiting_shapes.woken or self._has_loose_ends:
                self._wake()
            if not placer.may_bind:
                break
            if effort >= ATTEMPTS_PER_STEP:
                self._slice_ran_out = True
                break
            cohort = self.order.next()
            if cohort is None:
                break
            self.attempts += 1
            effort += placer.attempt(cohort)
        return self.attempts > before

    def _apply(self, event: ev.Event) -> None:
        match event:
            case ev.PodSeen(pod) if self._early_pods is not None:
                self._early_pods[pod.uid] = pod
            case ev.PodSeen(pod):
                self.pods.see(pod)
                if pod.node:
                    self.placer.end_bind(pod.uid)
            case ev.BindAnswered(uid):
                self.placer.end_bind(uid)
                if (ask := self.pods.asks.get(uid)) and ask in self.volume_waits.waits:
                    self.placer.await_volumes(ask)
            case ev.PodGone(uid):
                if self._early_pods:
                    self._early_pods.pop(uid, None)
                self.pods.forget(uid)
                self.placer.end_bind(uid)
            case ev.BindRefused(uid, message):
                self.placer.end_bind(uid)
                if ask := self.pods.unconfirmed(uid):
                    self.pods.refuse_bind(ask, message)
            case ev.BindDelayed(uid, message):
                self.placer.end_bind(uid)
                if ask := self.pods.unconfirmed(uid):
                    self.placer.delayed.add(uid)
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
                self._priority_classes[priority_class.name] = priority_class
            case ev.PriorityClassGone(name):
                self._priority_classes.pop(name, None)
            case ev.GroupChanged(key, group):
                self._change_group(key, group)
            case ev.SucceededCounted(key, number):
                self.gangs.count_succeeded(key, number)
            case ev.JobRead(job, end):
                self.ends.note_job(job, end)
            case ev.BudgetChanged(namespace, name, budget):
                self.protections.set_budget(namespace, name, budget)
            case ev.EvictionsStopped(refused, spared):
                self._stop_evictions(refused, were_refused=True)
                self._stop_evictions(spared)
            case HistoryFound(meters):
                self.metering.found = meters
            case Configured():
                self._configure(event)
            case ev.ViewChanged(complete):
                self._change_view(complete)
            case ev.LeadershipChanged(leading):
                self._change_leadership(leading)
            case _:
                raise TypeError(f"unknown event {event!r}")

    def _change_group(self, key: GangKey, group: Group | None) -> None:
        before = self.gangs.groups.pop(key, None)
        if group:
            self.gangs.groups[key] = group
        self.deferred.wake(key)
        if gang := self.gangs.by_key.get(key):
            # Room that is pledged to it was planned for the old declaration.
            if gang.phase is Phase.PLEDGED and (group and group.declaration) != gang.declaration:
                for ask in gang.members:
                    self.pledges.void_for(ask)
            self.gangs.marked[gang] = None
            if not (group and before) or group.problem or group.queue != before.queue:
                self.pods.readmit_unplaced(gang.members)

    def _stop_evictions(self, uids: Iterable[str], were_refused: bool = False) -> None:
        for uid in uids:
            if (ask := self.pods.asks.get(uid)) and ask in self.evictions.orders:
                self.evictions.reprieve(ask, were_refused)
                self.pledges.pod_stays(uid)

    def _change_node(self, name: str, node: Node | None) -> None:
        host = self.nodes.hosts.get(name)
        self.journal.node_changed(name, host.node if host else None, node)
        for change in changes_between(host.node if host else None, node):
            self._announce(change)
        if node:
            self.blockers.node_changed(self.fit.put_node(node))
        else:
            self.fit.remove_node(name)
        self.holds.node_changed(host)
        self.book.node_changed(host)
        self._cluster_resized = True

    def _configure(self, event: Configured) -> None:
        partition = event.file.partition if event.file else None
        settings, before = event.settings, self.pods.admission.settings
        self.pods.admission.configure(partition, settings, event.problem)
        self.file = event.file
        self.journal.configure(settings)
        self.deferred.wake_all()
        if partition is None:
            return
        policy = partition.nodesortpolicy
        self.nodes.set_order(policy.type == "binpacking", policy.resourceweights)
        quotas = [(each, each.account.max, each.guaranteed) for each in self.tree.queues.values()]
        self.tree.configure(partition.root)
        self.journal.quotas_changed(quotas)
        self.apps.follow_config()
        self.metering.follow_config()
        self.blockers.limits_changed()
        self.pledges.limits_changed()
        self.order.rerank(self.tree.queues.values(), with_apps=True)
        self._retry_recovered()
        if settings.disable_gang_scheduling != before.disable_gang_scheduling:
            self.pods.follow_gang_setting()
        # A member may now be charged to another group.
        self.gangs.marked.update((gang, None) for gang in self.gangs.by_key.values() if gang.whole)
        self._configure_preemption(partition, settings)
        self.rounds.configure(settings)

    def _configure_preemption(self, partition: Partition, settings: Settings) -> None:
        self.preemptor.is_enabled = partition.preemption.enabled
        self.protections.daemon_namespaces = settings.daemon_namespaces
        self.evictions.per_minute = settings.evictions_per_minute
        if settings.evictions_per_minute == 0:
            self._stop_evictions(ask.pod.uid for ask in self.evictions.unsent())
        queues = self.tree.root.walk() if partition.preemption.quotapreemptionenabled else ()
        self.over_quota.queues = [
            queue
            for queue in reversed(list(queues))
            if queue.config and queue.account.max and queue.properties.quota_preemption_delay
        ]
        self.preemptor.request(is_thorough=True)

    def _see_namespace(self, namespace: Namespace) -> None:
        name = namespace.name
        before = self.pods.admission.namespaces.get(name)
        self.pods.admission.namespaces[name] = namespace
        if namespace.quota or not namespace.problem:
            self.apps.set_namespace_quota(name, namespace.quota)
        self.pods.relabel_namespace(name, namespace.labels)
        self.deferred.wake(name)
        if before is None or before.quota != namespace.quota:
            self.pledges.limits_changed()
            self.preemptor.request(is_thorough=True)
        if before is None or before.parent_queue != namespace.parent_queue:
            self._retry_recovered(name)

    def _retry_recovered(self, namespace: str | None = None) -> None:
        """Pods in a recovery queue lack their quota, so they leave as soon as a rule allows."""
        queues = self.tree.recovery_queues
        apps = [app for queue in queues for app in queue.apps if namespace in (None, app.namespace)]
        if not apps:
            return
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
            # An earlier leader saw them arrive, and may have evicted for them from that moment.
            for ask in self.pods.asks.values():
                ask.since = min(ask.since, ask.pod.created)

    def _change_leadership(self, leading: bool) -> None:
        self._leading = leading
        if leading:
            return
        self._is_new_to_leading = True
        # The next leader decides these afresh, and any bind that did land shows in the watch.
        self.rounds.stand_down()
        self.placer.in_flight.clear()
        self.placer.delayed.clear()
        self._stop_evictions([ask.pod.uid for ask in self.evictions.orders])
        for pledge in self.pledges.of.values():
            self.pledges.void(pledge)
        self.placer.settle_pledges()
        for uid in self.pods.asks:
            if ask := self.pods.unconfirmed(uid):
                self.pods.take_back(ask)
        self.gangs.stand_down()
