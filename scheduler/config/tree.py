"""A partition's queues, each with its path, its parent and its place in the file."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from scheduler.config.names import ROOT
from scheduler.config.problems import Finding, Location
from scheduler.config.schema import Partition, QueueConfig
from scheduler.model.resources import Resources, format_amount


@dataclass(slots=True, eq=False)
class Placed:
    config: QueueConfig
    path: str
    location: Location
    # The root's limits may be written on the partition.
    limits_location: Location
    parent: "Placed | None" = None
    children: "dict[str, Placed]" = field(default_factory=dict)

    def at(self, *steps: str | int) -> Location:
        return (*self.location, *steps)

    def ancestors(self) -> Iterator["Placed"]:
        """Nearest first."""
        queue = self.parent
        while queue:
            yield queue
            queue = queue.parent


def place_queues(partition: Partition, location: Location) -> list[Placed]:
    """Every queue, parents before their children."""
    root_location = (*location, "queues", 0) if partition.declares_root else location
    has_own_limits = partition.declares_root and partition.queues[0].limits
    limits_location = (*(root_location if has_own_limits else location), "limits")
    queues = [Placed(partition.root, ROOT, root_location, limits_location)]
    for parent in queues:
        for index, config in enumerate(parent.config.queues):
            at = parent.at("queues", index)
            queue = Placed(config, f"{parent.path}.{config.name}", at, (*at, "limits"), parent)
            parent.children.setdefault(config.name, queue)
            queues.append(queue)
    return queues


def excesses(
    amounts: Resources, location: Location, bounds: Iterable[tuple[Resources, str]], what: str
) -> Iterator[Finding]:
    """One finding for each resource above a named bound. A bound limits only what it lists."""
    reported = set()
    for bound, bound_name in bounds:
        for resource, amount in amounts.items():
            if amount > bound.get(resource, amount) and resource not in reported:
                reported.add(resource)
                yield Finding(
                    (*location, resource),
                    f"{what} is {format_amount(resource, amount)}, "
                    f"but {bound_name} is {format_amount(resource, bound[resource])}",
                    "Lower the first, or raise the second.",
                )
