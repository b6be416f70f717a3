"""Seeded random histories. FAIRLEAD_SEEDS=1000 runs more of them."""

import os
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from scheduler.engine.views import overview
from scheduler.model import events as ev
from scheduler.model.objects import Namespace, Node
from scheduler.model.refusal import Why
from tests.engine import generators as make
from tests.engine.oracle import Oracle
from tests.engine.sim import Sim, configured, foreign, tree

seeds = pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRLEAD_SEEDS", "25"))))

LIMIT_KINDS = {
    Why.QUEUE_MAX: "queue",
    Why.USER_LIMIT: "user",
    Why.GROUP_LIMIT: "group",
    Why.MAX_APPLICATIONS: "apps",
}


class Chaos(Sim):
    """Answers binds late and in any way, and checks each against the oracle as it is made."""

    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.nodes, self.unanswered, self.leading = {}, {}, True
        self.config = make.random_config(self.rng)
        nodes = [make.random_node(self.rng) for _ in range(4)]
        super().__init__(self.config, nodes, [Namespace("other")])
        self.answer = lambda bind: []

    def step(self, *things):
        for thing in things:
            if isinstance(thing, Node):
                self.nodes[thing.name] = thing
            elif isinstance(thing, ev.NodeGone):
                self.nodes.pop(thing.name, None)
            elif isinstance(thing, ev.PodGone):
                self.unanswered.pop(thing.uid, None)
        before = len(self.binds)
        answers = super().step(*things)
        binds = self.binds[before:]
        # Slots that this step has handed out must not vouch for its own binds.
        new = {self.engine.pods.asks[bind.pod.uid].member for bind in binds}
        for bind in binds:
            uid, oracle = bind.pod.uid, self.oracle(starting=new)
            assert self.leading
            assert uid not in self.placed()
            assert not oracle.broken_limits(uid)
            assert self.nodes[bind.node] in oracle.suitable_nodes(uid)
            self.unanswered[uid] = bind
        return answers

    def placed(self):
        sent = {uid: bind.node for uid, bind in self.unanswered.items()}
        return sent | {uid: pod.node for uid, pod in self.pods.items() if pod.node}

    def oracle(self, starting=()):
        oracle = Oracle(self.engine, self.nodes, self.pods, self.placed())
        oracle.keep_slots(self.pods, starting)
        return oracle

    def something_happens(self, name):
        rng = self.rng
        some = self.pods[rng.choice(list(self.pods))] if self.pods else None
        kinds = {"pod": 30, "answer": 25, "end": 12, "edit": 6, "node": 6, "found": 3}
        kinds |= {"reload": 4, "namespace": 4, "leader": 1}
        match rng.choices(list(kinds), list(kinds.values()))[0]:
            case "answer" if self.unanswered:
                return self.answer_one()
            case "end" if some:
                return [ev.PodGone(some.uid)]
            case "edit" if some and some.claim and rng.random() < 0.4:
                return [replace(some, claim=make.random_pod(rng, some.name).claim)]
            case "edit" if some:
                return [replace(some, shape=make.random_shape(rng))]
            case "node":
                return [make.random_node(rng) if rng.random() < 0.8 else ev.NodeGone("n1")]
            case "found":
                where = rng.choice(make.NODES)
                ours = make.random_pod(rng, name, node=where)
                return [rng.choice([foreign(name, where, 1), ours])]
            case "reload":
                self.config = make.random_config(rng)
                return [self.config]
            case "namespace":
                return [
                    make.random_namespace(rng) if rng.random() < 0.9 else ev.NamespaceGone("other")
                ]
            case "leader":
                self.unanswered.clear()
                self.leading = rng.random() < 0.7
                return [ev.LeadershipChanged(False), ev.LeadershipChanged(self.leading)]
        return [make.random_pod(rng, name)]

    def answer_one(self):
        uid, luck = self.rng.choice(list(self.unanswered)), self.rng.random()
        if luck < 0.1:
            return [ev.BindDelayed(uid, "timeout")]
        bind = self.unanswered.pop(uid)
        return [ev.BindRefused(uid, "denied")] if luck < 0.3 else self.accept(bind)

    def churn(self, rounds, label):
        for index in range(rounds):
            things = self.something_happens(f"{label}-{index}")
            # An arrival can share a step with anything, since it depends on nothing.
            extra = [make.random_pod(self.rng, f"{label}+{index}")] * (self.rng.random() < 0.1)
            self.step(*things, *extra)
            self.now += self.rng.choice([0, 0, 0, 0.2, 3])

    def calm_down(self):
        self.leading = True
        self.send(ev.LeadershipChanged(True))
        while self.unanswered or not self.is_idle:
            binds, self.unanswered = self.unanswered.values(), {}
            self.send(*(answer for bind in binds for answer in self.accept(bind)))
            self.wait(100)


