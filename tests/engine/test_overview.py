"""What a scrape reads: apps by state and the oldest waiting pods, over each subtree."""

import random
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from scheduler.engine.views import overview
from scheduler.model.refusal import Why
from scheduler.web.metrics import render
from tests.engine.sim import Sim, pod, tree

QUEUES = "{name: org, queues: [{name: a, resources: {max: {vcore: 2}}}, {name: b}]}, {name: c}"
PATHS = ("root.org.a", "root.org.b", "root.c", "root.none")


def oldest(sim):
    return {q.path: q.oldest_waiting for q in overview(sim.engine).queues if q.oldest_waiting}


def test_the_oldest_waiting_pod_counts_up_the_tree():
    sim = Sim(tree(QUEUES), nodes=[4])
    sim.send(
        pod("young", "root.org.a", 3, created=30),
        pod("old", "root.org.a", 3, created=20),
        pod("huge", "root.c", 5, created=40),
        pod("lost", "root.none", created=10),
        pod("runs", "root.c", created=1),
    )
    sim.wait(5)
    assert oldest(sim) == {
        "root.org.a": {Why.QUEUE_MAX: 20},
        "root.org": {Why.QUEUE_MAX: 20},
        "root.c": {Why.NO_NODE: 40},
        "root": {Why.QUEUE_MAX: 20, Why.NO_NODE: 40, Why.NO_QUEUE: 10},
    }
    sim.end("old", "huge", "lost")
    assert oldest(sim)["root"] == {Why.QUEUE_MAX: 30}
    sim.end("young")
    assert oldest(sim) == {}


def test_any_resource_name_survives_the_text_format():
    name = 'a"} 1\nb\\n\\'
    sim = Sim(found=[pod("p", needs={name: 7})])
    families = text_string_to_metric_families(render(overview(sim.engine)).decode())
    (pending,) = (family for family in families if family.name == "fairlead_queue_pending")
    values = {(s.labels["queue"], s.labels["resource"]): s.value for s in pending.samples}
    assert (values["root.a", name], values["root", "cpu"], values["root.b", "cpu"]) == (7, 1, 0)


@pytest.mark.parametrize("seed", range(5))
def test_it_agrees_with_a_recount(seed):
    dice, sim = random.Random(seed), Sim(tree(QUEUES), nodes=[6])
    for number in range(150):
        asks, roll = sim.engine.pods.asks, dice.random()
        name = dice.choice(list(asks)) if asks and roll < 0.5 else f"p{number}"
        if name in asks and (roll < 0.4 or sim.pods[name].node):
            sim.end(name)
        else:
            created = asks[name].pod.created if name in asks else dice.randrange(20)
            app, cores = f"app{dice.randrange(12)}", dice.choice((1, 3))
            sim.send(pod(name, dice.choice(PATHS), cores, app=app, created=created))
        sim.wait(dice.choice((0, 1, 12)))

        for view in overview(sim.engine).queues:
            below = set(sim.engine.tree.queues[view.path].walk())
            assert view.apps == Counter(app.state for queue in below for app in queue.apps)
            times = {}
            for ask in asks.values():
                queue = ask.member.app.queue if ask.member else sim.engine.tree.root
                if ask.shown and queue in below:
                    times.setdefault(ask.shown.why, []).append(ask.pod.created)
            assert view.oldest_waiting == {why: min(each) for why, each in times.items()}
