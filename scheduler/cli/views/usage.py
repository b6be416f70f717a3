"""`fairlead usage`."""

import time
from collections.abc import Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from scheduler.cli.client.session import Session
from scheduler.cli.views.output import Fetched, View
from scheduler.cli.views.text import Look, duration, shown_resources, title
from scheduler.model.resources import CPU, canonical_name, is_counted

_GIB = 2**30


def view(by_user: bool, part_of_name: str | None, chosen: Sequence[str] | None) -> View:
    kind = "user" if by_user else "queue"

    def fetch(session: Session, limit: int | None) -> Fetched:
        page = session.page(f"/fairlead/hours/{kind}s", q=part_of_name, limit=limit)
        return Fetched.of(page, itemgetter(kind))

    return View(fetch, partial(render, by_user, chosen), f"No {kind}s with past usage found.")


def render(by_user: bool, chosen: Sequence[str] | None, data: Any, look: Look) -> list[str]:
    if by_user:
        found = [([user["user"], each["queue"]], each) for user in data for each in user["queues"]]
    else:
        found = [([each["queue"]], each) for each in data]
    if not found:
        return []
    present = {name for _, each in found for name in each["resourceHours"]}
    resources = [canonical_name(name) for name in shown_resources(chosen, present)]
    columns = [("resourceHours", name, "HOURS") for name in resources]
    if any("recentAverage" in each for _, each in found):
        columns += [("recentAverage", name, "RECENT") for name in resources]
    names = ["USER", "QUEUE"] if by_user else ["QUEUE"]
    headers = [*names, *(_header(name, word) for _, name, word in columns), "OVER"]
    now = time.time()
    rows = [
        [
            *labels,
            *(_number(name, each.get(key)) for key, name, _ in columns),
            duration(now - each["since"]),
        ]
        for labels, each in sorted(found, key=itemgetter(0))
    ]
    return look.table(headers, rows, numbers=range(len(names), len(headers)))


def _is_in_bytes(resource: str) -> bool:
    return resource != CPU and not is_counted(resource)


def _header(resource: str, word: str) -> str:
    return f"{title(resource)}{' GiB' * _is_in_bytes(resource)} {word}"


def _number(resource: str, amounts: dict[str, float] | None) -> str:
    if amounts is None:
        return "-"
    return f"{amounts.get(resource, 0) / (_GIB if _is_in_bytes(resource) else 1):,.2f}"
