"""Warnings: what is valid, but probably not what its author meant."""

from collections.abc import Callable, Iterator
from typing import Any

from scheduler.config.acl import WILDCARD, Acl
from scheduler.config.names import ROOT, looks_like_regex
from scheduler.config.problems import Finding, Location, closest, describe, suggest
from scheduler.config.properties import PROPERTY_KEYS
from scheduler.config.schema import DEFAULT_PARTITION, Partition, QueueFile
from scheduler.config.tree import place_queues
from scheduler.model.resources import CPU, MEMORY, PODS, parse_quantity

_SIZES = (MEMORY, "ephemeral-storage")
_GPU = "nvidia.com/gpu"
_USUAL_RESOURCES = ("vcore", CPU, PODS, *_SIZES, _GPU)
_NICKNAMES = {"gpu": _GPU, "gpus": _GPU, "mem": MEMORY, "ram": MEMORY, "cores": "vcore"}
_SMALLEST_LIKELY_SIZE = 2**20


def advise(file: QueueFile, written: Any) -> Iterator[Finding]:
    """`written` is the data that `file` was read from. It alone has the original spellings."""
    for index, partition in enumerate(file.partitions):
        yield from _advise_on_partition(partition, ("partitions", index))
    yield from _advise_on_text(written, ())


def _advise_on_partition(partition: Partition, at: Location) -> Iterator[Finding]:
    if partition.name != DEFAULT_PARTITION:
        yield Finding(
            (*at, "name"),
            f"the partition {describe(partition.name)} is not used",
            "Every node and pod belongs to the partition 'default'.",
        )
        return
    queues = place_queues(partition, at)
    if all(queue.config.submitacl == queue.config.adminacl == Acl() for queue in queues):
        yield Finding(
            (*at, "queues"),
            "no queue has an ACL, so nobody may submit",
            'Add submitacl to the queues. `submitacl: "*"` on root admits everybody.',
        )
    for queue in queues:
        if queue.config.childtemplate and not queue.config.is_parent:
            yield Finding(
                queue.at("childtemplate"),
                "a leaf does not use its child template",
                "Give the queue `parent: true`.",
            )
        if queue.path == f"{ROOT}.{ROOT}":
            yield Finding(
                queue.at("name"),
                "this queue is root.root, not the root",
                "The root must be the only item in the partition's queues. Check the indentation.",
            )


def _advise_on_text(written: Any, at: Location) -> Iterator[Finding]:
    for step, value in written.items() if isinstance(written, dict) else enumerate(written):
        if value and step in _ADVISERS:
            yield from _ADVISERS[step](value, (*at, step))
        elif isinstance(value, dict | list):
            yield from _advise_on_text(value, (*at, step))


def _advise_on_resource_names(written: dict[str, str], at: Location) -> Iterator[Finding]:
    for name in written:
        if name in _USUAL_RESOURCES or name.startswith("hugepages-"):
            continue
        # Extended resources have a domain and can be called anything, so only a near miss counts.
        extended = "/" in name
        match = _NICKNAMES.get(name.lower()) or closest(
            name, _USUAL_RESOURCES, cutoff=0.92 if extended else 0.7
        )
        if match or not extended:
            yield Finding(
                (*at, name),
                f"{describe(name)} does not look like a resource that pods ask for",
                f"Did you mean {match!r}?" if match else f"Extended resources look like {_GPU}.",
            )


def _advise_on_amounts(written: dict[str, str], at: Location) -> Iterator[Finding]:
    yield from _advise_on_resource_names(written, at)
    for name in _SIZES:
        text = written.get(name, "0").strip()
        if text.endswith("m"):
            message = f"{describe(text)} is in thousandths of a byte"
            yield Finding((*at, name), message, f"Did you mean {text[:-1]}Mi?")
        elif text.isdigit() and 0 < parse_quantity(text) < _SMALLEST_LIKELY_SIZE:
            message = f"{describe(text)} is in bytes"
            yield Finding((*at, name), message, f"Did you mean {text}Mi or {text}Gi?")


def _advise_on_properties(written: dict[str, str], at: Location) -> Iterator[Finding]:
    for key in written:
        if key not in PROPERTY_KEYS:
            message = f"the property {describe(key)} is unknown and has no effect"
            yield Finding((*at, key), message, suggest(key, PROPERTY_KEYS))


def _advise_on_acl(text: str, at: Location) -> Iterator[Finding]:
    if ", " in text:
        yield Finding(
            at,
            f"in {describe(text)}, the names after the space are groups",
            "If they are users, remove the space. If they are groups, remove the comma.",
        )
    if any(WILDCARD in names and names != WILDCARD for names in text.split()):
        yield Finding(
            at, f"the * in {describe(text)} matches nobody", "It counts only as a whole list."
        )


def _advise_on_filter(written: dict[str, Any], at: Location) -> Iterator[Finding]:
    for key in ("users", "groups"):
        entries = written.get(key) or ()
        for index, entry in enumerate(entries if len(entries) > 1 else ()):
            if looks_like_regex(entry):
                yield Finding(
                    (*at, key, index),
                    f"{describe(entry)} is compared letter by letter",
                    "Only a list's sole entry can be a regex. Join the entries with |.",
                )


_ADVISERS: dict[object, Callable[[Any, Location], Iterator[Finding]]] = {
    "guaranteed": _advise_on_amounts,
    "max": _advise_on_amounts,
    "maxresources": _advise_on_amounts,
    "resourceweights": _advise_on_resource_names,
    "properties": _advise_on_properties,
    "submitacl": _advise_on_acl,
    "adminacl": _advise_on_acl,
    "filter": _advise_on_filter,
}
