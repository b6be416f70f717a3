"""Turns single runs into medians, verdicts and tables."""

import statistics
from dataclasses import dataclass

from benchmarks.cases import COMPARISONS, Comparison
from benchmarks.trial import Run

HEADINGS = {
    "bound": "bound",
    "binds_per_second": "binds/s",
    "first_bind_seconds": "first bind s",
    "last_bind_seconds": "last bind s",
    "all_bound_seconds": "all bound s",
    "victims": "victims",
    "p50_ms": "p50 ms",
    "p99_ms": "p99 ms",
    "cpu_ms_per_pod": "CPU ms/pod",
    "peak_mib": "peak MiB",
    "events": "events",
    "placements_per_second": "placements/s",
    "end_to_end_per_second": "end to end/s",
    "longest_step_seconds": "longest step s",
}


@dataclass(frozen=True)
class Verdict:
    comparison: Comparison
    result: float | None
    rival_result: float | None
    ratio: float | None
    # None where there is no target, or where a side did not run.
    met: bool | None


def judge(runs: list[Run]) -> list[Verdict]:
    cases = {run.case for run in runs}
    return [_judge(comparison, runs) for comparison in COMPARISONS if comparison.case in cases]


def _judge(comparison: Comparison, runs: list[Run]) -> Verdict:
    own, rivals = (
        [run for run in runs if (run.case, run.contender) == side]
        for side in (
            (comparison.case, comparison.subject),
            (comparison.rival_case or comparison.case, comparison.rival),
        )
    )
    result, rival_result = _median(own, comparison.figure), _median(rivals, comparison.figure)
    ratio = result / rival_result if result is not None and rival_result else None
    value = ratio if comparison.rival else result
    if any(run.problems for run in own + rivals):
        met = False  # One wrong run is not an outlier for the median to hide.
    elif value is not None and comparison.at_least is not None:
        met = value >= comparison.at_least
    elif value is not None and comparison.at_most is not None:
        met = value <= comparison.at_most
    else:
        met = None
    return Verdict(comparison, result, rival_result, ratio, met)


def _median(runs: list[Run], figure: str) -> float | None:
    values = [run.figures[figure] for run in runs if figure in run.figures]
    return statistics.median(values) if values else None


def verdict_table(verdicts: list[Verdict]) -> str:
    headings = ["case", "figure", "target", "result", "against", "ratio", "met"]
    return _markdown(headings, [_verdict_row(verdict) for verdict in verdicts])


def _verdict_row(verdict: Verdict) -> list[str]:
    comparison = verdict.comparison
    rival = comparison.rival_case or comparison.rival
    return [
        comparison.subject if comparison.subject.startswith(comparison.case) else comparison.case,
        HEADINGS[comparison.figure],
        _target(comparison),
        _number(verdict.result),
        f"{rival} {_number(verdict.rival_result)}" if rival else "",
        "" if verdict.ratio is None else f"{verdict.ratio:.2f}x",
        {True: "yes", False: "NO", None: ""}[verdict.met],
    ]


def run_table(runs: list[Run]) -> str:
    figures = [name for name in HEADINGS if any(name in run.figures for run in runs)]
    rows = []
    for run in runs:
        cells = (_number(run.figures.get(name)) for name in figures)
        rows.append([run.case, run.contender, *cells, "FAILED" if run.problems else "ok"])
    return _markdown(["case", "contender", *(HEADINGS[name] for name in figures), "check"], rows)


def _markdown(headings: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    lines = (headings, ["-" * width for width in widths], *rows)
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def describe(run: Run) -> str:
    figures = (
        f"{heading} {_number(run.figures[name])}"
        for name, heading in HEADINGS.items()
        if name in run.figures
    )
    lines = [f"{run.case}, {run.contender}: {', '.join(figures)}"]
    if run.problems:
        lines += [f"FAILED, problems: {len(run.problems)}", *run.problems[:5]]
    return "\n  ".join(lines)


def _target(comparison: Comparison) -> str:
    unit = "x" if comparison.rival else ""
    if comparison.at_least is not None:
        return f">= {comparison.at_least:,}{unit}"
    if comparison.at_most is not None:
        return f"<= {comparison.at_most:,}{unit}"
    return ""


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
