"""The life of apps and their members, and the slots of `maxapplications` that they hold."""

from collections.abc import Iterator

from scheduler.engine.blockers import Blockers
from scheduler.engine.deferred import Deferred
from scheduler.engine.journal import Journal
from scheduler.engine.ledger import Ledger
from scheduler.engine.timers import Timers
from scheduler.model.account import Account
from scheduler.model.objects import Identity, Pod, Quota
from scheduler.queues.app import App, Ask, Cohort, Member
from scheduler.queues.order import FairOrder
from scheduler.queues.queue import Queue
from scheduler.queues.trackers import Trackers
from scheduler.queues.tree import QueueTree

COMPLETING_SECONDS = 30.0


class Apps:
    def __init__(
        self,
        tree: QueueTree,
        order: FairOrder,
        ledger: Ledger,
        blockers: Blockers,
        deferred: Deferred,
        timers: Timers,
        journal: Journal,
    ) -> None:
        self._tree = tree
        self._order = order
        self._ledger = ledger
        self._blockers = blockers
        self._deferred = deferred
        self._timers = timers
        self._journal = journal
        self.trackers = Trackers()
        self.by_id: dict[tuple[str, str], App] = {}
        self.completed = 0
        # For each namespace, the queues in which it has apps.
        self._queues_of: dict[str, dict[Queue, None]] = {}

    def open(self, app_id: str, path: str, first: Pod, opened_as: tuple[str, str]) -> App:
        namespace = first.namespace
        queue = self._tree.ensure(path, namespace)
        app = self.by_id[namespace, app_id] = App(app_id, queue, first, opened_as)
        queue.apps[app] = None
        self._journal.app_opened(app)
        queue.namespaces[namespace] = queue.namespaces.get(namespace, 0) + 1
        if queue.namespaces[namespace] == 1:
            self._queues_of.setdefault(namespace, {})[queue] = None
            if namespace in self._tree.namespace_quotas:
                self._follow_namespaces(queue)
        self._deferred.wake((namespace, app_id))
        return app

    def close(self, app: App) -> None:
        queue, namespace = app.queue, app.namespace
        self._timers.cancel(self.close, app)
        self.completed += app.ran
        self._journal.app_closed(app, self.completed)
        del self.by_id[namespace, app.id], queue.apps[app]
        queue.namespaces[namespace] -= 1
        if not queue.namespaces[namespace]:
            del queue.namespaces[namespace], self._queues_of[namespace][queue]
            if not self._queues_of[namespace]:
                del self._queues_of[namespace]
            if namespace in self._tree.namespace_quotas:
                self._follow_namespaces(queue)
        self._tree.prune(queue)
        self._deferred.wake((namespace, app.id))

    def namespaces(self) -> list[str]:
        return list(self._queues_of)

    def cohorts_in(self, namespace: str) -> Iterator[Cohort]:
        for queue in self._queues_of.get(namespace, ()):
            for app in queue.apps:
                for member in app.members.values() if app.namespace == namespace else ():
                    yield from member.cohorts.values()

    def set_namespace_quota(self, namespace: str, quota: Quota | None) -> None:
        quotas = self._tree.namespace_quotas
        if quota == quotas.get(namespace):
            return
        if quota:
            quotas[namespace] = quota
        else:
            del quotas[namespace]
        for queue in self._queues_of.get(namespace, ()):
            self._follow_namespaces(queue)

    def _follow_namespaces(self, queue: Queue) -> None:
        if queue.follows_namespaces:
            guaranteed = queue.guaranteed
            self._tree.derive(queue)
            self._blockers.limits_changed(queue.account)
            self._order.rerank([queue], with_apps=queue.guaranteed != guaranteed)

    def follow_config(self) -> None:
        """Take up new limits, and move usage where another group now answers for it."""
        for route in self.trackers.follow_config(self._tree.queues):
            for member in route.members:
                member.follow_route()
                if member.slots:
                    self._set_slots(member, held=True)
                for cohort in member.cohorts.values():
                    self._order.unpark(cohort)
                for uid in (ask.pod.uid for ask in member.asks):
                    if grant := self._ledger.grants.get(uid):
                        self._ledger.charge(grant.pod, grant.host.name, member.accounts)

    def join(self, ask: Ask, app: App, identity: Identity) -> Member:
        member = app.members.get(identity)
        if member is None:
            if app.ran and not app.members:
                self._timers.cancel(self.close, app)
            app.queue.active_apps += not app.members
            route = self.trackers.route(app.queue, identity)
            member = app.members[identity] = Member(app, route)
            route.members[member] = None
            if not app.past.states:
                app.past.groups = identity.groups
            self._journal.follow_state(app)
        member.asks[ask] = None
        ask.member = member
        return member

    def leave(self, ask: Ask, member: Member) -> None:
        ask.member = None
        del member.asks[ask]
        if member.asks:
            return
        app, route = member.app, member.route
        del app.members[route.identity], route.members[member]
        self._stop_if_idle(member)
        if not route.members:
            self.trackers.drop(route)
        if app.members:
            return
        app.queue.active_apps -= 1
        if app.ran:
            self._journal.follow_state(app)
            self._timers.call_later(COMPLETING_SECONDS, self.close, app)
            self._deferred.wake((app.namespace, app.id))
        else:
            self.close(app)

    def pod_placed(self, member: Member) -> None:
        member.placed += 1
        app = member.app
        self._order.usage_changed(app)
        if member.slots:
            return
        self._set_slots(member, held=True)
        if not app.running:
            app.running = True
            self._journal.follow_state(app)
            self._take_slots(app, member.route.queue_accounts)

    def pod_unplaced(self, member: Member) -> None:
        member.placed -= 1
        self._order.usage_changed(member.app)
        self._stop_if_idle(member)

    def _stop_if_idle(self, member: Member) -> None:
        """A slot lasts while pods wait, unless no bind has ever succeeded."""
        if member.placed or (member.ran and member.asks):
            return
        self._set_slots(member, held=False)
        app = member.app
        if app.ran and app.members:
            return
        if app.running and not any(other.slots for other in app.members.values()):
            app.running = False
            if app.members:
                self._journal.follow_state(app)
            self._ledger.return_slots(app, member.route.queue_accounts)

    def _set_slots(self, member: Member, held: bool) -> None:
        self._ledger.return_slots(member.app, member.slots)
        member.slots = member.route.tracked_accounts if held else ()
        self._take_slots(member.app, member.slots)

    def _take_slots(self, app: App, accounts: tuple[Account, ...]) -> None:
        self._ledger.take_slots(app, accounts)
        # No slot comes free here, so nothing else would wake what waited for this app's own.
        for account in accounts:
            for blocker in list(self._blockers.wanting_slots.get(account, ())):
                self._order.unpark_app(app, blocker)
