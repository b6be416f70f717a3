"""The queue tree: built from the config, grown by placement, pruned when queues empty."""

from collections import Counter
from collections.abc import Callable, Iterable

from scheduler.config.schema import QueueConfig
from scheduler.model.objects import Quota
from scheduler.model.resources import Resources
from scheduler.queues.queue import RECOVERY, Queue

MAX_CREATED = 50_000
MAX_CREATED_PER_NAMESPACE = 10_000


def room_for(namespace: str | None) -> str:
    """What pods wait for at the limit of this namespace, or of all. No path looks like it."""
    return f" {namespace}" if namespace else " "


def _first_of(namespace: str) -> str:
    """Announced like a path when the last queue goes that was created for this namespace."""
    return f"{room_for(namespace)} first"


class QueueTree:
    def __init__(
        self, on_come_or_go: Callable[[str], None], note: Callable[[Queue, bool], None]
    ) -> None:
        """`note` is told of each queue that has come (True) or gone."""
        self._note = note
        self._on_come_or_go = on_come_or_go
        self.root = Queue("root", None, is_leaf=False)
        self.queues = {"root": self.root}
        self.recovery_queues: dict[Queue, None] = {}
        self.namespace_quotas: dict[str, Quota] = {}
        # The namespace that each dynamic queue was created for, and their number by namespace.
        self._creators: dict[Queue, str] = {}
        self._created: Counter[str] = Counter()
        # The namespaces that have got room for a queue back. None stands for the total.
        self.relieved: dict[str | None, None] = {}

    def configure(self, root: QueueConfig) -> None:
        """Apply a config. Queues that it no longer names drain; usage is untouched."""
        for queue in self.queues.values():
            queue.draining = queue.config is not None
        self._adopt(self.root, root)
        for queue in list(self.root.walk()):
            self.derive(queue)
            self.prune(queue)

    def derive(self, queue: Queue) -> None:
        names = queue.namespaces if queue.follows_namespaces else ()
        quotas = [self.namespace_quotas[name] for name in names if name in self.namespace_quotas]
        queue.derive(_tightest(quotas) if quotas else None)

    def deepest(self, path: str) -> Queue:
        """The queue at this path, or else its nearest ancestor that exists."""
        if queue := self.queues.get(path):
            return queue
        # From the top, since a path that a pod has recorded may be very long.
        queue = self.root
        for name in path.split(".")[1:]:
            if name not in queue.children:
                break
            queue = queue.children[name]
        return queue

    def lack_of_room(self, path: str, namespace: str) -> tuple[str, list[str]] | None:
        """Why no more queues may be created for this path, and what announces a change."""
        missing = path.count(".") + 1 - len(self.deepest(path).lineage)
        own = self._created[namespace]
        if own + missing > MAX_CREATED_PER_NAMESPACE:
            limit = f"{MAX_CREATED_PER_NAMESPACE:,} dynamic queues"
            return f"the pods of one namespace may create at most {limit}", [room_for(namespace)]
        # A namespace always gets its first queue, so that others cannot shut it out.
        if own and len(self._creators) + missing > MAX_CREATED:
            changes = [room_for(None), _first_of(namespace)]
            return f"there may be at most {MAX_CREATED:,} dynamic queues", changes
        return None

    def has_room(self, namespace: str | None) -> bool:
        """For one more queue, under the limit of this namespace or of all."""
        if namespace is None:
            return len(self._creators) < MAX_CREATED
        return self._created[namespace] < MAX_CREATED_PER_NAMESPACE

    def ensure(self, path: str, namespace: str) -> Queue:
        """The queue at this path. Missing levels become dynamic queues of this namespace's."""
        queue = self.deepest(path)
        missing = path.split(".")[len(queue.lineage) :]
        for level, name in enumerate(missing, 1):
            queue = self._create(name, queue, is_leaf=level == len(missing))
            self.derive(queue)
            self._note(queue, True)
            if name != RECOVERY:
                self._creators[queue] = namespace
                self._created[namespace] += 1
        return queue

    def prune(self, queue: Queue) -> None:
        """Remove the queue if it is empty and not in the config, and likewise its ancestors."""
        while queue.parent and not (queue.apps or queue.children):
            if queue.config and not queue.draining:
                return
            del self.queues[queue.path], queue.parent.children[queue.name]
            self.recovery_queues.pop(queue, None)
            self._uncount(queue)
            self._on_come_or_go(queue.path)
            self._note(queue, False)
            queue = queue.parent

    def _uncount(self, queue: Queue) -> None:
        if (namespace := self._creators.pop(queue, None)) is None:
            return
        self._created[namespace] -= 1
        if not self._created[namespace]:
            del self._created[namespace]
            self._on_come_or_go(_first_of(namespace))
        self.relieved[namespace] = self.relieved[None] = None

    def _adopt(self, queue: Queue, config: QueueConfig) -> None:
        self._uncount(queue)
        is_new = queue.config is None
        queue.config, queue.draining = config, False
        if is_new:
            self._note(queue, True)
        queue.is_leaf = queue.parent is not None and not config.is_parent
        for child in config.queues:
            existing = queue.children.get(child.name)
            self._adopt(existing or self._create(child.name, queue, is_leaf=True), child)

    def _create(self, name: str, parent: Queue, is_leaf: bool) -> Queue:
        queue = parent.children[name] = Queue(name, parent, is_leaf)
        self.queues[queue.path] = queue
        if name == RECOVERY:
            self.recovery_queues[queue] = None
        self._on_come_or_go(queue.path)
        return queue


def _tightest(quotas: list[Quota]) -> Quota:
    """Namespaces that share a queue all bind it, so their order of arrival does not matter."""
    return Quota(
        _minimum(quota.max for quota in quotas),
        _minimum(quota.guaranteed for quota in quotas),
        min((quota.max_apps for quota in quotas if quota.max_apps), default=0),
    )


def _minimum(all_amounts: Iterable[Resources]) -> Resources:
    least: dict[str, int] = {}
    for amounts in all_amounts:
        for name, amount in amounts.items():
            least[name] = min(amount, least.get(name, amount))
    return least
