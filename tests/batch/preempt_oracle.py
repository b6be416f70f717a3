"""The laws of preemption and a brute-force search, on plain values and without the engine."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import combinations, product

CPU, GPU = RESOURCES = (0, 1)


@dataclass(frozen=True)
class Queue:
    """Amounts are cores and GPUs, with None for no amount."""

    guaranteed: tuple = (None, None)
    max: tuple = (None, None)
    policy: str = ""
    offset: int = 0
    priority_fence: bool = False
    within: bool = False


@dataclass(frozen=True)
class Pod:
    name: str
    app: str
    # Empty for another scheduler's pod.
    queue: str
    size: tuple
    priority: int = 0
    # If positive, its app is a gang of at least this many.
    minimum: int = 0
    leads: bool = False
    port: bool = False
    # The app that it shares no node with, and the one that it must share a node with.
    shuns: str = ""
    seeks: str = ""
    has_budget: bool = False


def lineage(path):
    """The queue and its ancestors, up to the root, which is the empty path."""
    parts = path.split(".")
    return [".".join(parts[:length]) for length in range(len(parts), -1, -1)]


def total(pods, resource):
    return sum(pod.size[resource] for pod in pods)


def usage(pods, path, resource):
    return total((pod for pod in pods if pod.queue and path in lineage(pod.queue)), resource)


@dataclass
class World:
    queues: dict
    nodes: dict
    # Each bound pod's node, and those of them that terminate.
    placed: dict = field(default_factory=dict)
    leaving: set = field(default_factory=set)
    disruptions: int = 0

    @property
    def staying(self):
        return {pod: node for pod, node in self.placed.items() if pod not in self.leaving}

    def is_over_max(self, path, pods, asks):
        return any(
            limit is not None and total(asks, r) and usage([*pods, *asks], path, r) > limit
            for r, limit in enumerate(self.queues[path].max)
        )

    def admits(self, pod, node, placed):
        near = [other for other, where in placed.items() if where == node]
        return (
            all(total([*near, pod], r) <= self.nodes[node][r] for r in RESOURCES if pod.size[r])
            and not any(pod.port and other.port for other in near)
            and not any(other.app == pod.shuns or pod.app == other.shuns for other in near)
            and (not pod.seeks or any(other.app == pod.seeks for other in near))
            and not any(self.is_over_max(path, placed, [pod]) for path in lineage(pod.queue))
        )

    def fits(self, asks, victims=()):
        left = {pod: node for pod, node in self.staying.items() if pod not in victims}
        for nodes in product(self.nodes, repeat=len(asks)):
            seats = list(zip(asks, nodes, strict=True))
            if all(self.admits(*seat, left | dict(seats[:i])) for i, seat in enumerate(seats)):
                return True
        return False

    def is_shielded(self, path):
        own, *above = (self.queues[each].policy for each in lineage(path))
        return own == "disabled" or (not own and "disabled" in above)

    def guarantor(self, path):
        return next((each for each in lineage(path) if any(self.queues[each].guaranteed)), None)

    def is_entitled(self, asks, staying):
        path = self.guarantor(asks[0].queue)
        if path is None:
            return False
        amounts = enumerate(self.queues[path].guaranteed)
        within = [
            usage([*staying, *asks], path, r) <= amount
            for r, amount in amounts
            if amount is not None and total(asks, r)
        ]
        return bool(within) and all(within)

    def ways(self, asks, victim):
        """The queues below the common ancestor: upwards from the asker, and from the victim."""
        up, down = lineage(asks[0].queue), lineage(victim.queue)
        return [each for each in up if each not in down], [each for each in down if each not in up]

    def may_take(self, asks, victim, staying):
        """By the laws that look at one victim at a time."""
        ask, priority = asks[0], max(each.priority for each in asks)
        if not victim.queue or self.is_shielded(victim.queue):
            return False
        if victim.queue == ask.queue:
            is_allowed = any(self.queues[each].within for each in lineage(ask.queue))
            return is_allowed and victim.app != ask.app and victim.priority < priority
        up, down = self.ways(asks, victim)
        if not self.is_entitled(asks, staying) or self.guarantor(ask.queue) not in up:
            return False
        for path in up:
            queue = self.queues[path]
            if queue.policy == "fence" or self.is_over_max(path, staying, asks):
                return False
            priority = queue.offset + (0 if queue.priority_fence else priority)
        for queue in map(self.queues.get, reversed(down)):
            if queue.priority_fence:
                return queue.offset <= priority
            priority -= queue.offset
        return victim.priority <= priority

    def keeps_guarantees(self, asks, victims, staying, strictly=False):
        """Unless `strictly`, a resource that is below its guarantee may fall further."""
        for path in {each for victim in victims for each in self.ways(asks, victim)[1]}:
            above = {
                r: usage(staying, path, r) - amount
                for r, amount in enumerate(self.queues[path].guaranteed)
                if amount is not None and any(self.queues[path].guaranteed)
            }
            if above and max(above.values()) <= 0:
                return False
            for r, spare in above.items():
                taken = usage(victims, path, r)
                if taken and taken > spare and (strictly or spare >= 0):
                    return False
        return True

    def keeps_gangs(self, victims):
        left = Counter(pod.app for pod in self.staying if pod not in victims)
        return all(
            not left[pod.app] or (left[pod.app] >= pod.minimum and not pod.leads)
            for pod in victims
            if pod.minimum
        )

    def is_lawful(self, asks, victims, strictly=False):
        staying = self.staying
        return (
            all(self.may_take(asks, victim, staying) for victim in victims)
            and self.keeps_guarantees(asks, victims, staying, strictly)
            and sum(victim.has_budget for victim in victims) <= self.disruptions
            and self.keeps_gangs(victims)
        )

    def plans(self, asks, among=None, strictly=True):
        """Every lawful set of victims that makes room, the smallest first."""
        staying = self.staying
        among = (
            [pod for pod in staying if self.may_take(asks, pod, staying)]
            if among is None
            else among
        )
        for size in range(len(among) + 1):
            for victims in combinations(among, size):
                if self.is_lawful(asks, victims, strictly) and self.fits(asks, victims):
                    yield set(victims)
