"""The differences in a queue's resource maps."""

import re
from collections.abc import Iterator

from scheduler.config.document import Document
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.schema import QueueResources
from scheduler.config.tree import Placed
from scheduler.config.yunikorn.difference import Difference, mapping_at
from scheduler.model.resources import CPU, Resources, canonical_name

_QUANTITY = re.compile(r"[0-9]+\s*(?:[kMGTPE]|[KMGTPE]i|(?P<thousandths>m))?")
_CPU = Difference(
    "counts cores only as vcore, so cpu has no effect", "reads cpu as vcore", "remove this key"
)
_ZERO_MAX = Difference(
    "discards a max that has only zeros, so it limits nothing",
    "forbids these resources",
    "remove this max",
)


def compare(queue: Placed, doc: Document) -> Iterator[Finding]:
    config = queue.config
    yield from _compare_pair(config.resources, queue.at("resources"), doc)
    if config.childtemplate and config.is_parent:
        at = queue.at("childtemplate", "resources")
        yield from _compare_pair(config.childtemplate.resources, at, doc)
    for index, limit in enumerate(config.limits):
        at = (*queue.limits_location, index, "maxresources")
        yield from _compare_map(limit.maxresources, at, doc)


def _compare_pair(resources: QueueResources, at: Location, doc: Document) -> Iterator[Finding]:
    yield from _compare_map(resources.guaranteed, (*at, "guaranteed"), doc)
    yield from _compare_map(resources.max, (*at, "max"), doc)
    is_all_read = len(resources.max) == len(mapping_at(doc, (*at, "max")))
    if resources.max and is_all_read and not any(resources.max.values()):
        yield _ZERO_MAX.at((*at, "max"))


def _compare_map(amounts: Resources, at: Location, doc: Document) -> Iterator[Finding]:
    for name, text in mapping_at(doc, at).items():
        amount = amounts.get(canonical_name(name))
        if amount is not None and not _is_quantity(name, str(text)):
            same = f"vcore: {amount}m" if canonical_name(name) == CPU else f"{name}: {amount}"
            yield Difference(
                f"refuses the file, because {name} cannot be {describe(text)}",
                "takes any Kubernetes quantity",
                f"write {describe(same)}, which both read alike",
            ).at((*at, name))
        elif name == CPU:
            yield _CPU.at((*at, name))


def _is_quantity(name: str, text: str) -> bool:
    match = _QUANTITY.fullmatch(text.strip())
    return match is not None and (name == "vcore" or not match["thousandths"])
