"""Work follows change. Effort is counted in attempts, which no busy machine can distort."""

import random

import pytest

from scheduler.engine.audit import audit
from scheduler.model import events as ev
from scheduler.model.shape import Constraints, Toleration
from tests.engine.sim import Sim, node, pod, pods, tree

CREATE = "placementrules: [{name: provided, create: true}]"


def attempts_for(sim, act, *args):
    before = sim.engine.attempts
    act(*args)
    return sim.engine.attempts - before


@pytest.mark.parametrize("policy", ["fifo", "fair"])
@pytest.mark.parametrize("distinct", [False, True])
def test_impossible_asks_delay_nobody_and_cost_nothing(policy, distinct):
    config = tree(root=f"properties: {{application.sort.policy: {policy}}}")
    asks = [pod(f"p{i}", cpu=100 + i * distinct, app="greedy") for i in range(10_000)]
    sim = Sim(config, [8], asks, audited=False)
    assert sim.engine.attempts == (10_000 if distinct else 1)
    for newcomer in (pod("own", app="greedy"), pod("other"), pod("far", "root.b")):
        assert attempts_for(sim, sim.step, newcomer) == 1
        assert sim.order[-1] == newcomer.uid
    assert attempts_for(sim, sim.end, "own") == 0
    assert attempts_for(sim, sim.send, node("n1", 8)) == 0
    assert attempts_for(sim, sim.wait, 60) == 0
    assert (sim.is_idle, len(sim.shown), audit(sim.engine)) == (True, 10_000, [])


def unlike(index):
    rng = random.Random(index)
    return {
        "cpu": rng.randrange(500, 3000) / 1000,
        "needs": {"memory": rng.randrange(2**28, 2**32)},
        "constraints": Constraints(tolerations=(Toleration(f"key{index}"),)),
    }


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param(lambda i: {}, id="apps"),
        pytest.param(unlike, id="shapes"),
        pytest.param(lambda i: {"user": f"u{i}"}, id="users"),
        pytest.param(lambda i: {"queue": f"root.p.q{i}"}, id="queues"),
        pytest.param(lambda i: {"user": f"u{i}", "app": "one"}, id="users of one app"),
    ],
)
@pytest.mark.parametrize("full", ["quota", "cluster"])
def test_room_for_one_pod_does_not_retry_the_whole_backlog(fields, full):
    most = "{vcore: 40}" if full == "quota" else "{}"
    config = tree(f"{{name: p, parent: true, resources: {{max: {most}}}}}", partition=CREATE)
    nodes = [node(f"n{i}", 99 if full == "quota" else 4, memory="8Gi") for i in range(10)]
    backlog = [pod(f"p{i}", **{"queue": "root.p.a", **fields(i)}) for i in range(2000)]
    sim = Sim(config, nodes, backlog, audited=False)
    attempts = sum(attempts_for(sim, sim.end, min(sim.bound())) for _ in range(100))
    assert attempts < 100 * 50
    assert len(sim.binds) > 100
    assert audit(sim.engine) == []


@pytest.mark.parametrize("limit", ["resources: {max: {vcore: 1}}", "maxapplications: 1"])
def test_a_backlog_stays_put_while_quota_and_nodes_take_turns_to_run_out(limit):
    sim = Sim(tree(f"{{name: a, {limit}}}, {{name: b}}"), [2], pods("a", 1000), audited=False)
    sim.send(pod("b", "root.b"))

    def take_turns(name):
        sim.send(ev.PodGone(*sim.bound("a")), pod(name, "root.b", priority=9))
        sim.end(name)
        sim.end(*sim.bound("b"))
        sim.send(pod(f"b{name}", "root.b"))

    take_turns("warm-up")
    assert sum(attempts_for(sim, take_turns, f"urgent{turn}") for turn in range(20)) < 20 * 10
    assert (sim.bound("a"), audit(sim.engine)) == ({"a21"}, [])


def test_a_new_node_wakes_only_the_pods_that_name_it():
    pinned = [pod(f"p{i}", constraints=Constraints((("host", f"h{i}"),))) for i in range(500)]
    sim = Sim(nodes=[8], found=pinned)
    assert attempts_for(sim, sim.send, node("new", 8, {"host": "h7"})) == 1
    assert sim.bound() == {"p7"}
