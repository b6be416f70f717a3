"""The tables of `simulate` and `plan`."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import TypeVar

from scheduler.cli.views.sheets import SIDES, Sheet, Summary, some
from scheduler.cli.views.text import amount, counted, duration
from scheduler.simulator.outcome import Eviction, Outcome, Placement, QueueState, Waiting

_Row = Placement | Waiting | Eviction
Row = TypeVar("Row", bound=_Row)


def simulation(outcome: Outcome) -> Summary:
    placed, waiting = counted(len(outcome.placements), "pod"), len(outcome.pending)
    sheets = [
        _placements("Placed", outcome.placements),
        _evictions("Evicted", outcome.evictions),
        _waiting("Waiting", outcome.pending),
        _queues(outcome.queues),
    ]
    return Summary(
        sheets, [f"{placed} placed, {waiting:,} waiting, {len(outcome.evictions):,} evicted."]
    )


def plan(outcome: Outcome, without: Outcome) -> Summary:
    starts, victims = _names(without.placements), _names(without.evictions)
    reasons = {(_name(each), each.queue, each.reason) for each in without.pending}
    waiting = [e for e in outcome.pending if (_name(e), e.queue, e.reason) not in reasons]
    spared = victims - _names(outcome.evictions)
    sheets = [
        _placements("Would start", _other_than(outcome.placements, starts)),
        _evictions("Would be preempted", _other_than(outcome.evictions, victims)),
        _evictions("Would be spared", [e for e in without.evictions if _name(e) in spared]),
        _waiting("Would wait, unlike now or for another reason", waiting),
        _queues(outcome.queues),
    ]
    notes = [f"With the change: {_totals(outcome)}.", f"Without it: {_totals(without)}."]
    return Summary(sheets, notes)


def comparison(first: Outcome, second: Outcome) -> Summary:
    tallies = [
        Counter(each.queue or "-" for each in rows)
        for pair in ((o.placements, o.pending, o.evictions) for o in (first, second))
        for rows in pair
    ]
    by_queue = [
        [queue, *(f"{tallies[n + side][queue]:,}" for n in range(3) for side in (0, 3))]
        for queue in sorted({queue for tally in tallies for queue in tally})
    ]
    headers = [f"{word} {side}" for word in ("PLACED", "WAITING", "EVICTED") for side in "AB"]
    a, b = _fates(first), _fates(second)
    differing = [
        [name, a.get(name, "stays"), b.get(name, "stays")]
        for name in a | b
        if a.get(name) != b.get(name)
    ]
    sheets = [
        Sheet("Pods that fare differently", ["POD", "A", "B"], differing),
        Sheet("Queues", ["QUEUE", *headers], by_queue, range(1, 7)),
    ]
    return Summary(sheets, [f"{SIDES[0]}: {_totals(first)}.", f"{SIDES[1]}: {_totals(second)}."])


def _fates(outcome: Outcome) -> dict[str, str]:
    return (
        {_name(each): f"placed in {each.queue}" for each in outcome.placements}
        | {_name(each): f"waits ({each.reason})" for each in outcome.pending}
        | {_name(each): f"evicted ({each.cause})" for each in outcome.evictions}
    )


def _totals(outcome: Outcome) -> str:
    numbers = len(outcome.placements), len(outcome.pending), len(outcome.evictions)
    return "{:,} placed, {:,} waiting, {:,} evicted".format(*numbers)


def _placements(title: str, placements: Iterable[Placement]) -> Sheet:
    rows = [[_name(each), each.queue, each.node, duration(each.after)] for each in placements]
    return Sheet(title, ["POD", "QUEUE", "NODE", "AFTER"], rows)


def _evictions(title: str, evictions: Iterable[Eviction]) -> Sheet:
    rows = [[_name(e), e.queue, e.node, duration(e.after), e.message] for e in evictions]
    return Sheet(title, ["POD", "QUEUE", "NODE", "AFTER", "WHY"], rows)


def _waiting(title: str, pending: Iterable[Waiting]) -> Sheet:
    alike: dict[tuple[str, str, str], list[str]] = {}
    for each in pending:
        alike.setdefault((each.queue or "-", each.reason, each.message), []).append(_name(each))
    rows = [[some(names), *cause] for cause, names in alike.items()]
    return Sheet(title, ["PODS", "QUEUE", "REASON", "WHY"], rows)


def _queues(queues: Iterable[QueueState]) -> Sheet:
    rows = []
    for each in queues:
        if each.draining:
            rows.append([each.queue, "draining: its pods stay, and it takes no new apps"])
        for name in each.over_max:
            used, most = amount(name, each.used[name]), amount(name, each.max[name])
            rows.append([each.queue, f"over its max: {used} of {most} {name}"])
    return Sheet("Queues", ["QUEUE", "STATE"], rows)


def _name(row: _Row) -> str:
    return f"{row.namespace}/{row.pod}"


def _names(rows: Iterable[_Row]) -> set[str]:
    return set(map(_name, rows))


def _other_than(rows: Iterable[Row], names: Container[str]) -> list[Row]:
    return [row for row in rows if _name(row) not in names]
