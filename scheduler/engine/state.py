"""All that the engine has been told of the cluster, from which another engine can start."""

from collections.abc import Iterator

from msgspec import Struct

from scheduler.engine.engine import Engine
from scheduler.engine.metering import HistoryFound
from scheduler.model import events as ev
from scheduler.model import storage
from scheduler.model.eviction import DisruptionBudget
from scheduler.model.gang import Group
from scheduler.model.objects import Namespace, Node, Pod, PriorityClass
from scheduler.queues.history import Meter


class State(Struct, frozen=True):
    now: float
    nodes: list[Node]
    namespaces: list[Namespace]
    priority_classes: list[PriorityClass]
    budgets: list[DisruptionBudget]
    groups: list[Group]
    claims: list[storage.VolumeClaim]
    volumes: list[storage.Volume]
    storage_classes: list[storage.StorageClass]
    drivers: list[storage.Driver]
    attach_limits: list[storage.AttachLimits]
    capacities: list[storage.Capacity]
    attachments: list[storage.Attachment]
    pods: list[Pod]
    # Queue, user and past usage.
    meters: list[tuple[str, str, Meter]]

    def events(self) -> Iterator[ev.Event]:
        """For all but the pods."""
        yield HistoryFound({(path, user): meter for path, user, meter in self.meters})
        yield from map(ev.NodeSeen, self.nodes)
        yield from map(ev.NamespaceSeen, self.namespaces)
        yield from map(ev.PriorityClassSeen, self.priority_classes)
        yield from (ev.BudgetChanged(each.namespace, each.name, each) for each in self.budgets)
        yield from (ev.GroupChanged(each.key, each) for each in self.groups)
        for each in (
            *self.storage_classes,
            *self.drivers,
            *self.attach_limits,
            *self.capacities,
            *self.volumes,
            *self.claims,
            *self.attachments,
        ):
            yield ev.StorageChanged(type(each), each.name, each)


def state_of(engine: Engine) -> State:
    """Copies only references to immutable values, so it is quick and of one moment."""
    stored = engine.fit.storage._objects
    pods = [ask.pod for ask in engine.pods.asks.values()]
    pods += [grant.pod for grant in engine.ledger.grants.values() if not grant.accounts]
    pods += [pod for pod in engine.gangs.placeholders.pods.values() if not pod.node]
    return State(
        engine.timers.now,
        [host.node for host in engine.nodes.hosts.values() if host.node],
        list(engine.pods.admission.namespaces.values()),
        list(engine._priority_classes.values()),
        [each for named in engine.protections._budgets.values() for each in named.values()],
        list(engine.gangs.groups.values()),
        list(stored[storage.VolumeClaim].values()),
        list(stored[storage.Volume].values()),
        list(stored[storage.StorageClass].values()),
        list(stored[storage.Driver].values()),
        list(stored[storage.AttachLimits].values()),
        list(stored[storage.Capacity].values()),
        list(stored[storage.Attachment].values()),
        pods,
        [(*subject, meter) for subject, meter in engine.metering.read().items()],
    )
