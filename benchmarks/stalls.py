"""The engine's longest step while it plans gangs and preemptions. Prints one JSON object."""

import argparse
import gc
import json
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.batch_workloads import gang
from benchmarks.full_cluster import CLAIMANT, PATIENCE_SECONDS, RACK, RACKS, FullCluster
from benchmarks.rule_workloads import one_to_a_node
from scheduler.cli.tuning import tune_interpreter
from scheduler.engine.audit import audit
from scheduler.sandbox import objects
from scheduler.sandbox.api import Json

NODES_PER_MEMBER, NODES_PER_PREEMPTOR = 5, 10
PREEMPTOR_CORES = 4

Build = Callable[..., FullCluster]
# The cluster after the scenario, and what was wrong with the outcome.
Outcome = tuple[FullCluster, list[str]]


def gang_too_large(build: Build) -> Outcome:
    cluster = build()
    # A churning pod frees one more core for a moment.
    cluster.free(dict.fromkeys(cluster.nodes[: _members(cluster) - 2], 1))
    return cluster, _play(cluster, _gang(cluster, priority=-1), starts=False)


def gang_just_fits(build: Build) -> Outcome:
    cluster = build()
    cluster.free(dict.fromkeys(cluster.nodes[::NODES_PER_MEMBER], 1))
    return cluster, _play(cluster, _gang(cluster))


def gang_in_one_rack(build: Build) -> Outcome:
    cluster = build()
    cores, chosen = _members(cluster) * RACKS // len(cluster.nodes), RACKS // 2
    # Every fifth rack has nearly enough room, and one has enough.
    racks = {rack: cores - (rack != chosen) for rack in range(0, RACKS, 5)}
    cluster.free({node: racks.get(rack, 0) for node, rack in cluster.rack_of.items()})
    problems = _play(cluster, _gang(cluster, annotations={"fairlead/required-topology": RACK}))
    if {cluster.rack_of[node] for node in cluster.binds.values()} != {chosen}:
        problems.append("the gang is not in the one rack that has room")
    return cluster, problems


def gang_apart(build: Build) -> Outcome:
    cluster = build()
    cluster.free(dict.fromkeys(cluster.nodes[::NODES_PER_MEMBER], 2))
    problems = _play(cluster, _gang(cluster, **one_to_a_node("new")))
    if len(set(cluster.binds.values())) < len(cluster.binds):
        problems.append("members share a node")
    return cluster, problems


def gang_apart_too_large(build: Build) -> Outcome:
    """There are cores enough, so only placing nearly all members shows that nodes are too few."""
    cluster = build()
    cluster.free(dict.fromkeys(cluster.nodes[: _members(cluster) - 2], 2))
    pods = _gang(cluster, priority=-1, **one_to_a_node("new"))
    return cluster, _play(cluster, pods, starts=False)


def gang_preempts(build: Build) -> Outcome:
    cluster = build()
    return cluster, _play(cluster, _gang(cluster, cpu=2), victims=2 * _members(cluster))


def gang_outgrows_surplus(build: Build) -> Outcome:
    """The teams can spare half of what the gang needs, which shows only as victims are chosen."""
    cluster = build(spare=lambda millicores: millicores // 100)
    return cluster, _play(cluster, _gang(cluster, cpu=2), starts=False)


def one_preemptor(build: Build) -> Outcome:
    cluster = build()
    return cluster, _play(cluster, _preemptors(1), victims=PREEMPTOR_CORES)


def barred_by_priority(build: Build) -> Outcome:
    cluster = build()
    return cluster, _play(cluster, _preemptors(1, priority=-1), starts=False)


def barred_by_guarantees(build: Build) -> Outcome:
    """Every team is above its guarantee, but by less than any of its pods."""
    cluster = build(spare=lambda millicores: 500)
    return cluster, _play(cluster, _preemptors(1), starts=False)


def many_preemptors(build: Build) -> Outcome:
    cluster = build()
    pods = _preemptors(len(cluster.nodes) // NODES_PER_PREEMPTOR)
    return cluster, _play(cluster, pods, victims=PREEMPTOR_CORES * len(pods))


SCENARIOS = {
    scenario.__name__.replace("_", "-"): scenario
    for scenario in (
        gang_too_large,
        gang_just_fits,
        gang_in_one_rack,
        gang_apart,
        gang_apart_too_large,
        gang_preempts,
        gang_outgrows_surplus,
        one_preemptor,
        barred_by_priority,
        barred_by_guarantees,
        many_preemptors,
    )
}


def _members(cluster: FullCluster) -> int:
    return len(cluster.nodes) // NODES_PER_MEMBER


def _gang(cluster: FullCluster, cpu: int = 1, **fields: object) -> list[Json]:
    return gang("new", _members(cluster), cpu, CLAIMANT, **fields)


def _preemptors(count: int, priority: int = 0) -> list[Json]:
    return [
        objects.pod(f"new-{n}", PREEMPTOR_CORES, "1Gi", queue=CLAIMANT, priority=priority)
        for n in range(count)
    ]


def _play(
    cluster: FullCluster, pods: list[Json], starts: bool = True, victims: int = 0
) -> list[str]:
    """All the pods arrive in one step. Other pods come and go beside those that cannot start."""
    gc.collect()
    cluster.longest_step = 0
    cluster.submit(pods)
    for _ in range(PATIENCE_SECONDS // 5):
        cluster.run(5)
        if not starts:
            cluster.churn()
    cluster.run(5)

    problems = [*cluster.problems, *audit(cluster.engine)]
    bound = sum(pod["metadata"]["name"] in cluster.binds for pod in pods)
    if bound != len(pods) * starts:
        problems.append(f"{bound} of {len(pods)} pods started, not {len(pods) * starts}")
    if len(cluster.victims) != victims:
        problems.append(f"{len(cluster.victims)} pods were evicted, not {victims}")
    if not starts and len(cluster.binds) < PATIENCE_SECONDS // 5:
        problems.append("other pods were kept waiting")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5_000, help="20 pods run on each")
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    options = parser.parse_args()
    tune_interpreter()
    stopwatch = time.thread_time if options.cpu_time else time.perf_counter
    build = partial(FullCluster, max(1, options.nodes // RACKS) * RACKS, stopwatch=stopwatch)

    longest, failures = {}, []
    for name in options.only:
        cluster, problems = SCENARIOS[name](build)
        longest[name] = cluster.longest_step
        failures += (f"{name}: {problem}" for problem in problems[:5])
        print(f"{name:22} {cluster.longest_step:.3f} s", file=sys.stderr)
        # Or the next scenario's collections would walk two clusters.
        del cluster
    if failures:
        raise SystemExit("\n".join(failures))
    print(json.dumps({"longest_step_seconds": max(longest.values()), **longest}))


if __name__ == "__main__":
    main()
