"""Turns locations in a queue file into the lines and paths that people read."""

from collections.abc import Iterable

from scheduler.config.document import Document
from scheduler.config.names import ROOT
from scheduler.config.problems import Finding, Location, Problem, shorten
from scheduler.model.resources import CPU


def locate(document: Document, finding: Finding) -> Problem:
    location = finding.location
    if location[-1:] == (CPU,):
        # Models know only the canonical name, and the file may have used the other.
        holder, _ = document.find(location[:-1])
        if isinstance(holder, dict) and CPU not in holder:
            location = (*location[:-1], "vcore")
    _, line = document.find(location)
    return Problem(line, _path(document, location), finding.message, finding.hint)


def repeated_keys(document: Document) -> Iterable[Problem]:
    for location, line in document.repeated_keys:
        yield Problem(
            line,
            _path(document, location),
            "this key is repeated",
            "Keep one of the two. A new list item starts with a dash.",
        )


def _path(document: Document, location: Location) -> str:
    """Such as `root.etl > limits[0].users`, or `partitions[0].name` outside the queues."""
    end = 2
    names = []
    while location[:1] == ("partitions",) and location[end : end + 1] == ("queues",):
        index = location[end + 1] if len(location) > end + 1 else None
        if not isinstance(index, int):
            break
        end += 2
        names.append(_written_name(document.find(location[:end])[0]) or f"[{index}]")
    if not names:
        return _dotted(location)
    if names[0] != ROOT or _has_several(document, location[:3]):
        names.insert(0, ROOT)
    partition = _dotted(location[:2]) if _has_several(document, location[:1]) else ""
    return " > ".join(filter(None, (partition, ".".join(names), _dotted(location[end:]))))


def _has_several(document: Document, location: Location) -> bool:
    items, _ = document.find(location)
    return isinstance(items, list) and len(items) > 1


def _written_name(queue: object) -> str:
    name = queue.get("name") if isinstance(queue, dict) else None
    return shorten(name).lower() if isinstance(name, str) else ""


def _dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{shorten(step)}" for step in location)
    return "".join(steps).removeprefix(".")
