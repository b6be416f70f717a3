"""The demo's cluster, and a fourth team whose gang preempts its way in."""

import json
from contextlib import contextmanager

import yaml

from scheduler.cli.demo import scenario as demo
from scheduler.sandbox.control_plane import ControlPlane
from scheduler.sandbox.kubelet import sync_pods
from tests.cluster.gangs import create_gang
from tests.cluster.waiting import eventually
from tests.cluster.world import NAMESPACES, NODES, World, queue

ZONE = "topology.kubernetes.io/zone"


def queue_file():
    document = yaml.safe_load(demo.QUEUE_FILE)
    limits = [{"groups": ["oncall"], "maxresources": {"vcore": 4}, "maxapplications": 2}]
    properties = {"preemption.delay": "100ms", "no.such.property": "1"}
    serving = queue("serving", guaranteed=4, max=8, limits=limits, properties=properties)
    document["partitions"][0]["queues"][0]["queues"].append(serving)
    return yaml.safe_dump(document, sort_keys=False)


@contextmanager
def demo_cluster():
    """Yields a `World` in the demo's namespaces, whose one replica has filled the nodes."""
    with ControlPlane() as plane:
        demo.fill(plane.api)
        world = World(plane)
        world.home, world.work, world.pods = demo.NAMESPACE, "default", demo.PODS
        world.configmaps = f"{NAMESPACES}/{demo.NAMESPACE}/configmaps"
        world.configure(queue_file())
        for number, zone in enumerate("aabb", 1):
            labels = {ZONE: f"zone-{zone}"}
            plane.api.patch(f"{NODES}/node-{number}", {"metadata": {"labels": labels}})
        world.start().wait_for_cores(32)
        eventually(lambda: None not in world.tally())
        sync_pods(plane.api)
        yield world


def add_gangs(world):
    """The gang `inference` evicts two pods and runs. The gang `pretrain` waits."""
    serving = {"queue": "root.serving", "user": "operator-1", "groups": ["oncall"]}
    create_gang(world, "inference", 2, **serving)
    create_gang(world, "pretrain", 3, cpu=4, queue="root.training", user="researcher-1")
    eventually(lambda: sync_pods(world.api) or world.node_of("inference-1"))
    world.waits("pretrain-2", "Unschedulable")


def answer(replica, path):
    return json.loads(replica.get(f"/ws/v1/{path}").data)
