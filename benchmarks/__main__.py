"""Measure Fairlead against kube-scheduler and a bare bind loop on real control planes."""

import argparse
import json
import os
import platform
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from rich.console import Console

from benchmarks import report
from benchmarks.cases import CASES, ENGINE, ENGINE_PODS, Arrival, Case
from benchmarks.cluster import save_cluster
from benchmarks.contenders import CONTENDERS, FAIRLEAD
from benchmarks.trial import Run, run_engine, run_on_cluster
from scheduler.sandbox.errors import SandboxError


def parse_options() -> argparse.Namespace:
    cases = [*(case.name for case in CASES), ENGINE]
    contenders = [contender.name for contender in CONTENDERS]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies nodes, pods and queues")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure here")
    options = parser.parse_args()
    if options.runs < 1 or options.scale < 0.01:
        parser.error("--runs must be at least 1 and --scale at least 0.01")
    return options


def run_case(case: Case, options: argparse.Namespace) -> Iterator[Run]:
    contenders = [each for each in case.contenders if each.name in options.contenders]
    if not contenders:
        return
    workload = case.workload(round(case.nodes * options.scale), round(case.pods * options.scale))
    print(f"{case.name}: {len(workload.nodes):,} nodes, {len(workload.pods):,} pods", flush=True)
    with tempfile.TemporaryDirectory(prefix="fairlead-benchmark-") as folder:
        with_pods = case.arrival is Arrival.BACKLOG
        cluster = save_cluster(workload, Path(folder, "state"), with_pods=with_pods)
        for _ in range(options.runs):
            for contender in contenders:
                yield run_on_cluster(case, cluster, contender)
            # Taking turns to go first spreads any drift of the machine over all of them.
            contenders.append(contenders.pop(0))


def run_all(options: argparse.Namespace) -> Iterator[Run]:
    for case in CASES:
        if case.name in options.cases:
            yield from run_case(case, options)
    if ENGINE in options.cases and FAIRLEAD.name in options.contenders:
        for _ in range(options.runs):
            for name, pods in ENGINE_PODS.items():
                yield run_engine(name, round(pods * options.scale))


def write_json(path: Path, runs: list[Run], scale: float) -> None:
    results = {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "scale": scale,
        "verdicts": [asdict(verdict) for verdict in report.judge(runs)],
        "runs": [asdict(run) for run in runs],
    }
    path.write_text(json.dumps(results, indent=2) + "\n")


def main() -> int:
    options = parse_options()
    # Unwinding removes the saved clusters, which are large.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started, runs = time.monotonic(), []
    for run in run_all(options):
        print(report.describe(run), flush=True)
        runs.append(run)
        if options.json:  # After every run, so that an interruption loses nothing.
            write_json(options.json, runs, options.scale)

    # A terminal's width would cut figures off.
    console = Console(width=250)
    console.print(report.run_table(runs), report.verdict_table(report.judge(runs)))
    if options.scale != 1:
        print(f"Scale {options.scale:g}: the targets are set for scale 1.")
    print(f"Medians of {options.runs}, in {(time.monotonic() - started) / 60:.1f} minutes.")
    return 1 if any(run.problems for run in runs) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
