"""The engine's metrics. They are read afresh for each scrape, so a removed queue leaves none."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from prometheus_client import generate_latest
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


def render(overview: Overview) -> bytes:
    """In Prometheus' text format."""
    return "".join(_queue_families(overview.queues)).encode() + generate_latest(_Totals(overview))


class _Totals:
    def __init__(self, overview: Overview) -> None:
        self._overview = overview

    def collect(self) -> Iterator[Metric]:
        overview = self._overview
        used = CounterMetricFamily(
            "fairlead_queue_resource_seconds",
            f"What a queue's subtree has held, times seconds; {_UNITS}",
            labels=("queue", "resource"),
        )
        for path, amounts in overview.used_seconds.items():
            for name, seconds in amounts.items():
                used.add_metric([path, name], _in_base_units(name, seconds))
        yield used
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
            "fairlead_reservations", "Pods and gangs that hold one.", overview.reservations
        )
        yield GaugeMetricFamily(
            "fairlead_reserved_nodes", "Nodes that a reservation is on.", overview.reserved_nodes
        )
        yield GaugeMetricFamily(
            "fairlead_deciding",
            "1 while this replica decides where pods go, in a dry run too.",
            overview.is_deciding,
        )
        yield CounterMetricFamily(
            "fairlead_apps_completed", "Apps that have run and ended.", overview.apps_completed
        )


def _queue_families(queues: Iterable[QueueView]) -> Iterator[str]:
    """Written directly: the library takes several times as long for each of 20,000 series."""
    labelled = [(_label("queue", queue.path), queue) for queue in queues]
    for kind, (text, amounts) in _QUEUE_AMOUNTS.items():
        yield _family(
            kind,
            f"{text} a queue's subtree; {_UNITS}",
            (
                f"{label},{_label('resource', name)}}} {_in_base_units(name, amount)}"
                for label, queue in labelled
                for name, amount in amounts(queue).items()
            ),
        )
    states = [(_label("state", state), state) for state in AppState]
    yield _family(
        "apps",
        "Apps in a queue's subtree.",
        (f"{label},{of}}} {q.apps.get(state, 0)}" for label, q in labelled for of, state in states),
    )
    yield _family(
        "max_apps",
        "A queue's maxapplications.",
        (f"{label}}} {queue.max_apps}" for label, queue in labelled if queue.max_apps),
    )
    yield _family(
        "draining",
        "1 for a queue that the config has dropped.",
        (f"{label}}} 1" for label, queue in labelled if queue.draining),
    )
    yield _family(
        "oldest_waiting_timestamp_seconds",
        "When the oldest pod that waits for this reason in a queue's subtree was created.",
        (
            f"{label},{_label('reason', why)}}} {created}"
            for label, queue in labelled
            for why, created in queue.oldest_waiting.items()
        ),
    )


def _family(suffix: str, text: str, series: Iterable[str]) -> str:
    """Each of `series` is a line from after its opening brace."""
    name = f"fairlead_queue_{suffix}"
    lines = "".join([f"{name}{{{each}\n" for each in series])
    return f"# HELP {name} {text}\n# TYPE {name} gauge\n{lines}"


@lru_cache(maxsize=4096)
def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n")
    return f'{name}="{escaped}"'


def _gauge(name: str, text: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"fairlead_{name}", text, labels=labels)


def _with_zeros(amounts: Resources) -> Resources:
    """An idle queue reads 0, because a series that comes and goes is hard to query."""
    return {CPU: 0, MEMORY: 0, PODS: 0, **amounts}


def _in_base_units(name: str, amount: float) -> float:
    return amount / 1000 if name == CPU else amount
