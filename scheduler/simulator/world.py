"""Everything that a simulation starts from, translated for the engine."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

from scheduler.engine.engine import Configured
from scheduler.engine.state import State
from scheduler.kube.schema import ConfigMapJson
from scheduler.model.events import Event, NodeSeen
from scheduler.model.gang import GangKey
from scheduler.model.objects import Node, Pod
from scheduler.simulator.cluster import Life, VirtualCluster
from scheduler.simulator.outcome import Waiting


@dataclass
class World:
    start: float = 0.0
    # For all objects but pods.
    events: list[Event] = field(default_factory=list)
    # Those that a cluster has held, and those that are only manifests, in their order.
    pods: list[tuple[Pod, Life]] = field(default_factory=list)
    new_pods: list[tuple[Pod, Life]] = field(default_factory=list)
    succeeded: Counter[GangKey] = field(default_factory=Counter)
    # Pods that wait for something other than this scheduler.
    aside: list[Waiting] = field(default_factory=list)
    configmaps: dict[str, ConfigMapJson] = field(default_factory=dict)
    # What admission fills in: a class's value and preemption policy, with the default under "".
    priorities: dict[str, tuple[int, str]] = field(default_factory=dict)
    default_storage_class: str = ""
    # By kind.
    skipped: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, state: State) -> "World":
        return cls(
            state.now,
            list(state.events()),
            [(pod, Life.of(pod.lifetime)) for pod in state.pods],
            priorities={each.name: (each.value, "") for each in state.priority_classes},
        )

    @property
    def nodes(self) -> list[Node]:
        return [event.node for event in self.events if isinstance(event, NodeSeen)]

    def fork(self) -> "World":
        """For a change to be read into."""
        return replace(
            self,
            events=list(self.events),
            pods=list(self.pods),
            new_pods=[],
            succeeded=self.succeeded.copy(),
            aside=[],
            configmaps={},
            priorities=dict(self.priorities),
            skipped=Counter(),
            problems=[],
        )

    def cluster(self, config: Configured, before: Configured | None = None) -> VirtualCluster:
        """With `before`, pods are first found in its queues, which then drain if they must."""
        cluster = VirtualCluster(before or config, self.start)
        cluster.succeeded.update(self.succeeded)
        cluster.tell(self.events)
        for pod, life in self.pods:
            cluster.add(pod, life)
        if before:
            cluster.at(self.start, partial(cluster.tell, [config]))

        def submit() -> None:
            for pod, life in self.new_pods:
                cluster.add(pod, life)

        cluster.at(self.start, submit)
        return cluster
