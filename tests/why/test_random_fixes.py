"""In random crowded clusters, each suggested fix starts the pod, and asking changes nothing."""

import json
import os
import random
from collections import Counter
from copy import deepcopy

import pytest

from scheduler.engine.audit import audit
from scheduler.engine.why.subjects import answer
from tests.batch.sim import Batch, Y, noted, role, task_groups
from tests.engine import manifests as k8s
from tests.engine.cluster import Edit
from tests.why import changes

SEEDS = range(int(os.environ.get("FAIRLEAD_SEEDS", 60)))
LEAVES = ("org.a", "org.b", "solo")


def random_file(dice):
    def queue(name, most, *children):
        entry = {"name": name, "resources": {}, "queues": list(children)}
        if dice.random() < 0.6:
            entry["resources"]["max"] = {"vcore": most}
        if not children and dice.random() < 0.3:
            entry["resources"]["guaranteed"] = {"vcore": dice.randint(1, 2)}
        if not children and dice.random() < 0.2:
            entry["maxapplications"] = 2
        if not children and dice.random() < 0.3:
            whom = dice.choice([{"users": ["*"]}, {"users": ["u0"]}, {"groups": ["staff"]}])
            entry["limits"] = [whom | {"maxresources": {"vcore": 3}}]
        if not children and dice.random() < 0.2:
            entry["properties"] = {"application.sort.policy": "fair"}
        return entry

    org = queue("org", dice.randint(6, 9), queue("a", dice.randint(3, 6)), queue("b", 6))
    root = {"name": "root", "submitacl": "*", "queues": [org, queue("solo", dice.randint(3, 9))]}
    return {"partitions": [{"queues": [root], "preemption": {"enabled": False}}]}


def random_nodes(dice):
    oddities = [{}, {}, {}, k8s.tainted("gpu"), {"spec": {"unschedulable": True}}]
    names = dice.sample(["a1", "a2", "b1", "b2"], dice.randint(1, 4))
    return [k8s.node(name, dice.choice(oddities), cpu=dice.choice([4, 8])) for name in names]


def random_pods(dice):
    for app in "pqrstuvw"[: dice.randint(3, 8)]:
        user = json.dumps({"user": f"u{dice.randrange(3)}", "groups": ["staff"]})
        notes = noted(**{f"{Y}queue": f"root.{dice.choice(LEAVES)}", f"{Y}user.info": user})
        size, cpu = dice.randint(1, 4), dice.choice([1, 1, 2, 3])
        rules = [
            k8s.only_in(dice.choice("abc")),
            k8s.apart(k8s.term(app)),
            k8s.tolerating("gpu"),
            k8s.merged(task_groups(all=(size, cpu)), role("all")),
        ]
        rule = dice.choice([*rules, {}, {}, {}, {}])
        yield from (k8s.pod(f"{app}{n}", notes, rule, cpu=cpu) for n in range(size))


def build(seed):
    dice = random.Random(seed)
    file = random_file(dice)
    sim = Batch(json.dumps(file), (), [*random_nodes(dice), *random_pods(dice)])
    # Room is reserved after two seconds.
    sim.wait(dice.choice([1, 5]))
    return sim, file


def starts_after(seed, name, fix):
    sim, file = build(seed)
    pod, events = deepcopy(sim.objects["pods"][name]), []
    for change in fix["changes"]:
        if change["kind"] in changes.OF_QUEUE_FILE:
            changes.edit_queue_file(file, change)
        elif change["kind"] in changes.OF_POD:
            changes.edit_pod(pod, change)
        elif change["kind"] == "uncordon":
            events.append(Edit("nodes", change["target"], {"spec": {"unschedulable": False}}))
        else:
            model = sim.objects["nodes"].get(change.get("target"))
            events += [node | {"kind": "nodes"} for node in changes.new_nodes(model, pod, change)]
    sim.send(json.dumps(file), pod, *events)
    sim.wait(1)
    return name in sim.bound()


def test_fixes_start_the_pod():
    tried, failed, without = Counter(), [], []
    for seed in SEEDS:
        sim, _ = build(seed)
        waiting = sorted(sim.pods.keys() - sim.bound())
        for name in random.Random(seed).sample(waiting, min(3, len(waiting))):
            (explanation,) = answer(sim.engine, "default", "pod", name).explanations
            assert explanation.obstacles, (seed, name)
            without += [] if explanation.fixes else [(seed, name)]
            for fix in explanation.fixes:
                tried.update(change.kind for change in fix.changes)
                if not starts_after(seed, name, fix.model_dump(exclude_defaults=True)):
                    failed.append((seed, name, [change.text for change in fix.changes]))
        before = list(sim.binds)
        sim.wait(5)
        assert (audit(sim.engine), sim.binds) == ([], before)
    print(f"{len(failed)} fixes failed. Changes tried: {tried}")
    assert tried.keys() >= {"queue-limit", "user-limit", "add-node", "tolerate", "drop-selector"}
    assert not failed
    assert not without


@pytest.mark.parametrize(
    ("seed", "name"),
    [
        pytest.param(1345, "s1", id="those ahead need new nodes, and it does not"),
        pytest.param(3118, "u0", id="without new nodes, those ahead take its seat"),
        pytest.param(560, "t0", id="a queue below its guarantee runs out of pods"),
        pytest.param(916, "u0", id="the same with no node in service"),
    ],
)
def test_rare_lines(seed, name):
    (explanation,) = answer(build(seed)[0].engine, "default", "pod", name).explanations
    fixes = [fix.model_dump(exclude_defaults=True) for fix in explanation.fixes]
    assert {starts_after(seed, name, fix) for fix in fixes} == {True}
