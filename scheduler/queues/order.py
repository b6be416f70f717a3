"""Who goes next.

Heaps nest as the tree does: queues, then apps, then cohorts, then asks. They hold only what is
worth trying. A refused cohort is parked under its blocker, and an opened blocker lets out one
cohort at a time, when its turn comes. So room for one pod costs a few attempts, however many
pods, apps and queues wait for it.
"""

from collections.abc import Callable, Iterable
from typing import Any

from scheduler.model.resources import Resources
from scheduler.model.shape import Shape
from scheduler.queues.app import App, Ask, Cohort, Member
from scheduler.queues.lots import Blocker, Level
from scheduler.queues.queue import Queue
from scheduler.queues.ranking import SATISFIED, app_key, key_as_proxy, outer_priority, queue_key


class FairOrder:
    def __init__(
        self, root: Queue, cluster: Resources, on_blocker_unused: Callable[[Blocker], None]
    ) -> None:
        self._root = root
        self._cluster = cluster
        self._on_blocker_unused = on_blocker_unused
        # Keys are brought up to date only when the next turn is asked for.
        self._stale_apps: dict[App, None] = {}
        self._stale_queues: dict[Queue, None] = {}
        # The queues whose keys are in use and can depend on the size of the cluster.
        self._busy_queues: dict[Queue, None] = {}

    def next(self) -> Cohort | None:
        while True:
            self.refresh()
            turn: Any = self._root
            while type(turn) is not Cohort:
                if turn.offered:
                    self._let_out(turn)
                if not turn.ready:
                    break
                turn = turn.ready.first()
            # What was let out on the way down can change the order further up.
            if not (self._stale_apps or self._stale_queues):
                return turn if isinstance(turn, Cohort) else None

    def add(self, ask: Ask, member: Member, shape: Shape) -> None:
        """Put an ask in line. If its equals are parked, it joins them there."""
        pod, priority, app = ask.pod, ask.priority, member.app
        conduct = ask.claim.conduct
        kind = (shape, priority, conduct.may_preempt, conduct.is_daemon)
        cohort = member.cohorts.get(kind)
        if cohort is None:
            cohort = member.cohorts[kind] = Cohort(member, kind)
        ask.cohort = cohort
        cohort.asks.put(ask, (pod.created, ask.serial))
        if app.priorities.add(priority) or pod.created < app.submitted:
            app.submitted = min(app.submitted, pod.created)
            self._stale_apps[app] = None
        if cohort.asks.first() is ask:
            self._rank_cohort(cohort)
        for queue in app.queue.lineage:
            pending = queue.pending
            for name, amount in shape.request:
                pending[name] += amount
        if app.queue.priorities.add(priority):
            self._pass_priority_up(app.queue)
        self._stale_queues[app.queue] = None

    def remove(self, ask: Ask, cohort: Cohort) -> None:
        member, priority = cohort.member, cohort.priority
        app = member.app
        ask.cohort = None
        cohort.asks.discard(ask)
        if cohort.asks:
            self._rank_cohort(cohort)
        else:
            del member.cohorts[cohort.kind]
            self._withdraw(cohort)
        for queue in app.queue.lineage:
            pending = queue.pending
            for name, amount in cohort.shape.request:
                if left := pending[name] - amount:
                    pending[name] = left
                else:
                    del pending[name]
        if app.priorities.remove(priority) and app.priorities.top is not None:
            self._stale_apps[app] = None
        if app.queue.priorities.remove(priority):
            self._pass_priority_up(app.queue)
        self._stale_queues[app.queue] = None

    def regroup(self, ask: Ask, cohort: Cohort, shape: Shape) -> None:
        self.remove(ask, cohort)
        self.add(ask, cohort.member, shape)

    def usage_changed(self, app: App) -> None:
        if app.queue.properties.fair_apps:
            self._stale_apps[app] = None
        self._stale_queues[app.queue] = None

    def rerank(self, queues: Iterable[Queue], with_apps: bool) -> None:
        """For when quotas or properties have changed."""
        for queue in queues:
            self._pass_priority_up(queue)
            self._stale_queues[queue] = None
            if with_apps:
                self._stale_apps.update(queue.apps)

    def cluster_resized(self) -> None:
        self._stale_queues.update(self._busy_queues)

    def park(self, cohort: Cohort, blocker: Blocker) -> None:
        self._withdraw(cohort)
        cohort.blocker, cohort.woken_by = blocker, None
        blocker.cohorts[cohort] = None
        blocker.enlist(cohort)

    def unpark(self, cohort: Cohort) -> None:
        if cohort.blocker is not None:
            cohort.woken_by = cohort.blocker
            self._withdraw(cohort)
            self._rank_cohort(cohort)

    def unpark_app(self, app: App, blocker: Blocker) -> None:
        lot = blocker.lots.get(app)
        for cohort in [*lot.sorted, *lot.unsorted] if lot else ():
            assert isinstance(cohort, Cohort)
            self.unpark(cohort)

    def offer(self, blocker: Blocker) -> None:
        """Let the cohorts of a blocker that has opened compete again."""
        # Without one, all its lots are still on offer further down.
        if lot := blocker.lots.get(self._root):
            lot.offer()

    def _rank_cohort(self, cohort: Cohort) -> None:
        app, (created, serial, _, _) = cohort.member.app, cohort.asks.first_entry()
        key = (-cohort.priority, created, serial)
        if cohort.blocker is not None:
            cohort.set_key(key)
            return
        if not app.ready:
            self._stale_apps[app] = None
        cohort.key = key
        app.ready.put(cohort, key)

    def _withdraw(self, cohort: Cohort) -> None:
        """Take a cohort out of its app's heap, or from under its blocker."""
        app, blocker = cohort.member.app, cohort.blocker
        self._stale_apps[app] = None
        if blocker is None:
            app.ready.discard(cohort)
            return
        cohort.blocker = None
        blocker.delist(cohort)
        del blocker.cohorts[cohort]
        if not blocker.cohorts:
            self._on_blocker_unused(blocker)

    def _let_out(self, level: Level) -> None:
        """Make ready every child in an offered lot that is not behind the first ready child."""
        ready, offered = level.ready, level.offered
        while offered:
            lot = offered.first()
            blocker, child = lot.blocker, lot.sorted.first()
            if not blocker.is_open:
                offered.discard(lot)
                blocker.enlist(level)
                self._mark_stale(level)
            elif ready and ready.first_entry() < child.key:
                return
            elif isinstance(child, Cohort):
                self.unpark(child)
            else:
                assert isinstance(child, Level)
                blocker.delist(child)
                blocker.lots[child].offer()
                ready.put(child, child.key)
                self._mark_stale(child)

    def _mark_stale(self, level: Level) -> None:
        if isinstance(level, App):
            self._stale_apps[level] = None
        elif isinstance(level, Queue):
            self._stale_queues[level] = None

    def _pass_priority_up(self, leaf: Queue) -> None:
        for queue in leaf.lineage:
            before, after = queue.outer_priority, outer_priority(queue)
            if queue.parent is None or before == after:
                return
            queue.outer_priority = after
            if after is not None:
                queue.parent.priorities.add(after)
            if before is not None:
                queue.parent.priorities.remove(before)

    def refresh(self) -> None:
        for app in self._stale_apps:
            if app.priorities.top is not None and (key := app_key(app)) != app.key:
                app.set_key(key)
            if app.ready or app.offered:
                app.queue.ready.put(app, app.key)
            else:
                app.queue.ready.discard(app)
            self._stale_queues[app.queue] = None
        self._stale_apps.clear()
        cluster = self._cluster
        for queue in self._stale_queues:
            while (parent := queue.parent) is not None:
                if queue.priorities.top is None:
                    self._retire(queue, parent)
                    queue = parent
                    continue
                key = queue_key(queue, parent.properties.by_priority, cluster, queue.nearest_max)
                if queue.sorted_in and key != queue.key:
                    queue.set_key(key)
                queue.key = key
                if queue.account.used:
                    self._busy_queues[queue] = None
                if key[SATISFIED]:
                    parent.needy_children.discard(queue)
                else:
                    parent.needy_children.add(queue)
                    if not queue.guaranteed:
                        key = key_as_proxy(queue)
                if queue.ready or queue.offered:
                    parent.ready.put(queue, key)
                else:
                    parent.ready.discard(queue)
                queue = parent
        self._stale_queues.clear()

    def _retire(self, queue: Queue, parent: Queue) -> None:
        parent.ready.discard(queue)
        parent.needy_children.discard(queue)
        self._busy_queues.pop(queue, None)
