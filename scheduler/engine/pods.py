"""The life of a pod in the engine.

    deferred ──▶ in line ──▶ placed ──▶ bound ──▶ gone
                    ▲           │
                    └─ resting ◀┘ when its bind is refused

A gang stands in line for its members until it starts.
A pod found bound enters at `bound`. Another scheduler's pod has only a grant on its node.
"""

from collections.abc import Callable, Iterable, Mapping

from msgspec.structs import replace

from scheduler.engine.admission import Admission
from scheduler.engine.apps import Apps
from scheduler.engine.deferred import Deferral, Deferred
from scheduler.engine.gangs.roster import Gangs
from scheduler.engine.journal import Journal
from scheduler.engine.ledger import Ledger
from scheduler.engine.preemption.evictions import Evictions
from scheduler.engine.preemption.pledges import Pledges
from scheduler.engine.reports import Reports
from scheduler.engine.timers import Timers
from scheduler.engine.volume_waits import VolumeWaits
from scheduler.model.labels import Labels, PodSelector
from scheduler.model.objects import Pod, PriorityClass
from scheduler.model.refusal import Refusal, Why
from scheduler.nodes.fit import selectors_of
from scheduler.nodes.neighbours import Neighbours
from scheduler.queues.app import Ask
from scheduler.queues.order import FairOrder
from scheduler.queues.tree import QueueTree

_LONGEST_REST_SECONDS = 30.0
# After this long without another try, a refused bind no longer hides a lack of nodes.
_REFUSAL_SHOWN_SECONDS = 300.0


