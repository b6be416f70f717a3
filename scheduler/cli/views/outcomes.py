"""The tables of `simulate` and `plan`."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import TypeVar

from scheduler.cli.views.text import Look, Style, amount, counted, duration
from scheduler.simulator.outcome import Eviction, Outcome, Placement, QueueState, Waiting

_Row = Placement | Waiting | Eviction
Row = TypeVar("Row", bound=_Row)
_NAMES_SHOWN = 3


def simulation(outcome: Outcome, look: Look) -> list[str]:
    placed, waiting = counted(len(outcome.placements), "pod"), len(outcome.pending)
    return [
        *_placements("Placed", outcome.placements, look),
        *_evictions("Evicted", outcome.evictions, look),
        *_waiting("Waiting", outcome.pending, look),
        *_queues(outcome.queues, look),
        f"{placed} placed, {waiting:,} waiting, {len(outcome.evictions):,} evicted.",
    ]


def plan(outcome: Outcome, without: Outcome, look: Look) -> list[str]:
    starts, victims = _names(without.placements), _names(without.evictions)
    reasons = {(_name(each), each.queue, each.reason) for each in without.pending}
    waiting = [e for e in outcome.pending if (_name(e), e.queue, e.reason) not in reasons]
    spared = victims - _names(outcome.evictions)
    return [
        *_placements("Would start", _other_than(outcome.placements, starts), look),
        *_evictions("Would be preempted", _other_than(outcome.evictions, victims), look),
        *_evictions("Would be spared", [e for e in without.evictions if _name(e) in spared], look),
        *_waiting("Would wait, unlike now or for another reason", waiting, look),
        *_queues(outcome.queues, look),
        f"With the change: {_totals(outcome)}.",
        f"Without it: {_totals(without)}.",
    ]


def comparison(first: Outcome, second: Outcome, look: Look) -> list[str]:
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
    return [
        *_section("Pods that fare differently", ["POD", "A", "B"], differing, look),
        *look.table(["QUEUE", *headers], by_queue, range(1, 7)),
        "",
        f"A, the config of the input: {_totals(first)}.",
        f"B, that of --compare: {_totals(second)}.",
    ]


def _fates(outcome: Outcome) -> dict[str, str]:
    return (
        {_name(each): f"placed in {each.queue}" for each in outcome.placements}
        | {_name(each): f"waits ({each.reason})" for each in outcome.pending}
        | {_name(each): f"evicted ({each.cause})" for each in outcome.evictions}
    )


def _totals(outcome: Outcome) -> str:
    numbers = len(outcome.placements), len(outcome.pending), len(outcome.evictions)
    return "{:,} placed, {:,} waiting, {:,} evicted".format(*numbers)


def _placements(title: str, placements: Iterable[Placement], look: Look) -> list[str]:
    rows = [[_name(each), each.queue, each.node, duration(each.after)] for each in placements]
    return _section(title, ["POD", "QUEUE", "NODE", "AFTER"], rows, look)


def _evictions(title: str, evictions: Iterable[Eviction], look: Look) -> list[str]:
    rows = [[_name(e), e.queue, e.node, duration(e.after), e.message] for e in evictions]
    return _section(title, ["POD", "QUEUE", "NODE", "AFTER", "WHY"], rows, look)


def _waiting(title: str, pending: Iterable[Waiting], look: Look) -> list[str]:
    alike: dict[tuple[str, str, str], list[str]] = {}
    for each in pending:
        alike.setdefault((each.queue or "-", each.reason, each.message), []).append(_name(each))
    rows = [[_some(names), *cause] for cause, names in alike.items()]
    return _section(title, ["PODS", "QUEUE", "REASON", "WHY"], rows, look)


def _queues(queues: Iterable[QueueState], look: Look) -> list[str]:
    rows = []
    for each in queues:
        if each.draining:
            rows.append([each.queue, "draining: its pods stay, and it takes no new apps"])
        for name in each.over_max:
            used, most = amount(name, each.used[name]), amount(name, each.max[name])
            rows.append([each.queue, f"over its max: {used} of {most} {name}"])
    return _section("Queues", ["QUEUE", "STATE"], rows, look)


def _section(title: str, headers: Sequence[str], rows: list[list[str]], look: Look) -> list[str]:
    return [look.paint(f"{title}:", Style.BOLD), *look.table(headers, rows), ""] if rows else []


def _some(names: Sequence[str]) -> str:
    if len(names) <= _NAMES_SHOWN:
        return ", ".join(names)
    return f"{names[0]} and {len(names) - 1:,} more"


def _name(row: _Row) -> str:
    return f"{row.namespace}/{row.pod}"


def _names(rows: Iterable[_Row]) -> set[str]:
    return set(map(_name, rows))


def _other_than(rows: Iterable[Row], names: Container[str]) -> list[Row]:
    return [row for row in rows if _name(row) not in names]