def check_waiting_pods(sim):
    oracle, promised, spoken_for = sim.oracle(), sim.oracle(), []
    for uid in (uid for uid, pod in sim.pods.items() if not pod.node):
        why = sim.shown[uid].why
        if not oracle.member(uid):
            assert why in (Why.NO_QUEUE, Why.NO_NAMESPACE, Why.INVALID)
            continue
        assert not oracle.fits(uid), f"{uid} fits, but waits"
        if why in LIMIT_KINDS:
            assert LIMIT_KINDS[why] in oracle.broken_limits(uid)
            continue
        assert not oracle.broken_limits(uid)
        if why is Why.NO_NODE:
            assert not promised.broken_limits(uid), "more nodes are asked for than quota covers"
            promised.charge(uid)
        else:
            assert why is Why.QUOTA_SPOKEN_FOR
            spoken_for.append(uid)
    for uid in spoken_for:
        assert promised.broken_limits(uid), f"{uid} has quota, but asks for no node"


@seeds
def test_any_history_ends_in_true_reasons_and_leaves_nothing_behind(seed):
    sim = Chaos(seed)
    for label in "abcd":
        sim.churn(40, label)
        sim.calm_down()
        with sim.unreserved():
            sim.calm_down()
            check_waiting_pods(sim)
        held = set(sim.engine.deferred.subjects_of)
        sim.engine.deferred.wake_all()
        sim.send()
        assert set(sim.engine.deferred.subjects_of) == held, "a held pod could have had a queue"
    assert sim.binds

    sim.send(*map(ev.PodGone, sim.pods), *map(ev.NodeGone, make.NODES), tree(""))
    sim.wait(400)
    engine, root = sim.engine, sim.engine.tree.root
    assert list(engine.tree.queues) == ["root"]
    assert sim.is_idle
    assert not any(
        [engine.pods.asks, engine.ledger.grants, engine.nodes.hosts, engine.deferred.subjects_of]
    )
    assert not any([engine.apps.by_id, engine.apps.trackers.routes, engine.blockers.by_causes])
    assert not any([engine.placer.in_flight, engine.placer.delayed, +engine.reports.counts])
    assert not any([root.ready, root.offered, root.needy_children, root.account.used])


@seeds
@pytest.mark.parametrize("by", ["priorities", "guarantees"])
def test_binds_come_in_the_order_of_a_scheduler_that_sorts_everything_each_time(seed, by):
    # With both at once, a parent without a guarantee can stand for a child that has not been
    # refused yet, which a scheduler that tries everything first would never do.
    rng, priorities = random.Random(seed), (0, 0, 1, 5) if by == "priorities" else (0,)

    def config():
        return make.random_config(rng, False, by == "priorities", by == "guarantees")

    text, nodes = config(), {n.name: n for n in (make.random_node(rng) for _ in range(5))}
    sim = Sim(text, nodes.values(), [Namespace("other")])
    for turn in range(25):
        changes = [make.random_pod(rng, f"{turn}-{i}", priorities) for i in range(rng.randrange(6))]
        running = sorted(sim.bound())
        changes += map(ev.PodGone, rng.sample(running, min(len(running), rng.randrange(4))))
        if rng.random() < 0.2:
            changes.append(node := make.random_node(rng))
            nodes[node.name] = node
        if rng.random() < 0.1:
            changes.append(text := config())
        sim.send(ev.ViewChanged(False), *changes)

        placed = {uid: pod.node for uid, pod in sim.pods.items() if pod.node}
        waiting = [uid for uid in sim.pods if uid not in placed]
        oracle, expected = Oracle(sim.engine, nodes, sim.pods, placed), []
        oracle.keep_slots(waiting)
        binpacking = configured(text).file.partition.nodesortpolicy.type == "binpacking"
        while bind := oracle.next_bind(waiting, binpacking):
            expected.append(bind)
            oracle.charge(*bind)
            waiting.remove(bind[0])

        before = len(sim.binds)
        sim.send(ev.ViewChanged(True))
        assert [(bind.pod.uid, bind.node) for bind in sim.binds[before:]] == expected
    assert sim.binds


def usage(sim):
    queues = {q.path: (q.allocated, q.pending, q.max) for q in overview(sim.engine).queues}
    hosts = {name: dict(host.used) for name, host in sim.engine.nodes.hosts.items()}
    return queues, hosts, sim.tracked()


@seeds
def test_a_restart_counts_the_same_in_any_order_of_arrival(seed):
    sim = Chaos(seed)
    sim.churn(100, "a")
    sim.calm_down()
    # Kubernetes gives ages in whole seconds, so many pods are equally old.
    pods = [replace(pod, created=0) for pod in sim.pods.values()]
    objects = [sim.config, *sim.nodes.values(), *pods, *map(Namespace, make.NAMESPACES)]
    results = []
    for _ in range(3):
        sim.rng.shuffle(objects)
        results.append(usage(Sim(nodes=(), found=objects, leading=False)))
    assert results[0] == results[1] == results[2]
    assert results[0][1] == usage(sim)[1]
    ours = [dict(pod.shape.request) for pod in pods if pod.node and pod.claim]
    assert results[0][0]["root"][0] == sum(map(Counter, ours), Counter())
