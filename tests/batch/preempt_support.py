"""Manifests and shorthands for the tests of preemption."""

import json

import pytest

from tests.batch.sim import DELAY, Y, noted, pod
from tests.engine import manifests as k8s
from tests.engine.sim import tree

GPU = "nvidia.com/gpu"
WITHIN = {"preemption.withinqueue": "enabled"}
FENCE = {"preemption.policy": "fence"}
DISABLED = {"preemption.policy": "disabled"}
PRIORITY_FENCE = {"priority.policy": "fence"}
NEVER = {"spec": {"preemptionPolicy": "Never"}}
DRIVER = k8s.labelled(**{"spark-role": "driver"})


def case(name, *values):
    return pytest.param(*values, id=name)


def _amounts(value):
    """Cores, or cores and GPUs. None leaves a resource out."""
    pairs = zip(("vcore", GPU), value if isinstance(value, tuple) else (value,), strict=False)
    return {name: amount for name, amount in pairs if amount is not None}


def queue(name, guaranteed=None, *properties, max=None, children=(), **fields):
    resources = {"guaranteed": _amounts(guaranteed), "max": _amounts(max)}
    return {
        "name": name,
        "resources": {key: amounts for key, amounts in resources.items() if amounts},
        "properties": k8s.merged({}, *properties),
        "queues": list(children),
        **fields,
    }


def parent(name, *children, guaranteed=None, max=None, properties=()):
    return queue(name, guaranteed, *properties, max=max, children=children)


def config(*queues, **preemption):
    return tree(json.dumps(queues)[1:-1], partition=f"preemption: {json.dumps(preemption)}")


def offset(number):
    return {"priority.offset": str(number)}


def priority(number):
    return {"spec": {"priority": number}}


def welcoming(answer):
    return noted(**{f"{Y}allow-preemption": answer})


def in_app(name):
    return noted(**{f"{Y}app-id": name})


def user(name, *groups):
    return noted(**{f"{Y}user.info": json.dumps({"user": name, "groups": groups})})


def at(node):
    """Runs there already, placed by us."""
    return {"spec": {"nodeName": node}}


def asking(cpu, gpus=0, port=None):
    requests = {"cpu": str(cpu), GPU: str(gpus)}
    ports = [k8s.port(port)] if port else []
    container = {"name": "main", "resources": {"requests": requests}, "ports": ports}
    return {"spec": {"containers": [container]}}


def gpu_node(name, cpu, gpus):
    return k8s.node(name, {"status": {"allocatable": {GPU: str(gpus)}}}, cpu=cpu)


def daemon(node, namespace="kube-system"):
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
    owner = {"kind": "DaemonSet", "name": "agent", "uid": "agent", "controller": True}
    return {
        "metadata": {"namespace": namespace, "ownerReferences": [owner]},
        "spec": {"affinity": {"nodeAffinity": {k8s.REQUIRED: {"nodeSelectorTerms": [term]}}}},
    }


def runs(name, *patches, node="a0", queue="b", cpu=1):
    return pod(name, at(node), *patches, queue=queue, cpu=cpu)


def outcome(sim, *asks):
    """The victims, in one string. The pods that asked start exactly if there are any."""
    sim.send(*asks)
    sim.wait(DELAY)
    sim.let_victims_go()
    sim.wait(DELAY)
    names = [ask["metadata"]["name"] for ask in asks if ask["kind"] == "pods"]
    assert {name in sim.bound() for name in names} == {bool(sim.evicted)}
    return victims(sim)


def victims(sim):
    return " ".join(sorted(victim.pod.uid for victim in sim.evictions))
