"""The work that is next in each queue, and whether smaller pods could starve it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from scheduler.engine.seating import parts_of
from scheduler.model.account import Account, Holder
from scheduler.model.heap import Key
from scheduler.model.refusal import APPS, Shortage
from scheduler.model.resources import PODS, Resources
from scheduler.model.shape import Shape
from scheduler.nodes.columns import Mask
from scheduler.nodes.fit import Fit
from scheduler.queues.app import Cohort
from scheduler.queues.gang import Want, demand_of, wants_of
from scheduler.queues.headroom import find_shortages, totals_by_account
from scheduler.queues.lots import Blocker, Cause
from scheduler.queues.queue import Queue
from scheduler.queues.ranking import place_in_queue
from scheduler.queues.trackers import Route

_RIVALS_COMPARED = 8


class Head(NamedTuple):
    cohort: Cohort
    wants: Sequence[Want]
    # What it asks of each queue whose max it waits for. Empty if it waits for nodes.
    short: dict[Account, Resources]
    # Those that could hold one of its pods.
    nodes: Mask

    @property
    def leaf(self) -> Queue:
        return self.cohort.member.app.queue


class Rivals:
    """The heads, by what they wait for. Each list is in the order in which they are served."""

    def __init__(self, heads: Sequence[Head]) -> None:
        self.for_nodes = [head for head in heads if not head.short][:_RIVALS_COMPARED]
        self.in_leaf = {head.leaf: head for head in heads}
        self._for_quota: dict[Account, list[Head]] = {}
        for head in heads:
            for account in head.short:
                self._for_quota.setdefault(account, []).append(head)

    def for_quota(self, accounts: Iterable[Account]) -> list[Head]:
        lines = filter(None, map(self._for_quota.get, accounts))
        return [head for line in lines for head in line[:_RIVALS_COMPARED]]


def waiting_for_room(blockers: Iterable[Blocker]) -> list[Cohort]:
    """Not those that a user's or group's limit stops, or a number of apps."""
    return [cohort for each in blockers if _is_room(each.watched) for cohort in each.cohorts]


def by_queue(cohorts: Iterable[Cohort], at_most: int) -> Iterator[list[Cohort]]:
    """The first few of each queue that differ. Both are in the order of their turns."""
    lines: dict[Queue, list[Cohort]] = {}
    for cohort in cohorts:
        lines.setdefault(cohort.member.app.queue, []).append(cohort)
    for queue in sorted(lines, key=lambda leaf: [each.key for each in leaf.lineage[-2::-1]]):
        line = sorted(lines[queue], key=_place)
        firsts: dict[tuple[Shape, Route], Cohort] = {}
        for cohort in line:
            firsts.setdefault((cohort.shape, cohort.member.route), cohort)
            if len(firsts) == at_most:
                break
        yield list(firsts.values())


def as_head(fit: Fit, cohort: Cohort, known: dict[Shape, Mask | None]) -> Head | None:
    """None if it could never fit, or if it waits for something other than room."""
    wants, _ = wants_of(cohort)
    ask = cohort.asks.first()
    if ask.gang and ask.gang.hold_key(ask) in ask.gang.holds:
        return None
    demand = demand_of(wants)
    shortages = list(find_shortages(demand))
    for each in shortages:
        if each.resource == APPS or each.account.holder is not Holder.QUEUE or each.is_for_ever:
            return None
    if cohort.shape not in known:
        known[cohort.shape] = nodes_for(fit, wants)
    if (nodes := known[cohort.shape]) is None:
        return None
    asked = totals_by_account(demand) if shortages else {}
    return Head(cohort, wants, {each.account: asked[each.account] for each in shortages}, nodes)


def smallest_of(cohorts: Iterable[Cohort]) -> Resources:
    """Of each resource, the least that any of them asks for."""
    first, *others = map(dict, {cohort.shape.request for cohort in cohorts} or [()])
    return {name: min([n, *(each.get(name, 0) for each in others)]) for name, n in first.items()}


def could_starve(fit: Fit, head: Head, smallest: Resources) -> bool:
    """Not if nothing smaller waits, and the end of an average pod frees all that it lacks."""
    if len(head.wants) > 1:
        return True
    request = head.cohort.shape.request
    averages = [
        (name, amount, account.used.get(name, 0) / max(1, account.used.get(PODS, 0)))
        for account in head.short
        for name, amount in request
        if name in account.max and account.used.get(name, 0) + amount > account.max[name]
    ] or [
        (name, amount, fit.table.mean_per_pod(head.nodes, name))
        for name, amount in request
        if fit.table.most_free_among(head.nodes, name) < amount
    ]
    return not averages or any(n > min(mean, smallest.get(name, 0)) for name, n, mean in averages)


def _is_room(cause: Cause | None) -> bool:
    if not isinstance(cause, Shortage):
        return True
    account = cause.account
    return cause.resource != APPS and (account.holder is Holder.QUEUE or bool(account.withheld))


def _place(cohort: Cohort) -> tuple[Key, Key]:
    return place_in_queue(cohort.member.app), cohort.key


def nodes_for(fit: Fit, wants: Sequence[Want]) -> Mask | None:
    """None if the wants would not fit even on empty nodes."""
    nodes = None
    for shape, count in parts_of(wants):
        copies = fit.table.copies(shape, count, if_empty=True)
        if copies.sum() < count:
            return None
        nodes = copies > 0 if nodes is None else nodes | (copies > 0)
    return nodes
