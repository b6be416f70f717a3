"""The tables of `simulate` for a trace, with one config or two."""

from collections.abc import Sequence

from msgspec.structs import astuple

from scheduler.cli.views.sheets import SIDES, Sheet, Summary, some
from scheduler.cli.views.text import counted, duration, title
from scheduler.simulator.traces.figures import Figures, Result
from scheduler.simulator.traces.replay import MAX_EVICTIONS

_REASONS_SHOWN = 20
_STATES = {
    "finished": "finished",
    "cut": "stopped at a deadline",
    "evicted": f"given up after {MAX_EVICTIONS} evictions",
    "running": "running",
    "waiting": "waiting",
}


def summary(results: Sequence[Result]) -> Summary:
    if len(results) == 1:
        return Summary([_waiting("Waiting", *results), _by_queue(*results)], [_totals(*results)])
    waiting = [_waiting(f"Waiting with {s}", each) for s, each in zip("AB", results, strict=True)]
    notes = [f"{side}: {_totals(each)}" for side, each in zip(SIDES, results, strict=True)]
    return Summary([*waiting, _side_by_side(*results)], notes)


def _headers(result: Result) -> list[str]:
    used = [f"{title(name)} USED" for name in result.total.utilisation]
    return ["JOBS", *used, "MEAN WAIT", "MEDIAN", "P95", "MAX", "EVICTIONS"]


def _cells(figures: Figures) -> list[str]:
    used = (f"{share:.1%}" for share in figures.utilisation.values())
    waits = map(duration, astuple(figures.wait)) if figures.wait else ["-"] * 4
    return [f"{figures.jobs:,}", *used, *waits, f"{figures.evictions:,}"]


def _rows(result: Result) -> dict[str, list[str]]:
    return {each.queue or "-": _cells(each) for each in result.queues}


def _by_queue(result: Result) -> Sheet:
    rows = [[queue, *cells] for queue, cells in _rows(result).items()]
    headers = ["QUEUE", *_headers(result)]
    return Sheet("Queues", headers, [*rows, ["all", *_cells(result.total)]], range(1, len(headers)))


def _side_by_side(first: Result, second: Result) -> Sheet:
    a, b, titles = _rows(first), _rows(second), _headers(first)
    absent = ["0", *["-"] * (len(titles) - 1)]
    pairs = [(q, a.get(q, absent), b.get(q, absent)) for q in sorted(a | b)]
    pairs.append(("all", _cells(first.total), _cells(second.total)))
    rows = [
        row for queue, *sides in pairs for row in ([queue, "A", *sides[0]], ["", "B", *sides[1]])
    ]
    return Sheet("Queues", ["QUEUE", "CONFIG", *titles], rows, range(2, 2 + len(titles)))


def _waiting(heading: str, result: Result) -> Sheet:
    alike: dict[tuple[str, str], list[str]] = {}
    for each in result.jobs:
        if each.state == "waiting":
            alike.setdefault((each.queue or "-", each.message), []).append(each.job)
    rows = [[some(names), *cause] for cause, names in alike.items()]
    if more := sum(map(len, list(alike.values())[_REASONS_SHOWN:])):
        rows[_REASONS_SHOWN:] = [[f"{more:,} more", "", "-o json lists them."]]
    return Sheet(heading, ["JOBS", "QUEUE", "WHY"], rows)


def _totals(result: Result) -> str:
    states = result.total.states
    parts = ", ".join(f"{states[key]:,} {words}" for key, words in _STATES.items() if key in states)
    return f"{counted(result.total.jobs, 'job')} in {duration(result.seconds)}: {parts}."
