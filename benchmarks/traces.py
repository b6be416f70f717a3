"""What reservations and backfill do to waits and utilisation: python -m benchmarks.traces."""

import argparse
import math
import random
from concurrent.futures import ProcessPoolExecutor
from statistics import mean
from typing import NamedTuple

from scheduler.cli.what_if import Setup
from scheduler.config.loader import DEFAULT_QUEUE_FILE
from scheduler.config.settings import read_settings
from scheduler.engine.engine import Configured
from scheduler.simulator.machines import node_items
from scheduler.simulator.traces.figures import play_trace, waits_of
from scheduler.simulator.traces.jobs import Job, Trace, in_order
from scheduler.simulator.world import World

NODES, NODE_CORES, LOAD = 32, 16, 0.9
MINUTE, HOUR, DAY = 60, 3600, 86_400
# Of the requested time to the real one.
OVERESTIMATE = (1.2, 3.0)
VARIANTS = {
    "Off": {"service.reservations": "false", "service.backfill": "false"},
    "Reservations": {"service.backfill": "false"},
    "Both": {},
}


class Kind(NamedTuple):
    share_of_work: float
    pods: tuple[int, int]
    cores: tuple[int, int]
    seconds: tuple[int, int]


KINDS = {
    "short": Kind(0.1, (1, 1), (1, 4), (5 * MINUTE, 30 * MINUTE)),
    "long": Kind(0.5, (1, 1), (1, 8), (HOUR, 6 * HOUR)),
    "gang": Kind(0.4, (8, 16), (NODE_CORES, NODE_CORES), (30 * MINUTE, 2 * HOUR)),
}


class Measures(NamedTuple):
    jobs: float
    gang_p95: float
    long_p95: float
    short_p95: float
    # While jobs arrive, and until the last has ended.
    utilisation: float
    utilisation_to_end: float


def workload(seed: int, days: float) -> Trace:
    dice, jobs = random.Random(seed), []
    for name, kind in KINDS.items():
        work = kind.share_of_work * LOAD * NODES * NODE_CORES * days * DAY
        while work > 0:
            pods, cores = dice.randint(*kind.pods), dice.randint(*kind.cores)
            seconds = round(math.exp(dice.uniform(*map(math.log, kind.seconds))))
            requested = math.ceil(seconds * dice.uniform(*OVERESTIMATE))
            submit = dice.randrange(int(days * DAY))
            jobs.append(Job(name, submit, seconds, (("cpu", cores * 1000),), pods, requested))
            work -= pods * cores * seconds
    return Trace(f"seed {seed}", in_order("", jobs))


def measure(seed: int, variant: str, days: float) -> Measures:
    trace = workload(seed, days)
    nodes = node_items("", [f"{NODES}:cpu={NODE_CORES}"])
    config = Configured(DEFAULT_QUEUE_FILE, read_settings(VARIANTS[variant]).settings)
    result = play_trace(Setup().completed().read(World(), nodes), config, trace)
    assert result.total.states == {"finished": len(trace.jobs)}, result.total.states
    assert result.total.evictions == 0
    window = result.jobs[-1].submitted
    core_seconds = sum(
        job.pods * job.request[0][1] / 1000 * (min(run.ended, window) - min(run.started, window))
        for job, run in zip(trace.jobs, result.jobs, strict=True)
    )
    waits = {name: [each.wait for each in result.jobs if each.job == name] for name in KINDS}
    return Measures(
        len(trace.jobs),
        *(waits_of(waits[name]).p95 for name in ("gang", "long", "short")),
        core_seconds / (NODES * NODE_CORES * window),
        result.total.utilisation["cpu"],
    )


def row(seed: object, variant: str, found: Measures) -> str:
    waits = (f"{each / HOUR:.1f}" for each in found[1:4])
    shares = (f"{each:.1%}" for each in found[4:])
    return f"| {' | '.join([str(seed), variant, *waits, *shares])} |"


def verdicts(off: Measures, reserving: Measures, both: Measures) -> str:
    cost, regained = (
        off.utilisation - reserving.utilisation,
        both.utilisation - reserving.utilisation,
    )
    return (
        f"gangs' p95 wait is {reserving.gang_p95 / off.gang_p95:.2f} of that without reservations, "
        f"and {both.gang_p95 / off.gang_p95:.2f} with backfill (target: at most 0.5); "
        f"reservations cost {100 * cost:.1f} points of utilisation, "
        f"and backfill wins back {100 * regained:.1f} (target: half)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--days", type=float, default=5)
    parser.add_argument("--processes", type=int, default=2)
    given = parser.parse_args()
    seeds = range(1, given.seeds + 1)
    print("| Seed | Features | Gangs, h | Long, h | Short, h | Utilisation | To the end |")
    print("|---|---|--:|--:|--:|--:|--:|")
    found = {}
    with ProcessPoolExecutor(given.processes) as pool:
        runs = {(s, v): pool.submit(measure, s, v, given.days) for s in seeds for v in VARIANTS}
        for key, run in runs.items():
            found[key] = run.result()
            print(row(*key, found[key]), flush=True)
    for variant in VARIANTS:
        columns = zip(*(found[seed, variant] for seed in seeds), strict=True)
        found["Mean", variant] = Measures(*map(mean, columns))
        print(row("Mean", variant, found["Mean", variant]))
    for seed in (*seeds, "Mean"):
        three = [found[seed, variant] for variant in VARIANTS]
        print(f"\n{seed}, {three[0].jobs:,.0f} jobs: {verdicts(*three)}")


if __name__ == "__main__":
    main()
