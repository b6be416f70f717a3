"""One queue of the tree."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from scheduler.config.properties import Properties
from scheduler.config.schema import ChildTemplate, Limit, QueueConfig
from scheduler.model.account import UNLIMITED, Account, Holder
from scheduler.model.objects import Identity, Quota
from scheduler.model.resources import Resources
from scheduler.queues.lots import Level
from scheduler.queues.priorities import Priorities

if TYPE_CHECKING:
    from scheduler.queues.app import App
    from scheduler.queues.user_line import UserLine

# The name of a leaf that counts running pods for which there is no other queue.
RECOVERY = "@recovery@"


class Queue(Level):
    def __init__(self, name: str, parent: Queue | None, is_leaf: bool) -> None:
        super().__init__(parent)
        self.name = name
        self.parent = parent
        self.path: str = f"{parent.path}.{name}" if parent else name
        # This queue first, the root last.
        self.lineage: tuple[Queue, ...] = (self, *parent.lineage) if parent else (self,)
        self.children: dict[str, Queue] = {}
        self.account = Account(Holder.QUEUE, self.path)
        self.apps: dict[App, None] = {}
        # Those of them that have pods.
        self.active_apps = 0
        # The namespaces of its apps, each with its number of apps.
        self.namespaces: dict[str, int] = {}

        # None for a dynamic queue. A draining queue keeps the last config that named it.
        self.config: QueueConfig | None = None
        self.is_leaf = is_leaf
        self.draining = False
        self.properties = Properties()
        self.template: ChildTemplate | None = None
        self.guaranteed: Resources = UNLIMITED
        self.nearest_max: Resources = UNLIMITED
        # The shortest of its own and its ancestors', in seconds, or 0.
        self.max_run_time = 0.0
        self.user_limits: dict[str, Limit] = {}
        self.group_limits: dict[str, Limit] = {}

        # What follows belongs to `FairOrder`.
        self.pending: defaultdict[str, int] = defaultdict(int)
        self.priorities = Priorities()
        self.outer_priority: int | None = None
        # By a user's account here, and by priority. Empty without a half-life.
        self.lines: dict[Account, dict[int, UserLine]] = {}
        # Those that have asks in line, and are or may stand for a queue below its guarantee.
        self.needy_children: set[Queue] = set()

    @property
    def follows_namespaces(self) -> bool:
        """Whether the quota annotations of its apps' namespaces apply to it."""
        return self.config is None and self.is_leaf and self.name != RECOVERY

    def derive(self, namespace_quota: Quota | None = None) -> None:
        """Work out quota and properties from the config, or from the parent's template."""
        parent, config = self.parent, self.config
        inherited = parent.template if parent else None
        source = config or (inherited if self.is_leaf else None)
        self.template = (config.childtemplate if config else None) or inherited

        own = source.properties if source and self.name != RECOVERY else Properties()
        self.properties = own.inheriting(parent.properties) if parent else own

        run_times = (own.max_run_time, parent.max_run_time if parent else 0.0)
        self.max_run_time = min(filter(None, run_times), default=0.0)

        quota = Quota()
        if source:
            quota = Quota(source.resources.max, source.resources.guaranteed, source.maxapplications)
        # As in YuniKorn, a namespace's max and guarantee replace the template's as a pair.
        sizes = quota
        if namespace_quota and (namespace_quota.max or any(namespace_quota.guaranteed.values())):
            sizes = namespace_quota
        self.account.max = sizes.max
        self.account.max_apps = (namespace_quota and namespace_quota.max_apps) or quota.max_apps
        self.guaranteed = sizes.guaranteed if any(sizes.guaranteed.values()) else UNLIMITED
        self.nearest_max = {**(parent.nearest_max if parent else {}), **sizes.max}

        limits = config.limits if config else ()
        self.user_limits = {user: limit for limit in limits for user in limit.users}
        self.group_limits = {group: limit for limit in limits for group in limit.groups}

    def admits(self, identity: Identity) -> bool:
        return any(
            acl.allows(identity.user, identity.groups)
            for queue in self.lineage
            if queue.config
            for acl in (queue.config.submitacl, queue.config.adminacl)
        )

    def walk(self) -> Iterator[Queue]:
        """This queue and all below it, parents first."""
        yield self
        for child in self.children.values():
            yield from child.walk()
