"""What a simulation has come to, as the commands print it. Times are seconds from its start."""

from collections.abc import Iterable

from msgspec import Struct

from scheduler.engine.views import overview
from scheduler.model.resources import Resources
from scheduler.simulator.cluster import VirtualCluster


class Placement(Struct, frozen=True, gc=False):
    namespace: str
    pod: str
    queue: str
    node: str
    after: float


class Waiting(Struct, frozen=True, gc=False):
    namespace: str
    pod: str
    queue: str
    reason: str
    message: str


class Eviction(Struct, frozen=True, gc=False):
    namespace: str
    pod: str
    queue: str
    node: str
    after: float
    cause: str
    message: str


class QueueState(Struct, frozen=True, rename="camel"):
    queue: str
    used: Resources
    max: Resources
    draining: bool
    # The resources of which it uses more than its max.
    over_max: list[str]


class Outcome(Struct, frozen=True):
    placements: list[Placement]
    pending: list[Waiting]
    evictions: list[Eviction]
    # Right after the first placements, before any pod is evicted or ends.
    queues: list[QueueState]


def play(cluster: VirtualCluster, seconds: float, aside: Iterable[Waiting] = ()) -> Outcome:
    cluster.run(cluster.start)
    outcome = Outcome([], [], [], _queues(cluster))
    cluster.run(cluster.start + seconds)
    for run in cluster.runs.values():
        pod, queue = run.pod, run.queue
        if run.placed is not None:
            after = round(run.placed - cluster.start, 1)
            outcome.placements.append(Placement(pod.namespace, pod.name, queue, pod.node, after))
        elif not pod.node and pod.claim:
            ask, refusal = cluster.engine.pods.asks.get(pod.uid), cluster.refusal(pod)
            queue = ask.member.record.queue if ask and ask.member else ""
            why = (refusal.why.value, refusal.message) if refusal else ("Pending", "It is in line.")
            why = ("Failed", run.failure) if run.failure else why
            outcome.pending.append(Waiting(pod.namespace, pod.name, queue, *why))
        if run.eviction and run.evicted is not None:
            after, cause = round(run.evicted - cluster.start, 1), run.eviction.motive.value
            outcome.evictions.append(
                Eviction(pod.namespace, pod.name, queue, pod.node, after, cause, run.eviction.note)
            )
    outcome.pending.extend(aside)
    return outcome


def _queues(cluster: VirtualCluster) -> list[QueueState]:
    found = []
    for view in sorted(overview(cluster.engine).queues, key=lambda view: view.path):
        used = {name: amount for name, amount in view.allocated.items() if amount}
        over = sorted(name for name, limit in view.max.items() if used.get(name, 0) > limit)
        found.append(QueueState(view.path, used, dict(view.max), view.draining, over))
    return found
