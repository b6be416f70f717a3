"""`fairlead apps`."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from scheduler.cli.client.session import IN_PARTITION, Session
from scheduler.cli.views.output import Fetched, View
from scheduler.cli.views.queues import naming_queue
from scheduler.cli.views.text import (
    Cell,
    Look,
    Style,
    Styled,
    amount,
    duration,
    shown_resources,
    title,
)

PATH = f"{IN_PARTITION}/applications/active"


def view(
    namespace: str | None, filters: Mapping[str, object], chosen: Sequence[str] | None
) -> View:
    def fetch(session: Session, limit: int | None) -> Fetched:
        with naming_queue(filters.get("queue")):
            page = session.page(PATH, namespace=namespace, pods="false", limit=limit, **filters)
        return Fetched.of(page, itemgetter("namespace", "applicationID"))

    where = f" in namespace {namespace}. -A looks in all" if namespace else ""
    return View(fetch, partial(render, not namespace, chosen), f"No apps found{where}.")


def render(all_namespaces: bool, chosen: Sequence[str] | None, apps: Any, look: Look) -> list[str]:
    if not apps:
        return []
    resources = shown_resources(chosen, {n for app in apps for n in app.get("usedResource", ())})
    first, now = ["NAMESPACE"] * all_namespaces, time.time()
    figures = ["BOUND", "WAITING", *map(title, resources), "AGE"]
    headers = [*first, "APP", "QUEUE", "USER", *figures, "REASON"]
    rows = [_row(app, resources, now)[not all_namespaces :] for app in apps]
    return look.table(headers, rows, numbers=range(len(first) + 3, len(headers) - 1))


def _row(app: Any, resources: list[str], now: float) -> list[Cell]:
    used, reasons = app.get("usedResource", {}), app.get("waitingReasons", {})
    submitted = app.get("submissionTime")
    commonest = ",".join(sorted(reasons, key=reasons.get, reverse=True))
    return [
        app["namespace"],
        app["applicationID"],
        app["queueName"],
        app.get("user") or "-",
        str(app.get("boundPods", 0)),
        str(app.get("waitingPods", 0)),
        *[amount(name, used.get(name, 0)) for name in resources],
        duration(now - submitted / 1e9) if submitted else "-",
        Styled(commonest, Style.WARNING) if reasons else "-",
    ]
