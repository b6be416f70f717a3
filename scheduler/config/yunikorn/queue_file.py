"""The differences in a queue file. Models hold what it means here, the document what it says."""

from collections.abc import Iterator

from scheduler.config.document import Document
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.schema import DEFAULT_PARTITION, Partition, QueueFile
from scheduler.config.settings import Settings
from scheduler.config.tree import Placed, place_queues
from scheduler.config.yunikorn import access, amounts, properties, rules
from scheduler.config.yunikorn.difference import Difference, mapping_at, text_at

APP_COUNT = Difference(
    "counts a namespace's pods that have no app id as one app",
    "counts one app for each controller or bare pod",
    "give those pods one yunikorn.apache.org/app-id label",
)
_OVERTAKING = Difference(
    "lets a sibling without a guarantee go before this queue while it is below its guarantee",
    "serves the queues below their guarantee first",
)
_VICTIMS = Difference(
    "deletes victims to meet a guarantee, even if that takes their queue below its own",
    "keeps the victims' guarantee, disruption budgets and gangs, so it may preempt less",
)
_QUOTA_VICTIMS = Difference(
    "deletes the pods above a max, whatever their disruption budgets and gangs",
    "evicts them within their budgets, and does not break a gang",
)
_PACKING = Difference(
    "always takes the fullest node",
    "ranks nodes by preferred affinities, soft spreading and PreferNoSchedule taints first",
    "remove those from the pods and nodes",
)
_CPU_WEIGHT = Difference(
    "gives cpu no weight, since it knows only vcore", "weighs it as vcore", "set it to 0"
)
_LOST_TEMPLATE = Difference(
    "passes an ancestor's child template to this queue only until the first reload",
    "always passes it on",
    "give the template only to the queues that should use it",
)


def compare_queue_file(settings: Settings, file: QueueFile, doc: Document) -> Iterator[Finding]:
    for index, partition in enumerate(file.partitions):
        if partition.name == DEFAULT_PARTITION:
            yield from _compare_partition(partition, ("partitions", index), doc, settings)


def _compare_partition(
    partition: Partition, at: Location, doc: Document, settings: Settings
) -> Iterator[Finding]:
    queues = place_queues(partition, at)
    hosts = rules.hosts_of_created_queues(partition.placementrules, queues)
    yield from _compare_policies(partition, at, doc)
    yield from rules.compare(partition.placementrules, (*at, "placementrules"), queues[0], doc)
    yield from properties.compare(queues, hosts, doc, settings)
    for queue in queues:
        yield from amounts.compare(queue, doc)
        yield from access.compare(queue, doc)
        inherits = any(above.config.childtemplate for above in queue.ancestors())
        if queue in hosts and inherits and not queue.config.childtemplate:
            yield _LOST_TEMPLATE.at(queue.at("name"))
    yield from _OVERTAKING.once(list(_overtaken_guarantees(queues, hosts)))
    if partition.preemption.enabled:
        yield from _VICTIMS.once([at for queue in queues for at in _guarantees(queue, hosts)])
    if not settings.unique_app_ids:
        yield from APP_COUNT.once([at for queue in queues for at in _app_counts(queue, hosts)])


def _compare_policies(partition: Partition, at: Location, doc: Document) -> Iterator[Finding]:
    resolver_at = (*at, "usergroupresolver", "type")
    resolver = text_at(doc, resolver_at)
    if resolver == "ldap":
        yield Difference(
            "looks up missing groups in LDAP",
            "refuses the file",
            "remove the resolver, and have the cluster's authentication supply the groups",
        ).at(resolver_at)
    elif resolver not in ("", "os"):
        there = f"reads {describe(resolver)} as no resolver"
        yield Difference(there, "refuses the file", "remove the resolver").at(resolver_at)
    if partition.nodesortpolicy.type == "binpacking":
        yield _PACKING.at((*at, "nodesortpolicy", "type"))
    weights_at = (*at, "nodesortpolicy", "resourceweights")
    if "cpu" in mapping_at(doc, weights_at) and partition.nodesortpolicy.resourceweights.get("cpu"):
        yield _CPU_WEIGHT.at((*weights_at, "cpu"))
    if partition.preemption.quotapreemptionenabled:
        yield _QUOTA_VICTIMS.at((*at, "preemption", "quotapreemptionenabled"))


def _has_guarantee(queue: Placed) -> bool:
    return any(queue.config.resources.guaranteed.values())


def _guarantees(queue: Placed, hosts: set[Placed]) -> Iterator[Location]:
    if _has_guarantee(queue):
        yield queue.at("resources", "guaranteed")
    template = queue.config.childtemplate
    if template and hosts and any(template.resources.guaranteed.values()):
        yield queue.at("childtemplate", "resources", "guaranteed")


def _overtaken_guarantees(queues: list[Placed], hosts: set[Placed]) -> Iterator[Location]:
    for parent in queues:
        children = parent.children.values()
        if parent in hosts or not all(map(_has_guarantee, children)):
            yield from (q.at("resources", "guaranteed") for q in children if _has_guarantee(q))


def _app_counts(queue: Placed, hosts: set[Placed]) -> Iterator[Location]:
    config = queue.config
    if config.maxapplications:
        yield queue.at("maxapplications")
    if config.childtemplate and hosts and config.childtemplate.maxapplications:
        yield queue.at("childtemplate", "maxapplications")
    for index, limit in enumerate(config.limits):
        if limit.maxapplications:
            yield (*queue.limits_location, index, "maxapplications")
