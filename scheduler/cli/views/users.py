"""`fairlead users`."""

from collections.abc import Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from scheduler.cli.client.session import IN_PARTITION, Session
from scheduler.cli.views.output import Fetched, View
from scheduler.cli.views.text import Cell, Look, Style, Styled, out_of, shown_resources, title
from scheduler.model.resources import canonical_name

_KINDS = ("user", "group")
_APPS = "apps"


def view(part_of_name: str | None, chosen: Sequence[str] | None) -> View:
    def fetch(session: Session, limit: int | None) -> Fetched:
        data, more = {}, 0
        for kind in _KINDS:
            page = session.page(f"{IN_PARTITION}/usage/{kind}s", q=part_of_name, limit=limit)
            data[f"{kind}s"], left_out = Fetched.of(page, itemgetter(f"{kind}Name"))
            more += left_out
        return Fetched(data, more)

    return View(fetch, partial(render, chosen), "No users or groups with pods found.")


def render(chosen: Sequence[str] | None, data: Any, look: Look) -> list[str]:
    found = [
        (kind, holder[f"{kind}Name"], level)
        for kind in _KINDS
        for holder in data[f"{kind}s"]
        for level in _telling_levels(holder["queues"])
    ]
    if not found:
        return []
    keys = ("resourceUsage", "maxResources")
    present = {name for *_, level in found for key in keys for name in level.get(key, ())}
    resources = shown_resources(chosen, present)
    headers = ["KIND", "NAME", "QUEUE", "APPS", *map(title, resources), "NEAREST LIMIT"]
    rows = [[kind, name, *_cells(level, resources, look)] for kind, name, level in found]
    return look.table(headers, rows, numbers=range(3, len(headers) - 1))


def _telling_levels(level: Any) -> Iterator[Any]:
    """Those with a limit, and the leaves. The others only add these up."""
    children = level.get("children", ())
    if not children or "maxResources" in level or "maxApplications" in level:
        yield level
    for child in children:
        yield from _telling_levels(child)


def _cells(level: Any, resources: list[str], look: Look) -> list[Cell]:
    used = level.get("resourceUsage", {}) | {_APPS: len(level.get("runningApplications", ()))}
    limits = dict(level.get("maxResources", {}))
    if most_apps := level.get("maxApplications"):
        limits[_APPS] = most_apps
    usage = Styled("-", Style.DIM)
    if shares := {name: used.get(name, 0) / most for name, most in limits.items() if most}:
        name = max(shares, key=shares.__getitem__)
        usage = look.gauge(used.get(name, 0), limits[name], f" of {canonical_name(name)}")
    return [level["queuePath"], *(out_of(n, used, limits) for n in (_APPS, *resources)), usage]
