"""Pod sizes, with the real kube-scheduler as the judge.

Each random pod sits on a node that has, by our sums, exactly one unit of each resource left. If
Kubernetes agrees, no probe for two units of a resource fits, and a probe for one of each does.
"""

import json
import random

from scheduler.sandbox import objects
from scheduler.sandbox.binaries import binary
from tests.cluster.waiting import eventually
from tests.cluster.world import NODES
from tests.kube.pods import size

PODS = 120
FPGA = "example.com/fpga"
AMOUNTS = {
    "cpu": ["0", "1m", "0.0004", "250m", "0.3", "1", "15e-1", "2"],
    "memory": ["0", "100m", "1500m", "1e3", "1.5Ki", "129M", "0.1Gi", "1Gi"],
    FPGA: ["1", "2", "5"],
}
UNIT_SUFFIXES = {"cpu": "m", "memory": "", FPGA: ""}
OVERHEAD = {"cpu": "33m", "memory": "700m"}


def some_amounts(rng):
    return {name: rng.choice(choices) for name, choices in AMOUNTS.items() if rng.random() < 0.7}


def container(rng, name):
    amounts = some_amounts(rng)
    limits = {FPGA: amounts[FPGA]} if FPGA in amounts else {}
    return {"name": name, "image": "pause", "resources": {"requests": amounts, "limits": limits}}


def random_spec(rng, runtime_class):
    spec = {
        "containers": [container(rng, f"main-{n}") for n in range(rng.randint(1, 3))],
        "initContainers": [
            container(rng, f"init-{n}") | rng.choice([{}, {"restartPolicy": "Always"}])
            for n in range(rng.randint(0, 4))
        ],
    }
    if rng.random() < 0.3:
        spec["runtimeClassName"] = runtime_class
    if rng.random() < 0.25:
        requests = rng.sample([("cpu", "20.0005"), ("memory", "9.9Gi")], rng.randint(1, 2))
        spec["resources"] = {"requests": dict(requests)}
    return spec


def random_status(rng, spec):
    def statuses(containers):
        return [
            {"name": each["name"], "allocatedResources": some_amounts(rng)}
            | rng.choice([{}, *[{"resources": {"requests": some_amounts(rng)}}] * 3])
            for each in containers
            if rng.random() < 0.8
        ]

    pending = {"type": "PodResizePending", "status": "True"}
    reasons = rng.choice([[], ["Deferred"], ["Infeasible"]])
    return {
        "containerStatuses": statuses(spec["containers"]),
        "initContainerStatuses": statuses(spec["initContainers"]),
        "conditions": [pending | {"reason": reason} for reason in reasons],
    }


def quantities(units):
    return {name: f"{amount}{UNIT_SUFFIXES[name]}" for name, amount in units.items()}


def start_kube_scheduler(plane):
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(plane.kubeconfig), "qps": 1000, "burst": 1000},
        "leaderElection": {"leaderElect": False},
        "profiles": [{"schedulerName": "fairlead"}],
    }
    path = plane.directory / "judge.json"
    path.write_text(json.dumps(config))
    return plane.spawn("judge", [binary("kube-scheduler"), f"--config={path}", "--secure-port=0"])


def test_kube_scheduler_finds_exactly_the_room_that_we_expect(world):
    def probe(node, name, units):
        selector = {"kubernetes.io/hostname": node}
        requests = quantities(units)
        return world.manifest(f"{node}-{name}", None, requests=requests, nodeSelector=selector)

    rng = random.Random(1)
    runtime_class = {"handler": "vm", "overhead": {"podFixed": OVERHEAD}}
    world.create(
        "/apis/node.k8s.io/v1/runtimeclasses", {"metadata": {"name": "vm"}, **runtime_class}
    )
    names, nodes = [f"case-{number}" for number in range(PODS)], []
    for name in names:
        spec = random_spec(rng, "vm")
        stored = world.pod(name, nodeName=name, **spec)
        if rng.random() < 0.6:
            stored = world.set_status(name, **random_status(rng, spec))
        room = {resource: size(stored).get(resource, 0) + 1 for resource in AMOUNTS}
        nodes.append(objects.node(name, extra=quantities(room)))
    world.api.create_many(NODES, nodes)
    too_large = [
        probe(name, resource.rpartition("/")[2], {resource: 2})
        for name in names
        for resource in AMOUNTS
    ]
    world.api.create_many(world.pods, too_large)

    def verdicts():
        eventually(lambda: None not in world.tally())
        return world.states()

    judge = start_kube_scheduler(world.plane)
    try:
        overcounted = {name for name, state in verdicts().items() if state == "bound"} - {*names}
        assert not overcounted
        exact = [probe(name, "exact", dict.fromkeys(AMOUNTS, 1)) for name in names]
        world.api.create_many(world.pods, exact)
        states = verdicts()
        undercounted = [name for name in names if states[f"{name}-exact"] != "bound"]
        assert not undercounted
    finally:
        judge.kill()
        judge.wait()
