"""Rules that relate partitions and queues to one another."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from scheduler.config.document import Document
from scheduler.config.limit_checks import check_limits
from scheduler.config.names import ROOT
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.rule_checks import check_rules
from scheduler.config.schema import DEFAULT_PARTITION, Partition, QueueFile
from scheduler.config.tree import Placed, excesses, place_queues
from scheduler.model.resources import Resources


def check_file(file: QueueFile, document: Document) -> Iterator[Finding]:
    names = set()
    for index, partition in enumerate(file.partitions):
        at = ("partitions", index)
        if partition.name in names:
            yield Finding(
                (*at, "name"),
                f"a second partition is named {describe(partition.name)}",
                "Merge the two. Case is ignored, and a partition without a name is 'default'.",
            )
        names.add(partition.name)
        yield from _check_partition(partition, at, document)
    if DEFAULT_PARTITION not in names:
        yield Finding(
            ("partitions", 0, "name") if names else ("partitions",),
            "no partition is named 'default', so nothing could be scheduled",
            "Put the queues under `partitions:`, in an item with `name: default`.",
        )


def _check_partition(partition: Partition, at: Location, document: Document) -> Iterator[Finding]:
    queues = place_queues(partition, at)
    if partition.declares_root:
        yield from _check_root(queues[0], document)
    if partition.limits and partition.limits != partition.root.limits:
        yield Finding(
            (*at, "limits"),
            "the partition's limits differ from those of the root queue",
            "Both mean the same. Keep one list.",
            relies_on=(queues[0].limits_location,),
        )
    for queue in queues:
        yield from _check_against_parent(queue)
    yield from _check_resources(queues)
    yield from check_limits(queues)
    yield from check_rules(partition.placementrules, (*at, "placementrules"), queues[0])


def _check_root(root: Placed, document: Document) -> Iterator[Finding]:
    name, _ = document.find(root.at("name"))
    if name != ROOT:
        yield Finding(root.at("name"), f"the root is spelled {describe(name)}", "Write 'root'.")
    for key in ("guaranteed", "max"):
        if document.find(root.at("resources", key))[0] is not None:
            yield Finding(
                root.at("resources", key),
                f"the root queue cannot have a {key} amount",
                "The root is the whole cluster. Set resources on the queues below it.",
            )


def _check_against_parent(queue: Placed) -> Iterator[Finding]:
    parent = queue.parent
    if parent is None:
        return
    namesake = parent.children[queue.config.name]
    if namesake is not queue:
        yield Finding(
            queue.at("name"),
            f"{parent.path} has a second queue named {queue.config.name!r}",
            "Rename one of them. Case is ignored.",
            relies_on=(namesake.at("name"),),
        )
    own, allowed = queue.config.maxapplications, parent.config.maxapplications
    if allowed and not 0 < own <= allowed:
        yield Finding(
            queue.at("maxapplications"),
            f"maxapplications is {own or 'unlimited'}, but {parent.path} allows {allowed}",
            f"Set it to a positive number, at most {allowed}.",
        )


def _check_resources(queues: list[Placed]) -> Iterator[Finding]:
    promised_below: dict[Placed | None, Counter[str]] = defaultdict(Counter)
    for queue in reversed(queues):
        resources = queue.config.resources
        guaranteed_at = queue.at("resources", "guaranteed")
        own_max = [(resources.max, f"the max of {queue.path}")]
        maxes_above = [
            (above.config.resources.max, f"the max of {above.path}")
            for above in queue.ancestors()
            if above.config.resources.max
        ]
        yield from excesses(resources.guaranteed, guaranteed_at, own_max, "the guarantee")
        yield from excesses(resources.max, queue.at("resources", "max"), maxes_above, "the max")
        promised: Resources = promised_below.pop(queue, {})
        bounds = [(resources.guaranteed, f"the guarantee of {queue.path}"), *own_max, *maxes_above]
        yield from excesses(promised, guaranteed_at, bounds, "the sum of its children's guarantees")
        # A queue that promises nothing itself hands its children's promises up.
        has_guarantee = any(resources.guaranteed.values())
        promised_below[queue.parent].update(resources.guaranteed if has_guarantee else promised)
