"""The differences in queue properties."""

import re
from collections.abc import Iterator

from scheduler.config.document import Document
from scheduler.config.problems import Finding, Location, describe
from scheduler.config.properties import PROPERTY_KEYS, Properties
from scheduler.config.settings import Settings
from scheduler.config.tree import Placed
from scheduler.config.yunikorn.difference import Difference, mapping_at

_FIELDS = dict(zip(PROPERTY_KEYS, Properties.model_fields, strict=True))
_SORT, _BACKOFF = "application.sort.policy", "application.unschedasks.backoff"
_DEFAULTS = {
    _SORT: "fifo",
    "application.sort.priority": "enabled",
    "priority.policy": "default",
    "priority.offset": "0",
    "preemption.policy": "default",
    "preemption.delay": "30s",
    "quota.preemption.delay": "0s",
    _BACKOFF: "0",
    f"{_BACKOFF}.delay": "30s",
}
# Those that a created leaf inherits and acts on.
_INHERITED = (_SORT, "application.sort.priority", "preemption.policy", "preemption.delay")
_PADDED_NUMBER = re.compile(r"[+-]?0[0-9]{1,9}")
_FAIR_GANGS = Difference("rejects gangs in a fair queue", "places them")


def compare(
    queues: list[Placed], hosts: set[Placed], doc: Document, settings: Settings
) -> Iterator[Finding]:
    fair = []
    for queue in queues:
        places = [(queue.config.properties, queue.at("properties"))]
        if queue.config.childtemplate and queue.config.is_parent:
            at = queue.at("childtemplate", "properties")
            places.append((queue.config.childtemplate.properties, at))
        for read, at in places:
            for key, text in mapping_at(doc, at).items():
                if difference := _of_value(key, text, read):
                    yield difference.at((*at, key))
                elif key == _SORT and read.fair_apps:
                    fair.append((*at, key))
    if not settings.disable_gang_scheduling:
        yield from _FAIR_GANGS.once(fair)
    yield from _compare_heredity([queue for queue in queues if queue in hosts])


def _of_value(key: str, text: object, read: Properties) -> Difference | None:
    if key == "preemption.withinqueue" and read.preempts_within:
        return Difference(
            "ignores this key", "lets pods preempt within their queue", "remove the key"
        )
    if key == "fairshare.halflife" and read.half_life:
        return Difference("ignores this key", "orders by past usage too", "remove the key")
    if key not in _DEFAULTS or isinstance(text, dict | list):
        return None
    if _FIELDS[key] not in read.model_fields_set:
        is_number = _DEFAULTS[key] == "0" and _PADDED_NUMBER.fullmatch(str(text))
        meant = str(int(str(text))) if is_number else _DEFAULTS[key]
        there = f"reads {describe(text)} as {meant}"
        return Difference(there, "refuses the file", f"write {meant}")
    if key == _SORT and read.fair_apps and text != "fair":
        there = f"reads {describe(text)} as fifo, since case counts"
        return Difference(there, "reads it as fair", "write fifo")
    if key == _BACKOFF and read.backoff_asks:
        return Difference(
            "pauses a whole app after this many pods found no node",
            "never pauses an app: it retries a refused pod when it may fit",
        )
    return None


def _compare_heredity(hosts: list[Placed]) -> Iterator[Finding]:
    reported: set[Location] = set()
    for host in hosts:
        lineage = [host, *host.ancestors()]
        template = next(filter(None, (each.config.childtemplate for each in lineage)), None)
        for key in _INHERITED:
            field = _FIELDS[key]
            source = next(
                (q for q in lineage if field in q.config.properties.model_fields_set), None
            )
            if source is None or (template and field in template.properties.model_fields_set):
                continue
            passed = getattr(Properties().inheriting(source.config.properties), field)
            at = source.at("properties", key)
            if passed != Properties.model_fields[field].default and at not in reported:
                reported.add(at)
                yield Difference(
                    f"does not pass this on to the queues that rules create below {host.path}",
                    "passes it on",
                    f"put `{key}: {_DEFAULTS[key]}` into the properties of their childtemplate",
                ).at(at)
