"""`fairlead nodes`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from scheduler.cli.client.session import IN_PARTITION, Session
from scheduler.cli.views.output import Fetched, View
from scheduler.cli.views.text import Cell, Look, Style, Styled, out_of, shown_resources, title
from scheduler.model.resources import PODS, canonical_name

PATH = f"{IN_PARTITION}/nodes"


def view(part_of_name: str | None, chosen: Sequence[str] | None) -> View:
    def fetch(session: Session, limit: int | None) -> Fetched:
        page = session.page(PATH, q=part_of_name, pods="false", limit=limit)
        return Fetched.of(page, itemgetter("nodeID"))

    return View(fetch, partial(render, chosen), "No nodes found.")


def render(chosen: Sequence[str] | None, nodes: Any, look: Look) -> list[str]:
    if not nodes:
        return []
    present = {name for node in nodes for name, n in node.get("capacity", {}).items() if n}
    resources = shown_resources(chosen, present) + [PODS] * (not chosen)
    headers = ["NODE", *map(title, resources), "FULLEST", "STATE"]
    rows = [_row(node, resources, look) for node in nodes]
    return look.table(headers, rows, numbers=range(1, len(resources) + 1))


def _row(node: Any, resources: list[str], look: Look) -> list[Cell]:
    capacity, used = node.get("capacity", {}), Counter(node.get("allocated"))
    used.update(node.get("occupied"))
    offered = [name for name in resources if capacity.get(name)]
    fullest = Styled("-", Style.DIM)
    if offered:
        name = max(offered, key=lambda each: used[each] / capacity[each])
        fullest = look.gauge(used[name], capacity[name], f" of {canonical_name(name)}")
    notes = ["cordoned"] * (not node["schedulable"]) + node.get("taints", [])
    return [
        node["nodeID"],
        *(out_of(name, used, capacity) if name in offered else "-" for name in resources),
        fullest,
        Styled(",".join(notes), Style.WARNING) if notes else "open",
    ]
