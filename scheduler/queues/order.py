"""Who goes next.

Heaps nest as the tree does: queues, then apps, then cohorts, then asks. They hold only what is
worth trying. A refused cohort is parked under its blocker, and an opened blocker lets out one
cohort at a time, when its turn comes. So room for one pod costs a few attempts, however many
pods, apps and queues wait for it.

A queue with a half-life has its users' lines between itself and its apps.
"""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from scheduler.model.resources import Resources
from scheduler.model.shape import Shape
from scheduler.queues.app import App, Ask, Cohort, Member
from scheduler.queues.history import History
from scheduler.queues.lots import Blocker, Level
from scheduler.queues.queue import Queue
from scheduler.queues.ranking import (
    SATISFIED,
    app_key,
    key_as_proxy,
    line_key,
    outer_priority,
    queue_key,
)
from scheduler.queues.user_line import UserLine

# Keys that depend on the past are renewed this often in a half-life, within these bounds.
_RENEWALS_PER_HALF_LIFE = 200
_SOONEST_RENEWAL_SECONDS, _LATEST_RENEWAL_SECONDS = 1.0, 60.0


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
        self.history = History()
        self._stale_lines: dict[UserLine, None] = {}
        # Those whose keys are in use and depend on the past.
        self._ageing: dict[Queue | UserLine, None] = {}
        self._renew_at = inf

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
            if not (self._stale_apps or self._stale_queues or self._stale_lines):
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
        if lines := app.queue.lines:
            for member in app.members.values():
                for line in lines.get(member.route.user_account, {}).values():
                    self._stale_lines[line] = None
        self._stale_queues[app.queue] = None

    def rerank(self, queues: Iterable[Queue], with_apps: bool) -> None:
        """For when quotas or properties have changed."""
        for queue in queues:
            self._pass_priority_up(queue)
            self._stale_queues[queue] = None
            for lines in queue.lines.values():
                self._stale_lines.update(dict.fromkeys(lines.values()))
            if with_apps:
                self._stale_apps.update(queue.apps)

    def cluster_resized(self) -> None:
        self._stale_queues.update(self._busy_queues)
        self.history_changed()

    def follow_time(self) -> None:
        """It needs no timer: the order matters only in a step."""
        if self.history.now >= self._renew_at:
            self.history_changed()

    def history_changed(self) -> None:
        for level in self._ageing:
            self._mark_stale(level)
        self._ageing.clear()
        self._renew_at = inf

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
        elif isinstance(level, UserLine):
            self._stale_lines[level] = None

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

    def _file(self, app: App) -> Level:
        """Put the app in the line where it belongs, or directly under its queue."""
        old, new = app.above, self._level_for(app)
        assert old
        if new is old:
            return new
        # Lots mirror the levels, so nothing can stay parked on the way.
        for member in app.members.values():
            for cohort in member.cohorts.values():
                self.unpark(cohort)
        old.ready.discard(app)
        app.above = new
        if isinstance(old, UserLine):
            del old.apps[app]
            self._stale_lines[old] = None
        if isinstance(new, UserLine):
            new.apps[app] = None
        return new

    def _level_for(self, app: App) -> Level:
        queue, top = app.queue, app.priorities.top
        if top is None or not queue.properties.half_life:
            return queue
        account = next(each for each in app.members.values() if each.cohorts).route.user_account
        priority = top if queue.properties.by_priority else 0
        lines = queue.lines.setdefault(account, {})
        if priority not in lines:
            lines[priority] = UserLine(app, account, priority)
        return lines[priority]

    def _refresh_lines(self) -> None:
        for line in self._stale_lines:
            queue = line.queue
            if line.apps:
                key = line_key(line, self._cluster, queue.nearest_max, self.history)
                if key != line.key:
                    line.set_key(key)
                self._let_age(line, queue.properties.half_life)
            else:
                self._ageing.pop(line, None)
                del queue.lines[line.account][line.priority]
                if not queue.lines[line.account]:
                    del queue.lines[line.account]
            if line.ready or line.offered:
                queue.ready.put(line, line.key)
            else:
                queue.ready.discard(line)
            self._stale_queues[queue] = None
        self._stale_lines.clear()

    def _let_age(self, level: Queue | UserLine, half_life: float) -> None:
        if level not in self._ageing:
            self._ageing[level] = None
            lasts = max(half_life / _RENEWALS_PER_HALF_LIFE, _SOONEST_RENEWAL_SECONDS)
            due = self.history.now + min(lasts, _LATEST_RENEWAL_SECONDS)
            self._renew_at = min(self._renew_at, due)

    def refresh(self) -> None:
        for app in self._stale_apps:
            above: Level = app.queue
            if app.above is not above or app.queue.properties.half_life:
                above = self._file(app)
                self._mark_stale(above)
            if app.priorities.top is not None and (key := app_key(app)) != app.key:
                app.set_key(key)
            if app.ready or app.offered:
                above.ready.put(app, app.key)
            else:
                above.ready.discard(app)
            self._stale_queues[app.queue] = None
        self._stale_apps.clear()
        if self._stale_lines:
            self._refresh_lines()
        cluster, history = self._cluster, self.history
        for queue in self._stale_queues:
            while (parent := queue.parent) is not None:
                if queue.priorities.top is None:
                    self._retire(queue, parent)
                    queue = parent
                    continue
                properties = parent.properties
                key = queue_key(queue, properties.by_priority, cluster, queue.nearest_max, history)
                if properties.half_life:
                    self._let_age(queue, properties.half_life)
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
        self._ageing.pop(queue, None)
