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
    for repeat in document.repeated_keys:
        yield Problem(
            repeat.line,
            _path(document, repeat.location),
            "this key is repeated",
            "Keep one of the two. A new list item starts with a dash.",
        )


def _path(document: Document, location: Location) -> str:
    """Such as `root.etl > limits[0].users`, or `partitions[0].name` outside the queues."""
    end = 2
    names = []
    while location[:1] == ("partitions",) and location[end : end + 1] == ("queues",):
        queue, _ = document.find(location[: end + 2])
        if len(location) < end + 2 or not isinstance(location[end + 1], int):
            break
        names.append(_written_name(queue) or f"[{location[end + 1]}]")
        end += 2
    if not names:
        return _dotted(location)
    top_queues, _ = document.find(location[:3])
    if names[0] != ROOT or len(top_queues) > 1:
        names.insert(0, ROOT)
    partition = _dotted(location[:2]) if len(document.value["partitions"]) > 1 else ""
    return " > ".join(filter(None, (partition, ".".join(names), _dotted(location[end:]))))


def _written_name(queue: object) -> str:
    name = queue.get("name") if isinstance(queue, dict) else None
    return shorten(name).lower() if isinstance(name, str) else ""


def _dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{shorten(step)}" for step in location)
    return "".join(steps).removeprefix(".")
