"""Who goes next.

Heaps nest as the tree does: queues, then apps, then cohorts, then asks. They hold only what is
worth trying. A refused cohort is parked in a lot, and an opened lot lets out one app at a time,
when that app's turn comes. So room for one pod costs one attempt, however many pods wait for it.
"""

from collections.abc import Callable, Iterable

from scheduler.model.resources import Resources
from scheduler.queues.app import App, Ask, Blocker, Cohort, Lot, Member
from scheduler.queues.queue import Queue
from scheduler.queues.ranking import app_key, outer_priority, rank_queue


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

    def next(self) -> Cohort | None:
        while True:
            if self._stale_apps or self._stale_queues:
                self.refresh()
            queue = self._root
            # A reload can leave apps in a parent, or children under a leaf. Leftovers go first.
            while queue.ready_children and (
                queue.is_leaf or not (queue.ready_apps or queue.open_lots)
            ):
                queue = queue.ready_children.first()
            if queue.open_lots:
                self._let_out(queue)
            if queue.ready_apps:
                return queue.ready_apps.first().ready.first()
            if queue is self._root:
                return None
            self._stale_queues[queue] = None

    def add(self, ask: Ask, member: Member) -> None:
        """Put an ask in line. If its equals are parked, it joins them there."""
        pod, priority, app = ask.pod, ask.priority, member.app
        cohort = member.cohorts.get((pod.shape, priority))
        if cohort is None:
            cohort = member.cohorts[pod.shape, priority] = Cohort(member, pod.shape, priority)
        ask.cohort = cohort
        cohort.asks.put(ask, (pod.created, ask.serial))
        if app.priorities.add(priority) or pod.created < app.submitted:
            app.submitted = min(app.submitted, pod.created)
            self._stale_apps[app] = None
        if cohort.asks.first() is ask:
            self._rank_cohort(cohort)
        for queue in app.queue.lineage:
            pending = queue.pending
            for name, amount in pod.shape.request:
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
            del member.cohorts[cohort.shape, priority]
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

    def rerank_ready(self) -> None:
        """For when the size of the cluster has changed. Idle queues have no key to go stale."""
        queues = [self._root]
        for queue in queues:
            queues += queue.ready_children
        self._stale_queues.update(dict.fromkeys(queues))

    def park(self, cohort: Cohort, blocker: Blocker) -> None:
        self._withdraw(cohort)
        app = cohort.member.app
        lot = blocker.lots.get(app.queue)
        if lot is None:
            lot = blocker.lots[app.queue] = Lot(blocker, app.queue)
        if app not in lot.cohorts:
            if len(lot.apps) == 1:
                # Alone in the lot, its entry was not kept up to date.
                self._contest(lot, lot.apps.first())
            if lot.apps:
                self._contest(lot, app)
            else:
                lot.apps.put(app, app.key)
            lot.cohorts[app] = {}
        lot.cohorts[app][cohort] = None
        cohort.lot = lot

    def unpark(self, cohort: Cohort) -> None:
        if cohort.lot is not None:
            self._withdraw(cohort)
            self._rank_cohort(cohort)

    def open(self, blocker: Blocker) -> None:
        blocker.is_open = True
        for lot in list(blocker.lots.values()):
            if len(lot.apps) == 1:
                self._unpark_first(lot)
            else:
                self._rank_lot(lot)
                self._stale_queues[lot.queue] = None

    def _contest(self, lot: Lot, app: App) -> None:
        lot.apps.put(app, app.key)
        app.contested[lot] = None

    def _rank_cohort(self, cohort: Cohort) -> None:
        first, app = cohort.asks.first(), cohort.member.app
        cohort.key = (-cohort.priority, first.pod.created, first.serial)
        if cohort.lot is not None:
            return
        if not app.ready:
            self._stale_apps[app] = None
        app.ready.put(cohort, cohort.key)

    def _rank_lot(self, lot: Lot) -> None:
        if lot.blocker.is_open:
            lot.queue.open_lots.put(lot, (*lot.apps[lot.apps.first()][:-1], lot.serial))

    def _withdraw(self, cohort: Cohort) -> None:
        """Take a cohort out of its app's heap, or out of its lot."""
        app, lot = cohort.member.app, cohort.lot
        queue = app.queue
        self._stale_queues[queue] = None
        if lot is None:
            app.ready.discard(cohort)
            if not app.ready:
                queue.ready_apps.discard(app)
            return
        cohort.lot = None
        del lot.cohorts[app][cohort]
        if lot.cohorts[app]:
            return
        del lot.cohorts[app]
        lot.apps.discard(app)
        app.contested.pop(lot, None)
        if lot.apps:
            self._rank_lot(lot)
            return
        queue.open_lots.discard(lot)
        del lot.blocker.lots[queue]
        if not lot.blocker.lots:
            self._on_blocker_unused(lot.blocker)

    def _let_out(self, queue: Queue) -> None:
        """Unpark every app of an open lot that is not behind the first ready app."""
        while queue.open_lots:
            lot = queue.open_lots.first()
            if not lot.blocker.is_open:
                queue.open_lots.discard(lot)
                continue
            app = lot.apps.first()
            if queue.ready_apps and queue.ready_apps.first().key < app.key:
                return
            self._unpark_first(lot)
            queue.ready_apps.put(app, app.key)

    def _unpark_first(self, lot: Lot) -> None:
        for cohort in list(lot.cohorts[lot.apps.first()]):
            self.unpark(cohort)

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
            key = app_key(app)
            if app.ready:
                app.queue.ready_apps.put(app, key)
            if key != app.key:
                app.key = key
                for lot in app.contested:
                    lot.apps.put(app, key)
                    self._rank_lot(lot)
        self._stale_apps.clear()
        for queue in self._stale_queues:
            while (parent := queue.parent) is not None:
                if queue.ready_apps or queue.ready_children or queue.open_lots:
                    key = rank_queue(queue, parent.properties.by_priority, self._cluster)
                    parent.ready_children.put(queue, key)
                else:
                    parent.ready_children.discard(queue)
                queue = parent
        self._stale_queues.clear()
