"""What is measured, and what Fairlead must reach."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from benchmarks import batch_workloads, rule_workloads, stalls, workloads
from benchmarks.contenders import BARE_LOOP, CONTENDERS, FAIRLEAD, KUBE_SCHEDULER, Contender


class Arrival(Enum):
    BACKLOG = auto()
    STEADY = auto()
    ONE_AT_A_TIME = auto()
    BURST = auto()


@dataclass(frozen=True)
class Case:
    name: str
    workload: Callable[[int, int], workloads.Workload]
    nodes: int
    pods: int
    arrival: Arrival = Arrival.BACKLOG
    contenders: tuple[Contender, ...] = (KUBE_SCHEDULER, FAIRLEAD)


# The bare loop's rate follows the weight of a pod, so it runs once for each weight,
# and where a target names it.
CASES = (
    Case("backlog", workloads.minimal, 5_000, 10_000, contenders=CONTENDERS),
    Case("unalike", workloads.unalike, 5_000, 10_000),
    Case("few-nodes", workloads.minimal, 500, 10_000),
    Case("realistic", workloads.realistic, 5_000, 10_000, contenders=CONTENDERS),
    Case("steady", workloads.minimal, 5_000, 2_000, Arrival.STEADY),
    Case("idle", workloads.minimal, 5_000, 400, Arrival.ONE_AT_A_TIME),
    Case("zone-spread", rule_workloads.zone_spread, 5_000, 5_000, contenders=CONTENDERS),
    Case("anti-affinity", rule_workloads.anti_affinity, 5_000, 5_000, contenders=CONTENDERS),
    Case("pod-affinity", rule_workloads.pod_affinity, 5_000, 5_000),
    Case("preferences", rule_workloads.preferences, 5_000, 5_000),
    Case("bound-volumes", rule_workloads.bound_volumes, 5_000, 5_000),
    Case("gangs", batch_workloads.gangs, 5_000, 10_000, contenders=(FAIRLEAD,)),
    Case("preemption", batch_workloads.preemptors, 5_000, 500, Arrival.BURST),
)


@dataclass(frozen=True)
class EngineTrial:
    case: str
    name: str
    module: str
    # The module's options that follow the scale.
    sizes: dict[str, int]
    options: tuple[str, ...] = ()


ENGINE, CROWDED, STALLS = "engine", "crowded", "stalls"
_NEW_PODS = {"nodes": 5_000, "pods": 10_000}
ENGINE_TRIALS = (
    EngineTrial(ENGINE, "engine-100k", "benchmarks.engine", {"pods": 100_000}),
    EngineTrial(ENGINE, "engine-1m", "benchmarks.engine", {"pods": 1_000_000}),
    EngineTrial(CROWDED, "empty", "benchmarks.crowded_engine", _NEW_PODS | {"running": 0}),
    EngineTrial(CROWDED, "crowded", "benchmarks.crowded_engine", _NEW_PODS | {"running": 100_000}),
    *(
        EngineTrial(
            STALLS, f"{STALLS}-{name}", "benchmarks.stalls", {"nodes": 5_000}, (f"--only={name}",)
        )
        for name in stalls.SCENARIOS
    ),
)


@dataclass(frozen=True)
class Comparison:
    """One row of the result: a median, divided by the rival's if there is one, and its bound."""

    case: str
    figure: str
    rival: str | None
    at_least: float | None = None
    at_most: float | None = None
    subject: str = FAIRLEAD.name
    # Where the rival runs, if not in the same case.
    rival_case: str | None = None


_KUBE, _BARE = KUBE_SCHEDULER.name, BARE_LOOP.name
COMPARISONS = (
    Comparison("backlog", "binds_per_second", _KUBE, at_least=3),
    Comparison("backlog", "binds_per_second", _BARE, at_least=0.85),
    Comparison("backlog", "cpu_ms_per_pod", _KUBE, at_most=0.25),
    Comparison("backlog", "peak_mib", _KUBE, at_most=1),
    Comparison("backlog", "first_bind_seconds", _KUBE),
    Comparison("backlog", "last_bind_seconds", _KUBE),
    Comparison("unalike", "binds_per_second", _KUBE, at_least=4),
    Comparison("few-nodes", "binds_per_second", _KUBE, at_least=2),
    Comparison("realistic", "binds_per_second", _KUBE),
    Comparison("realistic", "binds_per_second", _BARE),
    Comparison("realistic", "cpu_ms_per_pod", _KUBE),
    Comparison("realistic", "peak_mib", _KUBE),
    Comparison("steady", "binds_per_second", _KUBE),
    Comparison("steady", "p50_ms", _KUBE),
    Comparison("steady", "p99_ms", _KUBE),
    Comparison("idle", "p50_ms", _KUBE, at_most=1),
    Comparison("idle", "p99_ms", _KUBE, at_most=1),
    Comparison("zone-spread", "binds_per_second", _KUBE, at_least=5),
    Comparison("zone-spread", "binds_per_second", _BARE, at_least=0.7),
    Comparison("anti-affinity", "binds_per_second", _KUBE, at_least=5),
    Comparison("anti-affinity", "binds_per_second", _BARE, at_least=0.7),
    Comparison("pod-affinity", "binds_per_second", _KUBE, at_least=3),
    Comparison("preferences", "binds_per_second", _KUBE, at_least=3),
    Comparison("bound-volumes", "binds_per_second", _KUBE, at_least=3),
    Comparison("gangs", "binds_per_second", FAIRLEAD.name, at_least=0.8, rival_case="backlog"),
    Comparison("preemption", "all_bound_seconds", _KUBE, at_most=0.5),
    Comparison("preemption", "victims", _KUBE),
    Comparison(ENGINE, "placements_per_second", None, at_least=20_000, subject="engine-100k"),
    Comparison(ENGINE, "placements_per_second", "engine-100k", at_least=0.5, subject="engine-1m"),
    Comparison(ENGINE, "end_to_end_per_second", None, subject="engine-100k"),
    Comparison(ENGINE, "end_to_end_per_second", "engine-100k", subject="engine-1m"),
    Comparison(CROWDED, "end_to_end_per_second", "empty", at_least=0.5, subject="crowded"),
    *(
        Comparison(STALLS, "longest_step_seconds", None, at_most=0.25, subject=trial.name)
        for trial in ENGINE_TRIALS
        if trial.case == STALLS
    ),
)
