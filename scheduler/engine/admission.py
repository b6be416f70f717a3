"""Which app a pod belongs to, and as whom."""

from collections.abc import Hashable, Mapping

from msgspec.structs import replace

from scheduler.config.schema import Partition
from scheduler.config.settings import Settings
from scheduler.engine.apps import Apps
from scheduler.engine.deferred import Deferral
from scheduler.model.gang import GangKey, Group, Membership
from scheduler.model.objects import Claim, Identity, Namespace, Pod
from scheduler.model.refusal import Refusal, Why
from scheduler.queues.app import App, Ask
from scheduler.queues.identity import GroupResolver
from scheduler.queues.placement import Placement, Submission, Unplaced
from scheduler.queues.queue import RECOVERY
from scheduler.queues.tree import QueueTree

_AS_RECORDED = "the record of its app's first bind"
_AS_FOUND = "the placement rules, for an app that was found running"


class Admission:
    def __init__(
        self,
        tree: QueueTree,
        apps: Apps,
        asks: Mapping[str, Ask],
        gang_groups: Mapping[GangKey, Group],
    ) -> None:
        self._gang_groups = gang_groups
        self._tree = tree
        self._apps = apps
        self._asks = asks
        self.namespaces: dict[str, Namespace] = {}
        self._partition: Partition | None = None
        self.settings = Settings()
        self._groups = GroupResolver("")
        self._no_config = ""

    def configure(self, partition: Partition | None, settings: Settings, problem: str) -> None:
        self._partition, self.settings, self._no_config = partition, settings, problem
        self._groups = GroupResolver(partition.usergroupresolver.type if partition else "")

    def claim_of(self, pod: Pod) -> Claim:
        """What the pod claims, together with what the settings and its group add."""
        claim = pod.claim
        assert claim
        if claim.gang is None:
            return claim
        if self.settings.disable_gang_scheduling:
            return replace(claim, gang=None)
        group = self._gang_groups.get(GangKey(pod.namespace, claim.gang.source, claim.gang.group))
        return replace(claim, queue=group.queue) if group and not claim.queue else claim

    def admit_waiting(self, ask: Ask, now: float) -> tuple[App, Identity] | Deferral:
        if deferral := self._obstacle(ask):
            return deferral
        app_id, is_named = self.app_id(ask)
        claimed = self._claimed_identity(ask, app_id)
        identity = self._groups.resolve(claimed, now)
        if identity is None:
            text = f"The os group resolver does not know user {claimed.user}."
            return Deferral(Refusal(Why.NO_QUEUE, text))
        app = self._apps.by_id.get((ask.pod.namespace, app_id))
        if app and not app.members and not (is_named and _continues(app, identity, ask)):
            self._apps.close(app)
            app = None
        shares = app is not None and self._may_share(app, ask, identity, is_named)
        if app and (is_named or shares) and (text := _bar_to_joining(app, identity)):
            return _defer(ask, app_id, Why.NO_QUEUE, text)
        if app and shares:
            path, rule = app.queue.path, app.rule
        else:
            placement = self._placement(ask, identity, ask.claim.queue)
            own = placement.choose(fall_back_to_default=True)
            if isinstance(own, Unplaced):
                text = f"No placement rule gives this pod a queue: {'; '.join(own.reasons)}."
                return _defer(ask, app_id, Why.NO_QUEUE, text, *own.paths)
            path, rule = own, placement.chosen_by
        if text := self._unreadable_quota(ask, path):
            return _defer(ask, app_id, Why.INVALID, text)
        return self._app_in(path, app_id, ask, identity, rule), identity

    def admit_placed(self, ask: Ask, now: float) -> tuple[App, Identity]:
        """A pod that has a node is never turned away: its room must be counted somewhere."""
        pod, record = ask.pod, ask.pod.record
        if record:
            app_id, is_named, identity = record.app, True, record.identity
        else:
            app_id, is_named = self.app_id(ask)
            identity = self.identity_of(ask, now)
        recorded = record.queue if record and RECOVERY not in record.queue else ""
        app = self._apps.by_id.get((pod.namespace, app_id))
        if app and not app.members:
            self._apps.close(app)
            app = None
        if app and not recorded and self._may_share(app, ask, identity, is_named):
            return app, identity
        path = self._queue_of_placed(ask, identity, recorded)
        if app and not recorded and RECOVERY in path:
            # There it would count against no leaf's quota.
            return app, identity
        rule = _AS_RECORDED if path == recorded else _AS_FOUND
        return self._app_in(path, app_id, ask, identity, rule), identity

    def identity_of(self, ask: Ask, now: float) -> Identity:
        claimed = self._claimed_identity(ask, self.app_id(ask)[0])
        return self._groups.resolve(claimed, now) or claimed

    def would_choose(self, ask: Ask, identity: Identity, path: str) -> bool:
        """Whether the pod would get this queue by naming it."""
        if (ask.pod.namespace, self.app_id(ask)[0]) in self._apps.by_id:
            return False
        return self._placement(ask, identity, path).choose(fall_back_to_default=True) == path

    def app_id(self, ask: Ask) -> tuple[str, bool]:
        """The id, and whether the pod names it."""
        pod, claim = ask.pod, ask.claim
        labelled = (pod.labels.get(label) for label in self.settings.app_id_labels)
        named = claim.app or next(filter(None, labelled), "")
        owner = self._owner(ask)
        # An owner that could not share the app that it named takes its pods along.
        if owner and owner.member and (not named or owner.member.app.id.startswith(f"{named}@")):
            return owner.member.app.id, True
        if named:
            return named, True
        if self.settings.unique_app_ids and not claim.gang:
            return f"{pod.namespace[:26]}-{pod.uid}", False
        # A rollout that changes the queue label must not be drawn back into the old queue.
        return f"{claim.default_app}@{claim.queue}" if claim.queue else claim.default_app, False

    def _may_share(self, app: App, ask: Ask, identity: Identity, is_named: bool) -> bool:
        """Another user's app is no way into a queue to which the rules would not lead."""
        if identity.user == app.opened_as[0]:
            return True
        if ask.pod.namespace not in self.namespaces:
            return False
        placement = self._placement(ask, identity, app.queue.path if is_named else ask.claim.queue)
        return placement.choose(fall_back_to_default=True) == app.queue.path

    def _app_in(self, path: str, app_id: str, ask: Ask, identity: Identity, rule: str) -> App:
        """The app of this id in this queue. Anyone may have taken the id, or a derived one."""
        while app := self._apps.by_id.get((ask.pod.namespace, app_id)):
            if app.queue.path == path:
                return app
            app_id = f"{app_id}@{path}"
        app = self._apps.open(app_id, path, ask.pod, (identity.user, ask.claim.queue))
        app.rule = rule
        return app

    def _obstacle(self, ask: Ask) -> Deferral | None:
        claim, namespace = ask.claim, ask.pod.namespace
        if self._partition is None:
            text = f"Fairlead has no valid queue configuration: {self._no_config}"
            return Deferral(Refusal(Why.NO_CONFIG, text))
        if claim.obstacle:
            return Deferral(claim.obstacle)
        if claim.gang and (deferral := self._gang_obstacle(namespace, claim.gang)):
            return deferral
        if namespace not in self.namespaces:
            text = f"Fairlead has not seen namespace {namespace} yet."
            return Deferral(Refusal(Why.NO_NAMESPACE, text), (namespace,))
        return None

    def _gang_obstacle(self, namespace: str, membership: Membership) -> Deferral | None:
        if membership.problem:
            return Deferral(Refusal(Why.INVALID, membership.problem))
        if not membership.source:
            return None
        key = GangKey(namespace, membership.source, membership.group)
        title, group = f"PodGroup {key.name} of {key.source}", self._gang_groups.get(key)
        if group is None:
            return Deferral(Refusal(Why.WAITING_FOR_GANG, f"{title} does not exist."), (key,))
        if group.problem:
            return Deferral(Refusal(Why.INVALID, f"{title}: {group.problem}."), (key,))
        return None

    def _owner(self, ask: Ask) -> Ask | None:
        owner = self._asks.get(ask.claim.owner_pod)
        return owner if owner and owner.pod.namespace == ask.pod.namespace else None

    def _claimed_identity(self, ask: Ask, app_id: str) -> Identity:
        claim = ask.claim
        owner = self._owner(ask) if claim.owner_pod else None
        if owner and owner.member and owner.member.app.id == app_id:
            # A driver creates its executors as its service account, on its submitter's behalf.
            made_by_owner = not claim.stamp or claim.stamp.user == owner.claim.service_account.user
            if made_by_owner:
                return owner.member.route.identity
        return claim.stamp or claim.service_account

    def _placement(self, ask: Ask, identity: Identity, queue: str) -> Placement:
        namespace = self.namespaces[ask.pod.namespace]
        tags = {"namespace": namespace.name, "namespace.parentqueue": namespace.parent_queue}
        rules = self._partition.placementrules if self._partition else ()
        return Placement(self._tree, rules, Submission(identity, queue, tags))

    def _queue_of_placed(self, ask: Ask, identity: Identity, recorded: str) -> str:
        if recorded in self._tree.queues:
            return recorded
        # Below what is left of its queue's ancestors, so that their limits still count it.
        ancestor = self._tree.deepest(recorded) if recorded.startswith("root.") else self._tree.root
        recovery = f"{ancestor.path}.{RECOVERY}"
        if ask.pod.namespace not in self.namespaces:
            return recovery
        placement = self._placement(ask, identity, recorded or ask.claim.queue)
        if recorded and placement.could_create(recorded):
            return recorded
        path = placement.choose(fall_back_to_default=False)
        return recovery if isinstance(path, Unplaced) else path

    def _unreadable_quota(self, ask: Ask, path: str) -> str:
        """A mistyped quota must not mean that there is none."""
        namespace = self.namespaces[ask.pod.namespace]
        if not namespace.problem or namespace.name in self._tree.namespace_quotas:
            return ""
        queue = self._tree.queues.get(path)
        applies = queue is None or queue.follows_namespaces
        return f"Namespace {namespace.name}: {namespace.problem}." if applies else ""


def _defer(ask: Ask, app_id: str, why: Why, text: str, *paths: Hashable) -> Deferral:
    namespace = ask.pod.namespace
    return Deferral(Refusal(why, text), (namespace, (namespace, app_id), *paths))


def _continues(app: App, identity: Identity, ask: Ask) -> bool:
    """Whether a pod resumes a completing app, rather than starting another under its id."""
    user, queue = app.opened_as
    return identity.user == user and ask.claim.queue in ("", queue)


def _bar_to_joining(app: App, identity: Identity) -> str:
    is_first_user = identity.user == app.opened_as[0]
    if app.queue.name == RECOVERY:
        # Its own quota is unknown, so any growth might break it.
        return f"App {app.id} runs in {app.queue.path}, because no placement rule gives it a queue."
    if not (is_first_user or app.queue.admits(identity)):
        return f"App {app.id} is in queue {app.queue.path}, which does not admit {identity.user}."
    return ""
