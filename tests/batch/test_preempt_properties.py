"""Seeded cases and histories against an oracle. FAIRLEAD_SEEDS=1000 runs more of them."""

import os
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

from scheduler.engine.engine import Engine
from scheduler.model import effects as fx
from scheduler.model import events as ev
from scheduler.model.eviction import Motive
from tests.batch import preempt_worlds as worlds
from tests.batch.preempt_oracle import Pod, usage
from tests.batch.preempt_support import gpu_node
from tests.batch.sim import DELAY, Batch
from tests.engine.cluster import gone, leftovers

SEEDS = int(os.environ.get("FAIRLEAD_SEEDS", "25"))
seeds = pytest.mark.parametrize("seed", range(SEEDS))


def small_case(rng):
    """A pod or gang that does not fit. Mostly, there is some pod that it may take."""
    while True:
        world = worlds.random_world(rng, 9)
        apps = sorted({pod.app for pod in world.placed})
        world.leaving = {pod for pod in world.placed if not pod.minimum and rng.random() < 0.08}
        for _ in range(10):
            asks = worlds.random_app(rng, "ask", apps, priorities=(0, 2, 3))
            asks = [replace(ask, minimum=ask.minimum and len(asks)) for ask in asks]
            has_prey = any(world.may_take(asks, pod, world.staying) for pod in world.staying)
            if not world.fits(asks) and (has_prey or rng.random() < 0.02):
                return world, asks


def check_small_case(rng):
    """Returns whether a gang asks, and whether it got a plan: None if there is none."""
    world, asks = small_case(rng)
    sim = Batch(worlds.config_of(world.queues), (), worlds.manifests_of(world))
    sim.send(*(sim.deletion(pod.name) for pod in world.placed if pod in world.leaving))
    sim.send(*worlds.groups_of(asks), *map(worlds.manifest, asks))
    sim.wait(DELAY)
    victims = [pod for pod in world.placed if pod.name in sim.evicted]
    if not victims:
        return len(asks) > 1, None if next(world.plans(asks), None) is None else False
    assert next(world.plans(asks, victims, strictly=False), None) == set(victims)
    sim.finish(*(pod.name for pod in world.placed if pod in world.leaving or pod in victims))
    assert sim.bound("ask") == {ask.name for ask in asks}
    return len(asks) > 1, True


def test_small_plans_are_lawful_minimal_and_nearly_always_found():
    results = Counter(check_small_case(random.Random(seed)) for seed in range(SEEDS * 16))
    for is_gang, share in ((False, 0.99), (True, 0.95)):
        found, missed = results[is_gang, True], results[is_gang, False]
        assert found > share * (found + missed)


