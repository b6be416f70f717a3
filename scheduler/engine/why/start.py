"""When a waiting pod or gang will start, as far as the ends of running pods tell."""

import math
from collections.abc import Sequence

from scheduler.engine.engine import Engine
from scheduler.engine.reservations.book import Reservation
from scheduler.engine.reservations.forecast import Forecaster
from scheduler.engine.reservations.heads import nodes_for
from scheduler.engine.why.explanation import Start
from scheduler.model.refusal import APPS
from scheduler.queues.gang import Want, demand_of
from scheduler.queues.headroom import find_shortages, totals_by_account

_NODES_NAMED = 3
_NO_END = "it waits on pods that have no deadline"


def promised(own: Reservation) -> Start:
    names = sorted(host.name for host in own.hosts)
    where = ", ".join(names[:_NODES_NAMED])
    where += f" and {len(names) - _NODES_NAMED:,} more nodes" * (len(names) > _NODES_NAMED)
    held = f"Room is reserved for it on {where}"
    if own.start == math.inf:
        return Start(kind="unknown", text=f"{held}, but {_NO_END}.")
    return Start(kind="reserved", at=own.start, text=f"{held}.")


def estimated(engine: Engine, wants: Sequence[Want], own: Reservation | None) -> Start:
    """For one that has reserved no nodes, and at most quota."""
    start = _earliest(engine, wants)
    held = (
        f"Room is reserved for it in {', '.join(each.name for each in own.room)}. " if own else ""
    )
    return start.model_copy(update={"text": held + start.text})


def _earliest(engine: Engine, wants: Sequence[Want]) -> Start:
    """Whoever is ahead may take the room that this counts on."""
    demand = demand_of(wants)
    shortages, nodes = list(find_shortages(demand)), nodes_for(engine.fit, wants)
    never = Start(kind="unknown", text="The end of no running pod would start it.")
    if nodes is None or any(each.is_for_ever for each in shortages):
        return never
    if any(each.resource == APPS for each in shortages):
        return Start(kind="unknown", text="It waits for a whole app to end.")
    forecaster = Forecaster(engine.ledger, engine.fit, engine.ends)
    asked = totals_by_account(demand)
    with engine.book.lifted(engine.book.on_nodes):
        on_nodes = forecaster.on_nodes(wants, nodes)
    if on_nodes is None:
        return never
    waits = [on_nodes.wait.until]
    waits += [forecaster.in_quota({s.account: asked[s.account]}).wait.until for s in shortages]
    reserved = map(engine.book.by_account.get, (*on_nodes.room, *(a for a in asked if a.withheld)))
    at = max([*waits, *(each.start for each in reserved if each)])
    if math.isinf(at):
        return Start(kind="unknown", text=f"{_NO_END.capitalize()}.") if at > 0 else never
    text = "That is if the running pods use all their time. Work ahead of it may take the room."
    return Start(kind="not-before", at=at, text=text)
