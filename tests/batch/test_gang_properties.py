"""Seeded random histories of gangs. FAIRLEAD_SEEDS=1000 runs more of them."""

import os
import random

import pytest

from scheduler.model.refusal import Why
from scheduler.queues.gang import Phase
from tests.batch.gang_chaos import Chaos, can_pack, cpu_of
from tests.batch.gang_support import of_sizes
from tests.batch.sim import Batch
from tests.engine.cluster import leftovers

seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRLEAD_SEEDS", "25"))))


def could_start(sim, job, sizes):
    free, fellows = sim.free(), sim.running(job).values()
    if job.one_per_node:
        barred = {node for uid, node in sim.placed().items() if sim.job_of(uid) is job}
        free = {node: room for node, room in free.items() if node not in barred}
    zones = [*({node[0] for node in fellows} or "abc")] if job.one_zone else ["abc"]
    areas = ([room for node, room in free.items() if node[0] in zone] for zone in zones)
    has_quota = sim.used(job.queue) + sum(sizes) <= sim.caps[job.queue]
    return has_quota and any(can_pack(sizes, area, job.one_per_node) for area in areas)


def check_waiting_gangs(sim):
    assert sim.holds == 0
    for uid, each in sim.pods.items():
        assert each.node or sim.engine.pods.asks[uid].shown, f"{uid} waits without a reason"
    for gang in sim.engine.gangs.by_key.values():
        job = sim.jobs[gang.key.name]
        waiting = [ask for ask in gang.members if not ask.pod.node]
        if any(ask.shown.why is Why.MAX_APPLICATIONS for ask in waiting):
            account = sim.engine.tree.queues[f"root.{job.queue}"].account
            assert len(account.apps) >= account.max_apps
        elif gang.phase is not Phase.WAITING:
            is_adrift = gang.phase is Phase.LOOSE and job.one_zone
            for ask in () if is_adrift else waiting:
                assert not could_start(sim, job, [cpu_of(ask.pod)]), f"{ask.pod.uid} fits"
        elif waiting and job.kind != "total":
            oldest = sorted(waiting, key=lambda ask: (ask.pod.created, ask.serial))
            sizes = [cpu_of(ask.pod) for ask in oldest][: len(job.sizes)]
            if not job.dialect or len(sizes) == len(job.sizes):
                assert not could_start(sim, job, sizes if job.dialect else job.sizes), f"{job} fits"


@seeds
def test_any_history_splits_no_gang_strands_none_and_leaves_nothing_behind(seed):
    sim = Chaos(seed)
    for _ in range(3):
        sim.churn(40)
        sim.calm_down()
        check_waiting_gangs(sim)
    assert sim.jobs

    sim.finish(*sim.pods)
    sim.wait(1000)
    engine = sim.engine
    assert (sim.is_idle, leftovers(engine), engine.ledger.grants) == (True, [], {})
    assert not any([engine.apps.by_id, engine.tree.root.ready, "" in engine.nodes.hosts])
    for part in (engine.gangs, engine.waiting_gangs, engine.holds):
        kept = {name for name, value in vars(part).items() if isinstance(value, dict) and value}
        assert kept <= {"groups"}


@seeds
def test_a_small_gang_starts_exactly_if_brute_force_can_pack_it(seed):
    rng = random.Random(seed)
    cores = [rng.randint(3, 9) for _ in range(rng.randint(2, 3))]
    sizes = []
    # Nearly full, since that is where greedy packing fails.
    while len(sizes) < 6 and sum(sizes) + (size := rng.randint(2, 5)) <= sum(cores):
        sizes.append(size)
    sim = Batch(cores=cores, found=of_sizes("g", sizes))
    assert len(sim.bound()) == len(sizes) * can_pack(sizes, cores)