class History(Batch):
    """Checks each bind and eviction as it is sent, and recreates every victim that has gone."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.world = worlds.random_world(rng, 14)
        self.specs = {pod.name: pod for pod in self.world.placed}
        self.cap, self.serial, self.refusals = None, 0, 0.0
        # A restart forgets which gangs it found half evicted.
        self.excused = set()
        # The pods for which others were evicted, until they are bound.
        self.served = set()
        self.sent_at = []
        text = worlds.config_of(self.world.queues, 20)
        super().__init__(text, (), worlds.manifests_of(self.world))

    def step(self, *things):
        self.placed_before = set(self.world.placed)
        # Until the next step, the engine cannot know which of these were refused.
        self.just_ordered = []
        return super().step(*things)

    def receive(self, effect):
        world = self.world
        if isinstance(effect, fx.Bind):
            pod = self.specs[effect.pod.uid]
            # A pod that it is near may be bound later in the same step.
            assert world.admits(replace(pod, seeks=""), effect.node, world.placed)
            world.placed[pod] = effect.node
            self.served.discard(pod)
        elif isinstance(effect, fx.Evict):
            self.check_eviction(effect.victims)
        return super().receive(effect)

    def check_eviction(self, victims):
        world, pods = self.world, [self.specs[victim.pod.uid] for victim in victims]
        assert all(pod.queue and pod in world.staying for pod in pods)
        self.just_ordered += pods
        if self.cap is not None:
            assert self.cap and len(victims) == 1
            assert all(self.now - before > 60 / self.cap - 1e-3 for before in self.sent_at[-1:])
            self.sent_at.append(self.now)
            return
        motive = victims[0].motive
        if motive is Motive.BROKEN_GANG:
            assert sum(pod.app == pods[0].app for pod in world.staying) < pods[0].minimum
        elif motive is Motive.QUOTA:
            path = re.search(r"queue root\.(\S+)", victims[0].note)[1]
            limits = enumerate(world.queues[path].max)
            assert any(n is not None and usage(world.staying, path, r) > n for r, n in limits)
        else:
            self.check_preemption(victims, pods)

    def check_preemption(self, victims, pods):
        world = self.world
        name = re.search(r"default/(\S+),", victims[0].note)[1]
        pledged = [self.specs[ask.pod.uid] for ask in self.engine.pledges.of]
        asks = [pod for pod in pledged if name in (pod.name, pod.app)]
        assert asks, "the eviction serves nobody"
        assert world.fits(asks, self.just_ordered)
        earlier = [pod for pod in world.staying if pod in self.placed_before]
        assert all(world.may_take(asks, pod, earlier) for pod in pods)
        assert world.keeps_gangs(pods)
        # A later plan may take the pod that an earlier preemptor must be near.
        self.served.update(ask for ask in asks if not ask.seeks)
        assert world.keeps_guarantees(asks, pods, [*world.staying, *pledged])
        assert sum(pod.has_budget for pod in pods) <= world.disruptions

    def evict(self, victims):
        world, went = self.world, []
        for victim in victims:
            pod = self.specs[victim.pod.uid]
            if self.rng.random() < self.refusals or (pod.has_budget and not world.disruptions):
                break
            world.disruptions -= pod.has_budget
            world.leaving.add(pod)
            went.append(victim)
        answers = [*super().evict(went), worlds.budget_of(world)]
        if rest := tuple(victim.pod.uid for victim in victims[len(went) :]):
            answers.insert(
                self.rng.choice([0, len(answers)]), ev.EvictionsStopped(rest[:1], rest[1:])
            )
        return answers

    def submit(self, pods):
        self.specs.update((pod.name, pod) for pod in pods)
        self.send(*worlds.groups_of(pods), *map(worlds.manifest, pods))

    def delete(self, pods):
        for pod in pods:
            self.world.placed.pop(pod, None)
            self.world.leaving.discard(pod)
            del self.specs[pod.name]
        self.finish(*(pod.name for pod in pods))

    def let_go(self, chance):
        for pod in list(self.world.placed):
            if pod in self.world.leaving and self.rng.random() < chance:
                self.delete([pod])
                self.serial += 1
                self.submit([replace(pod, name=f"{pod.app}-n{self.serial}")])

    def reconfigure(self, cap):
        self.cap, self.sent_at = cap, []
        settings = {} if cap is None else {"evictions_per_minute": str(cap)}
        self.configure(worlds.config_of(self.world.queues, 20), **settings)

    def restart(self):
        self.excused |= self.short_gangs()
        self.engine, self.sent_at = Engine(), []
        found = [body for kind in self.objects.values() for body in kind.values()]
        self.send(self.config, *found, ev.ViewChanged(True), ev.LeadershipChanged(True))

    def short_gangs(self):
        running = Counter(pod.app for pod in self.world.staying)
        return {pod.app for pod in self.world.staying if running[pod.app] < pod.minimum}

    def something_happens(self):
        rng, world = self.rng, self.world
        self.serial += 1
        apps = sorted({pod.app for pod in self.specs.values()})
        kinds = {"app": 8, "exit": 8, "end": 2, "foreign": 1, "node": 1, "budget": 2}
        kinds |= {"queues": 1, "cap": 1, "leader": 1, "restart": 1}
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "app":
                self.submit(worlds.random_app(rng, f"s{self.serial}", apps))
            case "exit":
                self.let_go(0.6)
            case "end" if apps:
                app = rng.choice(apps)
                self.delete([pod for pod in self.specs.values() if pod.app == app])
            case "foreign" if world.nodes:
                pod = Pod(f"f{self.serial}", f"f{self.serial}", "", (1, 0))
                self.specs[pod.name], world.placed[pod] = pod, rng.choice(list(world.nodes))
                self.send(worlds.manifest(pod, world.placed[pod]))
            case "node":
                name = f"a{rng.randrange(4)}"
                if rng.random() < 0.4 and world.nodes.pop(name, None):
                    self.send(gone("nodes", name))
                else:
                    world.nodes[name] = (rng.randint(3, 6), rng.randrange(3))
                    self.send(gpu_node(name, *world.nodes[name]))
            case "budget":
                world.disruptions = rng.randrange(4)
                self.send(worlds.budget_of(world))
            case "queues":
                world.queues = worlds.random_queues(rng)
                self.reconfigure(self.cap)
            case "cap":
                self.reconfigure(rng.choice([None, 0, 2, 30]))
            case "leader":
                self.send(ev.LeadershipChanged(False))
                self.send(ev.LeadershipChanged(True))
            case "restart":
                self.restart()
        self.wait(rng.choice([0, 0.05, 1, 10, DELAY]))


@seeds
def test_any_history_keeps_the_laws_comes_to_rest_and_leaves_nothing_behind(seed):
    sim = History(seed)
    sim.refusals = sim.rng.choice([0, 0.2])
    for _ in range(50):
        sim.something_happens()

    sim.refusals, sim.world.disruptions = 0, 10**6
    sim.send(worlds.budget_of(sim.world))
    sim.let_go(1)
    sim.served.clear()
    sim.reconfigure(None)
    for _ in range(30):
        sim.let_go(1)
        sim.wait(DELAY)
    assert not sim.world.leaving, "evictions go on"
    assert not sim.served, "evictions were in vain"
    sim.wait(1000)
    assert sim.is_idle
    assert sim.short_gangs() <= sim.excused
    assert not sim.engine.pledges.of

    sim.delete(list(sim.specs.values()))
    sim.wait(400)
    engine, ledger = sim.engine, sim.engine.ledger
    assert (sim.is_idle, leftovers(engine)) == (True, [])
    assert not any([ledger.grants, ledger.leaving, *ledger.totals.values(), engine.gangs.by_key])
    assert not any([engine.evictions.orders, engine.pledges.waiting.subjects_of])
    assert not any([engine.protections.refused, engine.protections.unreflected])
