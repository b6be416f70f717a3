"""The engine's metrics. They are read afresh for each scrape, so a removed queue leaves none."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from scheduler.engine.views import Overview, QueueView
from scheduler.model.resources import CPU, MEMORY, PODS, Resources
from scheduler.queues.app import AppState
from scheduler.queues.gang import Phase

_UNITS = "cpu is in cores, memory in bytes."
_QUEUE_AMOUNTS: dict[str, tuple[str, Callable[[QueueView], Resources]]] = {
    "allocated": ("Held by the placed pods of", lambda queue: _with_zeros(queue.allocated)),
    "pending": ("Asked for by the waiting pods of", lambda queue: _with_zeros(queue.pending)),
    "guaranteed": ("Guaranteed to", lambda queue: queue.guaranteed),
    "max": ("The max of", lambda queue: queue.max),
}


class EngineMetrics:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        overview = self._overview
        waiting = _gauge("waiting_pods", "Refused pods, by the reason that they show.", "reason")
        for why, count in overview.waiting.items():
            waiting.add_metric([why], count)
        yield waiting
        capacity = _gauge("cluster_allocatable", f"The sum over all nodes; {_UNITS}", "resource")
        for name, amount in overview.capacity.items():
            capacity.add_metric([name], _in_base_units(name, amount))
        yield capacity
        yield GaugeMetricFamily("fairlead_nodes", "Nodes in the cluster.", overview.nodes)
        yield GaugeMetricFamily(
            "fairlead_binds_in_flight", "Binds without an outcome yet.", overview.binds_in_flight
        )
        gangs = _gauge("gangs", "Gangs that have pods, by state.", "state")
        for phase in Phase:
            gangs.add_metric([phase.name.lower()], overview.gangs.get(phase, 0))
        yield gangs
        yield GaugeMetricFamily(
            "fairlead_holds", "Members to come for which a gang holds room.", overview.holds
        )
        yield GaugeMetricFamily(
            "fairlead_deciding",
            "1 while this replica decides where pods go, in a dry run too.",
            overview.is_deciding,
        )
        yield CounterMetricFamily(
            "fairlead_apps_completed", "Apps that have run and ended.", overview.apps_completed
        )

    def _queues(self) -> Iterator[Metric]:
        queues = self._overview.queues
        for kind, (text, amounts) in _QUEUE_AMOUNTS.items():
            family = _gauge(
                f"queue_{kind}", f"{text} a queue's subtree; {_UNITS}", "queue", "resource"
            )
            for queue in queues:
                for name, amount in amounts(queue).items():
                    family.add_metric([queue.path, name], _in_base_units(name, amount))
            yield family
        apps = _gauge("queue_apps", "Apps in a queue's subtree.", "queue", "state")
        max_apps = _gauge("queue_max_apps", "A queue's maxapplications.", "queue")
        draining = _gauge("queue_draining", "1 for a queue that the config has dropped.", "queue")
        oldest = _gauge(
            "queue_oldest_waiting_timestamp_seconds",
            "When the oldest pod that waits for this reason in a queue's subtree was created.",
            "queue",
            "reason",
        )
        for queue in queues:
            for why, created in queue.oldest_waiting.items():
                oldest.add_metric([queue.path, why], created)
            for state in AppState:
                apps.add_metric([queue.path, state], queue.apps.get(state, 0))
            if queue.max_apps:
                max_apps.add_metric([queue.path], queue.max_apps)
            if queue.draining:
                draining.add_metric([queue.path], 1)
        yield from (apps, max_apps, draining, oldest)


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"fairlead_{name}", text, labels=labels)


def _with_zeros(amounts: Resources) -> Resources:
    """An idle queue reads 0, because a series that comes and goes is hard to query."""
    return {CPU: 0, MEMORY: 0, PODS: 0, **amounts}


def _in_base_units(name: str, amount: int) -> float:
    return amount / 1000 if name == CPU else amount
