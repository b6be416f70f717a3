"""Measure Fairlead against kube-scheduler and a bare bind loop on real control planes."""

import argparse
import json
import os
import platform
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from benchmarks import report
from benchmarks.cases import CASES, ENGINE_TRIALS, Arrival, Case
from benchmarks.cluster import save_cluster
from benchmarks.contenders import CONTENDERS, FAIRLEAD
from benchmarks.trial import Run, run_engine, run_on_cluster
from scheduler.sandbox.errors import SandboxError

# How many runs there are already, by case and contender.
Done = Counter[tuple[str, str]]


def parse_options() -> argparse.Namespace:
    cases = [*(case.name for case in CASES), *dict.fromkeys(each.case for each in ENGINE_TRIALS)]
    contenders = [contender.name for contender in CONTENDERS]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=cases, default=cases)
    parser.add_argument("--contenders", nargs="+", choices=contenders, default=contenders)
    parser.add_argument("--runs", type=int, default=3, help="runs of each contender (default 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies nodes, pods and queues")
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="save every figure after each run"
    )
    parser.add_argument("--resume", action="store_true", help="keep FILE's runs and add the rest")
    options = parser.parse_args()
    if options.runs < 1 or options.scale < 0.01:
        parser.error("--runs must be at least 1 and --scale at least 0.01")
    if options.resume and not options.json:
        parser.error("--resume needs --json")
    return options


def run_case(case: Case, options: argparse.Namespace, done: Done) -> Iterator[Run]:
    contenders = [each for each in case.contenders if each.name in options.contenders]
    if all(done[case.name, each.name] >= options.runs for each in contenders):
        return
    workload = case.workload(round(case.nodes * options.scale), round(case.pods * options.scale))
    print(f"{case.name}: {len(workload.nodes):,} nodes, {len(workload.pods):,} pods", flush=True)
    with tempfile.TemporaryDirectory(prefix="fairlead-benchmark-") as folder:
        with_pods = case.arrival is Arrival.BACKLOG
        cluster = save_cluster(workload, Path(folder, "state"), with_pods=with_pods)
        for turn in range(options.runs):
            for contender in contenders:
                if turn >= done[case.name, contender.name]:
                    yield run_on_cluster(case, cluster, contender)
            # Taking turns to go first spreads any drift of the machine over all of them.
            contenders.append(contenders.pop(0))


def run_all(options: argparse.Namespace, done: Done) -> Iterator[Run]:
    for case in CASES:
        if case.name in options.cases:
            yield from run_case(case, options, done)
    for turn in range(options.runs) if FAIRLEAD.name in options.contenders else ():
        for trial in ENGINE_TRIALS:
            if trial.case in options.cases and turn >= done[trial.case, trial.name]:
                yield run_engine(trial, options.scale)


def read_json(path: Path, scale: float) -> list[Run]:
    if not path.exists():
        return []
    results = json.loads(path.read_text())
    if results["scale"] != scale:
        sys.exit(f"{path} was measured at scale {results['scale']:g}, not {scale:g}.")
    return [Run(**run) for run in results["runs"]]


def write_json(path: Path, runs: list[Run], scale: float) -> None:
    results = {
        "platform": platform.platform(),
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "scale": scale,
        "verdicts": [asdict(verdict) for verdict in report.judge(runs)],
        "runs": [asdict(run) for run in runs],
    }
    # An interruption in the middle of the write must not take the earlier runs with it.
    draft = path.with_name(f"{path.name}.new")
    draft.write_text(json.dumps(results, indent=2) + "\n")
    draft.replace(path)


def main() -> int:
    options = parse_options()
    # Unwinding removes the saved clusters, which are large.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    started = time.monotonic()
    runs = read_json(options.json, options.scale) if options.resume else []
    for run in run_all(options, Counter((run.case, run.contender) for run in runs)):
        print(report.describe(run), flush=True)
        runs.append(run)
        if options.json:  # After every run, so that an interruption loses nothing.
            write_json(options.json, runs, options.scale)

    print(f"\n{report.run_table(runs)}\n")
    if options.scale != 1:
        print(f"Scale {options.scale:g}: the targets are set for scale 1.")
    print(f"This took {(time.monotonic() - started) / 60:.1f} minutes. The medians:")
    print(f"\n{report.verdict_table(report.judge(runs))}")
    return 1 if any(run.problems for run in runs) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
