"""`fairlead queues`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from scheduler.cli.client.errors import CommandError
from scheduler.cli.client.session import IN_PARTITION, Session
from scheduler.cli.views.output import Fetched, View
from scheduler.cli.views.text import (
    Cell,
    Look,
    Style,
    Styled,
    amount,
    as_served,
    title,
)
from scheduler.model.resources import CPU, MEMORY, PODS, canonical_name

_TREE = f"{IN_PARTITION}/queues"
_AMOUNTS = ("allocatedResource", "guaranteedResource", "maxResource", "pendingResource")


def view(top: str | None, resources: Sequence[str]) -> View:
    def fetch(session: Session, _: int | None) -> Fetched:
        if not top:
            return Fetched(session.get(_TREE))
        path = quote(top, safe="", errors="surrogateescape")
        with naming_queue(top):
            return Fetched(session.get(f"{IN_PARTITION}/queue/{path}", subtree="true"))

    return View(fetch, partial(render, resources))


@contextmanager
def naming_queue(path: object) -> Iterator[None]:
    """The REST API keeps YuniKorn's message, which does not say which queue."""
    try:
        yield
    except CommandError as error:
        if str(error) != "Queue not found":
            raise
        hint = "" if str(path).lower().startswith("root.") else " A queue's path begins with root."
        raise CommandError(f"There is no queue {path}.{hint}") from None


def render(resources: Sequence[str], top: Any, look: Look) -> list[str]:
    queues = list(walk(top))
    lines: list[str] = []
    for resource in map(as_served, resources):
        headers = ("QUEUE", title(resource), "GUARANTEED", "MAX", "PENDING", "APPS", "USAGE")
        rows = [_row(queue, branch, resource, look) for queue, branch in queues]
        lines += ["", *look.table(headers, rows, numbers=range(1, 6))]
    return lines[1:]


def known_resources(session: Session) -> list[str]:
    """Those that a node offers, a queue limits or a pod asks for."""
    queues = walk(session.get(_TREE))
    named = {name for queue, _ in queues for key in _AMOUNTS for name in queue.get(key, ())}
    return sorted({CPU, MEMORY, PODS, *map(canonical_name, named)})


def check_resources(session: Session, chosen: Sequence[str]) -> None:
    """A misspelt name would show as a column of zeros."""
    known = known_resources(session)
    for name in chosen:
        if canonical_name(name) not in known:
            raise CommandError(f"This cluster has no {name}, only {', '.join(known)}.")


def walk(queue: Any, branch: str = "", stem: str = "") -> Iterator[tuple[Any, str]]:
    """Each queue, with the lines that lead to it."""
    yield queue, branch
    children = sorted(queue.get("children", ()), key=lambda each: each["queuename"])
    for child in children:
        fork, below = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        yield from walk(child, stem + fork, stem + below)


def _row(queue: Any, branch: str, resource: str, look: Look) -> list[Cell]:
    used, guaranteed, most, pending = (queue.get(key, {}).get(resource) for key in _AMOUNTS)
    name, used = queue["queuename"], used or 0
    if branch and look.has_graphics:
        name = branch + name.rpartition(".")[2]
    if most is not None:
        usage = look.gauge(used, most, " of max")
    else:
        # Borrowing beyond a guarantee is no cause for alarm.
        usage = look.gauge(used, guaranteed or 0, " of guarantee")
        usage = Styled(usage.text, Style.NAME) if guaranteed else usage
    if queue["status"] == "Draining":
        usage = Styled(f"{usage.text}, draining", usage.style)
    apps, most_apps = queue.get("runningApps", 0), queue.get("maxRunningApps")
    return [
        name,
        amount(resource, used),
        amount(resource, guaranteed),
        amount(resource, most),
        Styled(amount(resource, pending), Style.WARNING) if pending else "0",
        f"{apps}/{most_apps}" if most_apps else str(apps),
        usage,
    ]
