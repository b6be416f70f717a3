"""Pods that have their node and wait for their claims. Each holds its room, and nothing else."""

from collections.abc import Hashable, Iterator

from msgspec import Struct

from scheduler.engine.timers import Timers
from scheduler.model.storage import VolumePlan
from scheduler.model.subscriptions import Subscriptions
from scheduler.nodes.failure import Change
from scheduler.nodes.storage import Storage
from scheduler.nodes.table import Host
from scheduler.queues.app import Ask

# kube-scheduler's default.
TIMEOUT_SECONDS = 600.0


class _Wait(Struct):
    host: Host
    plans: tuple[VolumePlan, ...]
    is_overdue: bool = False


class VolumeWaits:
    def __init__(self, storage: Storage, timers: Timers, subscriptions: Subscriptions[Ask]) -> None:
        self._storage = storage
        self._timers = timers
        self.waits: dict[Ask, _Wait] = {}
        self.subscriptions = subscriptions

    def begin(self, ask: Ask, host: Host, plans: tuple[VolumePlan, ...]) -> None:
        self.waits[ask] = _Wait(host, plans)
        for plan in plans:
            self._storage.promise(plan, host.name)

    def written(self, ask: Ask) -> None:
        self.subscriptions.woken[ask] = None
        self._timers.call_later(TIMEOUT_SECONDS, self._give_up, ask)

    def end(self, ask: Ask) -> None:
        if wait := self.waits.pop(ask, None):
            self.subscriptions.discard(ask)
            self._timers.cancel(self._give_up, ask)
            for plan in wait.plans:
                self._storage.end_promise(plan.claim.name)

    def take_settled(self) -> Iterator[tuple[Ask, str]]:
        """Each pod whose wait is over, with why it cannot go to its node, or "" if it can."""
        for ask in list(self.subscriptions.woken):
            wait = self.waits[ask]
            problem = next(
                filter(None, (self._problem(plan, wait.host) for plan in wait.plans)), ""
            )
            if problem or all(map(self._is_ready, wait.plans)):
                self.end(ask)
                yield ask, problem
            elif wait.is_overdue:
                self.end(ask)
                yield ask, f"its claims were not bound within {TIMEOUT_SECONDS:.0f} seconds"
            else:
                self.subscriptions.add(ask, [Change.NODES, *self._subjects(wait.plans)])

    def _give_up(self, ask: Ask) -> None:
        self.waits[ask].is_overdue = True
        self.subscriptions.woken[ask] = None

    def _subjects(self, plans: tuple[VolumePlan, ...]) -> Iterator[Hashable]:
        for plan in plans:
            yield Change.CLAIM, plan.claim.name
            yield Change.VOLUME, self._storage.claims[plan.claim.name].volume
            if plan.volume:
                yield Change.VOLUME, plan.volume.name

    def _is_ready(self, plan: VolumePlan) -> bool:
        claim = self._storage.claims[plan.claim.name]
        volume = self._storage.volumes.get(claim.volume)
        # Until the volume shows its claim too, it would look free to the next pod.
        return claim.is_bound and volume is not None and volume.claim == claim.name

    def _problem(self, plan: VolumePlan, host: Host) -> str:
        storage, title = self._storage, f"claim {plan.claim.name}"
        claim = storage.claims.get(plan.claim.name)
        if host.node is None:
            return "the node is gone"
        if claim is None or claim.uid != plan.claim.uid or claim.fault:
            return f"{title} is gone"
        if claim.is_bound:
            volume = storage.volumes.get(claim.volume)
            reaches = volume is None or storage.supply.reached_by_bound(volume)[host.row]
            return "" if reaches else f"the volume of {title} cannot be reached from there"
        # Our write followed the planned version, so a later version without it has undone it.
        if plan.volume is None:
            undone = claim.version != plan.claim.version and claim.selected_node != host.name
            return f"the provisioner gave up on {title}" if undone else ""
        volume = storage.volumes.get(plan.volume.name)
        if volume and (volume.version == plan.volume.version or volume.is_meant_for(claim)):
            return ""
        return f"volume {plan.volume.name} is no longer set aside for {title}"