class Pods:
    def __init__(
        self,
        tree: QueueTree,
        order: FairOrder,
        ledger: Ledger,
        apps: Apps,
        deferred: Deferred,
        reports: Reports,
        timers: Timers,
        neighbours: Neighbours,
        volume_waits: VolumeWaits,
        gangs: Gangs,
        pledges: Pledges,
        evictions: Evictions,
        priority_classes: Mapping[str, PriorityClass],
        journal: Journal,
    ) -> None:
        self._order = order
        self._ledger = ledger
        self._apps = apps
        self._deferred = deferred
        self._reports = reports
        self._timers = timers
        self._neighbours = neighbours
        self._volume_waits = volume_waits
        self._gangs = gangs
        self._pledges = pledges
        self._evictions = evictions
        self._journal = journal
        self._priority_classes = priority_classes
        self.asks: dict[str, Ask] = {}
        # Only the latest of each name, whatever its namespace.
        self._by_name: dict[str, Ask] = {}
        self.admission = Admission(tree, apps, self.asks, gangs.groups)

    def see(self, pod: Pod) -> None:
        placeholders = self._gangs.placeholders
        if (pod.placeholder is None) is (pod.uid in placeholders.pods):
            # An edit has made it a placeholder, or an ordinary pod.
            self.forget(pod.uid)
        ask = self.asks.get(pod.uid)
        if ask and pod.node and not ask.pod.node:
            ask.bound_at = self._timers.now
        if pod.claim is None:
            if pod.placeholder:
                placeholders.see(pod)
            if pod.node:
                self._ledger.charge(pod, pod.node, ())
        elif ask is None:
            ask = self.asks[pod.uid] = self._by_name[pod.name] = Ask(pod, pod.claim)
            # Creation times are rounded down to seconds.
            ask.since = min(pod.created + 1, self._timers.now)
            self._enter(ask, pod.node)
        elif grant := self._ledger.grants.get(pod.uid):
            # Once placed, it stays in its app whatever its labels say.
            assert ask.member
            # An earlier leader's bind may have overtaken ours, and its record is what counts.
            was_overtaken = not ask.pod.node and pod.record not in (None, ask.member.record)
            ask.pod = pod
            if self._ledger.charge(pod, pod.node or grant.host.name, ask.member.accounts):
                self._order.usage_changed(ask.member.app)
            if was_overtaken:
                self.readmit([ask])
            elif pod.node:
                self._confirm(ask)
        else:
            belonged = (ask.claim, self.admission.app_id(ask))
            ask.pod, ask.claim = pod, self.admission.claim_of(pod)
            if pod.node or not ask.member or belonged != (ask.claim, self.admission.app_id(ask)):
                self.readmit([ask])
            elif ask.cohort:
                # New labels may free it from another pod's anti-affinity, so its shape starts over.
                self._order.remove(ask, ask.cohort)
                self._line_up(ask)
            elif ask.gang and ask in ask.gang.waiting:
                self._line_up(ask)
        if pod.node:
            self._gangs.holds.pod_found(self._ledger.grants[pod.uid].host)

    def forget(self, uid: str) -> None:
        if ask := self.asks.pop(uid, None):
            if self._by_name.get(ask.pod.name) is ask:
                del self._by_name[ask.pod.name]
            self._volume_waits.end(ask)
            self._evictions.settle(ask)
            self._exit(ask)
            self._reports.clear(ask)
            self._keep_counted(ask, ())
        else:
            self._ledger.release(uid)
            self._gangs.placeholders.forget(uid)
        if self._pledges.of:
            self._pledges.pod_left(uid)

    def named(self, namespace: str, name: str) -> Ask | None:
        """The newer, if the watch has yet to show a namesake's end."""
        latest = self._by_name.get(name)
        asks = (
            [latest]
            if latest and latest.pod.namespace == namespace
            else reversed(self.asks.values())
        )
        return next((a for a in asks if a.pod.name == name and a.pod.namespace == namespace), None)

    def relabel_namespace(self, name: str, labels: Labels) -> None:
        if labels == self._neighbours.namespace_labels.get(name, {}):
            return
        self._neighbours.relabel_namespace(name, labels)
        # A bar stays in a shape after its holder has gone, and must not apply to the next one.
        for cohort in list(self._apps.cohorts_in(name)):
            bars = cohort.shape.needs.barred_by if cohort.shape.needs else ()
            if not all(self._neighbours.covers(bar.selector, name) for bar in bars):
                for ask in list(cohort.asks):
                    self._order.regroup(ask, cohort, ask.pod.shape)

    def readmit(self, asks: Iterable[Ask]) -> None:
        """Decide afresh where these pods belong. Those that have a node keep it, and any wait."""
        grants = self._ledger.grants
        asks = [ask for ask in asks if ask.pod.uid in self.asks]  # Holds go with their gang.
        moving = [
            (ask, grants[ask.pod.uid].host.name if ask.pod.uid in grants else ask.pod.node)
            for ask in sorted(asks, key=lambda ask: (*admission_order(ask.pod), ask.serial))
        ]
        for ask, _ in moving:
            self._exit(ask)
        for ask, node in moving:
            self._enter(ask, node)

    def readmit_unplaced(self, asks: Iterable[Ask]) -> None:
        self.readmit(ask for ask in asks if ask.pod.uid not in self._ledger.grants)

    def readmit_if_outdated(self, asks: Iterable[Ask]) -> None:
        """For pods that have lost their nodes, and so follow their labels and groups again."""
        outdated = [ask for ask in asks if ask.member and self._is_outdated(ask)]
        gangs = dict.fromkeys(ask.gang for ask in outdated if ask.gang)
        # An app stays in its queue for as long as any of its pods does.
        fellows = (ask for gang in gangs for ask in gang.members)
        self.readmit_unplaced(dict.fromkeys((*outdated, *fellows)))

    def _is_outdated(self, ask: Ask) -> bool:
        if ask.gang and ask.gang.key.source:
            group = self._gangs.groups.get(ask.gang.key)
            if group is None or group.problem:
                return True
        return ask.claim != self.admission.claim_of(ask.pod)

    def follow_gang_setting(self) -> None:
        """Gang scheduling was switched on or off. Pods that have a node stay in their apps."""
        asks = [ask for ask in self.asks.values() if ask.pod.claim and ask.pod.claim.gang]
        placed = [ask for ask in asks if ask.pod.uid in self._ledger.grants]
        for ask in placed:
            self._pledges.void_for(ask)
            if ask.gang:
                self._gangs.leave(ask, ask.gang)
            ask.claim = replace(ask.claim, gang=self.admission.claim_of(ask.pod).gang)
            if ask.claim.gang:
                self._gangs.join(ask)
        self.readmit_unplaced(asks)

    def place(self, ask: Ask, node: str) -> None:
        member = ask.member
        assert member
        if ask.cohort:
            self._order.remove(ask, ask.cohort)
        self._ledger.charge(ask.pod, node, member.accounts)
        self._apps.pod_placed(member)
        if ask.gang:
            self._gangs.placed(ask, ask.gang)
        if ask.shown:
            self._reports.clear(ask)

    def node_of(self, ask: Ask) -> str:
        return self._ledger.grants[ask.pod.uid].host.name

    def unconfirmed(self, uid: str) -> Ask | None:
        """The ask, if it is placed and the API has not shown it bound."""
        ask = self.asks.get(uid)
        return ask if ask and not ask.pod.node and uid in self._ledger.grants else None

    def take_back(self, ask: Ask) -> None:
        """Undo a placement whose bind will not be sent."""
        self._volume_waits.end(ask)
        self._unplace(ask)
        self._line_up(ask)

    def refuse_bind(self, ask: Ask, message: str) -> None:
        self._rest(ask, message)
        self._timers.call_later(_REFUSAL_SHOWN_SECONDS, self._forget_refusal, ask)

    def give_up_node(self, ask: Ask, message: str) -> None:
        """Another node may do, so the message must not hide a lack of nodes from autoscalers."""
        self._timers.call_later(self._rest(ask, message), self._forget_refusal, ask)

    def _rest(self, ask: Ask, message: str) -> float:
        """Undo the placement. Returns the seconds until the ask is back in line."""
        self._volume_waits.end(ask)
        node = self.node_of(ask)
        self._unplace(ask)
        if ask.gang:
            self._gangs.bind_failed(ask, ask.gang, node)
        self._reports.show(ask, Refusal(Why.BIND_REFUSED, message))
        rest = min(_LONGEST_REST_SECONDS, 2.0 ** min(ask.refused_binds, 10))
        ask.refused_binds += 1
        self._timers.call_later(rest, self._line_up, ask)
        return rest

    def _enter(self, ask: Ask, node: str) -> None:
        pod, now = ask.pod, self._timers.now
        if pod.priority is not None:
            ask.priority = pod.priority
        elif priority_class := self._priority_classes.get(pod.priority_class):
            ask.priority = priority_class.value
        if not node or (pod.claim and pod.claim.gang):
            ask.claim = self.admission.claim_of(pod)
        if node:
            member = self._apps.join(ask, *self.admission.admit_placed(ask, now))
            self._ledger.charge(pod, node, member.accounts)
            self._apps.pod_placed(member)
            if ask.claim.gang:
                self._gangs.join(ask)
            if pod.node:
                self._confirm(ask)
            return
        admitted = self.admission.admit_waiting(ask, now)
        if isinstance(admitted, Deferral):
            self._deferred.add(ask, admitted.wake_on)
            self._journal.pod_deferred(ask, self.admission.app_id(ask)[0], admitted.refusal)
            self._reports.show(ask, admitted.refusal)
        else:
            self._apps.join(ask, *admitted)
            self._journal.pod_asked(ask, admitted[0])
            if ask.claim.gang:
                self._gangs.join(ask)
            self._line_up(ask)
            self._reports.clear(ask)

    def _exit(self, ask: Ask) -> None:
        if ask.member is None:
            self._deferred.discard(ask)
            return
        if ask.cohort:
            self._order.remove(ask, ask.cohort)
        if ask.gang:
            self._gangs.leave(ask, ask.gang)
        if self._pledges.of:
            self._pledges.void_for(ask)
        if ask.refused_binds:
            callback: Callable[[Ask], None]
            for callback in (self._line_up, self._forget_refusal):
                self._timers.cancel(callback, ask)
        self._journal.pod_left(ask, ask.member.app)
        self._unplace(ask)
        self._apps.leave(ask, ask.member)

    def _confirm(self, ask: Ask) -> None:
        assert ask.member
        self._volume_waits.end(ask)
        if ask.gang:
            self._gangs.confirm(ask, ask.gang)
        if self._pledges.of:
            self._pledges.void_for(ask)
        if ask.pod.terminating:
            self._evictions.settle(ask)
        app = ask.member.app
        if ask.runs_since is None:
            self._journal.pod_bound(ask, app)
        ask.member.ran = app.ran = True
        app.started = app.started or ask.bound_at or ask.pod.created
        if ask.shown:
            self._reports.clear(ask)

    def _unplace(self, ask: Ask) -> None:
        if self._ledger.release(ask.pod.uid):
            assert ask.member
            self._apps.pod_unplaced(ask.member)

    def _forget_refusal(self, ask: Ask) -> None:
        if ask.shown and ask.shown.why is Why.BIND_REFUSED:
            self._reports.clear(ask)
            if ask.gang:
                self._gangs.marked[ask.gang] = None

    def _line_up(self, ask: Ask) -> None:
        assert ask.member
        pod = ask.pod
        if pod.shape.needs or pod.preferences or ask.selectors:
            self._keep_counted(ask, tuple(selectors_of(pod)))
        if ask.gang:
            self._gangs.line_up(ask, ask.gang)
        else:
            self._order.add(ask, ask.member, pod.shape)

    def _keep_counted(self, ask: Ask, selectors: tuple[PodSelector, ...]) -> None:
        self._neighbours.exchange(ask.selectors, selectors)
        ask.selectors = selectors


def admission_order(pod: Pod) -> tuple[bool, int, bool]:
    """Running pods define their apps, then the oldest pod does, and owners precede the owned."""
    return not pod.node, pod.created, bool(pod.claim and pod.claim.owner_pod)
