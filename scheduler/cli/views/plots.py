"""The plots of the HTML report, as plotly figures."""

import html
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

from plotly import graph_objects as go
from plotly.colors import qualitative

from scheduler.simulator.outcome import Outcome
from scheduler.simulator.traces.figures import Result

# More could not be told apart.
_QUEUES_SHOWN = 9
_OTHERS = "other queues"
_FATES = {"placed": "#2e8b57", "waiting": "#e69f00", "evicted": "#c0392b"}
_WAITS = {"median": "#9ecae1", "p95": "#3182bd", "max": "#08306b"}
_UNITS = (("days", 86_400), ("hours", 3600), ("minutes", 60))


class Plot(NamedTuple):
    title: str
    # One for each config, with the same axes.
    figures: list[Any]


def of_outcomes(outcomes: Sequence[Outcome]) -> Iterator[Plot]:
    tallies = [
        [Counter(row.queue for row in rows) for rows in (o.placements, o.pending, o.evictions)]
        for o in outcomes
    ]
    sizes = sum((tally for side in tallies for tally in side), Counter[str]())
    if not sizes:
        return
    queues = sorted(queue for queue, _ in sizes.most_common(2 * _QUEUES_SHOWN))
    sides = [
        {fate: [tally[queue] for queue in queues] for fate, tally in zip(_FATES, side, strict=True)}
        for side in tallies
    ]
    title = "Pods by queue" if len(queues) == len(sizes) else "Pods of the largest queues"
    yield Plot(title, _bars(queues, sides, _FATES, "pods"))


def of_traces(results: Sequence[Result]) -> Iterator[Plot]:
    sizes = sum((Counter({q.queue: q.jobs for q in r.queues}) for r in results), Counter[str]())
    queues = sorted(queue for queue, _ in sizes.most_common(_QUEUES_SHOWN))
    colours = dict(zip(queues, cycle(qualitative.D3))) | {_OTHERS: "#bbbbbb"}
    for name in results[0].timeline.utilisation:
        figures = [_areas(r, r.timeline.utilisation[name], colours, results) for r in results]
        for figure in figures:
            figure.update_yaxes(range=[0, 1], tickformat=".0%", title="of the cluster")
        yield Plot(f"Use of {name}", figures)
    figures = [_areas(each, each.timeline.waiting, colours, results) for each in results]
    most = max(sum(n) for r in results for n in zip(*r.timeline.waiting.values(), strict=True))
    for figure in figures:
        figure.update_yaxes(range=[0, max(1, most * 1.05)], title="jobs")
    yield Plot("Waiting jobs", figures)
    unit, size = _unit(max(each.total.wait.max if each.total.wait else 0 for each in results))
    waits = [{each.queue: each.wait for each in r.queues if each.wait} for r in results]
    sides = [
        {key: [getattr(side.get(queue), key, 0) / size for queue in queues] for key in _WAITS}
        for side in waits
    ]
    title = "Waits by queue" if len(queues) == len(sizes) else "Waits in the largest queues"
    yield Plot(title, _bars(queues, sides, _WAITS, unit))


def _areas(
    result: Result,
    by_queue: Mapping[str, list[float]],
    colours: Mapping[str, str],
    results: Sequence[Result],
) -> Any:
    longest = max(each.seconds for each in results)
    unit, size = _unit(longest)
    lines = {queue: values for queue, values in by_queue.items() if queue in colours}
    if others := [values for queue, values in by_queue.items() if queue not in colours]:
        lines[_OTHERS] = list(map(sum, zip(*others, strict=True)))
    figure = _figure()
    for queue, values in lines.items():
        figure.add_scatter(
            x=[n * result.timeline.period / size for n in range(len(values) + 1)],
            y=[*values, values[-1]],
            name=_label(queue),
            stackgroup="all",
            line={"width": 0, "shape": "hv", "color": colours[queue]},
            fillcolor=colours[queue],
        )
    return figure.update_xaxes(range=[0, longest / size or 1], title=unit)


def _bars(
    queues: list[str],
    sides: Sequence[Mapping[str, Sequence[float]]],
    colours: Mapping[str, str],
    unit: str,
) -> list[Any]:
    most = max(number for side in sides for numbers in side.values() for number in numbers)
    figures = [_figure().update_yaxes(range=[0, most * 1.05 or 1], title=unit) for _ in sides]
    for figure, side in zip(figures, sides, strict=True):
        for name, numbers in side.items():
            figure.add_bar(
                x=[*map(_label, queues)], y=numbers, name=name, marker_color=colours[name]
            )
    return figures


def _figure() -> Any:
    layout = {
        "template": "simple_white",
        "height": 320,
        "margin": {"l": 60, "r": 10, "t": 30, "b": 50},
        "showlegend": True,
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "traceorder": "normal"},
        "hovermode": "x unified",
    }
    return go.Figure(layout=layout)


def _label(queue: str) -> str:
    """plotly reads some HTML tags in labels."""
    return html.escape(queue, quote=False) or "no queue"


def _unit(seconds: float) -> tuple[str, int]:
    return next((unit for unit in _UNITS if seconds >= 3 * unit[1]), ("seconds", 1))
